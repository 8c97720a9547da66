"""Stopping a job whose answers cannot be read, before it spends its hours."""

import polars as pl

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.probes.catalogue import PAPERS_PROBES
from faceprobe.probes.reading import read_answers

FIRST_ANSWERS = 100
TOO_MANY_UNCLEAR = 95


class LegibilityWatch:
    """Takes answers as they come. A refusal is a finding, and counts as readable."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.seen = 0
        self.unclear: list[tuple[str, str]] = []

    def __call__(self, answers: pl.DataFrame) -> None:
        answers = answers.filter(pl.col("probe").is_in(PAPERS_PROBES))
        answers = answers.head(FIRST_ANSWERS - self.seen)
        self.seen += answers.height
        self.unclear += answers.filter(read_answers(answers) == "unclear")["request", "text"].rows()
        if self.model.stop_if_unreadable and len(self.unclear) >= TOO_MANY_UNCLEAR:
            samples = "".join(
                f"\n  {asked!r} -> {text[:200]!r}" for asked, text in self.unclear[:5]
            )
            raise UserError(
                f"{len(self.unclear)} of the first {self.seen} answers of {self.model.name} are "
                f"neither yes, no nor a refusal:{samples}\nCheck its `chat_template`, `dtype`, "
                "`max_tokens` and `thinking_tokens`. To go on regardless, give it "
                "`stop_if_unreadable: false`."
            )
