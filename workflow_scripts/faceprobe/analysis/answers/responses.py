"""What one responder said about some pairs, as arrays and as the rows of per_pair.csv."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property

import numpy as np
import polars as pl

from faceprobe.analysis.answers.pair_sets import MEMBER, PairSet
from faceprobe.analysis.answers.readings import CONFIDENCE, LEVEL, RATING
from faceprobe.analysis.metrics.equations import agr, coh
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Codes, Mask, Values
from faceprobe.analysis.statistics.intervals import Estimate
from faceprobe.config.scoring import Scoring
from faceprobe.probes.catalogue import CONTROLS
from faceprobe.probes.prompts import UNEDITED
from faceprobe.tables.columns import NUMBER, TEXT
from faceprobe.tables.schemas import PER_PAIR, TRIAL

BEYOND_ANY_ODDS = 1000.0
BY_GRADE = {RATING: Reason.BY_RATING, CONFIDENCE: Reason.BY_CONFIDENCE, LEVEL: Reason.BY_LEVEL}
SAID = (
    pl.col("reading")
    .cast(TEXT)
    .replace_strict({"yes": 1, "no": 0}, default=None, return_dtype=NUMBER)
)

VERDICT_WORDS = {"yes": "same", "no": "different"}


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
        """Returns `yes`, but with 0.5 for a rating at the scale's midpoint."""
        if self.graded != RATING:
            return self.yes
        return np.where(np.isnan(self.yes) & (self.evidence == 0), 0.5, self.yes)

    @property
    def by_grade(self) -> Reason | None:
        """Returns the remark for a measure that uses ratings or confidences as log-odds."""
        return BY_GRADE[self.graded] if self.graded else None

    @property
    def has_odds(self) -> bool:
        """Tells whether any verdict has log-odds, a rating or a confidence."""
        return not np.isnan(self.evidence).all()

    @property
    def ranks(self) -> Values:
        """Returns the evidence by which pairs are ranked, filled in for verdicts that lack it.

        A server leaves out the surest log-odds, so such a verdict stands at its extreme. One that
        lacks a rating or a confidence gets the median strength.
        """
        if not self.has_odds:
            return self.evidence
        size = np.nanmedian(np.abs(self.evidence)) if self.graded else BEYOND_ANY_ODDS
        return np.where(np.isnan(self.evidence), (2 * self.yes - 1) * size, self.evidence)

    def with_caution(self, estimate: Estimate) -> Estimate:
        """Marks an estimate made from `ranks` with how many verdicts had to be filled in."""
        count = int((np.isnan(self.evidence) & ~np.isnan(self.ranks)).sum())
        if not count:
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
        """Arranges one responder's readings as arrays with a row for each of the pairs."""
        readings = readings.with_columns(pl.col(pl.Categorical).cast(TEXT), yes=SAID)
        attributes = readings.filter(probe="attribute")
        questions = attributes["question"].unique(maintain_order=True).to_list()

        # A condition that edits only the second image marks answers about the first as unedited.
        usual = attributes.filter(pl.col("variant").is_null())
        unedited = attributes.filter(pl.col("variant").eq_missing(UNEDITED))
        about_first = unedited if unedited.height else usual
        return cls(
            pairs=pairs,
            identity=_verdicts(pairs, readings.filter(probe="identity")),
            questions=questions,
            first=_matrix(pairs, pairs.table["image_a"], questions, about_first),
            second=_matrix(pairs, pairs.table["image_b"], questions, usual),
            settings=settings,
            pair_controls=_pair_controls(pairs, readings),
            image_controls=_image_controls(pairs, questions, readings),
        )

    def on(self, pairs: PairSet) -> "Responses":
        """Returns the responses to those of the given pairs that this responder has rows for.

        If the responder is pooled, each pair brings all of its trials.
        """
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
        """Returns the responses with only the first trial of each pair."""
        return self.where(np.diff(self.pairs.rows, prepend=-1) > 0)

    @property
    def faces(self) -> Values:
        """Returns the answers about the first images, with those about the second beside them."""
        return np.hstack([self.first, self.second])

    @cached_property
    def alike(self) -> Values:
        """Returns, by pair and question, 1 if both images got one answer, 0 if not, or NaN."""
        return 1 - np.abs(self.first - self.second)

    @cached_property
    def agreed(self) -> Codes:
        """Returns, for each pair, on how many questions its images got the same answer."""
        return np.asarray((self.alike == 1).sum(1))

    @cached_property
    def compared(self) -> Codes:
        """Returns, for each pair, how many questions were answered for both of its images."""
        return np.asarray((~np.isnan(self.alike)).sum(1))

    @cached_property
    def agreement(self) -> Values:
        return row_means(self.alike)


def row_means(values: Values) -> Values:
    """Returns the mean of each row's values that are not NaN, or NaN if it has none."""
    counts = (~np.isnan(values)).sum(1)
    return np.asarray(np.nansum(values, 1) / np.where(counts, counts, np.nan))


