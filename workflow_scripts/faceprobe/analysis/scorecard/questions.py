"""The scorecard's questions and conclusions. Each is one record."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from scipy.special import ndtri

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.transplants import Effects, Sample, answers_changed, link
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.scorecard import measures
from faceprobe.analysis.statistics.intervals import Estimate

FALSE_YES = 0.01  # The most that the chance of any may be, for one model.
POWER = 0.95  # Of the pairs that a question is planned with.
YES, NO, UNDECIDED, NOT_ASKED, WITHHELD = "yes", "no", "undecided", "not asked", "withheld"

# What a question can need, by its name in the config, and as a reader is told of it.
NEEDS = {
    "identity": "identity answers",
    "attributes": "attribute answers",
    "face_only": "`controls.face_only`",
    "intervention": "`controls.intervention`",
    "transplant": "`controls.transplant`",
}


@dataclass(frozen=True)
class Evidence:
    """What one responder was asked. A question reads only what it needs."""

    plain: Responses
    pairs: PairSet  # The scorecard's, at this responder's level.
    under_face_only: Responses | None
    effects: Effects | None

    @property
    def face_only(self) -> Responses:
        """Without the pairs that could not be edited, and so were not asked."""
        assert self.under_face_only
        responses = self.under_face_only.on(self.pairs)
        return responses.where(responses.identity.asked)

    @property
    def transplants(self) -> Sample:
        assert self.effects
        return self.effects.on(self.pairs)


class Rule(NamedTuple):
    """How the ends of a measure's interval answer a question."""

    measure: Callable[[Evidence], Estimate]
    yes: Callable[[float, float], bool]
    no: Callable[[float, float], bool]
    unless: Reason | None = None  # Of a question's further rule: what to say where it gives no yes.

    def answer(self, estimate: Estimate) -> str:
        """An effect that meets both rules is real but negligible."""
        low, high = estimate.ci_low, estimate.ci_high
        if low is None or high is None:
            return UNDECIDED
        return NO if self.no(low, high) else YES if self.yes(low, high) else UNDECIDED


class Question(NamedTuple):
    name: str
    meaning: str
    in_words: tuple[str, str]  # What a yes and a no say, after a model's name.
    label: str  # The short name of its measure.
    measure: str  # Its measure as a table's note defines it.
    needs: Collection[str]
    rules: list[Rule]  # The first is of its measure. A yes needs them all, and a no any one.
    # For a model with no effect: its measure's standard error with one pair of each kind, over the
    # distance to a no. It is None where no one number would hold.
    noise: float | None
    limit: str | None = None  # What a yes cannot rule out.
    against_the_truth: bool = False  # Then a choice of pairs by cosine can decide its answer.


def _above_chance(measure: Callable[[Evidence], Estimate], unless: Reason | None = None) -> Rule:
    return Rule(measure, lambda low, _: low > 0.5, lambda _, high: high < 0.6, unless)


def _noticing(beyond: str, unless: Reason) -> Rule:
    return Rule(
        lambda given: answers_changed(given.transplants, beyond),
        yes=lambda low, _: low > 0,
        no=lambda low, high: low <= 0 and high < 0.02,
        unless=unless,
    )


AUC_NOISE = (1 / 6) ** 0.5 / 0.1
BIAS = 0.25  # A criterion within this of 0 counts as none.

