"""A launch: one frozen copy of the resolved config, the files that it names, and the steps' keys.

Jobs read nothing else of a study's settings, whatever is edited while they wait in the queue.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.settling import Settling
from faceprobe.config.files import named_files, with_files
from faceprobe.config.study import Study, validate
from faceprobe.core.atomic import PARTIAL, keep_bytes, read_json, to_json
from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest, file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.core.ownership import files_named
from faceprobe.datasets.dataset import read_dataset
from faceprobe.datasets.layout import image_root
from faceprobe.datasets.pair_lists import AS_A_TABLE, as_a_table
from faceprobe.environments.pinned import model_environment
from faceprobe.probes.examples import check_examples, example_images
from faceprobe.probes.questions import read_questions
from faceprobe.stages.user_functions import require_user_functions
from faceprobe.tables.parquet import to_parquet
from faceprobe.workflow.keys import Step, keyed_steps
from faceprobe.workflow.paths import Paths
from faceprobe.workflow.resolving import resolved
from faceprobe.workflow.settings import plain_values
from faceprobe.workflow.stamps import Stamps

Copies = dict[str, tuple[str, str]]  # By config key: the user's file, and its copy.
Images = dict[str, str | None]  # The digest of each.


@dataclass(frozen=True)
class Launch:
    config: dict[str, Any]  # As resolved, with the user's own paths.
    copies: Copies
    manifest_file: str
    images_file: str
    dataset_notes: list[str]
    steps: dict[str, Step]

    @classmethod
    def of(cls, study: Study, online: bool = True) -> "Launch":
        """The files are copied first, so that the keys are of just what the jobs will read."""
        study = resolved(study, online)
        _require_no_result_is_named(study)
        copies, notes = _copy_files(study), list[str]()
        with naming_the_originals(copies):
            frozen = _with_copies(study, copies)
            manifest = read_dataset(frozen, notes.append)
            _require_readable(frozen, manifest)
            names = [*manifest["image"], *example_images(frozen)]
            images = content_digests(image_root(study), names, study.work)
            steps = keyed_steps(frozen, images, _other_inputs(study, frozen, manifest, images))
        return cls(
            study.model_dump(mode="json"),
            copies,
            str(keep(to_parquet(manifest), "manifest.parquet", study.work)),
            str(keep(json.dumps(images).encode(), "images.json", study.work)),
            notes,
            steps,
        )

    def save(self) -> Path:
        return keep(to_json(asdict(self)), "launch.json", self.study.work)

    def register(self, file: Path) -> None:
        """Notes in `work` where the study is, since studies in several folders may share that."""
        folder = str(Path.cwd())
        from_work = os.path.relpath(folder, self.study.work.resolve())  # Both may move together.
        record = {"format": 1, "folder": folder, "from_work": from_work, "launch": str(file)}
        keep_bytes(self.paths.work / "latest" / f"{digest(folder)[:16]}.json", to_json(record))

    @classmethod
    def open(cls, path: Path) -> "Launch":
        if not (saved := read_json(path)):
            raise UserError(
                f"{path} is gone or damaged. Run Snakemake again, which writes it anew."
            )
        steps = {name: Step(**step) for name, step in saved.pop("steps").items()}
        return cls(**saved, steps=steps)

    @cached_property
    def as_configured(self) -> Study:
        return validate(self.config, "the launch")

    @cached_property
    def study(self) -> Study:
        """It names the copies of the user's files."""
        return _with_copies(self.as_configured, self.copies)

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.as_configured)

    @cached_property
    def stamps(self) -> Stamps:
        return Stamps(self.steps, self.paths, self.study.work)

    @cached_property
    def images(self) -> Images:
        """Those of the dataset and of the worked examples, as they were at launch."""
        return dict(json.loads(Path(self.images_file).read_bytes()))


def keep(content: bytes, name: str, work: Path) -> Path:
    """Each file is kept under its content, so launches share it."""
    path = work / "launches" / sha256(content).hexdigest()[:16] / name
    keep_bytes(path, content)
    return path


def launch_files(work: Path) -> list[Path]:
    """Returns the files that `keep` has written, each of which its folder's name vouches for."""
    files = files_named(work, "launches", "[0-9a-f]{16}/[^/]+")
    return [
        path
        for path in files
        if file_digest(path).startswith(path.parent.name) or re.fullmatch(PARTIAL, path.name)
    ]


@contextmanager
def naming_the_originals(copies: Copies) -> Iterator[None]:
    """An error must name the file that the user can mend."""
    try:
        yield
    except UserError as error:
        message = str(error)
        for original, copy in copies.values():
            message = message.replace(copy, original)
        raise UserError(message) from error


def _other_inputs(
    study: Study, frozen: Study, manifest: pl.DataFrame, images: Images
) -> dict[str, object]:
    """By step or by kind of step, what it depends on beside its settings and earlier steps."""
    contents = pl.Series(" contents", [images[name] for name in manifest["image"]], pl.String)
    dataset = sha256(manifest.with_columns(contents).write_csv().encode()).hexdigest()
    examples = [images[name] for name in example_images(frozen)]
    inputs: dict[str, object] = {"vectors": dataset, "checks": examples}
    inputs["scores"] = plain_values(study, str)  # Its provenance records the files' paths.
    for model in frozen.asked:
        # These two are tests of this machine, and of the nodes that a job lands on.
        python = str(model_environment(model, study).python)
        job = model.model_dump(mode="json"), study.cluster.model_dump()
        inputs[f"rehearsal/{model.name}"] = dataset, python, model.rehearse
        inputs[f"trial/{model.name}"] = job
        inputs[f"answers/{model.name}"] = examples
    return inputs


def _require_readable(study: Study, manifest: pl.DataFrame) -> None:
    """Their own steps would find a mistake only after a wait in the queue."""
    read_questions(study.probes)
    Settling(study.scoring.readings)
    require_user_functions(study)
    check_examples(study, image_root(study), manifest, None)


def _require_no_result_is_named(study: Study) -> None:
    """An entry of `models` may name its own file of answers, which then stays as it is."""
    paths = Paths(study)
    results = paths.results.resolve()
    for key, path in named_files(study).items():
        if path.resolve().is_relative_to(results):
            step = paths.step_that_makes(path.resolve().relative_to(results).as_posix())
            if step and key != f"models.{step.removeprefix('answers/')}.answers":
                raise UserError(
                    f"`{key}` is {path}, which this study would write over. Copy that file out of "
                    f"{paths.results}, and name the copy."
                )


def _copy_files(study: Study) -> Copies:
    """Vectors can take gigabytes, so they stay where they are."""
    copies = {}
    for key, path in named_files(study).items():
        if key == "pairs.ready_made" and (listed := as_a_table(study)):
            copies[key] = str(path), str(keep(listed, AS_A_TABLE, study.work))
        elif not key.endswith("embedding.vectors"):
            within("bytes in a text table", path.stat().st_size, path)
            copies[key] = str(path), str(keep(path.read_bytes(), path.name, study.work))
    return copies


def _with_copies(study: Study, copies: Copies) -> Study:
    return with_files(study, {key: Path(copy) for key, (_, copy) in copies.items()})