def _pair_controls(pairs: PairSet, readings: pl.DataFrame) -> dict[str, dict[str, Verdicts]]:
    """Returns the verdicts of each answered control about pairs, by control and then by variant."""
    controls: dict[str, dict[str, Verdicts]] = {}
    for probe in CONTROLS:
        if probe.about != "pair":
            continue
        for variant, answers in _by_variant(readings, probe.name).items():
            controls.setdefault(probe.name, {})[variant] = _verdicts(pairs, answers)
    return controls


def _image_controls(
    pairs: PairSet, questions: list[str], readings: pl.DataFrame
) -> dict[str, dict[str, Values]]:
    """Returns the answers to each answered control about images, by control and then by variant.

    Each matrix has a row for each pair, and the questions' columns for each of its two images.
    """
    controls: dict[str, dict[str, Values]] = {}
    for probe in CONTROLS:
        if probe.about == "pair":
            continue
        for variant, answers in _by_variant(readings, probe.name).items():
            if probe.about == "blank":  # The one blank image stands in for every face.
                blanks = pl.Series([""] * len(pairs.rows))
                about_blank = answers.with_columns(item=pl.lit(""))
                first = second = _matrix(pairs, blanks, questions, about_blank)
            else:
                first = _matrix(pairs, pairs.table["image_a"], questions, answers)
                second = _matrix(pairs, pairs.table["image_b"], questions, answers)
            controls.setdefault(probe.name, {})[variant] = np.hstack([first, second])
    return controls


def _by_variant(readings: pl.DataFrame, probe: str) -> dict[str, pl.DataFrame]:
    """Returns a probe's readings by their variant, which is "" for those without one."""
    parts = readings.filter(probe=probe).partition_by("variant", as_dict=True)
    return {variant or "": rows for (variant,), rows in parts.items()}


def _verdicts(pairs: PairSet, answers: pl.DataFrame) -> Verdicts:
    """Returns the answers to one question about pairs, in the order of the pairs' rows."""
    matched = pairs.matched(pairs.table["pair_id"], answers, [*TRIAL])
    return Verdicts(
        matched["reading"].is_not_null().to_numpy(),
        matched["yes"].to_numpy(),
        matched["evidence"].to_numpy(),
        next(iter(answers["graded"].drop_nulls()), None),
    )


def _matrix(
    pairs: PairSet, images: pl.Series, questions: list[str], answers: pl.DataFrame
) -> Values:
    """Returns the answers about `images`, by row and question: 1 for yes, 0 for no, or NaN."""
    columns = pl.DataFrame({"question": questions}, {"question": TEXT}).with_row_index("column")
    cells = pairs.matched(images, answers["item", "question", "yes", *MEMBER], MEMBER)
    cells = cells.join(columns, on="question", maintain_order="left")
    matrix = np.full((len(images), len(questions)), np.nan)
    matrix[cells["row"].to_numpy(), cells["column"].to_numpy()] = cells["yes"].to_numpy()
    return matrix


@cache
def _coherent(says_same: float, agreed: int, compared: int, tau_s: float, tau_d: float) -> bool:
    """Returns Eq. 2 for one pair, in exact fractions. Few cases are distinct, so it is cached."""
    return coh(bool(says_same), agr(agreed, compared), Fraction(str(tau_s)), Fraction(str(tau_d)))


def coherent(responses: Responses, verdicts: Values | None = None) -> Values:
    """Returns Eq. 2 for each pair, or NaN where it lacks a verdict or an agreement.

    `verdicts` are used in place of the responder's own, if they are given.
    """
    settings = responses.settings
    counted = responses.identity.decided & (responses.compared > 0)
    said = responses.identity.yes if verdicts is None else verdicts
    cases = (values[counted].tolist() for values in (said, responses.agreed, responses.compared))
    result = np.full(len(counted), np.nan)
    result[counted] = [
        _coherent(*case, settings.tau_same, settings.tau_different)
        for case in zip(*cases, strict=True)
    ]
    return result


def per_pair_table(responses: Responses, readings: pl.DataFrame, shown: PairSet) -> pl.DataFrame:
    """Returns the rows of per_pair.csv: one for every pair or trial, answered or not."""
    pairs, verdicts = responses.pairs, responses.identity
    answers = readings.filter(pl.col("probe") == "identity", pl.col("variant").is_null())
    matched = pairs.matched(pairs.table["pair_id"], answers, [*TRIAL])
    evidence = pl.Series(verdicts.ranks if verdicts.graded else verdicts.evidence, nan_to_null=True)
    table = pairs.table.with_columns(
        *matched[[*TRIAL]],
        verdict=matched["reading"].cast(TEXT).replace(VERDICT_WORDS).fill_null("unclear"),
        agreement=pl.Series(responses.agreement, nan_to_null=True),
        coherent=pl.Series(coherent(responses), nan_to_null=True),
        asked=verdicts.asked,
        shown=np.isin(pairs.places, shown.places),
        agreed=responses.agreed,
        compared=responses.compared,
        log_odds=None if verdicts.graded else evidence,
        evidence=evidence,
    )
    columns = {name: kind for name, kind in PER_PAIR.columns.items() if name != "model"}
    return table.select(pl.col(name).cast(kind) for name, kind in columns.items())
