"""What a reader of the tables must be warned of."""

from collections.abc import Sequence
from typing import NamedTuple


class Caution(NamedTuple):
    text: str
    models: Sequence[str] = ()  # None of them, if it is about the whole study.


def by_model(cautions: Sequence[Caution]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text, models in cautions:
        for model in models:
            found.setdefault(model, []).append(text)
    return found