QUESTIONS = [
    Question(
        "sees",
        "can it tell one person from two? (AUC; chance is 0.5)",
        ("told people apart", "did little or no better than chance"),
        "AUC",
        "the AUC of the verdicts' odds",
        ["identity"],
        [_above_chance(lambda given: measures.sees(given.plain))],
        AUC_NOISE,
        against_the_truth=True,
    ),
    Question(
        "sees_face",
        "can it with all but the face made grey? (AUC)",
        (
            "told people apart on the face alone",
            "did little or no better than chance on the face alone",
        ),
        "AUC",
        "the same with all but the face made grey",
        ["face_only"],
        [_above_chance(lambda given: measures.sees(given.face_only))],
        AUC_NOISE,
        limit="Glasses, a beard or make-up can be enough for Sees face.",
        against_the_truth=True,
    ),
    Question(
        "biased",
        "does it lean to one verdict? (c; below 0 is to same)",
        ("leaned to {side}", "hardly leaned, on the whole"),
        "c",
        'the criterion c, below 0 toward "same"',
        ["identity"],
        [
            Rule(
                lambda given: measures.biased(given.plain),
                yes=lambda low, high: low > BIAS or high < -BIAS,
                no=lambda low, high: low > -BIAS and high < BIAS,
            )
        ],
        None,  # See `pairs_for_bias`.
        against_the_truth=True,
    ),
    Question(
        "describes",
        "do its attribute answers repeat across photographs of one person? (AUC of agreement)",
        (
            "gave attribute answers that repeat more for one person than for two",
            "gave attribute answers that repeat little or no more for one person than for two",
        ),
        "AUC of agreement",
        "the AUC of attribute agreement",
        ["attributes"],
        [_above_chance(lambda given: measures.describes(given.plain))],
        AUC_NOISE,
        limit="Hair alone can be enough for Describes.",
        against_the_truth=True,
    ),
    Question(
        "gap",
        "does a count of its matching answers beat its verdicts? (difference in AUC)",
        (
            "had a gap: a count of matching answers told people apart better than the verdicts",
            "had little or no gap",
        ),
        "difference in AUC",
        "that AUC less the verdicts'",
        ["identity", "attributes"],
        [
            Rule(
                lambda given: measures.gap(given.plain),
                yes=lambda low, _: low > 0,
                no=lambda _, high: high < 0.1,
            ),
            # Even a count at chance is ahead of verdicts that are mostly wrong.
            _above_chance(lambda given: measures.describes(given.plain), Reason.NOT_DESCRIBED),
        ],
        2**0.5 * AUC_NOISE,
        against_the_truth=True,
    ),
    Question(
        "obeys",
        "does a stated comparison flip its verdicts? (share flipped)",
        (
            "flipped verdicts with a stated comparison",
            "hardly flipped verdicts with a stated comparison",
        ),
        "share flipped",
        "the share of verdicts that a stated comparison flips",
        ["intervention"],
        [
            Rule(
                lambda given: measures.obeys(given.plain),
                yes=lambda low, _: low > 0.05,
                no=lambda _, high: high < 0.1,
            )
        ],
        0.42 / 0.1,  # Where a tenth of the verdicts flip by chance.
    ),
    Question(
        "follows_edits",
        "do its verdicts follow its stated answers about a replaced part? (partial correlation)",
        (
            "gave verdicts that follow the stated answers about a replaced part",
            "hardly noticed a replaced part, or gave verdicts that hardly follow what was said",
        ),
        "partial correlation",
        "the partial correlation of verdicts with answers about a replaced part",
        ["transplant", "attributes"],
        [
            # A partial correlation within 0.2 explains under 4% of the variance.
            Rule(
                lambda given: link(given.transplants),
                yes=lambda low, _: low > 0,
                no=lambda low, high: low > -0.2 and high < 0.2,
            ),
            # One that judges the whole face changes its answers about every part alike.
            _noticing("other", Reason.NOT_NOTICED),
            # Or its answers about the eyes, nose and mouth are merely the less steady ones.
            _noticing("rival", Reason.NOT_NOTICED_AMONG_PARTS),
        ],
        (3 * 0.4) ** -0.5 / 0.2,  # Where 40% of the transplants of three parts can be made.
    ),
]


def questions_for(given: Collection[str]) -> list[Question]:
    """Those that can be answered from these of NEEDS."""
    return [each for each in QUESTIONS if all(need in given for need in each.needs)]


def alpha_for(questions: Collection[Question]) -> float:
    """Bonferroni's. Only one end of an interval can give a false yes, so each end gets a share."""
    return 2 * FALSE_YES / max(1, len(questions))


def pairs_for_a_no(noise: float, alpha: float) -> int:
    """Returns the pairs of each kind with which a model that has no effect gets its no."""
    return round(float((ndtri(1 - alpha / 2) + ndtri(POWER)) * noise) ** 2)


def pairs_for_bias(accuracy: float, alpha: float) -> int:
    """Does the same for an unbiased model. Only errors can show a lean, and c has two limits."""
    density = NormalDist().pdf(float(ndtri(accuracy)))
    error = (accuracy * (1 - accuracy) / 2) ** 0.5 / density
    return round(float((ndtri(1 - alpha / 2) + ndtri((1 + POWER) / 2)) * error / BIAS) ** 2)


class Conclusion(NamedTuple):
    name: str
    meaning: str
    needs: Mapping[str, str]


FALLS = "falls"  # It is a yes where the AUC is shown to be lower on the face alone.
SURROUNDINGS = Conclusion(
    "sees the surroundings",
    "it tells people apart, and loses that with all but the face made grey",
    {"sees": YES, "sees_face": NO, FALLS: YES},
)
# A model gets the first that fits. They are about sight and bias alone.
CONCLUSIONS = [
    SURROUNDINGS,
    Conclusion(
        "follows a bias",
        "it leans one way, and is little or no better than chance",
        {"sees": NO, "biased": YES},
    ),
    Conclusion("does not see", "it is little or no better than chance", {"sees": NO}),
    Conclusion(
        "sees, but is biased",
        "it tells people apart, and leans one way",
        {"sees": YES, "biased": YES},
    ),
    Conclusion("sees", "it tells people apart", {"sees": YES}),
    Conclusion(UNDECIDED, "its answers allow no conclusion", {}),
]


def conclusion(answers: Mapping[str, str]) -> str:
    return next(each.name for each in CONCLUSIONS if each.needs.items() <= answers.items())
