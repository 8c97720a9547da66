"""What the control probes show. A control that was not asked has no metrics."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from faceprobe.analysis.answers.readings import LARGEST_LOG_ODDS
from faceprobe.analysis.answers.responses import Responses, Verdicts, row_means
from faceprobe.analysis.metrics.metric import Metric, Metrics
from faceprobe.analysis.metrics.paper import right
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate, mean, outcomes, proportion
from faceprobe.analysis.statistics.people import Values
from faceprobe.analysis.statistics.roc import between_classes
from faceprobe.core.errors import UserError
from faceprobe.probes.catalogue import CONTROLS, Probe

ARMS = ("graded", "irrelevant", "no_images")


def _usual_metrics(*subjects: str) -> Iterator[Metric]:
    """What a control gets by being in the catalogue of probes."""
    for probe in (each for each in CONTROLS if each.usual_metrics and each.about in subjects):
        name, label = probe.name, probe.label or probe.name.replace("_", " ").capitalize()
        if probe.about == "pair":
            yield Metric(f"{name}_accuracy", label, "percent", None, partial(_accuracy, probe))
            kept = partial(_consistency, probe)
            yield Metric(f"{name}_consistency", label, "percent", "controls", kept)
        else:
            table = "response_bias" if probe.about == "blank" else "attribute_controls"
            yield Metric(f"{name}_agreement", label, "percent", table, partial(_agreement, probe))


def _accuracy(probe: Probe, responses: Responses) -> Estimate | None:
    if not (asked := responses.pair_controls.get(probe.name)):
        return None
    pairs = responses.pairs
    truth = pairs.same if probe.yes_means == "same" else ~pairs.same
    correct = row_means(np.column_stack([right(each, truth) for each in asked.values()]))
    if len(asked) > 1:
        return mean(correct, pairs.people, Reason.NO_IDENTITY_PROBE, share=True)
    return proportion(correct, pairs.people, Reason.NO_IDENTITY_PROBE)


def _consistency(probe: Probe, responses: Responses) -> Estimate | None:
    """The share of pairs whose verdict is the plain one under every variant."""
    if not (asked := responses.pair_controls.get(probe.name)):
        return None
    yes, plain = np.array([each.yes for each in asked.values()]), responses.identity.yes
    says_same = yes if probe.yes_means == "same" else 1 - yes
    decided = ~np.isnan(yes).any(0) & responses.identity.decided
    kept = outcomes((says_same == plain).all(0), decided)
    return proportion(kept, responses.pairs.people, Reason.NO_CONTROL_VERDICT)


def _agreement(probe: Probe, responses: Responses) -> Estimate | None:
    """The share of a pair's attribute answers that the control gets too."""
    if not (asked := responses.image_controls.get(probe.name)):
        return None
    said, plain = np.hstack(list(asked.values())), np.tile(responses.faces, len(asked))
    alike = outcomes(said == plain, ~np.isnan(said + plain))
    return mean(row_means(alike), responses.pairs.people, Reason.NO_CONTROL_ANSWER, share=True)


METRICS = Metrics(_usual_metrics("pair"))


@METRICS.add("Bias to yes", table="response_bias")
def yes_bias(responses: Responses) -> Estimate | None:
    if not (inverted := _verdicts(responses, "inverted")):
        return None
    both_yes_less_both_no = responses.identity.yes + inverted.yes - 1
    return mean(
        both_yes_less_both_no, responses.pairs.people, Reason.NO_CONTROL_VERDICT
    ).within_one()


@METRICS.add("Bias to same", table="response_bias")
def same_bias(responses: Responses) -> Estimate | None:
    if not (inverted := _verdicts(responses, "inverted")):
        return None
    return _mean_of_classes(responses.identity.yes - inverted.yes, responses).within_one()


@METRICS.add("Itself called same", "percent", "response_bias")
def itself_same_rate(responses: Responses) -> Estimate | None:
    if not (itself := _verdicts(responses, "itself")):
        return None
    return proportion(itself.yes, responses.pairs.people, Reason.NO_VERDICT)


METRICS.extend(_usual_metrics("image", "blank"))


@METRICS.add("Attributes", table="intervention")
def slope(responses: Responses) -> Estimate | None:
    return _mean_slope(responses, "graded")


@METRICS.add("Irrelevant facts", table="intervention")
def slope_irrelevant(responses: Responses) -> Estimate | None:
    return _mean_slope(responses, "irrelevant")


@METRICS.add("Without images", table="intervention")
def slope_no_images(responses: Responses) -> Estimate | None:
    return _mean_slope(responses, "no_images")


@METRICS.add("Difference", table="intervention")
def slope_beyond_irrelevant(responses: Responses) -> Estimate | None:
    graded, irrelevant = levels_of(responses, "graded"), levels_of(responses, "irrelevant")
    if not (graded and irrelevant):
        return None
    return mean(
        _slopes(graded) - _slopes(irrelevant), responses.pairs.people, Reason.NO_ODDS_AT_TWO_LEVELS
    )


def _verdicts(responses: Responses, control: str) -> Verdicts | None:
    return responses.pair_controls.get(control, {}).get("")


def _mean_of_classes(values: Values, responses: Responses) -> Estimate:
    """So that a model which is always right gets 0, however many pairs show one person."""
    counted = ~np.isnan(values)
    values, same = values[counted], responses.pairs.same[counted]

    def statistic(w: Values) -> Values:
        one, two = (w[:, rows] @ values[rows] / w[:, rows].sum(1) for rows in (same, ~same))
        return np.asarray((one + two) / 2)

    return between_classes(
        statistic, counted, responses.pairs.same, responses.pairs.people, Reason.NO_CONTROL_VERDICT
    )


def _mean_slope(responses: Responses, arm: str) -> Estimate | None:
    levels = levels_of(responses, arm)
    if not levels:
        return None
    slopes = mean(_slopes(levels), responses.pairs.people, Reason.NO_ODDS_AT_TWO_LEVELS)
    return slopes.marked(levels[0][1].by_grade)


def levels_of(responses: Responses, wanted: str) -> list[tuple[float, Verdicts]]:
    """Each agreement that an arm of the intervention showed, with the verdicts that it got."""
    levels = []
    for variant, verdicts in responses.pair_controls.get("intervention", {}).items():
        arm, _, level = variant.partition(":")
        if arm not in ARMS or not level.replace(".", "", 1).isdecimal():
            raise UserError(
                f"An intervention answer has the variant {variant!r}. It must be one of "
                f"{', '.join(ARMS)}, a colon, and the agreement shown, such as graded:0.25."
            )
        if arm == wanted:
            levels.append((float(level), verdicts))
    return levels


def _slopes(levels: list[tuple[float, Verdicts]]) -> Values:
    """Each pair's least-squares slope, so that nothing about the pair itself can enter."""
    odds = np.column_stack([verdicts.evidence for _, verdicts in levels])
    odds[np.abs(odds) >= LARGEST_LOG_ODDS] = np.nan  # A rounded 0 or 1 has no size.
    shown = np.where(np.isnan(odds), np.nan, [level for level, _ in levels])
    shown -= row_means(shown)[:, None]
    spread = row_means(shown**2)
    return np.asarray(row_means(shown * odds) / np.where(spread > 0, spread, np.nan))
