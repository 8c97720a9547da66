"""Whether the attribute answers depend on the face."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from faceprobe.analysis.answers.pair_sets import MEMBER
from faceprobe.analysis.answers.responses import Responses, row_means
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.auc import auc_estimate
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    bootstrapped,
    mean_of_proportions,
    missing,
    proportion,
)
from faceprobe.analysis.statistics.people import People, Values
from faceprobe.tables.schemas import column_name

NEAR_CONSTANT = 0.05

METRICS = Metrics()


@METRICS.add("Kappa", table=None, of_attributes=True)
def kappa(responses: Responses) -> Estimate:
    """Cohen's, with chance taken per question and setup. Pooled, a blind model would get 0.5."""
    counted = responses.compared > 0
    both = ~np.isnan(responses.alike[counted])
    first, second, alike = (
        np.where(both, each[counted], 0)
        for each in (responses.first, responses.second, responses.alike)
    )

    def beyond_chance(weights: Values) -> tuple[Values, Values]:
        """The agreements that there were beyond chance, and that there could have been."""
        gained, room = np.zeros((2, len(weights)))
        for mask in responses.pairs.setups.values():
            rows = mask[counted]
            n, a, b, agreed = (
                weights[:, rows] @ each[rows] for each in (both, first, second, alike)
            )
            chance = (a * b + (n - a) * (n - b)) / np.where(n, n, 1)
            gained, room = gained + (agreed - chance).sum(1), room + (n - chance).sum(1)
        return gained, room

    if not counted.any():
        return missing(Reason.NO_AGREEMENT)
    if counted.sum() <= len(responses.pairs.setups):
        return missing(Reason.ONE_PAIR_A_SETUP)
    if (room := float(beyond_chance(np.ones((1, len(both))))[1][0])) < 1e-9:
        return missing(Reason.CONSTANT_IN_SETUPS)
    # Resampling cannot show coincidences of rare answers that did not happen. Shuffling can.
    shuffled = 0.0
    for mask in responses.pairs.setups.values():
        n, a, b = (each[mask[counted]].sum(0, dtype=float) for each in (both, first, second))
        shuffled += (4 * a * b * (n - a) * (n - b) / np.maximum(n * n * (n - 1), 1)).sum()
    return bootstrapped(
        lambda w: np.divide(*beyond_chance(w)),
        counted,
        responses.pairs.people,
        corrected=lambda margin: max(margin, 1.96 * shuffled**0.5 / room),
    ).within_one()


@METRICS.add("Reliability", table=None, of_attributes=True)
def reliability(responses: Responses) -> Estimate | None:
    """Kappa between two photographs of one person. For one kind of pair, `kappa` says as much."""
    same = responses.pairs.same
    return kappa(responses.where(same)) if len(set(same)) == 2 else None


def by_question(
    responses: Responses, questions: pl.DataFrame, manifest: pl.DataFrame | None
) -> Iterator[tuple[str, str, Estimate]]:
    pairs = responses.pairs
    images = pl.concat([pairs.table["image_a"], pairs.table["image_b"]])
    asked = images.to_frame()
    if pairs.trials is not None:
        asked = asked.hstack(pl.concat([pairs.trials[MEMBER]] * 2))
    once = asked.to_struct().is_first_distinct().to_numpy()
    owners = np.concatenate([pairs.people.first, pairs.people.second])[once]
    people, answers = People(owners, owners), np.vstack([responses.first, responses.second])[once]
    attributes = dict(questions.select("id", "celeba_attribute").drop_nulls().rows())
    labels = images.filter(once).to_frame("image")
    if manifest is not None:
        labels = labels.join(manifest, on="image", how="left", maintain_order="left")

    for index, question in enumerate(responses.questions):
        said = answers[:, index]
        rate = proportion(said, people, Reason.NOT_ANSWERED)
        steady = rate.value is not None and not NEAR_CONSTANT < rate.value < 1 - NEAR_CONSTANT
        yield question, "yes_rate", rate.marked(Reason.NEAR_CONSTANT if steady else None)
        alike = responses.alike[:, index]
        yield question, "auc", auc_estimate(alike, pairs.same, pairs.people, Reason.NOT_ANSWERED)
        if (column := column_name(attributes.get(question, ""))) in labels.columns:
            label = labels[column].replace_strict({"1": 1.0, "0": 0.0}, default=None).to_numpy()
            yield question, "balanced_accuracy", _balanced(said, label, people)


def _balanced(said: Values, truth: Values, people: People) -> Estimate:
    """The mean of sensitivity and specificity."""
    if np.isnan(said).all():
        return missing(Reason.NOT_ANSWERED)
    correct = (np.where(truth == 1, said, np.nan), np.where(truth == 0, 1 - said, np.nan))
    return mean_of_proportions([proportion(each, people, Reason.NO_LABEL) for each in correct])


def by_region(responses: Responses, questions: pl.DataFrame) -> Iterator[tuple[str, str, Estimate]]:
    pairs = responses.pairs
    for region, ids in questions.group_by("region", maintain_order=True).agg("id").rows():
        if (columns := np.isin(responses.questions, ids)).any():
            agreement = row_means(responses.alike[:, columns])
            yield (
                region,
                "auc",
                auc_estimate(agreement, pairs.same, pairs.people, Reason.NO_AGREEMENT),
            )
