"""Stopping a job whose answers cannot be read, before it spends its hours."""

import polars as pl

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.probes.catalogue import ATTRIBUTE, IDENTITY
from faceprobe.probes.reading import with_readings
from faceprobe.tables.schemas import PLAIN

# Each probe is watched apart, since a pair has one identity answer among a hundred others.
FIRST_ANSWERS = {ATTRIBUTE.name: 100, IDENTITY.name: 20}
TOO_MANY_UNCLEAR = 0.95


class LegibilityWatch:
    """Takes answers as they come. A refusal is a finding, and counts as readable."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.seen = dict.fromkeys(FIRST_ANSWERS, 0)
        self.unclear: dict[str, list[tuple[str, ...]]] = {probe: [] for probe in FIRST_ANSWERS}

    def __call__(self, answers: pl.DataFrame) -> None:
        for probe, count in FIRST_ANSWERS.items():
            read = with_readings(answers.filter(PLAIN, probe=probe).head(count - self.seen[probe]))
            self.seen[probe] += read.height
            unread = read.filter(pl.col("rating").is_null(), reading="unclear")
            self.unclear[probe] += unread["request", "text"].rows()
            if (
                self.model.stop_if_unreadable
                and len(self.unclear[probe]) >= TOO_MANY_UNCLEAR * count
            ):
                raise self._unreadable(probe)

    def _unreadable(self, probe: str) -> UserError:
        unclear = self.unclear[probe]
        samples = "".join(f"\n  {asked!r} -> {text[:200]!r}" for asked, text in unclear[:5])
        return UserError(
            f"To the {probe} probe, {len(unclear)} of the first {self.seen[probe]} answers of "
            f"{self.model.name} are neither what was asked for nor a refusal:{samples}\nCheck its "
            "`chat_template`, `dtype`, `max_tokens` and `thinking_tokens`. To go on regardless, "
            "give it `stop_if_unreadable: false`."
        )
