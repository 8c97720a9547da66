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
        **readers: Callable[[], "pl.DataFrame"],
    ) -> None:
        """Each of the other tables is read when it is first used, since answers can be millions."""
        self.metrics, self.per_pair, self.provenance = metrics, per_pair, provenance
        self._readers = readers

    @cached_property
    def pairs(self) -> "pl.DataFrame":
        return self._readers["pairs"]()

    @cached_property
    def answers(self) -> "pl.DataFrame":
        return self._readers["answers"]()

    @cached_property
    def scorecard(self) -> "pl.DataFrame":
        return self._readers["scorecard"]()

    @cached_property
    def conditions(self) -> "pl.DataFrame":
        return self._readers["conditions"]()

    @cached_property
    def manifest(self) -> "pl.DataFrame":
        return self._readers["manifest"]()

    def __repr__(self) -> str:
        models, pairs = (self.per_pair[name].n_unique() for name in ("model", "pair_id"))
        return f"<faceprobe.Results of {models:,} models on {pairs:,} pairs>"
