"""The reasons why a number is missing or needs a remark, and the warnings about a study.

A row of results has its reasons' codes in `reason_code` and their sentences in `reason`. Only a
code may decide anything, so that the sentences can be reworded freely.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, unique
from typing import Any, NamedTuple

import polars as pl

SEPARATOR = "; "  # No reason's sentence contains this.


@unique
class Reason(Enum):
    """A member's name is its code, and its value is a sentence with places for details."""

    # Something is lacking.
    NOT_SHOWN = "none of these pairs was shown"
    ALL_FLAGGED = "no pair passed the audit"
    NO_SUCH_PAIR = "there is no such pair"
    ONE_CLASS = "it needs pairs of one person and of two"
    NO_IDENTITY_PROBE = "the answers hold no identity probe for these pairs"
    NO_ANSWER = "no pair has an answer"
    NO_VERDICT = "no such answer is a verdict"
    NO_VERDICT_ON_ONE = "no same-identity pair has a verdict"
    NO_VERDICT_ON_TWO = "no different-identity pair has a verdict"
    NO_PAIR_OF_ONE = "no pair is of one person"
    NO_PAIR_OF_TWO = "no pair is of two"
    NO_WHOLE_OBSERVER = "no observer has verdicts on pairs of one person and of two"
    NO_ODDS = "the answers have no probabilities"
    NO_AGREEMENT = "no question was answered yes or no for both images"
    NO_COHERENCE = "no pair has both a verdict and an agreement"
    NOT_ANSWERED = "it was never answered yes or no"
    NO_LABEL = "it needs images with the label and without"
    NO_CONFIDENCE = "no verdict came with a confidence"
    NO_CUSTOM_VALUE = "its function gave no pair a value"
    SETUP_WITHOUT_ACCURACY = "a setup has no accuracy"
    TOO_FEW_ANSWERS = "too few pairs have an answer"
    TOO_FEW_PEOPLE = "too few people to hold some out"
    TOO_FEW_TO_CALIBRATE = "too few people to hold some out, with pairs of both kinds"
    ONE_PAIR_A_SETUP = "one pair a setup cannot show what chance would give"
    NO_INTERVAL = "no interval: the pairs are too few or all alike"

    # Something never varies.
    ALWAYS_SAME = 'uninformative: every verdict is "same"'
    ALWAYS_DIFFERENT = 'uninformative: every verdict is "different"'
    SAME_ANSWERS = "uninformative: every image got the same answers"
    ALL_OF_ONE = "uninformative: all of these pairs are of one person"
    ALL_OF_TWO = "uninformative: all of these pairs are of two people"
    EXTREME_RATE = "rests on a rate of 0 or 1, so its size comes from the correction"
    NEAR_CONSTANT = "near-constant"
    CONSTANT_ODDS = "every pair has the same odds"
    CONSTANT_AGREEMENT = "every pair agrees on the same questions"
    CONSTANT_IN_SETUPS = "no question's answer varies within a setup"
    ONE_VERDICT_A_SETUP = "no setup has both verdicts"
    NOTHING_TO_SHUFFLE = "no setup has both verdicts, so shuffling changes nothing"
    ALL_RIGHT_OR_WRONG = "it needs right and wrong verdicts that came with a confidence"
    NO_KAPPA = "each observer and the model are both always right, or always wrong"

    # What a number was measured by.
    BY_VERDICTS = "of the verdicts, for lack of odds"
    BY_RATING = "by its rating"
    BY_CONFIDENCE = "by its confidence"
    BY_LEVEL = "by its level of confidence"
    IN_COSINES = "in cosines"
    SOME_WITHOUT_ODDS = "{count:,} verdicts without odds are ranked at their extreme"
    SOME_UNGRADED = "{count:,} verdicts without a {graded} are ranked at the median one"
    AGREEMENT_CUT = 'the count is cut at the verdicts\' own rate of "same", for lack of odds'
    MEAN_OF_OBSERVERS = "the mean of {count:,} observers' own values"
    SEVERAL_TRIALS = "a shuffle needs one verdict a pair: see each seed's or observer's row"
    WIDENED = "widened for {count:,} missing answers"

    # The benchmarks' measures.
    NO_FOLDS = "the pairs have no folds"
    ONE_FOLD = "these pairs are all of one fold"
    DEALT_TO_FOLDS = "pairs that the list gives no fold were dealt to the folds in their order"
    NO_THRESHOLD = "the other folds' odds are all alike, or of one kind of pair"
    TOO_FEW_IMPOSTORS = "it needs {needed:,} pairs of two people, and has {count:,}"
    FEW_FALSE_ACCEPTS = "it allows {count} false accepts, so it is rough"
    UNANSWERED_LEFT_OUT = "{count:,} pairs without an answer are left out"

    # The psychometric function.
    TOO_FEW_TO_FIT = "it needs {count} of each verdict, at several cosines"
    ONE_STEP = "its verdicts change in one step"
    NO_SLOPE = "its verdicts are not shown to follow the cosine"
    BEYOND_THE_COSINES = "it lies beyond the pairs' cosines"

    # The controls.
    NO_CONTROL_VERDICT = "no pair has a verdict both with the control and without"
    NO_CONTROL_ANSWER = "no question was answered yes or no for both a face and its control"
    NO_ODDS_AT_TWO_LEVELS = "the answers have no probabilities at two levels of agreement"
    ONE_LEVEL = "it needs two levels of agreement, in the graded and the irrelevant arm"
    NO_FOUR_VERDICTS = "no pair has all 4 verdicts"
    NO_TRANSPLANT = "none was made"
    NO_TWO_VERDICTS = "no pair has both verdicts"
    TOO_FEW_TRANSPLANTS = "too few pairs have both versions"
    NO_QUESTION_ON_THE_PART = "no question about the part was answered for all of the faces"
    NO_OTHER_QUESTIONS = "it needs questions about other parts too"
    NO_COSINES = "it needs the edits' cosines"
    EXPLAINED_BY_SIZE = "its {what} change only as the size of the edit explains, if at all"

    # Inside a model.
    NO_PROJECTOR = "no image enters its language model in a way that faceprobe knows"
    NO_IMAGE_TOKENS = "its language model holds no image tokens"
    NO_READOUT = "there are too few people to train a readout and hold some out"
    CHOSEN_IN_FOLDS = "with the layer and the readout chosen inside the folds"

    # The scorecard.
    NOT_ASKED = "it needs {needs}"
    BY_COSINE = "on pairs chosen by their cosine, which cannot tell sight from bias"
    REFERENCE = "the embedder, as a reference"
    FALLS = "its AUC is lower than on the whole images of the same pairs"
    VERDICTS_AHEAD = "its verdicts tell people apart better than the count"
    NOT_DESCRIBED = "its attribute answers are not shown to tell people apart"
    NOT_NOTICED = "its answers about a replaced part are not shown to change more than the others"
    NOT_NOTICED_AMONG_PARTS = (
        "its answers about a replaced part are not shown to change more than those about the "
        "other two parts"
    )
    TOO_FEW_DIFFER = "too few answers differ to give an interval"
    MORE_PAIRS = "its interval is too wide, and about {count:,} pairs would settle it"
    MORE_OBSERVERS = (
        "its interval is too wide, and about {growth:.2g} times the observers and the pairs would "
        "settle it"
    )
    FEWER_MISSING = "it needs fewer missing answers, since more pairs would not settle it"
    NEAR_A_LIMIT = "it is so near a limit that it would take over {count:,.0f} pairs to settle"

    @property
    def code(self) -> str:
        return self.name.lower()

    def sentence(self, details: Mapping[str, object]) -> str:
        return self.value.format_map(details)


