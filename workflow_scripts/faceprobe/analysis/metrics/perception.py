"""Whether the attribute answers depend on the face."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from faceprobe.analysis.answers.pair_sets import MEMBER
from faceprobe.analysis.answers.responses import Responses, row_means
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Clusters, Mask, Values
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    bootstrapped,
    mean_of_proportions,
    missing,
    proportion,
)
from faceprobe.analysis.statistics.roc import auc_estimate
from faceprobe.tables.schemas import column_name

NEAR_CONSTANT = 0.05

METRICS = Metrics()


@METRICS.add("Kappa", table=None, of_attributes=True)
def kappa(responses: Responses) -> Estimate:
    """Returns Cohen's kappa between the attribute answers to a pair's two images.

    Chance is taken per question and setup. If they were pooled, a blind model would get 0.5.
    Two people who are matched on gender or age can agree beyond chance too, so over several setups
    a model that reads only gender can outscore a perfect perceiver.
    """
    counted = responses.compared > 0
    if not counted.any():
        return missing(Reason.NO_AGREEMENT)
    if counted.sum() <= len(responses.pairs.setups):
        return missing(Reason.ONE_PAIR_A_SETUP)
    setups = [in_setup[counted] for in_setup in responses.pairs.setups.values()]
    answered = ~np.isnan(responses.alike[counted])
    first = np.where(answered, responses.first[counted], 0)
    second = np.where(answered, responses.second[counted], 0)
    alike = np.where(answered, responses.alike[counted], 0)

    def beyond_chance(weights: Values) -> tuple[Values, Values]:
        """Returns the agreements beyond chance that there were, and that there could have been."""
        observed, possible = np.zeros((2, len(weights)))
        for rows in setups:
            n, yes_a, yes_b, agreed = (
                weights[:, rows] @ matrix[rows] for matrix in (answered, first, second, alike)
            )
            chance = (yes_a * yes_b + (n - yes_a) * (n - yes_b)) / np.where(n, n, 1)
            observed += (agreed - chance).sum(1)
            possible += (n - chance).sum(1)
        return observed, possible

    _, (possible,) = beyond_chance(np.ones((1, len(answered))))
    if possible < 1e-9:
        return missing(Reason.CONSTANT_IN_SETUPS)
    # Resampling cannot show coincidences of rare answers that did not happen. Shuffling can.
    variance = 0.0
    for rows in setups:
        variance += _shuffled_variance(answered[rows], first[rows], second[rows])
    return bootstrapped(
        lambda weights: np.divide(*beyond_chance(weights)),
        counted,
        responses.pairs.people,
        least_margin=1.96 * variance**0.5 / float(possible),
    ).within_one()


def _shuffled_variance(answered: Mask, first: Values, second: Values) -> float:
    """Returns the variance of the count of agreements, if the second images' answers are shuffled.

    Each argument has a row for each pair and a column for each question. A yes is 1.
    """
    n, a, b = (matrix.sum(0, dtype=float) for matrix in (answered, first, second))
    return float((4 * a * b * (n - a) * (n - b) / np.maximum(n * n * (n - 1), 1)).sum())


@METRICS.add("Reliability", table=None, of_attributes=True)
def reliability(responses: Responses) -> Estimate | None:
    """Returns the kappa between two photographs of one person.

    It is None where all pairs are of one kind, since `kappa` then says as much.
    """
    same = responses.pairs.same
    return kappa(responses.where(same)) if len(set(same)) == 2 else None


def by_question(
    responses: Responses, questions: pl.DataFrame, manifest: pl.DataFrame | None
) -> Iterator[tuple[str, str, Estimate]]:
    """Yields (question, metric, estimate) for each attribute question.

    The metrics are its rate of yes over the images, the AUC of its agreement over the pairs, and
    its balanced accuracy if the manifest labels its attribute.
    """
    pairs = responses.pairs
    images, answers, clusters = _answers_by_image(responses)
    attributes = dict(questions.select("id", "celeba_attribute").drop_nulls().rows())
    labels = images.to_frame("image")
    if manifest is not None:
        labels = labels.join(manifest, on="image", how="left", maintain_order="left")

    for index, question in enumerate(responses.questions):
        rate = proportion(answers[:, index], clusters, Reason.NOT_ANSWERED)
        if rate.value is not None and not NEAR_CONSTANT < rate.value < 1 - NEAR_CONSTANT:
            rate = rate.also(Reason.NEAR_CONSTANT)
        yield question, "yes_rate", rate
        alike = responses.alike[:, index]
        yield question, "auc", auc_estimate(alike, pairs.same, pairs.people, Reason.NOT_ANSWERED)
        column = column_name(attributes.get(question, ""))
        if column in labels.columns:
            truth = labels[column].replace_strict({"1": 1.0, "0": 0.0}, default=None).to_numpy()
            accuracy = _balanced_accuracy(answers[:, index], truth, clusters)
            yield question, "balanced_accuracy", accuracy


def _answers_by_image(responses: Responses) -> tuple[pl.Series, Values, Clusters]:
    """Returns the pairs' images, a row of attribute answers for each, and their clusters by person.

    An image is listed once, or once for each observer or seed that was asked about it.
    """
    pairs = responses.pairs
    images = pl.concat([pairs.table["image_a"], pairs.table["image_b"]])
    keys = images.to_frame()
    if pairs.trials is not None:
        keys = keys.hstack(pl.concat([pairs.trials[MEMBER]] * 2))
    is_first = keys.to_struct().is_first_distinct().to_numpy()
    answers = np.vstack([responses.first, responses.second])[is_first]
    persons = np.concatenate([pairs.people.first, pairs.people.second])[is_first]
    return images.filter(is_first), answers, Clusters(persons, persons)


def _balanced_accuracy(answers: Values, truth: Values, clusters: Clusters) -> Estimate:
    """Returns the mean of the sensitivity and the specificity of yes-or-no answers."""
    if np.isnan(answers).all():
        return missing(Reason.NOT_ANSWERED)
    sensitivity = proportion(np.where(truth == 1, answers, np.nan), clusters, Reason.NO_LABEL)
    specificity = proportion(np.where(truth == 0, 1 - answers, np.nan), clusters, Reason.NO_LABEL)
    return mean_of_proportions([sensitivity, specificity])


def by_region(responses: Responses, questions: pl.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    """Yields (region, "auc", estimate): the AUC of the agreement on each region's questions."""
    pairs = responses.pairs
    for region, ids in questions.group_by("region", maintain_order=True).agg("id").rows():
        in_region = np.isin(responses.questions, ids)
        if in_region.any():
            agreement = row_means(responses.alike[:, in_region])
            auc = auc_estimate(agreement, pairs.same, pairs.people, Reason.NO_AGREEMENT)
            yield region, "auc", auc
