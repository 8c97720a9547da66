"""The pairs, and what one model said about them, as arrays."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from faceprobe.analysis.statistics.people import Codes, Mask, People, Values
from faceprobe.config.study import Scoring
from faceprobe.probes.catalogue import CONTROLS
from faceprobe.probes.conditions import UNEDITED
from faceprobe.tables.columns import NUMBER, TEXT, label
from faceprobe.tables.schemas import ALL, ORDINARY, ORDINARY_SETUPS, in_all

BEYOND_ANY_ODDS = 1000.0
FOLD = label.clean(pl.col("fold").cast(TEXT))
SAID = (
    pl.col("reading")
    .cast(TEXT)
    .replace_strict({"yes": 1, "no": 0}, default=None, return_dtype=NUMBER)
)


class PairSet:
    """Some rows of the study's pairs. All models share it, and so are resampled alike."""

    def __init__(self, table: pl.DataFrame, rows: Codes | None = None, alpha: float = 0.05) -> None:
        self.study, self.alpha = table, alpha
        self.rows = np.arange(table.height) if rows is None else rows
        self.table = table[self.rows]
        self.same: Mask = self.table["same_identity"].to_numpy()
        self.setup = self.table["setup"].to_numpy().astype(str)

    def where(self, mask: Mask) -> "PairSet":
        return PairSet(self.study, self.rows[mask], self.alpha)

    @cached_property
    def main(self) -> "PairSet":
        """Those that `All` pools."""
        return self.where(in_all(self.study).to_numpy()[self.rows])

    @cached_property
    def setups(self) -> dict[str, Mask]:
        return {
            name: self.setup == name for name in self.table["setup"].unique(maintain_order=True)
        }

    @property
    def are_ready_made(self) -> bool:
        return "ready-made" in self.study.get_column("strategy", default=[])

    @property
    def some_are_dealt(self) -> bool:
        return self.table.select(FOLD.has_nulls()).item() is True

    @cached_property
    def folds(self) -> list[Mask] | None:
        """A protocol's own. Pairs that it gives none are dealt to them, in equal runs."""
        if "fold" not in self.study or not self.study.select(FOLD.count()).item():
            return None
        given = self.study.select(FOLD).to_series()
        names, lacking = given.drop_nulls().unique(maintain_order=True), given.is_null().arg_true()
        given.scatter(
            lacking, names.gather(np.arange(len(lacking)) * len(names) // max(1, len(lacking)))
        )
        own = given.gather(self.rows)
        return [(own == name).to_numpy() for name in own.unique(maintain_order=True)]

    @cached_property
    def people(self) -> People:
        """Where an identity is unknown, its image stands for the person."""
        sides = [
            self.table.select(pl.coalesce(f"identity_{side}", "/" + pl.col(f"image_{side}")))
            for side in "ab"
        ]
        names = np.concatenate([side.to_series().to_numpy() for side in sides])
        first, second = np.unique(names, return_inverse=True)[1].reshape(2, -1)
        return People(first, second, self.alpha)


@dataclass(frozen=True)
class Verdicts:
    """One question's answers, by pair."""

    asked: Mask
    yes: Values  # 1 or 0, and NaN for a refusal, an unclear answer or none.
    log_odds: Values

    def at(self, rows: Codes) -> "Verdicts":
        return Verdicts(self.asked[rows], self.yes[rows], self.log_odds[rows])

    @property
    def decided(self) -> Mask:
        return ~np.isnan(self.yes)

    @property
    def has_odds(self) -> bool:
        return not np.isnan(self.log_odds).all()

    @property
    def ranks(self) -> Values:
        """The odds. A server leaves out the surest, so those stand at their verdict's extreme."""
        if not self.has_odds:
            return self.log_odds
        return np.where(
            np.isnan(self.log_odds), (2 * self.yes - 1) * BEYOND_ANY_ODDS, self.log_odds
        )

    @property
    def caution(self) -> str | None:
        count = int((np.isnan(self.log_odds) & ~np.isnan(self.ranks)).sum())
        return f"{count:,} verdicts without odds are ranked at their extreme" if count else None


@dataclass(frozen=True, eq=False)
class Responses:
    """All that a metric is measured on."""

    pairs: PairSet
    identity: Verdicts
    questions: list[str]
    first: Values  # By pair and question, what was said of the first image: 1, 0 or NaN.
    second: Values
    settings: Scoring = field(default_factory=Scoring)
    # By control and then by variant, which is "" for a control without any.
    pair_controls: dict[str, dict[str, Verdicts]] = field(default_factory=dict)
    image_controls: dict[str, dict[str, Values]] = field(default_factory=dict)  # Like `faces`.
    custom: dict[str, Values] = field(default_factory=dict)  # By each of the user's own metrics.

    @classmethod
    def of(cls, pairs: PairSet, readings: pl.DataFrame, settings: Scoring) -> "Responses":
        readings = readings.with_columns(pl.col(pl.Categorical).cast(TEXT), yes=SAID)
        attributes = readings.filter(probe="attribute")
        questions = attributes["question"].unique(maintain_order=True).to_list()
        sides = pairs.table["image_a"], pairs.table["image_b"]
        unedited, usual = (
            attributes.filter(pl.col("variant").eq_missing(v)) for v in (UNEDITED, None)
        )
        first = _matrix(sides[0], questions, unedited if unedited.height else usual)
        second = _matrix(sides[1], questions, usual)
        identity = _verdicts(pairs, readings.filter(probe="identity"))

        def of_faces(rows: pl.DataFrame, about: str) -> Values:
            if about == "blank":  # It stands in for every face.
                blank = _matrix(pl.Series([""]), questions, rows.with_columns(item=pl.lit("")))
                return np.tile(blank, (len(first), 2))
            return np.hstack([_matrix(images, questions, rows) for images in sides])

        asked = {probe: found for probe in CONTROLS if (found := _variants(readings, probe.name))}
        pair_controls = {
            probe.name: {variant: _verdicts(pairs, rows) for variant, rows in variants.items()}
            for probe, variants in asked.items()
            if probe.about == "pair"
        }
        image_controls = {
            probe.name: {variant: of_faces(rows, probe.about) for variant, rows in variants.items()}
            for probe, variants in asked.items()
            if probe.about != "pair"
        }
        return cls(
            pairs, identity, questions, first, second, settings, pair_controls, image_controls
        )

    def on(self, pairs: PairSet) -> "Responses":
        """For those of the pairs that are among these."""
        if not (shared := np.isin(pairs.rows, self.pairs.rows)).all():
            pairs = pairs.where(shared)
        rows = np.searchsorted(self.pairs.rows, pairs.rows)
        return Responses(
            pairs,
            self.identity.at(rows),
            self.questions,
            self.first[rows],
            self.second[rows],
            self.settings,
            {
                name: {variant: verdicts.at(rows) for variant, verdicts in variants.items()}
                for name, variants in self.pair_controls.items()
            },
            {
                name: {variant: said[rows] for variant, said in variants.items()}
                for name, variants in self.image_controls.items()
            },
            {name: values[rows] for name, values in self.custom.items()},
        )

    @property
    def faces(self) -> Values:
        """`first`, with `second` beside it."""
        return np.hstack([self.first, self.second])

    @cached_property
    def alike(self) -> Values:
        """By pair and question, 1 where both images got one answer, 0 where not, or NaN."""
        return 1 - np.abs(self.first - self.second)

    @cached_property
    def agreed(self) -> Codes:
        return np.asarray((self.alike == 1).sum(1))

    @cached_property
    def compared(self) -> Codes:
        return np.asarray((~np.isnan(self.alike)).sum(1))

    @cached_property
    def agreement(self) -> Values:
        return row_means(self.alike)


def by_setup(pairs: PairSet) -> dict[str, PairSet]:
    """Each setup's pairs, and then the pooled ones."""
    setups = {name: pairs.where(mask) for name, mask in pairs.setups.items()}
    ordinary = pairs.where(np.isin(pairs.setup, ORDINARY_SETUPS))
    pooled = {ALL: pairs.main, ORDINARY: ordinary}
    return setups | {name: part for name, part in pooled.items() if part.rows.size}


def row_means(values: Values) -> Values:
    """NaN for a row with no value."""
    counts = (~np.isnan(values)).sum(1)
    return np.asarray(np.nansum(values, 1) / np.where(counts, counts, np.nan))


def _variants(readings: pl.DataFrame, probe: str) -> dict[str, pl.DataFrame]:
    parts = readings.filter(probe=probe).partition_by("variant", as_dict=True)
    return {variant or "": rows for (variant,), rows in parts.items()}


def _verdicts(pairs: PairSet, answers: pl.DataFrame) -> Verdicts:
    found = pairs.table.select(item="pair_id").join(
        answers, on="item", how="left", maintain_order="left"
    )
    return Verdicts(
        found["reading"].is_not_null().to_numpy(),
        found["yes"].to_numpy(),
        found["log_odds"].to_numpy(),
    )


def _matrix(images: pl.Series, questions: list[str], answers: pl.DataFrame) -> Values:
    columns = pl.DataFrame({"question": questions}, {"question": TEXT}).with_row_index("column")
    cells = images.to_frame("item").with_row_index("row").join(answers, on="item")
    cells = cells.join(columns, on="question")
    matrix = np.full((len(images), len(questions)), np.nan)
    matrix[cells["row"].to_numpy(), cells["column"].to_numpy()] = cells["yes"].to_numpy()
    return matrix
