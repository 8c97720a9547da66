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
    "observer": [f"{each}{end}" for each in _PEOPLE for end in ("", "_id", "id", "_nr")],
    "item": ["item", "pair_id"],
    "image_a": ["image_a", "img1", "image1", "image_1"],
    "image_b": ["image_b", "img2", "image2", "image_2"],
    **{name: [name] for name in _BY_THEIR_OWN_NAME},
}


def expected_headers(entry: Answered) -> list[str]:
    stated = filter(None, [*entry.columns.values(), *entry.only])
    return [*(each for headers in USUAL.values() for each in headers), *map(column_name, stated)]


def headers_of(found: Collection[str], entry: Answered, source: Source) -> dict[str, str]:
    """Returns, by our name for each column that the file has, its header there."""
    stated = {role: column_name(header) for role, header in entry.columns.items() if header}
    for header in *stated.values(), *map(column_name, entry.only):
        if header not in found:
            raise UserError(f"{source} has no column {header!r}. {suggestion(header, found)}")
    if len(set(stated.values())) < len(stated):
        raise UserError(f"The `columns` of {entry.name} name one column twice.")
    headers = dict(stated)
    for role in (each for each in USUAL if each not in _settled_roles(found, entry)):
        usual = [each for each in USUAL[role] if each in found and each not in stated.values()]
        if len(usual) > 1 and role != "item":
            key = "model" if role == "observer" else role
            problem = f"has both {usual[0]!r} and {usual[1]!r}"
            raise unsettled(source, problem, {"columns": {key: "HEADER"}})
        if usual:
            headers[role] = usual[0]
    _require_a_row_for_each_trial(headers, found, source)
    return _as_observers_or_models(headers, entry)


def _settled_roles(found: Collection[str], entry: Answered) -> set[str]:
    """Returns the roles for which no usual header is sought."""
    settled = set(entry.columns)
    if "model" in entry.columns:
        settled.add("observer")
    if entry.scale or "p_yes" in found or "log_odds" in found:
        settled.add("confidence")
    if entry.columns.get("image_a"):
        settled.add("item")
    return settled


def _require_a_row_for_each_trial(
    headers: Mapping[str, str], found: Collection[str], source: Source
) -> None:
    lacking = {}
    if "item" not in headers and not {"image_a", "image_b"} <= headers.keys():
        lacking["item"] = "the pair"
    if "text" not in headers:
        lacking["text"] = "the response"
    if lacking:
        problem = (
            f"has no column that is known to hold {' or '.join(lacking.values())}. It has: "
            f"{', '.join(found) or 'none'}. It needs a row for each trial, so reshape a table "
            "that has a column for each pair or for each responder"
        )
        raise unsettled(source, problem, {"columns": dict.fromkeys(lacking, "HEADER")})


def _as_observers_or_models(headers: dict[str, str], entry: Answered) -> dict[str, str]:
    """People are pooled, and models are not."""
    if ("model" in headers) == ("observer" in headers):
        return headers
    header = headers.pop("model", None) or headers.pop("observer")
    pooled = "model" not in header if entry.panel is None else entry.panel
    return headers | {"observer" if pooled else "model": header}


def unsettled(source: Source, problem: str, *settings: Mapping[str, object]) -> UserError:
    """Returns an error with the line of config that settles it, or with several to choose from.

    What only the user can know stands in capitals. No line works until that is filled in.
    """
    lines = "".join(f"\n  - {_as_yaml({'answers': str(source), **each})}" for each in settings)
    return UserError(
        f"{source} {problem}. Say what is meant in its entry of the config's `models`, which "
        f"`faceprobe score` reads from --configfile. Fill in any word in capitals:{lines}"
    )


def _as_yaml(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_as_yaml(k)}: {_as_yaml(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w./][\w./-]*", value)
    return str(value) if is_plain else json.dumps(value)
