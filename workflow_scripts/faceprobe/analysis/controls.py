"""What the control probes show. A control that was not asked has no metrics."""

import numpy as np

from faceprobe.analysis.detection import NO_ODDS
from faceprobe.analysis.intervals import Estimate, Measures, mean, proportion
from faceprobe.analysis.paper import NOT_ASKED, right
from faceprobe.analysis.people import Values
from faceprobe.analysis.responses import Responses, Verdicts, row_means
from faceprobe.analysis.roc import between_classes
from faceprobe.base.errors import UserError

NO_COUPLE = "no pair has a verdict both with the control and without"
SLOPES = {"graded": "slope", "irrelevant": "slope_irrelevant", "no_images": "slope_no_images"}


def controls(responses: Responses) -> Measures:
    pairs, plain = responses.pairs, responses.identity.yes
    for probe in "swapped", "inverted", "paraphrase", "own_comparison":
        if not (asked := list(_variants(responses, probe).values())):
            continue
        inverted = probe == "inverted"
        correct = row_means(np.column_stack([right(each, pairs.same ^ inverted) for each in asked]))
        estimate = (
            mean(correct, pairs.people, NOT_ASKED, share=True)
            if len(asked) > 1
            else proportion(correct, pairs.people, NOT_ASKED)
        )
        yield f"{probe}_accuracy", estimate
        kept = np.prod([1 - np.abs(np.abs(each.yes - inverted) - plain) for each in asked], axis=0)
        yield f"{probe}_consistency", proportion(kept, pairs.people, NO_COUPLE)
    if reverse := responses.controls.get(("inverted", "")):
        yield "yes_bias", mean(plain + reverse.yes - 1, pairs.people, NO_COUPLE).within_one()
        yield "same_bias", _mean_of_classes(plain - reverse.yes, responses).within_one()
    if itself := responses.controls.get(("itself", "")):
        yield (
            "itself_same_rate",
            proportion(itself.yes, pairs.people, "no such answer is a verdict"),
        )
    if responses.blank is not None:
        faces = np.hstack([responses.first, responses.second])
        alike = row_means(1 - np.abs(faces - np.tile(responses.blank, 2)))
        reason = "no question was answered yes or no for both a face and the blank"
        yield "blank_agreement", mean(alike, pairs.people, reason, share=True)
    yield from _intervention(responses)


def _variants(responses: Responses, probe: str) -> dict[str, Verdicts]:
    return {variant: each for (name, variant), each in responses.controls.items() if name == probe}


def _mean_of_classes(values: Values, responses: Responses) -> Estimate:
    """So that a model which is always right gets 0, however many pairs show one person."""
    counted = ~np.isnan(values)
    values, same = values[counted], responses.pairs.same[counted]

    def statistic(w: Values) -> Values:
        one, two = (w[:, rows] @ values[rows] / w[:, rows].sum(1) for rows in (same, ~same))
        return np.asarray((one + two) / 2)

    return between_classes(
        statistic, counted, responses.pairs.same, responses.pairs.people, NO_COUPLE
    )


def _intervention(responses: Responses) -> Measures:
    arms: dict[str, list[tuple[float, Values]]] = {}
    for variant, verdicts in _variants(responses, "intervention").items():
        arm, _, level = variant.partition(":")
        if arm not in SLOPES or not level.replace(".", "", 1).isdecimal():
            raise UserError(
                f"An intervention answer has the variant {variant!r}. It must be one of "
                f"{', '.join(SLOPES)}, a colon, and the agreement shown, such as graded:0.25."
            )
        arms.setdefault(arm, []).append((float(level), verdicts.log_odds))
    slopes = {arm: _slopes(levels) for arm, levels in arms.items()}
    reason = f"{NO_ODDS} at two levels of agreement"
    for arm, values in slopes.items():
        yield SLOPES[arm], mean(values, responses.pairs.people, reason)
    if slopes.keys() >= {"graded", "irrelevant"}:
        excess = slopes["graded"] - slopes["irrelevant"]
        yield "slope_beyond_irrelevant", mean(excess, responses.pairs.people, reason)


def _slopes(levels: list[tuple[float, Values]]) -> Values:
    """Each pair's least-squares slope, so that nothing about the pair itself can enter."""
    odds = np.column_stack([values for _, values in levels])
    shown = np.where(np.isnan(odds), np.nan, [level for level, _ in levels])
    shown -= row_means(shown)[:, None]
    spread = row_means(shown**2)
    return np.asarray(row_means(shown * odds) / np.where(spread > 0, spread, np.nan))
