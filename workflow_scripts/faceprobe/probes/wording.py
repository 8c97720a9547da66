"""How questions are put, and the requests that carry them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import polars as pl

from faceprobe.base.config import SIDE_BY_SIDE, Probes
from faceprobe.base.models import Layout
from faceprobe.base.schemas import REQUESTS
from faceprobe.probes.questions import read_questions


class Request(NamedTuple):
    probe: str
    item: str
    images: list[str]
    request: str
    question: str | None = None
    variant: str | None = None


@dataclass(frozen=True)
class Wording:
    settings: Probes
    layout: Layout
    questions: dict[str, str]  # The attribute questions, by id.

    @classmethod
    def read(cls, settings: Probes, layout: Layout = "separate") -> Self:
        return cls(settings, layout, dict(read_questions(settings)["id", "question"].rows()))

    def instructed(self, question: str) -> str:
        return f"{question} {self.settings.instruction}".strip()

    def of_a_pair(self, separate: str, stitched: str | None = None) -> str:
        stitched = stitched or f"{SIDE_BY_SIDE} {separate}"
        return self.instructed(stitched if self.layout == "stitched" else separate)

    @property
    def identity(self) -> str:
        return self.of_a_pair(self.settings.identity, self.settings.identity_stitched)


def as_table(requests: Iterable[Request]) -> pl.DataFrame:
    return pl.DataFrame(list(requests), schema=REQUESTS.columns, orient="row")
