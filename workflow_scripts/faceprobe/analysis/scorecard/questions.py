"""The scorecard's questions and conclusions. Each is one record."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import ndtri

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.transplants import Effects, Sample, answers_changed, link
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
    unless: str | None = None  # Of a question's further rule: what to say where it gives no yes.

    def answer(self, estimate: Estimate) -> str:
        """An effect that meets both rules is real but negligible."""
        low, high = estimate.ci_low, estimate.ci_high
        if low is None or high is None:
            return UNDECIDED
        return NO if self.no(low, high) else YES if self.yes(low, high) else UNDECIDED


class Question(NamedTuple):
    name: str
    meaning: str
    in_words: tuple[str, str]  # What a yes says, and what a no says.
    label: str  # Of its measure.
    needs: Collection[str]
    rules: list[Rule]  # The first is of its measure. A yes needs them all, and a no any one.
    # For a model with no effect: its measure's standard error with one pair of each kind, over the
    # distance to a no.
    noise: float
    against_the_truth: bool = False  # Then a choice of pairs by cosine can decide its answer.

    def pairs_needed(self, alpha: float) -> int:
        """Of each kind, for such a model to get its no."""
        return round(float((ndtri(1 - alpha / 2) + ndtri(POWER)) * self.noise) ** 2)


def _of_an_auc(measure: Callable[[Evidence], Estimate]) -> list[Rule]:
    return [Rule(measure, yes=lambda low, _: low > 0.5, no=lambda _, high: high < 0.6)]


def _noticing(beyond: str, in_words: str) -> Rule:
    return Rule(
        lambda given: answers_changed(given.transplants, beyond),
        yes=lambda low, _: low > 0,
        no=lambda low, high: low <= 0 and high < 0.02,
        unless=f"its answers about a replaced part are not shown to change more than {in_words}",
    )


AUC_NOISE = (1 / 6) ** 0.5 / 0.1

QUESTIONS = [
    Question(
        "sees",
        "can it tell one person from two? (AUC; chance is 0.5)",
        ("the identity answers tell people apart", "the identity answers hardly tell people apart"),
        "AUC",
        ["identity"],
        _of_an_auc(lambda given: measures.sees(given.plain)),
        AUC_NOISE,
        against_the_truth=True,
    ),
    Question(
        "sees_face",
        "can it with all but the face made grey? (AUC)",
        ("the face alone is enough", "the face alone is not enough"),
        "AUC",
        ["face_only"],
        _of_an_auc(lambda given: measures.sees(given.face_only)),
        AUC_NOISE,
        against_the_truth=True,
    ),
    Question(
        "biased",
        "does it lean to one verdict? (c; below 0 is to same)",
        ("the verdicts lean to {side}", "the verdicts lean to neither side"),
        "c",
        ["identity"],
        [
            Rule(
                lambda given: measures.biased(given.plain),
                yes=lambda low, high: low > 0.25 or high < -0.25,
                no=lambda low, high: low > -0.25 and high < 0.25,
            )
        ],
        1.07 / 0.25,  # At a d′ of 2.
        against_the_truth=True,
    ),
    Question(
        "describes",
        "do its attribute answers tell one person from two? (AUC of agreement)",
        (
            "the attribute answers tell people apart",
            "the attribute answers hardly tell people apart",
        ),
        "AUC of agreement",
        ["attributes"],
        _of_an_auc(lambda given: measures.describes(given.plain)),
        AUC_NOISE,
        against_the_truth=True,
    ),
    Question(
        "tracks",
        "do its verdicts go with those answers? (tracking AUC)",
        (
            "the verdicts go with the attribute answers",
            "the verdicts do not go with the attribute answers",
        ),
        "tracking AUC",
        ["identity", "attributes"],
        _of_an_auc(lambda given: measures.tracks(given.plain)),
        AUC_NOISE,
    ),
    Question(
        "obeys",
        "does a stated comparison flip its verdicts? (share flipped)",
        (
            "a stated comparison flips the verdicts",
            "a stated comparison hardly flips the verdicts",
        ),
        "share flipped",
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
        "do its verdicts follow the edits that it notices? (partial correlation)",
        (
            "the verdicts follow the edits that are noticed",
            "the verdicts do not follow noticed edits",
        ),
        "partial correlation",
        ["transplant", "attributes"],
        [
            # A partial correlation within 0.2 explains under 4% of the variance.
            Rule(
                lambda given: link(given.transplants),
                yes=lambda low, _: low > 0,
                no=lambda low, high: low > -0.2 and high < 0.2,
            ),
            # One that judges the whole face changes its answers about every part alike.
            _noticing("other", "the others"),
            # Or its answers about the eyes, nose and mouth are merely the less steady ones.
            _noticing("rival", "those about the other two parts"),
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


class Conclusion(NamedTuple):
    name: str
    meaning: str
    needs: Mapping[str, str]


SURROUNDINGS = Conclusion(
    "sees the surroundings",
    "it tells people apart, but not by the face alone",
    {"sees": YES, "sees_face": NO},
)
PAPERS_FINDING = Conclusion(
    "describes, but does not use it",
    "its descriptions tell people apart, and its verdicts do not follow them",
    {"describes": YES, "tracks": NO},
)
# The first that fits. Never "reasons": a model with a likeness of its own can pass all of this.
CONCLUSIONS = [
    SURROUNDINGS,
    PAPERS_FINDING,
    Conclusion(
        "follows a bias",
        "it leans one way, and hardly tells people apart",
        {"sees": NO, "biased": YES},
    ),
    Conclusion("does not see", "it hardly tells people apart", {"sees": NO}),
    Conclusion(
        "consistent with reasoning",
        "its verdicts follow what it says of the face, which is still no proof",
        dict.fromkeys(["sees_face", "describes", "tracks", "follows_edits"], YES),
    ),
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
