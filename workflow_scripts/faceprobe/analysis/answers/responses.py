"""What one responder said about some pairs, as arrays."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from faceprobe.analysis.answers.pair_sets import MEMBER, PairSet
from faceprobe.analysis.answers.readings import CONFIDENCE, LEVEL, RATING
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate
from faceprobe.analysis.statistics.people import Codes, Mask, Values
from faceprobe.config.study import Scoring
from faceprobe.probes.catalogue import CONTROLS
from faceprobe.probes.conditions import UNEDITED
from faceprobe.tables.columns import NUMBER, TEXT
from faceprobe.tables.schemas import TRIAL

BEYOND_ANY_ODDS = 1000.0
BY_GRADE = {RATING: Reason.BY_RATING, CONFIDENCE: Reason.BY_CONFIDENCE, LEVEL: Reason.BY_LEVEL}
SAID = (
    pl.col("reading")
    .cast(TEXT)
    .replace_strict({"yes": 1, "no": 0}, default=None, return_dtype=NUMBER)
)


@dataclass(frozen=True)
class Verdicts:
    """One question's answers, by pair."""

    asked: Mask
    yes: Values  # 1 or 0, and NaN for a refusal, an unclear answer or none.
    evidence: Values  # For "same": the log-odds, unless they are `graded`.
    graded: str | None = None  # One of GRADED, in readings.py.

    def at(self, rows: Codes) -> "Verdicts":
        return Verdicts(self.asked[rows], self.yes[rows], self.evidence[rows], self.graded)

    @property
    def decided(self) -> Mask:
        return ~np.isnan(self.yes)

    @property
    def said(self) -> Values:
        """`yes`, in which a rating at the scale's midpoint counts half."""
        if self.graded != RATING:
            return self.yes
        return np.where(np.isnan(self.yes) & (self.evidence == 0), 0.5, self.yes)

    @property
    def by_grade(self) -> Reason | None:
        """What to note of a measure that takes its grades for odds."""
        return BY_GRADE[self.graded] if self.graded else None

    @property
    def has_odds(self) -> bool:
        """Or ratings, or confidence."""
        return not np.isnan(self.evidence).all()

    @property
    def ranks(self) -> Values:
        """A server leaves out the surest odds, so those stand at their verdict's extreme."""
        if not self.has_odds:
            return self.evidence
        size = np.nanmedian(np.abs(self.evidence)) if self.graded else BEYOND_ANY_ODDS
        return np.where(np.isnan(self.evidence), (2 * self.yes - 1) * size, self.evidence)

    def with_caution(self, estimate: Estimate) -> Estimate:
        """Tells, of an estimate from `ranks`, how many verdicts were ranked without odds."""
        if not (count := int((np.isnan(self.evidence) & ~np.isnan(self.ranks)).sum())):
            return estimate
        if self.graded:
            return estimate.marked(Reason.SOME_UNGRADED, count=count, graded=self.graded)
        return estimate.marked(Reason.SOME_WITHOUT_ODDS, count=count)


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
        first = _matrix(pairs, sides[0], questions, unedited if unedited.height else usual)
        second = _matrix(pairs, sides[1], questions, usual)
        identity = _verdicts(pairs, readings.filter(probe="identity"))

        def of_faces(rows: pl.DataFrame, about: str) -> Values:
            if about == "blank":  # It stands in for every face.
                nothing, rows = pl.Series([""] * len(first)), rows.with_columns(item=pl.lit(""))
                return np.tile(_matrix(pairs, nothing, questions, rows), 2)
            return np.hstack([_matrix(pairs, images, questions, rows) for images in sides])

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
        if pairs.trials is None and self.pairs.trials is not None:
            pairs = self.pairs.where(np.isin(self.pairs.rows, pairs.rows), pairs.alpha)
        elif not (shared := np.isin(pairs.places, self.pairs.places)).all():
            pairs = pairs.where(shared)
        rows = np.searchsorted(self.pairs.places, pairs.places)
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

    def where(self, mask: Mask) -> "Responses":
        return self.on(self.pairs.where(mask))

    @property
    def first_trials(self) -> "Responses":
        """With one row for each pair."""
        return self.where(np.diff(self.pairs.rows, prepend=-1) > 0)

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


def row_means(values: Values) -> Values:
    """NaN for a row with no value."""
    counts = (~np.isnan(values)).sum(1)
    return np.asarray(np.nansum(values, 1) / np.where(counts, counts, np.nan))


def _variants(readings: pl.DataFrame, probe: str) -> dict[str, pl.DataFrame]:
    parts = readings.filter(probe=probe).partition_by("variant", as_dict=True)
    return {variant or "": rows for (variant,), rows in parts.items()}


def _verdicts(pairs: PairSet, answers: pl.DataFrame) -> Verdicts:
    found = pairs.matched(pairs.table["pair_id"], answers, [*TRIAL])
    return Verdicts(
        found["reading"].is_not_null().to_numpy(),
        found["yes"].to_numpy(),
        found["evidence"].to_numpy(),
        next(iter(answers["graded"].drop_nulls()), None),
    )


def _matrix(
    pairs: PairSet, images: pl.Series, questions: list[str], answers: pl.DataFrame
) -> Values:
    columns = pl.DataFrame({"question": questions}, {"question": TEXT}).with_row_index("column")
    cells = pairs.matched(images, answers["item", "question", "yes", *MEMBER], MEMBER)
    cells = cells.join(columns, on="question", maintain_order="left")
    matrix = np.full((len(images), len(questions)), np.nan)
    matrix[cells["row"].to_numpy(), cells["column"].to_numpy()] = cells["yes"].to_numpy()
    return matrix
