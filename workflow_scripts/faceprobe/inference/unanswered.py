"""The requests that a server fails on. A few are passed over, and many stop the job."""

from collections import Counter

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.engine import Finished
from faceprobe.inference.lookup import Lookup
from faceprobe.tables.schemas import FAILED

ENOUGH_TO_JUDGE = 10  # Images or pairs that have failed.


class Unanswered:
    """Requests are counted by their number of images, since only those about pairs may fail."""

    def __init__(self, lookup: Lookup, requests: pl.DataFrame, found: pl.DataFrame | None) -> None:
        self.lookup, self.requests, self.sizes = lookup, requests, requests["images"].list.len()
        self.answered = Counter([] if found is None else found["images"].list.len())
        self.reasons: dict[int, str] = {}  # By each request's place.
        self.scenes: dict[int, set[int]] = {}

    def take(self, finished: Finished) -> None:
        for place, answer in finished.items():
            if answer.finish_reason != FAILED:
                self.answered[self.sizes[place]] += 1
                continue
            self.reasons[place], row = answer.text, self.requests.row(place, named=True)
            scenes = self.scenes.setdefault(self.sizes[place], set())
            if row["scene"] not in scenes:
                scenes.add(row["scene"])
                say(f"Warning: the {row['probe']} probe on {row['item']} failed. {answer.text}")
        self._require_most_answered(ENOUGH_TO_JUDGE)

    def record(self) -> None:
        """Once all have been tried. They then count as without a verdict."""
        self._require_most_answered(1)
        if self.reasons:
            self.lookup.store.failed.add(self.requests[list(self.reasons), ["key"]])
            say(
                f"{self.lookup.model.name}: {len(self.reasons):,} requests got no answer. They "
                "count as without a verdict, and are asked again in the next run."
            )

    def _require_most_answered(self, fewest_scenes: int) -> None:
        for size, scenes in self.scenes.items():
            reasons = [why for place, why in self.reasons.items() if self.sizes[place] == size]
            if len(scenes) >= fewest_scenes and len(reasons) > self.answered[size]:
                raise UserError(f"Most requests of one kind have failed. {reasons[-1]}")
