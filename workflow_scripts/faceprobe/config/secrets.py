"""Keys and tokens do not belong in a config, which is copied into every report and launch."""

import re
from collections.abc import Iterator

from pydantic import JsonValue

A_SECRETS_NAME = re.compile(
    r"^(?:key|token|auth|cookie)$|(?:api|access|secret|subscription)[-_]?key$|secret$|password$"
    r"|(?:hf|hub|auth|api|access|bearer|session)[-_]?token$|authorization$|credentials?$",
    re.IGNORECASE,
)
A_SECRET = re.compile(r"\b(?:sk-|hf_|gsk_|xai-|AIza)[\w-]{16,}|^Bearer \S|://[^/\s]+:[^/\s]+@")


def secrets_in(value: JsonValue, name: str = "") -> Iterator[str]:
    """The name under which each stands."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from secrets_in(each, key)
    elif isinstance(value, list):
        for each in value:
            yield from secrets_in(each, name)
    elif isinstance(value, str) and (A_SECRETS_NAME.search(name) or A_SECRET.search(value)):
        yield name
