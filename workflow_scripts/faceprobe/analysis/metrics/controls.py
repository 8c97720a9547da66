"""What the control probes show. A control that was not asked has no metrics."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from faceprobe.analysis.answers.readings import LARGEST_LOG_ODDS
from faceprobe.analysis.answers.responses import Responses, Verdicts, row_means
from faceprobe.analysis.metrics.metric import Metric, Metrics
from faceprobe.analysis.metrics.paper import correctness
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Values
from faceprobe.analysis.statistics.intervals import Estimate, mean, outcomes, proportion
from faceprobe.analysis.statistics.roc import bootstrapped_between_classes
from faceprobe.core.errors import UserError
from faceprobe.probes.catalogue import CONTROLS, Probe

ARMS = ("graded", "irrelevant", "no_images")


def _usual_metrics(*subjects: str) -> Iterator[Metric]:
    """Yields the standard metrics of each control that is about one of these `subjects`.

    A control about a pair gets an accuracy and a consistency. Any other gets an agreement.
    """
    for probe in CONTROLS:
        if not probe.usual_metrics or probe.about not in subjects:
            continue
        name = probe.name
        label = probe.label or name.replace("_", " ").capitalize()
        if probe.about == "pair":
            yield Metric(f"{name}_accuracy", label, "percent", None, partial(_accuracy, probe))
            consistency = partial(_consistency, probe)
            yield Metric(f"{name}_consistency", label, "percent", "controls", consistency)
        else:
            table = "response_bias" if probe.about == "blank" else "attribute_controls"
            yield Metric(f"{name}_agreement", label, "percent", table, partial(_agreement, probe))


def _accuracy(probe: Probe, responses: Responses) -> Estimate | None:
    """Returns the accuracy under a control, averaged over its variants, or None if not asked."""
    variants = responses.pair_controls.get(probe.name)
    if not variants:
        return None
    pairs = responses.pairs
    truth = pairs.same if probe.yes_means == "same" else ~pairs.same
    by_variant = [correctness(verdicts, truth) for verdicts in variants.values()]
    correct = row_means(np.column_stack(by_variant))
    if len(variants) > 1:
        return mean(correct, pairs.people, Reason.NO_IDENTITY_PROBE, share=True)
    return proportion(correct, pairs.people, Reason.NO_IDENTITY_PROBE)


def _consistency(probe: Probe, responses: Responses) -> Estimate | None:
    """Returns the share of pairs that keep their baseline verdict in every variant of a control."""
    variants = responses.pair_controls.get(probe.name)
    if not variants:
        return None
    yes = np.array([verdicts.yes for verdicts in variants.values()])
    says_same = yes if probe.yes_means == "same" else 1 - yes
    decided = ~np.isnan(yes).any(0) & responses.identity.decided
    unchanged = outcomes((says_same == responses.identity.yes).all(0), decided)
    return proportion(unchanged, responses.pairs.people, Reason.NO_CONTROL_VERDICT)


def _agreement(probe: Probe, responses: Responses) -> Estimate | None:
    """Returns the mean share of a pair's attribute answers that stay the same under a control."""
    variants = responses.image_controls.get(probe.name)
    if not variants:
        return None
    answers = np.hstack(list(variants.values()))
    baseline = np.tile(responses.faces, len(variants))
    alike = outcomes(answers == baseline, ~np.isnan(answers + baseline))
    return mean(row_means(alike), responses.pairs.people, Reason.NO_CONTROL_ANSWER, share=True)


METRICS = Metrics(_usual_metrics("pair"))


@METRICS.add("Bias to yes", table="response_bias")
def yes_bias(responses: Responses) -> Estimate | None:
    """Returns the share of pairs with yes to both "same?" and "different?", less no to both."""
    if not (inverted := _verdicts(responses, "inverted")):
        return None
    both_yes_less_both_no = responses.identity.yes + inverted.yes - 1
    return mean(
        both_yes_less_both_no, responses.pairs.people, Reason.NO_CONTROL_VERDICT
    ).within_one()


