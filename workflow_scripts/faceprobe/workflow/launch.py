"""A launch: one immutable copy of the resolved config and of the small files that it names.

Jobs read nothing else of a study's settings, whatever is edited while they wait in the queue.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml

from faceprobe.config.study import Study, validate
from faceprobe.core.atomic import write_bytes, write_json
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.datasets.pair_lists import AS_A_TABLE, as_a_table
from faceprobe.probes.questions import questions_file
from faceprobe.workflow.paths import Paths
from faceprobe.workflow.records import Facts, Step

Copies = dict[str, tuple[str, str]]  # By config key: the user's file, and its copy.


@dataclass(frozen=True)
class Launch:
    folder: Path
    config: dict[str, Any]  # As resolved, with the user's own paths.
    copies: Copies
    facts: dict[str, Facts]  # By step, what it is to be made from.

    @classmethod
    def freeze(cls, study: Study, copies: Copies, facts: dict[str, Facts]) -> "Launch":
        config = study.model_dump(mode="json")
        launch = cls(
            study.work / "launches" / digest(config, copies, facts)[:16], config, copies, facts
        )
        if not (launch.folder / "launch.json").exists():
            write_bytes(launch.configfile, yaml.safe_dump(config, sort_keys=False).encode())
            write_json(launch.folder / "launch.json", {"copies": copies, "facts": facts})
        return launch

    @classmethod
    def open(cls, configfile: Path) -> "Launch":
        rest = json.loads(configfile.with_name("launch.json").read_bytes())
        return cls(configfile.parent, yaml.safe_load(configfile.read_bytes()), **rest)

    @property
    def configfile(self) -> Path:
        return self.folder / "config.yaml"

    @cached_property
    def study(self) -> Study:
        return with_copies(validate(self.config, str(self.configfile)), self.copies)

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.study)

    @property
    def scratch(self) -> Path:
        """For what one of its jobs hands to the next."""
        return self.paths.scratch / self.folder.name

    @property
    def manifest(self) -> Path:
        return self.scratch / "manifest.parquet"

    def embedder(self, role: str) -> Path:
        return self.scratch / "embedders" / f"{role}.json"

    def finish(self, step: Step, found: Facts | None = None) -> None:
        """`found` is what only its running has shown."""
        step.note({**self.facts[step.name], **(found or {})}, self.study.work)


def copy_files(study: Study) -> Copies:
    """Each is kept under its content, so launches share it."""
    named = {
        "probes.questions": questions_file(study.probes),
        "pairs.exclude": study.pairs.exclude,
        "scoring.readings": study.scoring.readings,
        "dataset.manifest": study.dataset.manifest,
        "dataset.identities": study.dataset.identities,
    }
    named |= {f"conditions.{name}.examples": c.examples for name, c in study.conditions.items()}
    named |= {f"models.{name}.answers": each.answers for name, each in study.answered.items()}
    copies = {key: (str(path), str(_copy(path, study.work))) for key, path in named.items() if path}
    if path := study.pairs.ready_made:
        listed = as_a_table(study)
        copy = _keep(listed, AS_A_TABLE, study.work) if listed else _copy(path, study.work)
        copies["pairs.ready_made"] = str(path), str(copy)
    return copies


def with_copies(study: Study, copies: Copies) -> Study:
    for key, (_, copy) in copies.items():
        section, _, name = key.partition(".")
        entry, _, field = name.rpartition(".")
        changed: object
        update = {field: Path(copy)}
        if section == "models":
            changed = [m.model_copy(update=update) if m.name == entry else m for m in study.models]
        elif section == "conditions":
            changed = study.conditions | {entry: study.conditions[entry].model_copy(update=update)}
        else:
            changed = getattr(study, section).model_copy(update=update)
        study = study.model_copy(update={section: changed})
    return study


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


def _copy(path: Path, work: Path) -> Path:
    within("bytes in a text table", path.stat().st_size, path)
    return _keep(path.read_bytes(), path.name, work)


def _keep(content: bytes, name: str, work: Path) -> Path:
    copy = work / "launches" / "files" / sha256(content).hexdigest()[:16] / name
    if not (copy.exists() and copy.read_bytes() == content):
        write_bytes(copy, content)
    return copy
