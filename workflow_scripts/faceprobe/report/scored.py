"""A scored study as it is shown: its tables, its setups, and the words for its pairs."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from functools import cached_property
from typing import Any

import polars as pl

from faceprobe.analysis.answers.pair_sets import MEMBERS_NAME, PairSet, is_pooled
from faceprobe.analysis.reasons import Caution
from faceprobe.analysis.scorecard.card import select_scorecard_pairs
from faceprobe.config.conditions import BUILT_IN
from faceprobe.config.scoring import Scoring
from faceprobe.report.tables.cells import listed
from faceprobe.report.text.phrases import of_a_condition
from faceprobe.tables.columns import COUNT, TEXT
from faceprobe.tables.schemas import (
    ALL,
    ORDINARY,
    ORDINARY_SETUPS,
    PAPERS_SETUPS,
    RESULTS,
    main_setup,
)

LONGEST_CONDITION = 70  # characters
PAIR_WORDS = ("ordinary", "setups", "all", "subset")


class PairScope(Enum):
    """The pairs that a table or a figure is from."""

    SCORECARD = auto()
    MAIN = auto()  # The ordinary pairs, or else those of `All`.
    SETUPS = auto()  # The pairs of `All`, which are the paper's four setups in a default study.
    EVERY = auto()


class Scored:
    """Holds a scored study's pairs, tables of results and provenance, for the report to read."""

    def __init__(
        self, pairs: pl.DataFrame, tables: Mapping[str, pl.DataFrame], provenance: dict[str, Any]
    ) -> None:
        """The metrics of single observers and seeds are set apart, as the table `members`."""
        self.pairs = pairs
        self.provenance = provenance
        self.config = provenance["config"]
        self.scoring = Scoring.model_validate(self.config["scoring"])
        self.setups = pooled_setups(pairs["setup"].unique(maintain_order=True))
        self.main_setup = main_setup(pairs)
        scorecard_pairs, self.by_cosine = select_scorecard_pairs(PairSet(pairs))
        self.scorecard_pairs = scorecard_pairs.table
        self.models: list[str] = tables["per_pair"]["model"].unique(maintain_order=True).to_list()
        is_shown = pl.col("model").is_in(self.models)
        metrics = tables["metrics"].filter(is_shown)
        members = tables["metrics"].filter(~is_shown)
        self.tables = {**tables, "metrics": metrics, "members": members}
        self.cautions = [Caution(**fields) for fields in provenance["cautions"]]

    @classmethod
    def without_answers(cls, pairs: pl.DataFrame) -> "Scored":
        tables = {name: pl.DataFrame(schema=schema.columns) for name, schema in RESULTS.items()}
        return cls(pairs, tables, {"config": {"scoring": {}}, "cautions": []})

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.tables[name]

    def main_rows(self, name: str) -> pl.DataFrame:
        """Returns a table's rows for the ordinary pairs, or else for all."""
        return self[name].filter(setup=self.main_setup)

    def pairs_of(self, scope: PairScope | str) -> pl.DataFrame:
        """Returns the pairs of a scope, or of a `setup` as metrics.csv names it."""
        match scope:
            case PairScope.SCORECARD:
                return self.scorecard_pairs
            case PairScope.EVERY:
                return self.pairs
            case PairScope.MAIN:
                return self.pairs_of(self.main_setup)
            case PairScope.SETUPS:
                return self.pairs_of(ALL)
        return self.pairs.filter(pl.col("setup").is_in(self.setups.get(scope, [])))

    def per_pair_of(self, scope: PairScope) -> pl.DataFrame:
        ids = self.pairs_of(scope)["pair_id"].implode()
        return self["per_pair"].filter(pl.col("pair_id").is_in(ids))

    def pairs_file_word(self, scope: PairScope | str) -> str:
        """Returns the one of PAIR_WORDS that stands for these pairs in a file's name."""
        chosen = self.pairs_of(scope)
        setups = set(chosen["setup"])
        if chosen.height < self.pairs["setup"].is_in(setups).sum():
            return "subset"
        if setups == set(ORDINARY_SETUPS):
            return "ordinary"
        if setups == set(PAPERS_SETUPS):
            return "setups"
        return "all" if chosen.height == self.pairs.height else "subset"

    def pairs_phrase(self, scope: PairScope | str = PairScope.SCORECARD) -> str:
        """Names these pairs in words, such as "the 400 ordinary pairs"."""
        chosen = self.pairs_of(scope)
        setups = in_paper_order(chosen["setup"].unique(maintain_order=True))
        count = chosen.height
        counted = f"{count:,} pair" if count == 1 else f"{count:,} pairs"
        if count < self.pairs["setup"].is_in(setups).sum():
            return f"the {counted} that were not chosen by their cosine"
        if set(setups) == set(ORDINARY_SETUPS):
            return f"the {count:,} ordinary pairs"
        if setups == PAPERS_SETUPS:
            return f"the {counted} of the four setups"
        if count == self.pairs.height or not setups:
            return f"the study's {counted}"
        return f"the {counted} of {listed(setups, 4)}"

    def pairs_sentence(self, scope: PairScope | str = PairScope.SCORECARD) -> str:
        """Returns "On the 400 ordinary pairs.", and names the responders that were shown fewer."""
        pair_ids = self.pairs_of(scope)["pair_id"]
        unseen = self._unseen.filter(pl.col("pair_id").is_in(pair_ids.implode()))
        counts = unseen.group_by("model", maintain_order=True).len().rows()
        fewer = [f"{len(pair_ids) - count:,} for {model}" for model, count in counts]
        if fewer:
            return f"On {self.pairs_phrase(scope)}, or on {listed(fewer, 4)}."
        return f"On {self.pairs_phrase(scope)}."

    @cached_property
    def _unseen(self) -> pl.DataFrame:
        """Returns a row for each model and each pair that the model was never shown."""
        shown = pl.col("shown").fill_null(True).any()
        by_model_and_pair = (
            self["per_pair"].group_by("model", "pair_id", maintain_order=True).agg(shown)
        )
        return by_model_and_pair.filter(~pl.col("shown"))

    @cached_property
    def conditions(self) -> dict[str, str]:
        """Maps each condition to what was done, in words that follow "with".

        Where two conditions have the same words, each has its name added.
        """
        names = self["conditions"]["condition"].unique(maintain_order=True)
        settings = self.config.get("conditions", {})
        phrases = {name: _shortened(of_a_condition(name, settings)) for name in names}
        uses = Counter(phrases.values())
        return {
            name: f"{phrase} ({name})" if uses[phrase] > 1 else phrase
            for name, phrase in phrases.items()
        }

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
        """Returns the metrics of each series of checkpoints, in the order of its steps."""
        entries = [entry for entry in self.config.get("models", []) if entry.get("series")]
        rows = [(entry["name"], entry["series"], entry["step"]) for entry in entries]
        steps = pl.DataFrame(rows, {"model": TEXT, "series": TEXT, "step": COUNT}, orient="row")
        metrics = steps.join(self.main_rows("metrics"), on="model")
        return metrics.sort("series", "step", maintain_order=True)


