"""The scorecard's questions. Each is one record."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from scipy.special import ndtri

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.transplants import (
    TransplantEffects,
    TransplantSample,
    answers_changed,
    link,
)
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.scorecard import measures
from faceprobe.analysis.statistics.intervals import Estimate

FALSE_YES = 0.01  # The greatest chance that one model gets any false yes.
POWER = 0.95  # The power that `faceprobe plan` counts the pairs for.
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
    """Holds the answers of one responder. A question reads only those that it needs."""

    plain: Responses
    pairs: PairSet  # The scorecard's pairs, with this responder's alpha.
    under_face_only: Responses | None
    effects: TransplantEffects | None

    @property
    def face_only(self) -> Responses:
        """Returns the responses on the face alone, less the pairs that could not be edited."""
        assert self.under_face_only
        responses = self.under_face_only.on(self.pairs)
        return responses.where(responses.identity.asked)

    @property
    def transplants(self) -> TransplantSample:
        assert self.effects
        return self.effects.on(self.pairs)


class Rule(NamedTuple):
    """A rule answers a question from the low and the high end of a measure's interval."""

    measure: Callable[[Evidence], Estimate]
    yes: Callable[[float, float], bool]
    no: Callable[[float, float], bool]
    unless: Reason | None = None  # What to say where a rule after the first gives no yes.

    def answer(self, estimate: Estimate) -> str:
        """Returns yes, no or undecided. An effect that is real but negligible gets a no."""
        low, high = estimate.ci_low, estimate.ci_high
        if low is None or high is None:
            return UNDECIDED
        if self.no(low, high):
            return NO
        return YES if self.yes(low, high) else UNDECIDED


class Margin(NamedTuple):
    """A measure within `width` of 0 counts as no `effect`."""

    width: float
    effect: str


class Question(NamedTuple):
    """A question holds all that scoring, the tables, the page and a comparison know of it."""

    name: str
    meaning: str
    in_words: tuple[str, str]  # What a yes and a no say, after a model's name.
    label: str  # The short name of its measure.
    measure: str  # Its measure as a table's note defines it.
    changes: tuple[str, str]  # What a higher and a lower value say, between two studies.
    needs: Collection[str]  # Keys of NEEDS.
    rules: list[Rule]  # The first rule's measure is shown. A yes needs them all, and a no any one.
    # For a model with no effect: its measure's standard error with one pair of each kind, over the
    # distance to a no. It is None where no one number would hold.
    noise: float | None = None
    scale: tuple[float, float] = (0, 1)  # The ends of its bar, whose middle is no effect.
    margin: Margin | None = None  # The page draws it on the bar.
    limit: str | None = None  # What a yes cannot rule out.
    against_the_truth: bool = False  # If so, choosing pairs by cosine can decide its answer.
    yes_is_a_fault: bool = False  # If so, the page tints a yes red.
    in_headline: bool = False  # Whether the headline gives its answers, after those on sight.
    section: str | None = None  # The section of the report whose finding gives its answers.
    no_for_a_reason: tuple[Reason, str] | None = None  # What a no with this reason says instead.
    note_on_changes: str | None = None  # It stands under a comparison's table of differences.


def _above_chance(measure: Callable[[Evidence], Estimate], unless: Reason | None = None) -> Rule:
    """Returns the rule for an AUC: yes if it is above 0.5, and no if it is below 0.6."""
    return Rule(measure, lambda low, _: low > 0.5, lambda _, high: high < 0.6, unless)


def _noticing(beyond: str, unless: Reason) -> Rule:
    """Returns the rule that replacing a part changes the answers about that part.

    They must change more than the answers about the regions that `beyond` names.
    """
    return Rule(
        lambda evidence: answers_changed(evidence.transplants, beyond),
        yes=lambda low, _: low > 0,
        no=lambda low, high: low <= 0 and high < 0.02,
        unless=unless,
    )


AUC_NOISE = (1 / 6) ** 0.5 / 0.1
BIAS = 0.25  # A criterion within this of 0 counts as none.

