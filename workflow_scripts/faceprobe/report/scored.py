"""A scored study as it is shown: its tables, and the words for its pairs and conditions."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from functools import cached_property
from typing import Any

import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.cautions import Caution
from faceprobe.analysis.scorecard.card import basis
from faceprobe.config.conditions import BUILT_IN
from faceprobe.config.study import Scoring
from faceprobe.report.setups import in_paper_order, pooled_setups
from faceprobe.report.tables.cells import listed
from faceprobe.report.text.phrases import of_a_condition
from faceprobe.tables.columns import COUNT, TEXT
from faceprobe.tables.schemas import ALL, ORDINARY_SETUPS, PAPERS_SETUPS, RESULTS, main_setup

LONGEST_CONDITION = 70  # characters
PAIR_WORDS = ("ordinary", "setups", "all", "subset")


class Pool(Enum):
    """The pairs that a table or a figure is from."""

    SCORECARD = auto()
    MAIN = auto()  # The ordinary pairs, or else those of `All`.
    SETUPS = auto()  # Those of `All`, which are the paper's four setups in a default study.
    EVERY = auto()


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
        self.models: list[str] = tables["per_pair"]["model"].unique(maintain_order=True).to_list()
        is_shown = pl.col("model").is_in(self.models)
        metrics, members = (tables["metrics"].filter(each) for each in (is_shown, ~is_shown))
        self.tables = {**tables, "metrics": metrics, "members": members}
        self.cautions = [Caution(**each) for each in provenance["cautions"]]

    @classmethod
    def without_answers(cls, pairs: pl.DataFrame) -> "Scored":
        tables = {name: pl.DataFrame(schema=schema.columns) for name, schema in RESULTS.items()}
        return cls(pairs, tables, {"config": {"scoring": {}}, "cautions": []})

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.tables[name]

    def main(self, name: str) -> pl.DataFrame:
        """Returns a table's rows for the ordinary pairs, or else for all."""
        return self[name].filter(setup=self.main_setup)

    def pairs_of(self, pool: Pool | str) -> pl.DataFrame:
        """Returns the pairs of a pool, or of a `setup` as metrics.csv names it."""
        match pool:
            case Pool.SCORECARD:
                return self.scorecard_pairs
            case Pool.EVERY:
                return self.pairs
            case Pool.MAIN:
                return self.pairs_of(self.main_setup)
            case Pool.SETUPS:
                return self.pairs_of(ALL)
        return self.pairs.filter(pl.col("setup").is_in(self.setups.get(pool, [])))

    def per_pair_of(self, pool: Pool) -> pl.DataFrame:
        ids = self.pairs_of(pool)["pair_id"].implode()
        return self["per_pair"].filter(pl.col("pair_id").is_in(ids))

    def word(self, pool: Pool | str) -> str:
        """Returns the one of PAIR_WORDS that stands for these pairs in a file's name."""
        some = self.pairs_of(pool)
        setups = set(some["setup"])
        if some.height < self.pairs["setup"].is_in(setups).sum():
            return "subset"
        if setups == set(ORDINARY_SETUPS):
            return "ordinary"
        if setups == set(PAPERS_SETUPS):
            return "setups"
        return "all" if some.height == self.pairs.height else "subset"

    def which(self, pool: Pool | str = Pool.SCORECARD) -> str:
        """Returns these pairs in words."""
        some = self.pairs_of(pool)
        setups, count = in_paper_order(some["setup"].unique(maintain_order=True)), some.height
        pairs = f"{count:,} pair" if count == 1 else f"{count:,} pairs"
        if count < self.pairs["setup"].is_in(setups).sum():
            return f"the {pairs} that were not chosen by their cosine"
        if set(setups) == set(ORDINARY_SETUPS):
            return f"the {count:,} ordinary pairs"
        if setups == PAPERS_SETUPS:
            return f"the {pairs} of the four setups"
        if count == self.pairs.height or not setups:
            return f"the study's {pairs}"
        return f"the {pairs} of {listed(setups, 4)}"

    def on(self, pool: Pool | str = Pool.SCORECARD) -> str:
        """Returns `which` as a sentence, with the responders that were shown only some of them."""
        some = self.pairs_of(pool)["pair_id"]
        unseen = self._unseen.filter(pl.col("pair_id").is_in(some.implode()))
        counts = unseen.group_by("model", maintain_order=True).len().rows()
        fewer = [f"{len(some) - count:,} for {model}" for model, count in counts]
        return f"On {self.which(pool)}{f', or on {listed(fewer, 4)}' if fewer else ''}."

    @cached_property
    def _unseen(self) -> pl.DataFrame:
        shown = pl.col("shown").fill_null(True).any()
        each = self["per_pair"].group_by("model", "pair_id", maintain_order=True).agg(shown)
        return each.filter(~pl.col("shown"))

    @cached_property
    def conditions(self) -> dict[str, str]:
        """What was done under each condition, in words that follow "with"."""
        names = self["conditions"]["condition"].unique(maintain_order=True)
        settings = self.config.get("conditions", {})
        words = {name: _shortened(of_a_condition(name, settings)) for name in names}
        uses = Counter(words.values())
        return {name: f"{w} ({name})" if uses[w] > 1 else w for name, w in words.items()}

    def described_conditions(self, names: Iterable[str]) -> list[str]:
        """Says what each name stands for, if the config tells. A sweep has one sentence."""
        settings = self.config.get("conditions", {})
        return [
            f'"{stem}" is asked with {_shortened(of_a_condition(stem, settings))}.'
            for stem in dict.fromkeys(name.partition(":")[0] for name in names)
            if stem in settings or stem in BUILT_IN
        ]

    @property
    def model_and_condition(self) -> pl.Expr:
        return pl.concat_str("model", "condition", separator=" under ", ignore_nulls=True)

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
