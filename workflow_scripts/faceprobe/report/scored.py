"""A scored study as it is shown: its tables, and the words for its pairs and conditions."""

import textwrap
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.cautions import Caution
from faceprobe.analysis.scorecard.card import basis
from faceprobe.config.study import Scoring
from faceprobe.report.setups import in_paper_order, pooled_setups
from faceprobe.report.tables.cells import listed
from faceprobe.report.text.phrases import of_a_condition
from faceprobe.tables.columns import COUNT, TEXT
from faceprobe.tables.schemas import ORDINARY_SETUPS, PAPERS_SETUPS, main_setup

LONGEST_CONDITION = 70  # characters


class Scored:
    def __init__(
        self, pairs: pl.DataFrame, tables: Mapping[str, pl.DataFrame], provenance: dict[str, Any]
    ) -> None:
        """The metrics of single observers and seeds are set apart, as the table `members`."""
        self.pairs, self.provenance, self.config = pairs, provenance, provenance["config"]
        self.scoring = Scoring.model_validate(self.config["scoring"])
        self.setups = pooled_setups(pairs["setup"].unique(maintain_order=True))
        self.main_setup = main_setup(pairs)
        some, self.by_cosine = basis(PairSet(pairs))
        self.scorecard_pairs = some.table
        is_shown = pl.col("model").is_in(tables["per_pair"]["model"].unique().implode())
        metrics, members = (tables["metrics"].filter(each) for each in (is_shown, ~is_shown))
        self.tables = {**tables, "metrics": metrics, "members": members}
        self.cautions = [Caution(**each) for each in provenance["cautions"]]

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.tables[name]

    def main(self, name: str) -> pl.DataFrame:
        """A table's rows for the ordinary pairs, or else for all."""
        return self[name].filter(setup=self.main_setup)

    def pairs_of(self, setup: str) -> pl.DataFrame:
        return self.pairs.filter(pl.col("setup").is_in(self.setups.get(setup, [])))

    def which(self, setup: str | None = None) -> str:
        """The pairs of a setup or a pool in words. With none, those of the scorecard."""
        some = self.pairs_of(setup) if setup else self.scorecard_pairs
        setups, count = in_paper_order(some["setup"].unique(maintain_order=True)), some.height
        pairs = f"pair{'s' * (count != 1)}"
        if count < self.pairs["setup"].is_in(setups).sum():
            return f"the {count:,} {pairs} that were not chosen by their cosine"
        if set(setups) == set(ORDINARY_SETUPS):
            return f"the {count:,} ordinary {pairs}"
        if setups == PAPERS_SETUPS:
            return f"the {count:,} {pairs} of the paper's four setups"
        if count == self.pairs.height or not setups:
            return f"the study's {count:,} {pairs}"
        return f"the {count:,} {pairs} of {listed(setups, 4)}"

    def on(self, setup: str | None = None) -> str:
        """`which` as a sentence. It names the responders that were shown only some of them."""
        some = (self.pairs_of(setup) if setup else self.scorecard_pairs)["pair_id"]
        unseen = self._unseen.filter(pl.col("pair_id").is_in(some.implode()))
        counts = unseen.group_by("model", maintain_order=True).len().rows()
        fewer = [f"{len(some) - count:,} for {model}" for model, count in counts]
        return f"On {self.which(setup)}{f', or on {listed(fewer, 4)}' if fewer else ''}."

    @property
    def on_all(self) -> str:
        return f"On the study's {self.pairs.height:,} pairs."

    @cached_property
    def _unseen(self) -> pl.DataFrame:
        shown = pl.col("shown").fill_null(True).any()
        each = self["per_pair"].group_by("model", "pair_id", maintain_order=True).agg(shown)
        return each.filter(~pl.col("shown"))

    @cached_property
    def conditions(self) -> dict[str, str]:
        """What was done under each, in words. Its name is added where they do not set it apart."""
        names = self["conditions"]["condition"].unique(maintain_order=True)
        settings = self.config.get("conditions", {})
        words = {name: _shortened(of_a_condition(name, settings)) for name in names}
        uses = Counter(words.values())
        return {name: f"{w} ({name})" if uses[w] > 1 else w for name, w in words.items()}

    @property
    def model_and_condition(self) -> pl.Expr:
        words = pl.col("condition").replace(self.conditions)
        return pl.concat_str("model", words, separator=", with ", ignore_nulls=True)

    @cached_property
    def series(self) -> pl.DataFrame:
        """The metrics of each series of checkpoints, by its steps."""
        entries = [each for each in self.config.get("models", []) if each.get("series")]
        rows = [(each["name"], each["series"], each["step"]) for each in entries]
        steps = pl.DataFrame(rows, {"model": TEXT, "series": TEXT, "step": COUNT}, orient="row")
        metrics = steps.join(self.main("metrics"), on="model")
        return metrics.sort("series", "step", maintain_order=True)


def _shortened(phrase: str) -> str:
    """It may be cut within a quoted prompt."""
    short = textwrap.shorten(phrase, LONGEST_CONDITION, placeholder=" ...")
    return short + '"' * (short.count('"') % 2)