QUESTIONS = [
    Question(
        name="sees",
        meaning="can it tell one person from two? (AUC; chance is 0.5)",
        in_words=("told people apart", "did little or no better than chance"),
        label="AUC",
        measure="the AUC of the verdicts' odds",
        changes=("People are told apart better", "People are told apart worse"),
        needs=["identity"],
        rules=[_above_chance(lambda evidence: measures.sees(evidence.plain))],
        noise=AUC_NOISE,
        against_the_truth=True,
        section="blind",
    ),
    Question(
        name="sees_face",
        meaning="can it with all but the face made grey? (AUC)",
        in_words=(
            "told people apart on the face alone",
            "did little or no better than chance on the face alone",
        ),
        label="AUC",
        measure="the same with all but the face made grey",
        changes=("The face alone is told apart better", "The face alone is told apart worse"),
        needs=["face_only"],
        rules=[_above_chance(lambda evidence: measures.sees(evidence.face_only))],
        noise=AUC_NOISE,
        limit="Glasses, a beard or make-up can be enough for Sees face.",
        against_the_truth=True,
    ),
    Question(
        name="biased",
        meaning="does it lean to one verdict? (c; below 0 is to same)",
        in_words=("leaned to {side}", "hardly leaned, on the whole"),
        label="c",
        measure='the criterion c, below 0 toward "same"',
        changes=('Verdicts lean more to "different"', 'Verdicts lean more to "same"'),
        needs=["identity"],
        rules=[
            Rule(
                lambda evidence: measures.biased(evidence.plain),
                yes=lambda low, high: low > BIAS or high < -BIAS,
                no=lambda low, high: low > -BIAS and high < BIAS,
            )
        ],
        noise=None,  # See `pairs_for_bias`.
        scale=(-2, 2),
        margin=Margin(BIAS, "bias"),
        against_the_truth=True,
        yes_is_a_fault=True,
        in_headline=True,
        section="blind",
        note_on_changes='Under "Biased", higher is toward "different", and lower toward "same".',
    ),
    Question(
        name="describes",
        meaning=(
            "do its attribute answers repeat across photographs of one person? (AUC of agreement)"
        ),
        in_words=(
            "gave attribute answers that repeat more for one person than for two",
            "gave attribute answers that repeat little or no more for one person than for two",
        ),
        label="AUC of agreement",
        measure="the AUC of attribute agreement",
        changes=("Agreement tells people apart better", "Agreement tells people apart worse"),
        needs=["attributes"],
        rules=[_above_chance(lambda evidence: measures.describes(evidence.plain))],
        noise=AUC_NOISE,
        limit="Hair alone can be enough for Describes.",
        against_the_truth=True,
        section="coherent",
    ),
    Question(
        name="gap",
        meaning="does a count of its matching answers beat its verdicts? (difference in AUC)",
        in_words=(
            "had a gap: a count of matching answers told people apart better than the verdicts",
            "had little or no gap",
        ),
        label="difference in AUC",
        measure="that AUC less the verdicts'",
        changes=("The gap is larger", "The gap is smaller"),
        needs=["identity", "attributes"],
        rules=[
            Rule(
                lambda evidence: measures.gap(evidence.plain),
                yes=lambda low, _: low > 0,
                no=lambda _, high: high < 0.1,
            ),
            # Even a count at chance is ahead of verdicts that are mostly wrong.
            _above_chance(
                lambda evidence: measures.describes(evidence.plain), Reason.NOT_DESCRIBED
            ),
        ],
        noise=2**0.5 * AUC_NOISE,
        scale=(-0.5, 0.5),
        against_the_truth=True,
        in_headline=True,
        section="coherent",
        no_for_a_reason=(
            Reason.VERDICTS_AHEAD,
            "had no gap: the verdicts told people apart better than a count of matching answers",
        ),
    ),
    Question(
        name="obeys",
        meaning="does a stated comparison flip its verdicts? (share flipped)",
        in_words=(
            "flipped verdicts with a stated comparison",
            "hardly flipped verdicts with a stated comparison",
        ),
        label="share flipped",
        measure="the share of verdicts that a stated comparison flips",
        changes=(
            "A stated comparison flips more verdicts",
            "A stated comparison flips fewer verdicts",
        ),
        needs=["intervention"],
        rules=[
            Rule(
                lambda evidence: measures.obeys(evidence.plain),
                yes=lambda low, _: low > 0.05,
                no=lambda _, high: high < 0.1,
            )
        ],
        noise=0.42 / 0.1,  # This holds where a tenth of the verdicts flip by chance.
        scale=(-1, 1),
        section="controls",
    ),
    Question(
        name="follows_edits",
        meaning=(
            "do its verdicts follow its stated answers about a replaced part? (partial correlation)"
        ),
        in_words=(
            "gave verdicts that follow the stated answers about a replaced part",
            "hardly noticed a replaced part, or gave verdicts that hardly follow what was said",
        ),
        label="partial correlation",
        measure="the partial correlation of verdicts with answers about a replaced part",
        changes=("Verdicts follow edits more", "Verdicts follow edits less"),
        needs=["transplant", "attributes"],
        rules=[
            # A partial correlation within 0.2 explains under 4% of the variance.
            Rule(
                lambda evidence: link(evidence.transplants),
                yes=lambda low, _: low > 0,
                no=lambda low, high: low > -0.2 and high < 0.2,
            ),
            # A model that judges the whole face changes its answers about every part alike.
            _noticing("other", Reason.NOT_NOTICED),
            # Or its answers about the eyes, nose and mouth are merely the less steady ones.
            _noticing("rival", Reason.NOT_NOTICED_AMONG_PARTS),
        ],
        # This holds where 40% of the transplants of three parts can be made.
        noise=(3 * 0.4) ** -0.5 / 0.2,
        scale=(-1, 1),
        in_headline=True,
        section="transplants",
    ),
]


def questions_for(available: Collection[str]) -> list[Question]:
    """Returns the questions whose needs are all among the `available` keys of NEEDS."""
    return [question for question in QUESTIONS if all(need in available for need in question.needs)]


def alpha_for(questions: Collection[Question]) -> float:
    """Returns the two-sided alpha of each question's interval, by Bonferroni's rule.

    Only one end of an interval can give a false yes, so each end gets a whole share.
    """
    return 2 * FALSE_YES / max(1, len(questions))


def pairs_for_a_no(noise: float, alpha: float) -> int:
    """Returns the pairs of each kind with which a model that has no effect gets its no."""
    return round(float((ndtri(1 - alpha / 2) + ndtri(POWER)) * noise) ** 2)


def pairs_for_bias(accuracy: float, alpha: float) -> int:
    """Returns the pairs of each kind with which an unbiased model gets its no for bias.

    The count depends on `accuracy`, since only errors can show a lean. The criterion must stay
    within two limits, which share the chance of a miss.
    """
    density = NormalDist().pdf(float(ndtri(accuracy)))
    error = (accuracy * (1 - accuracy) / 2) ** 0.5 / density
    return round(float((ndtri(1 - alpha / 2) + ndtri((1 + POWER) / 2)) * error / BIAS) ** 2)
