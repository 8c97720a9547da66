"""The names that may tell who made a study or took part in it, and what stands in for each."""

import getpass
import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from faceprobe.analysis.answers.reader import observers_by_their_answers
from faceprobe.commands.export.results import StudyResults
from faceprobe.config.imported import RESPONDER_SEPARATOR
from faceprobe.config.model_entries import catalogue
from faceprobe.core.errors import UserError, suggestion

WITHHELD = "name withheld"
# InsightFace's own recognition models, and Meta's checkpoints.
PUBLIC_EMBEDDER = r"ArcFace \((w600k_r50|w600k_mbf|glintr100)\)|DINOv2 \(facebook/dinov2-[\w-]+\)"
HOME_FOLDER = r'/(?:home|Users|users)/([^/"]+)/'


@dataclass(frozen=True)
class Names:
    """The names that an export withholds or replaces.

    Each mapping goes from a name in the study to that in the export.
    """

    logins: set[str]
    public: set[str]  # The ids of models that may be published.
    withheld: list[str]  # The study's other ids.
    imported: list[str]  # The responders of imported files whose names are withheld.
    entries: dict[str, str]  # The entries of `models`, and their series.
    responders: dict[str, str]
    observers: dict[str, str]
    embedders: dict[str, str]

    def of_entry(self, name: str) -> str:
        """Returns the export's name for an entry of `models`, or for a series."""
        return self.entries.get(name, name)

    def place(self, name: str) -> str:
        """Returns a key to sort entries or responders by. The order of ids would give them away."""
        return self.responders[name] if name in self.imported else ""

    def of_row(self, name: str) -> str:
        """Returns the export's name for a value in a table's `model` column.

        The value names a responder, an embedder, or a responder's member, such as people/ann or
        people/ann/seed-1.
        """
        if name in self.responders:
            return self.responders[name]
        if name in self.embedders:
            return self.embedders[name]
        owners = [
            owner for owner in self.responders if name.startswith(owner + RESPONDER_SEPARATOR)
        ]
        if not owners:
            return name
        owner = max(owners, key=len)
        member = name.removeprefix(owner + RESPONDER_SEPARATOR)
        observer = re.sub(r"/seed-\d+$", "", member)
        if member in self.observers:
            member = self.observers[member]
        elif observer in self.observers:
            member = self.observers[observer] + member.removeprefix(observer)
        return self.responders[owner] + RESPONDER_SEPARATOR + member


def names_of(study: StudyResults, keep: Collection[str]) -> Names:
    """Decides which names the export withholds or replaces. Those in `keep` are published."""
    logins = _logins(study.config)
    model_ids = _model_ids(study)
    imported = _imported_names(study)
    readings = [*study.answers.readings.values(), *study.answers.conditioned.values()]
    observers = observers_by_their_answers(readings)
    known = [*model_ids, *imported, *imported.values(), *observers]
    for name in keep:
        if name not in known:
            hint = suggestion(name, known) if known else ""
            raise UserError(f"--keep {name}: nothing in {study.folder} has that id. {hint}")

    public = {entry["checkpoint"] for entry in catalogue().values()} | set(keep)
    harmless = {*public, *catalogue()}
    hidden = [name for name, part in imported.items() if harmless.isdisjoint([name, part])]
    numbers = _numbered("responder", sorted(hidden, key=lambda name: _answers_of(name, study)))

    series = [entry["series"] for entry in study.config.get("models", []) if entry.get("series")]
    with_a_login = {name for name in [*study.answer_files, *series] if holds_any(name, logins)}
    entries = _numbered("anonymous", sorted(with_a_login - set(hidden)))
    entries |= {name: number for name, number in numbers.items() if RESPONDER_SEPARATOR not in name}
    return Names(
        logins=logins,
        public=public,
        withheld=[name for name in model_ids if name not in public],
        imported=hidden,
        entries=entries,
        responders={name: _responder(name, entries, numbers) for name in study.answers.readings},
        observers=_numbered("observer", [name for name in observers if name not in keep]),
        embedders=_embedders(study),
    )


