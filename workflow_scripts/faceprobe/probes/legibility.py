"""The check that stops a job whose answers cannot be read, before the job spends its hours."""

import polars as pl

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.probes.catalogue import ATTRIBUTE, IDENTITY
from faceprobe.probes.readings import with_readings
from faceprobe.tables.schemas import PLAIN

# Each probe is watched apart, since a pair has one identity answer among a hundred others.
FIRST_ANSWERS = {ATTRIBUTE.name: 100, IDENTITY.name: 20}
TOO_MANY_UNCLEAR = 0.95


class LegibilityWatch:
    """Checks that a model's first answers can be read. A refusal is a finding, and so readable."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.seen = dict.fromkeys(FIRST_ANSWERS, 0)
        self.unclear: dict[str, list[tuple[str, ...]]] = {probe: [] for probe in FIRST_ANSWERS}

    def __call__(self, answers: pl.DataFrame) -> None:
        """Takes a batch of answers, and raises if nearly all of a probe's first are unclear."""
        for probe, sample_size in FIRST_ANSWERS.items():
            still_to_see = sample_size - self.seen[probe]
            sample = with_readings(answers.filter(PLAIN, probe=probe).head(still_to_see))
            self.seen[probe] += sample.height
            unclear = sample.filter(pl.col("rating").is_null(), reading="unclear")
            self.unclear[probe] += unclear["request", "text"].rows()
            too_many = len(self.unclear[probe]) >= TOO_MANY_UNCLEAR * sample_size
            if too_many and self.model.stop_if_unreadable:
                raise self._unreadable_error(probe)

    def _unreadable_error(self, probe: str) -> UserError:
        unclear = self.unclear[probe]
        samples = "".join(f"\n  {asked!r} -> {text[:200]!r}" for asked, text in unclear[:5])
        return UserError(
            f"To the {probe} probe, {len(unclear)} of the first {self.seen[probe]} answers of "
            f"{self.model.name} are neither what was asked for nor a refusal:{samples}\nCheck its "
            "`chat_template`, `dtype`, `max_tokens` and `thinking_tokens`. To go on regardless, "
            "give it `stop_if_unreadable: false`."
        )
