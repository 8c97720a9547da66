"""A launch: one frozen copy of the resolved config, the files that it names, and the steps' keys.

Jobs read nothing else of a study's settings, whatever is edited while they wait in the queue.
"""

import json
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.readings import ManualOverrides
from faceprobe.config.data import Embedding
from faceprobe.config.files import named_files, with_files
from faceprobe.config.models import Model
from faceprobe.config.study import Study, validate
from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest, file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import PARTIAL, files_named, keep_bytes, read_json, to_json
from faceprobe.core.limits import within
from faceprobe.datasets.dataset import read_dataset
from faceprobe.datasets.layout import image_root, require_files
from faceprobe.datasets.orl import require_orl
from faceprobe.datasets.pair_lists import AS_A_TABLE, as_a_table
from faceprobe.embedding.packs import OFFICIAL, falls_back, official_in_place, pack_digest
from faceprobe.embedding.store import Weights
from faceprobe.embedding.vectors import NAME_COLUMNS
from faceprobe.inference import checkpoints, finetunes
from faceprobe.inside.models import for_hooks
from faceprobe.probes.examples import check_examples, example_images
from faceprobe.probes.questions import read_questions
from faceprobe.stages.embedding import store_of
from faceprobe.stages.engines import with_engine
from faceprobe.stages.user_functions import require_user_functions
from faceprobe.tables.writer import to_parquet
from faceprobe.workflow.paths import Paths
from faceprobe.workflow.records import Stamps
from faceprobe.workflow.steps.catalogue import keyed_steps, settings_of, step_that_makes, steps_of
from faceprobe.workflow.steps.step import ImageDigests, Inputs, KeyedStep, Step

Copies = dict[str, tuple[str, str]]  # By config key: the user's file, and its copy.


@dataclass(frozen=True)
class Launch:
    config: dict[str, Any]  # The resolved config, with the user's own paths.
    copies: Copies
    manifest_file: str
    images_file: str
    dataset_notes: list[str]
    steps: dict[str, KeyedStep]

    @classmethod
    def of(cls, study: Study, online: bool = True) -> "Launch":
        """Resolves and freezes a study. The keys are of the copies, which the jobs will read."""
        study = resolved(study, online)
        _require_no_result_is_named(study)
        copies, notes = _copy_files(study), list[str]()
        with naming_the_originals(copies):
            frozen = _with_copies(study, copies)
            manifest = read_dataset(frozen, notes.append)
            _require_readable(frozen, manifest)
            names = [*manifest["image"], *example_images(frozen)]
            images = content_digests(image_root(study), names, study.work)
            steps = keyed_steps(frozen, images, _inputs(study, frozen, manifest, images))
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
        steps = {name: KeyedStep(**step) for name, step in saved.pop("steps").items()}
        return cls(**saved, steps=steps)

    @cached_property
    def as_configured(self) -> Study:
        return validate(self.config, "the launch")

    @cached_property
    def study(self) -> Study:
        """The study that jobs read, which names the frozen copies of the user's files."""
        return _with_copies(self.as_configured, self.copies)

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.as_configured)

    @cached_property
    def records(self) -> dict[str, Step]:
        """The record that declares each of its steps, by the step's name."""
        return steps_of(self.study)

    def settings_of(self, step: str) -> Study:
        return settings_of(step, self.records[step], self.study)

    @cached_property
    def stamps(self) -> Stamps:
        return Stamps(self.steps, self.paths, self.study.work)

    @cached_property
    def images(self) -> ImageDigests:
        """The digests at launch of the dataset's images and of the worked examples'."""
        return dict(json.loads(Path(self.images_file).read_bytes()))


def keep(content: bytes, name: str, work: Path) -> Path:
    """Keeps a frozen copy in a folder that is named by its content, so launches share it."""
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
    """Rewrites an error to name the user's own file, and not its frozen copy."""
    try:
        yield
    except UserError as error:
        message = str(error)
        for original, copy in copies.values():
            message = message.replace(copy, original)
        raise UserError(message) from error


