"""Which of a file's columns holds what. Where two readings are plausible, the user is asked."""

import json
import re
from collections.abc import Collection, Mapping

from faceprobe.config.imported import Answered
from faceprobe.core.errors import UserError, suggestion
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import column_name

_PEOPLE = ("observer", "participant", "rater", "subject", "worker")
USUAL = {
    "text": ["text", "answer", "response", "verdict", "prediction", "rating"],
    "model": ["model"],
    "observer": [f"{each}{end}" for each in _PEOPLE for end in ("", "_id", "id", "_nr")],
    "item": ["item", "pair_id"],
    "image_a": ["image_a", "img1", "image1", "image_1", "file_x"],
    "image_b": ["image_b", "img2", "image2", "image_2", "file_y"],
    **{
        name: [name] for name in ("confidence", "p_yes", "log_odds", "probe", "question", "variant")
    },
    **{name: [name] for name in ("condition", "seed")},
}
MAY_BE_THE_RESPONSE = re.compile(
    r"resp|output|predict|choice|decision|judg|key|button|guess|reply|completion|said|answer"
)
IS_ABOUT_IT = re.compile(r"(?:^|[_.])(?:rt|time|ms|corr|correct|duration|started|stopped|id)$")


def expected_headers(entry: Answered) -> list[str]:
    stated = filter(None, [*entry.columns.values(), *entry.only])
    return [*(each for headers in USUAL.values() for each in headers), *map(column_name, stated)]


def headers_of(found: Collection[str], entry: Answered, source: Source) -> dict[str, str]:
    """By our name for each column that the file has, its header there."""
    stated = {role: column_name(header) for role, header in entry.columns.items() if header}
    for header in *stated.values(), *map(column_name, entry.only):
        if header not in found:
            raise UserError(f"{source} has no column {header!r}. {suggestion(header, found)}")
    if len(set(stated.values())) < len(stated):
        raise UserError(f"The `columns` of {entry.name} name one column twice.")
    settled = {*entry.columns, *["observer"] * ("model" in entry.columns)}
    settled |= {"confidence"} if entry.scale or {"p_yes", "log_odds"} & {*found} else set()
    settled |= {"item"} if "image_a" in stated else set()
    headers = dict(stated)
    for role in (each for each in USUAL if each not in settled):
        usual = [each for each in USUAL[role] if each in found and each not in stated.values()]
        if len(usual) > 1 and role != "item":
            key = "model" if role == "observer" else role
            raise unsettled(
                source, f"has both {usual[0]!r} and {usual[1]!r}", {"columns": {key: usual[-1]}}
            )
        headers |= {role: usual[0]} if usual else {}
    if "text" not in stated:
        _require_no_rival(headers, found, source)
    return _as_observers_or_models(headers, entry)


def _require_no_rival(headers: Mapping[str, str], found: Collection[str], source: Source) -> None:
    """Many files call the right answer `answer`."""
    rivals = [
        each
        for each in found
        if each not in headers.values()
        if MAY_BE_THE_RESPONSE.search(each) and not IS_ABOUT_IT.search(each)
    ]
    if rivals and headers.get("text") in (None, "answer"):
        problem = f"has no column of responses under a usual name, but has {rivals[0]!r}"
        if "text" in headers:
            problem = f"has both 'answer', which may hold the truth, and {rivals[0]!r}"
        raise unsettled(source, problem, {"columns": {"text": rivals[0]}})


def _as_observers_or_models(headers: dict[str, str], entry: Answered) -> dict[str, str]:
    """People are pooled, and models are not."""
    if ("model" in headers) == ("observer" in headers):
        return headers
    header = headers.pop("model", None) or headers.pop("observer")
    pooled = "model" not in header if entry.panel is None else entry.panel
    return headers | {"observer" if pooled else "model": header}


def unsettled(source: Source, problem: str, *settings: Mapping[str, object]) -> UserError:
    """With the line of config that settles it, or one for each reading."""
    lines = (f"\n  - {_as_yaml({'answers': str(source), **each})}" for each in settings)
    return UserError(
        f"{source} {problem}. Say what is meant in its entry of the config's `models`, which "
        f"`faceprobe score` reads from --configfile. For example:{''.join(lines)}"
    )


def _as_yaml(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_as_yaml(k)}: {_as_yaml(v)}' for k, v in value.items())}}}"
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w./][\w./-]*", value)
    return str(value) if is_plain else json.dumps(value)
