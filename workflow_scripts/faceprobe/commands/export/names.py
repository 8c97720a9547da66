"""The names that may tell who made a study or took part in it, and what stands in for each."""

import getpass
import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from faceprobe.analysis.answers.loading import observers_by_their_answers
from faceprobe.commands.export.source import Finished
from faceprobe.config.models import OF_SEVERAL, catalogue
from faceprobe.core.errors import UserError, suggestion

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
    imported: list[str]  # The responders of imported files whose names are withheld.
    entries: dict[str, str]  # Those of `models`, and their series.
    responders: dict[str, str]
    observers: dict[str, str]
    embedders: dict[str, str]

    def of_entry(self, name: str) -> str:
        return self.entries.get(name, name)

    def place(self, name: str) -> str:
        """Returns a key to sort entries or responders by. The order of ids would give them away."""
        return self.responders[name] if name in self.imported else ""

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
    logins, ids, imported = _logins(study.config), _ids(study), _imported_names(study)
    observers = observers_by_their_answers(_readings(study))
    known = [*ids, *imported, *imported.values(), *observers]
    for name in keep:
        if name not in known:
            hint = suggestion(name, known) if known else ""
            raise UserError(f"--keep {name}: nothing in {study.folder} has that id. {hint}")
    public = {entry["checkpoint"] for entry in catalogue().values()} | set(keep)
    hidden = [n for n, own in imported.items() if not {n, own} & {*public, *catalogue()}]
    numbers = _numbered("responder", sorted(hidden, key=lambda name: _answers_of(name, study)))
    series = [entry["series"] for entry in study.config.get("models", []) if entry.get("series")]
    telling = {name for name in [*study.answer_files, *series] if holds_any(name, logins)}
    entries = _numbered("anonymous", sorted(telling - set(hidden)))
    entries |= {name: number for name, number in numbers.items() if OF_SEVERAL not in name}
    return Names(
        logins,
        public,
        [name for name in ids if name not in public],
        hidden,
        entries,
        {name: _responder(name, entries, numbers) for name in study.answers.readings},
        _numbered("observer", [name for name in observers if name not in keep]),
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


def _numbered(stem: str, names: Sequence[str]) -> dict[str, str]:
    digits = len(str(len(names)))
    return {name: f"{stem}-{number:0{digits}}" for number, name in enumerate(names, 1)}


def _imported_names(study: Finished) -> dict[str, str]:
    """Returns each responder whose name may come from an imported file, with that part of it.

    Any of them may be a person. A file's only responder has the name of its entry, which may be
    that of the file, or an observer's id in it.
    """
    entries = {entry["name"] for entry in study.config.get("models", []) if entry.get("answers")}
    found = {}
    for name, readings in study.answers.readings.items():
        if own := name.partition(OF_SEVERAL)[2]:
            found[name] = own
        elif name in entries and readings["observer"].drop_nulls().n_unique() < 2:
            found[name] = name
    return found


def _answers_of(responder: str, study: Finished) -> list[str]:
    """Returns the digests of a responder's answers, under each condition too."""
    digests, under = study.answers.digests, f"{responder} under "
    return [digests[responder], *sorted(each for n, each in digests.items() if n.startswith(under))]


def _responder(name: str, entries: dict[str, str], numbers: dict[str, str]) -> str:
    entry, _, own = name.partition(OF_SEVERAL)
    entry = entries.get(entry, entry)
    return entry + OF_SEVERAL + numbers.get(name, own) if own else entry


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