def _inputs(study: Study, frozen: Study, manifest: pl.DataFrame, images: ImageDigests) -> Inputs:
    contents = pl.Series(" contents", [images[name] for name in manifest["image"]], pl.String)
    dataset = sha256(manifest.with_columns(contents).write_csv().encode()).hexdigest()
    return Inputs(study, dataset, [images[name] for name in example_images(frozen)])


def _require_readable(study: Study, manifest: pl.DataFrame) -> None:
    """Reads the user's files now, since a step would find a mistake only after the queue."""
    read_questions(study.probes)
    ManualOverrides(study.scoring.readings)
    require_user_functions(study)
    check_examples(study, image_root(study), manifest, None)


def _require_no_result_is_named(study: Study) -> None:
    """Refuses a config that names a file which the study would write over.

    An entry of `models` may name its own file of answers, which then stays as it is.
    """
    paths = Paths(study)
    results = paths.results.resolve()
    for key, path in named_files(study).items():
        if path.resolve().is_relative_to(results):
            step = step_that_makes(path.resolve().relative_to(results).as_posix(), study)
            if step and key != f"models.{step.removeprefix('answers/')}.answers":
                raise UserError(
                    f"`{key}` is {path}, which this study would write over. Copy that file out of "
                    f"{paths.results}, and name the copy."
                )


def _copy_files(study: Study) -> Copies:
    """Freezes each file that the config names, but for vectors, which can take gigabytes."""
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


def resolved(study: Study, online: bool) -> Study:
    """Settles what a config leaves open: each model's engine, and any embedder's fallback.

    With `online`, the network is asked for what no earlier launch has recorded.
    """
    if not study.models:
        raise UserError("The config lists no `models`. Add one, such as smolvlm-256m.")
    require_files(study)
    if study.dataset.kind == "orl":
        require_orl(image_root(study), study.work)
    embedders = {role: _embedder(role, study, online) for role in study.embeddings}
    if embedders["ranking"].model != study.embedding.model:
        study = study.without_the_pack()
    models = [with_engine(m, study.work) if isinstance(m, Model) else m for m in study.models]
    audit = study.audit.model_copy(update={"embedding": embedders.get("audit")})
    settled = {"embedding": embedders["ranking"], "audit": audit, "models": models}
    study = study.model_copy(update=settled)
    if online:
        _record_revisions(study)
    return study


def _record_revisions(study: Study) -> None:
    """Asks the Hub which commit each checkpoint is at, and records that in `work`."""

    def record(model: Model) -> None:
        with suppress(UserError):  # Its own job says why, and stops no other model.
            finetunes.of_model(model, study.work)

    for settings in study.embedders.values():
        if settings.model == "dinov2":
            checkpoints.resolve(settings.checkpoint, "main", study.work)
    with ThreadPoolExecutor() as threads:
        hooked = (for_hooks(study.model(name)) for name in study.looked_inside)
        list(threads.map(record, study.asked))
        list(threads.map(record, hooked))


def _embedder(role: str, study: Study, online: bool) -> Embedding:
    settings = study.embeddings[role]
    model = "dinov2" if _takes_its_fallback(role, study, online) else settings.model
    return settings.model_copy(update={"model": model, "fallback": None})


def _takes_its_fallback(role: str, study: Study, online: bool) -> bool:
    """Returns whether DINOv2 stands in for ArcFace, whose pack cannot be had.

    A study keeps the embedder that it has until the pack is in place.
    """
    settings = study.embeddings[role]
    may_fall_back = settings.fallback and (settings.model, settings.pack) == ("arcface", OFFICIAL)
    if not may_fall_back or settings.vectors or official_in_place(study.work):
        return False
    if _was_embedded_by_dinov2(role, study):
        return True
    weights = Weights("arcface", pack_digest(OFFICIAL, study.work))
    has_vectors = store_of(role, weights, study).names()
    return online and not has_vectors and falls_back(settings, study.work)


def _was_embedded_by_dinov2(role: str, study: Study) -> bool:
    with suppress(OSError, pl.exceptions.PolarsError):
        names = pl.read_parquet(Paths(study).manifest, columns=[NAME_COLUMNS[role]])
        return str(names.item(0, 0)).startswith("DINOv2")
    return False