@METRICS.add("Bias to same", table="response_bias")
def same_bias(responses: Responses) -> Estimate | None:
    """Returns the rate of yes to "same?" less the rate of yes to "different?"."""
    if not (inverted := _verdicts(responses, "inverted")):
        return None
    return _mean_of_classes(responses.identity.yes - inverted.yes, responses).within_one()


@METRICS.add("Itself called same", "percent", "response_bias")
def itself_same_rate(responses: Responses) -> Estimate | None:
    """Returns how often an image that is paired with itself is called the same person."""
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
    """Returns how much more the log-odds follow stated attributes than stated irrelevant facts."""
    graded, irrelevant = (
        intervention_levels(responses, "graded"),
        intervention_levels(responses, "irrelevant"),
    )
    if not (graded and irrelevant):
        return None
    return mean(
        _slopes(graded) - _slopes(irrelevant), responses.pairs.people, Reason.NO_ODDS_AT_TWO_LEVELS
    )


def _verdicts(responses: Responses, control: str) -> Verdicts | None:
    """Returns the verdicts under a control that has no variants, or None if it was not asked."""
    return responses.pair_controls.get(control, {}).get("")


def _mean_of_classes(values: Values, responses: Responses) -> Estimate:
    """Returns the mean of `values`, with equal weight on pairs of one person and of two.

    A model that is always right then has no bias, however many pairs show one person.
    """
    counted = ~np.isnan(values)
    values, same = values[counted], responses.pairs.same[counted]

    def statistic(weights: Values) -> Values:
        of_same, of_different = (
            weights[:, rows] @ values[rows] / weights[:, rows].sum(1) for rows in (same, ~same)
        )
        return np.asarray((of_same + of_different) / 2)

    return bootstrapped_between_classes(
        statistic, counted, responses.pairs.same, responses.pairs.people, Reason.NO_CONTROL_VERDICT
    )


def _mean_slope(responses: Responses, arm: str) -> Estimate | None:
    """Returns the mean slope of the log-odds on the agreement that an intervention arm stated."""
    levels = intervention_levels(responses, arm)
    if not levels:
        return None
    slopes = mean(_slopes(levels), responses.pairs.people, Reason.NO_ODDS_AT_TWO_LEVELS)
    _, verdicts = levels[0]
    return slopes.marked(verdicts.by_grade)


def intervention_levels(responses: Responses, wanted_arm: str) -> list[tuple[float, Verdicts]]:
    """Returns each agreement that an arm of the intervention stated, with its verdicts."""
    levels = []
    for variant, verdicts in responses.pair_controls.get("intervention", {}).items():
        arm, _, level = variant.partition(":")
        if arm not in ARMS or not level.replace(".", "", 1).isdecimal():
            raise UserError(
                f"An intervention answer has the variant {variant!r}. It must be one of "
                f"{', '.join(ARMS)}, a colon, and the agreement shown, such as graded:0.25."
            )
        if arm == wanted_arm:
            levels.append((float(level), verdicts))
    return levels


def _slopes(levels: list[tuple[float, Verdicts]]) -> Values:
    """Returns each pair's least-squares slope of its log-odds on the stated agreement.

    The slope is taken within a pair, so that nothing about the pair itself can enter.
    """
    log_odds = np.column_stack([verdicts.evidence for _, verdicts in levels])
    log_odds[np.abs(log_odds) >= LARGEST_LOG_ODDS] = np.nan  # A rounded 0 or 1 has no size.
    stated = np.where(np.isnan(log_odds), np.nan, [level for level, _ in levels])
    stated -= row_means(stated)[:, None]
    variance = row_means(stated**2)
    return np.asarray(row_means(stated * log_odds) / np.where(variance > 0, variance, np.nan))
