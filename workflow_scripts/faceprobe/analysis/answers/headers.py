"""Which of a file's columns holds what: by a documented header, or as its entry says."""

import json
import re
from collections.abc import Collection, Mapping

from faceprobe.config.imported import Answered
from faceprobe.core.errors import UserError, suggestion
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import column_name

_PEOPLE = ("observer", "participant", "rater", "subject", "worker")
_BY_THEIR_OWN_NAME = (
    *("model", "confidence", "p_yes", "log_odds"),
    *("probe", "question", "variant", "condition", "seed"),
)
USUAL = {
    "text": ["text", "answer", "response", "verdict", "prediction", "rating"],
    "observer": [f"{word}{end}" for word in _PEOPLE for end in ("", "_id", "id", "_nr")],
    "item": ["item", "pair_id"],
    "image_a": ["image_a", "img1", "image1", "image_1"],
    "image_b": ["image_b", "img2", "image2", "image_2"],
    **{name: [name] for name in _BY_THEIR_OWN_NAME},
}


def expected_headers(entry: Answered) -> list[str]:
    """Returns all the usual headers, and then those that the entry names."""
    usual = [header for headers in USUAL.values() for header in headers]
    stated = [column_name(header) for header in [*entry.columns.values(), *entry.only] if header]
    return usual + stated


def headers_of(columns: Collection[str], entry: Answered, source: Source) -> dict[str, str]:
    """Returns which of a file's `columns` plays each role, such as `text` or `observer`.

    The entry's own `columns` decide first, and then the usual headers.
    """
    stated = {role: column_name(header) for role, header in entry.columns.items() if header}
    for header in *stated.values(), *map(column_name, entry.only):
        if header not in columns:
            raise UserError(f"{source} has no column {header!r}. {suggestion(header, columns)}")
    if len(set(stated.values())) < len(stated):
        raise UserError(f"The `columns` of {entry.name} name one column twice.")
    headers = dict(stated)
    decided = _decided_roles(columns, entry)
    for role, usual in USUAL.items():
        if role in decided:
            continue
        candidates = [name for name in usual if name in columns and name not in stated.values()]
        if len(candidates) > 1 and role != "item":
            key = "model" if role == "observer" else role
            problem = f"has both {candidates[0]!r} and {candidates[1]!r}"
            raise ambiguity_error(source, problem, {"columns": {key: "HEADER"}})
        if candidates:
            headers[role] = candidates[0]
    _require_a_row_for_each_trial(headers, columns, source)
    return _as_observers_or_models(headers, entry)


def _decided_roles(columns: Collection[str], entry: Answered) -> set[str]:
    """Returns the roles for which no usual header is sought."""
    decided = set(entry.columns)
    if "model" in entry.columns:
        decided.add("observer")
    if entry.scale or "p_yes" in columns or "log_odds" in columns:
        decided.add("confidence")
    if entry.columns.get("image_a"):
        decided.add("item")
    return decided


def _require_a_row_for_each_trial(
    headers: Mapping[str, str], columns: Collection[str], source: Source
) -> None:
    """Refuses a file that has no column for the pair, or none for the response."""
    absent = {}
    if "item" not in headers and not {"image_a", "image_b"} <= headers.keys():
        absent["item"] = "the pair"
    if "text" not in headers:
        absent["text"] = "the response"
    if absent:
        problem = (
            f"has no column that is known to hold {' or '.join(absent.values())}. It has: "
            f"{', '.join(columns) or 'none'}. It needs a row for each trial, so reshape a table "
            "that has a column for each pair or for each responder"
        )
        raise ambiguity_error(source, problem, {"columns": dict.fromkeys(absent, "HEADER")})


def _as_observers_or_models(headers: dict[str, str], entry: Answered) -> dict[str, str]:
    """Decides whether a file's one column of responders holds observers or models.

    Observers are pooled as a panel, and models are not. The entry's `panel` decides, or else
    whether the header has the word "model".
    """
    if ("model" in headers) == ("observer" in headers):
        return headers
    header = headers.pop("model", None) or headers.pop("observer")
    pooled = "model" not in header if entry.panel is None else entry.panel
    return headers | {"observer" if pooled else "model": header}


def ambiguity_error(source: Source, problem: str, *settings: Mapping[str, object]) -> UserError:
    """Returns the error for an ambiguous file, with a line of config for each possible meaning.

    What only the user can know stands in capitals. No line works until that is filled in.
    """
    lines = "".join(
        f"\n  - {_as_yaml({'answers': str(source), **setting})}" for setting in settings
    )
    return UserError(
        f"{source} {problem}. Say what is meant in its entry of the config's `models`, which "
        f"`faceprobe score` reads from --configfile. Fill in any word in capitals:{lines}"
    )


def _as_yaml(value: object) -> str:
    """Returns a value as one line of YAML, with quotes only where a text needs them."""
    if isinstance(value, Mapping):
        items = (f"{_as_yaml(key)}: {_as_yaml(item)}" for key, item in value.items())
        return "{" + ", ".join(items) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_yaml, value)) + "]"
    is_a_word = isinstance(value, str) and re.fullmatch(r"[\w./][\w./-]*", value)
    return str(value) if is_a_word else json.dumps(value)
