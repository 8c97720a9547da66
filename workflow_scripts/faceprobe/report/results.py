"""What `faceprobe.load` and `faceprobe.score` give."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl


class Results:
    """A study's tables. docs/outputs.md describes their columns."""

    def __init__(
        self,
        metrics: "pl.DataFrame",
        per_pair: "pl.DataFrame",
        provenance: dict[str, Any],
        pairs: Callable[[], "pl.DataFrame"],
        answers: Callable[[], "pl.DataFrame"],
        scorecard: Callable[[], "pl.DataFrame"],
    ) -> None:
        self.metrics, self.per_pair, self.provenance = metrics, per_pair, provenance
        self._pairs, self._answers, self._scorecard = pairs, answers, scorecard

    @cached_property
    def pairs(self) -> "pl.DataFrame":
        return self._pairs()

    @cached_property
    def answers(self) -> "pl.DataFrame":
        """They can be millions, so they are read when first used."""
        return self._answers()

    @cached_property
    def scorecard(self) -> "pl.DataFrame":
        return self._scorecard()

    def __repr__(self) -> str:
        models, pairs = (self.per_pair[name].n_unique() for name in ("model", "pair_id"))
        return f"<faceprobe.Results of {models:,} models on {pairs:,} pairs>"