def holds_any(text: str, logins: Iterable[str]) -> bool:
    """Tells whether a login is a word of the text: ann is in ann_lora, but not in planned."""
    words = (rf"(?<![a-z]){re.escape(login)}(?![a-z])" for login in logins)
    return any(re.search(word, text, re.IGNORECASE) for word in words)


def _logins(config: dict[str, Any]) -> set[str]:
    """Returns the current user's login, and those of the home folders that the config names.

    Whoever exports a study may not be the one who ran it.
    """
    logins = set(re.findall(HOME_FOLDER, json.dumps(config, ensure_ascii=False)))
    with suppress(KeyError, OSError):  # A container's user may have no name.
        logins.add(getpass.getuser())
    return logins


def _model_ids(study: StudyResults) -> list[str]:
    """Returns the study's checkpoints, served names and adapters, each once."""
    origins = study.answers.origins
    adapters = [entry.get("adapter") for entry in study.config.get("models", [])]
    ids = [*origins["checkpoint"], *origins["served_as"], *adapters]
    return list(dict.fromkeys(id_ for id_ in ids if id_))


def adapter_names(ids: Iterable[str]) -> set[str]:
    """Returns the last part of each id, which is how a table of answers names an adapter."""
    return {PurePosixPath(id_).name for id_ in ids}


def _numbered(stem: str, names: Sequence[str]) -> dict[str, str]:
    """Maps the names to stem-1, stem-2 and so on, with the numbers padded to one width."""
    digits = len(str(len(names)))
    return {name: f"{stem}-{number:0{digits}}" for number, name in enumerate(names, 1)}


def _imported_names(study: StudyResults) -> dict[str, str]:
    """Returns each responder whose name may come from an imported file, with that part of it.

    Any of them may be a person. A file's only responder has the name of its entry, which may be
    that of the file, or an observer's id in it.
    """
    entries = {entry["name"] for entry in study.config.get("models", []) if entry.get("answers")}
    imported = {}
    for name, readings in study.answers.readings.items():
        if name_in_file := name.partition(RESPONDER_SEPARATOR)[2]:
            imported[name] = name_in_file
        elif name in entries and readings["observer"].drop_nulls().n_unique() < 2:
            imported[name] = name
    return imported


def _answers_of(responder: str, study: StudyResults) -> list[str]:
    """Returns the digests of a responder's answers, under each condition too."""
    digests, under = study.answers.digests, f"{responder} under "
    return [
        digests[responder],
        *sorted(digest for name, digest in digests.items() if name.startswith(under)),
    ]


def _responder(name: str, entries: dict[str, str], numbers: dict[str, str]) -> str:
    """Returns the export's name for a responder that is called `entry` or `entry/name_in_file`."""
    entry, _, name_in_file = name.partition(RESPONDER_SEPARATOR)
    public_entry = entries.get(entry, entry)
    if not name_in_file:
        return public_entry
    return public_entry + RESPONDER_SEPARATOR + numbers.get(name, name_in_file)


def _embedders(study: StudyResults) -> dict[str, str]:
    """Returns a neutral name for each embedder that is called after a user's file or folder.

    That is every embedder that is not a public one, and that the config gives no `name`.
    """
    sections = study.config.get("embedding"), study.config.get("audit", {}).get("embedding")
    configured = [section.get("name") for section in sections if isinstance(section, dict)]
    neutral: dict[str, str] = {}
    for column, prefix in ("embedder", ""), ("audit_embedder", "audit_"):
        for name in study.pairs[column].drop_nulls().unique():
            if name in configured or re.fullmatch(PUBLIC_EMBEDDER, name):
                continue
            if family := re.match(r"(ArcFace|DINOv2) \(", name):
                neutral.setdefault(name, f"{family[1]} (own {prefix}weights)")
            else:
                neutral.setdefault(name, f"the vectors of {prefix}vectors.npy")
    return neutral