def _shortened(phrase: str) -> str:
    """Shortens a phrase, and closes the quotation marks if it is cut within a quoted prompt."""
    short = textwrap.shorten(phrase, LONGEST_CONDITION, placeholder=" ...")
    has_open_quote = short.count('"') % 2 == 1
    return f'{short}"' if has_open_quote else short


def in_paper_order(setups: Iterable[str]) -> list[str]:
    """Returns the distinct setups without `All`, with the paper's four first."""
    named = [setup for setup in dict.fromkeys(setups) if setup != ALL]
    papers = [setup for setup in PAPERS_SETUPS if setup in named]
    return papers + [setup for setup in named if setup not in PAPERS_SETUPS]


def main_setups(setups: Iterable[str]) -> list[str]:
    """Returns the setups that `All` pools. The ordinary ones count only if there are no others."""
    named = in_paper_order(setups)
    if set(ORDINARY_SETUPS).isdisjoint(named):
        return named
    others = [setup for setup in named if setup not in (ORDINARY, *ORDINARY_SETUPS)]
    return others or [setup for setup in named if setup != ORDINARY]


def pooled_setups(setups: Iterable[str]) -> dict[str, list[str]]:
    """Maps each setup, and each pool such as `All`, to the setups that it stands for."""
    named = in_paper_order(setups)
    ordinary = {ORDINARY: ORDINARY_SETUPS} if set(ORDINARY_SETUPS) & set(named) else {}
    return {setup: [setup] for setup in named} | {ALL: main_setups(named)} | ordinary


def setup_sizes(setups: pl.Series) -> dict[str, int]:
    """Counts the pairs of each setup and each pool. `setups` holds every pair's setup."""
    pools = pooled_setups(setups.unique(maintain_order=True))
    return {name: int(setups.is_in(parts).sum()) for name, parts in pools.items()}


def _majority(column: str, one: str, other: str) -> pl.Expr:
    """Aggregates a column to whichever of two values is the more frequent.

    A tie is "refusal" if every trial was refused, and otherwise "unclear".
    """
    lead = pl.col(column).eq(one).sum().cast(COUNT) - pl.col(column).eq(other).sum()
    refused = pl.when(pl.col(column).eq("refusal").all()).then(pl.lit("refusal"))
    winner = pl.when(lead > 0).then(pl.lit(one)).when(lead < 0).then(pl.lit(other))
    return pl.coalesce(winner, refused, pl.lit("unclear")).alias(column)


def by_majority(readings: pl.DataFrame) -> pl.DataFrame:
    """Returns one reading for each request, which for a panel or seeds is their majority's.

    The text then has a line for each trial.
    """
    if not is_pooled(readings):
        return readings
    readings = readings.with_columns(pl.col(pl.Categorical).cast(TEXT))
    lines = pl.concat_str(MEMBERS_NAME.replace("", None), "text", separator=": ", ignore_nulls=True)
    requests = readings.with_columns(text=lines).group_by("probe", "item", "question", "variant")
    return requests.agg(_majority("reading", "yes", "no"), pl.col("text").str.join("\n"))


def by_pair(per_pair: pl.DataFrame) -> pl.DataFrame:
    """Returns one row for each model and pair, with the majority's verdict for a panel or seeds."""
    if not is_pooled(per_pair):
        return per_pair
    return per_pair.group_by("model", "pair_id", maintain_order=True).agg(
        _majority("verdict", "same", "different"),
        pl.col("agreed", "compared").mean().round().cast(COUNT),
        pl.col("shown").any(),
        coherent=pl.col("coherent").mean() >= 0.5,
    )