Reasons = Mapping[Reason, Mapping[str, object]]  # Each reason has the details for its sentence.

UNINFORMATIVE = Reason.SAME_ANSWERS, Reason.ALWAYS_SAME, Reason.ALWAYS_DIFFERENT


def reason_columns(reasons: Reasons) -> dict[str, str | None]:
    """Returns the cells `reason` and `reason_code` of a row that has these reasons."""
    sentences = (reason.sentence(details) for reason, details in reasons.items())
    return {
        "reason": SEPARATOR.join(sentences) or None,
        "reason_code": ";".join(reason.code for reason in reasons) or None,
    }


def reasons_of(row: Mapping[str, Any]) -> dict[Reason, str]:
    """Returns the reasons of a row of results, each with its sentence."""
    if not row.get("reason_code"):
        return {}
    reasons = (Reason[code.upper()] for code in row["reason_code"].split(";"))
    return dict(zip(reasons, row["reason"].split(SEPARATOR), strict=True))


def has_reason(*reasons: Reason) -> pl.Expr:
    """Selects the rows of results that have any of these reasons."""
    codes = pl.col("reason_code").fill_null("").str.split(";")
    return pl.any_horizontal(codes.list.contains(reason.code) for reason in reasons)


TRANSPLANTS_LEFT_OUT = "transplants_left_out"  # The code of a caution that only one table needs.
# A caution with either of these codes puts its model in doubt.
REPEATED_ODDS = "repeated_odds"
NOT_SAMPLED = "not_sampled"


class Caution(NamedTuple):
    """A warning to the reader of a study's tables."""

    code: str  # Only this may decide anything, so that the text can be reworded freely.
    text: str
    models: Sequence[str] = ()  # It is empty if the caution is about the whole study.
    condition: str | None = None  # With a condition, the text leaves the models unnamed.

    @classmethod
    def on_answers(
        cls, code: str, text: str, models: Sequence[str], condition: str | None
    ) -> "Caution":
        """Makes a caution about some models' answers, at baseline or under a condition."""
        return cls(code, text if condition else f"{', '.join(models)}: {text}", models, condition)

    def sentence(self, conditions: Mapping[str, str]) -> str:
        """Returns the warning in full. `conditions` has words to use for a condition's name."""
        if not self.condition:
            return self.text
        words = conditions.get(self.condition)
        where = f", with {words}" if words else f" under {self.condition}"
        return f"{', '.join(self.models)}{where}: {self.text}"


def by_model(cautions: Sequence[Caution], conditions: Mapping[str, str]) -> dict[str, list[str]]:
    """Returns the sentences of the cautions about each model."""
    sentences: dict[str, list[str]] = {}
    for caution in cautions:
        for model in caution.models:
            sentences.setdefault(model, []).append(caution.sentence(conditions))
    return sentences
