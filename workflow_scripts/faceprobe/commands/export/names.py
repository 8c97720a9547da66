"""The names that may tell who made a study or took part in it, and what stands in for each."""

import getpass
import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from faceprobe.commands.export.source import Finished
from faceprobe.config.models import OF_SEVERAL, catalogue
from faceprobe.core.errors import UserError, suggestion
from faceprobe.tables.columns import TEXT

WITHHELD = "name withheld"
# InsightFace's own recognition models, and Meta's checkpoints.
PUBLIC_EMBEDDER = r"ArcFace \((w600k_r50|w600k_mbf|glintr100)\)|DINOv2 \(facebook/dinov2-[\w-]+\)"
HOME_FOLDER = r'/(?:home|Users|users)/([^/"]+)/'


@dataclass(frozen=True)
class Names:
    """Each mapping goes from a name in the study to that in the export."""

    logins: set[str]
    public: set[str]  # The ids of models that may be published.
    withheld: list[str]  # The study's other ids.
    entries: dict[str, str]  # Those of `models`, and their series.
    responders: dict[str, str]
    observers: dict[str, str]
    embedders: dict[str, str]

    def of_entry(self, name: str) -> str:
        return self.entries.get(name, name)

    def of_row(self, name: str) -> str:
        """For a table's `model`: a responder, an embedder, or a member such as people/ann."""
        if name in self.responders or name in self.embedders:
            return (self.embedders | self.responders)[name]
        owners = [each for each in self.responders if name.startswith(each + OF_SEVERAL)]
        if not owners:
            return name
        owner = max(owners, key=len)
        member = name.removeprefix(owner + OF_SEVERAL)
        observer, seed = re.sub(r"/seed-\d+$", "", member), ""
        if member not in self.observers and observer in self.observers:
            member, seed = observer, member.removeprefix(observer)
        return self.responders[owner] + OF_SEVERAL + self.observers.get(member, member) + seed


def names_of(study: Finished, keep: Collection[str]) -> Names:
    logins, ids = _logins(study.config), _ids(study)
    for name in keep:
        if name not in ids:
            hint = suggestion(name, ids) if ids else ""
            raise UserError(f"--keep {name}: no model of {study.folder} has that id. {hint}")
    public = {entry["checkpoint"] for entry in catalogue().values()} | set(keep)
    series = [entry["series"] for entry in study.config.get("models", []) if entry.get("series")]
    telling = [name for name in [*study.answer_files, *series] if holds_any(name, logins)]
    entries = _numbered("anonymous", telling)
    observers = (each["observer"].cast(TEXT) for each in _readings(study))
    return Names(
        logins,
        public,
        [name for name in ids if name not in public],
        entries,
        _responders(study, entries, public, logins),
        _numbered("observer", pl.concat(observers).drop_nulls().unique()),
        _embedders(study),
    )


def holds_any(text: str, logins: Iterable[str]) -> bool:
    """As a word of its own, so that the login ann is in ann_lora and not in planned."""
    words = (rf"(?<![a-z]){re.escape(each)}(?![a-z])" for each in logins)
    return any(re.search(word, text, re.IGNORECASE) for word in words)


def _logins(config: dict[str, Any]) -> set[str]:
    """Whoever exports a study may not be the one who ran it."""
    found = set(re.findall(HOME_FOLDER, json.dumps(config, ensure_ascii=False)))
    with suppress(KeyError, OSError):  # A container's user may have no name.
        found.add(getpass.getuser())
    return found


def _ids(study: Finished) -> list[str]:
    origins = study.answers.origins
    adapters = [e["adapter"] for e in study.config.get("models", []) if e.get("adapter")]
    found = [*origins["checkpoint"], *origins["served_as"], *adapters]
    return list(dict.fromkeys(filter(None, found)))


def adapter_names(ids: Iterable[str]) -> set[str]:
    """The answers know an adapter by the last part of its id."""
    return {PurePosixPath(each).name for each in ids}


def _readings(study: Finished) -> list[pl.DataFrame]:
    return [*study.answers.readings.values(), *study.answers.conditioned.values()]


def _numbered(stem: str, names: Iterable[str]) -> dict[str, str]:
    """They sort as the names did, since the bootstrap deals its weights in that order."""
    in_order = sorted(set(names))
    digits = len(str(len(in_order)))
    return {name: f"{stem}-{number:0{digits}}" for number, name in enumerate(in_order, 1)}


def _responders(
    study: Finished, entries: dict[str, str], public: set[str], logins: set[str]
) -> dict[str, str]:
    """A file's several responders are people under `panel: false`, and otherwise models."""
    # Where the config does not record `panel`, they may be either.
    entries_given = study.config.get("models", [])
    of_models = [e["name"] for e in entries_given if e.get("panel", False) is not False]
    parts = {name: name.partition(OF_SEVERAL)[::2] for name in study.answers.readings}

    def may_stay(entry: str, own: str) -> bool:
        is_plain = re.fullmatch(r"[\w.+ -]+", own) and not holds_any(own, logins)
        return not own or own in public or (entry in of_models and bool(is_plain))

    hidden = [name for name, (entry, own) in parts.items() if not may_stay(entry, own)]
    numbered = _numbered("responder", hidden)
    return {
        name: OF_SEVERAL.join(filter(None, [entries.get(entry, entry), numbered.get(name, own)]))
        for name, (entry, own) in parts.items()
    }


def _embedders(study: Finished) -> dict[str, str]:
    """Without a `name`, an embedder of the user's own is called after its file or its folder."""
    sections = study.config.get("embedding"), study.config.get("audit", {}).get("embedding")
    given = [section.get("name") for section in sections if isinstance(section, dict)]
    found: dict[str, str] = {}
    for column, role in ("embedder", ""), ("audit_embedder", "audit_"):
        for name in study.pairs[column].drop_nulls().unique():
            if name not in given and not re.fullmatch(PUBLIC_EMBEDDER, name):
                family = re.match(r"(ArcFace|DINOv2) \(", name)
                own = f"{family[1]} (own {role}weights)" if family else None
                found.setdefault(name, own or f"the vectors of {role}vectors.npy")
    return found
