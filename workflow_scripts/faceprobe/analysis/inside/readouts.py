"""Reading "same person?" from a layer's features, on people whom the readout never saw."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.statistics.clusters import Codes, Mask, Values
from faceprobe.analysis.statistics.roc import auc_within
from faceprobe.tables.columns import COUNT, NUMBER, TEXT

Matrix = NDArray[Any]

FEWEST_TO_TRAIN_ON = 20  # A fold needs this many training pairs.
DIGITS = 5  # Scores are rounded, so that pairs which nothing tells apart stay tied.
# In a row without a `layer` and a `readout`, both were chosen inside the folds.
SCORES = {"stage": TEXT, "layer": COUNT, "readout": TEXT, "pair_id": TEXT, "score": NUMBER}


class Readout(NamedTuple):
    held_out: Values  # Each pair's score, from a readout that saw neither of its people.
    # Each fold has scores for its training pairs, from readouts that saw none of its test pairs.
    inner: list[Values]


class LinearProbes:
    """Scores pairs from a model's activations, by their cosine and by a trained readout."""

    def __init__(self, pairs: PairSet, sides: tuple[Codes, Codes]) -> None:
        """`sides` are the rows of each pair's two images, among the features of images."""
        self.pairs = pairs
        self.sides = sides
        lower_person = np.minimum(pairs.people.first, pairs.people.second)
        self.folds = list(pairs.people.folds(pairs.same, together=lower_person))
        # Where people recur, holding some out may leave too few for a failure to mean anything.
        fewest = max(FEWEST_TO_TRAIN_ON, len(pairs.rows) / 5)
        self.can_train = all(train.sum() >= fewest for train, _ in self.folds)

    def scores(self, stage: str, layers: Iterable[tuple[int, Matrix]]) -> pl.DataFrame:
        """Returns the pairs' held-out scores for each layer and readout, and for the best of them.

        A layer's features have a row for each image, or for each pair at the stage `answer`.
        """
        readouts = {}
        for layer, features in layers:
            for name, readout in self._readouts(_standardised(features), stage == "answer"):
                readouts[layer, name] = readout
        scores: dict[Any, Values] = {key: readout.held_out for key, readout in readouts.items()}
        if readouts:
            scores[None, None] = self._chosen_in_folds(list(readouts.values()))
        ids = self.pairs.table["pair_id"]
        tables = [pl.DataFrame(schema=SCORES)]
        for (layer, name), values in scores.items():
            columns = [[stage], [layer], [name], [ids], [values]]
            one_row = pl.DataFrame(columns, list(SCORES), orient="col")
            tables.append(one_row.explode("pair_id", "score", empty_as_null=False))
        return pl.concat(tables, how="vertical_relaxed")

    def _readouts(self, features: Matrix, of_pairs: bool) -> Iterator[tuple[str, Readout]]:
        """Yields one layer's readouts by name. Only features of single images have a cosine."""
        if not of_pairs:
            a, b = (features[side] for side in self.sides)
            lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
            cosines = ((a * b).sum(1) / np.maximum(lengths, 1e-9)).astype(float).round(DIGITS)
            inner = [np.where(train, cosines, np.nan) for train, _ in self.folds]
            yield "cosine", Readout(cosines, inner)
            features = _standardised(np.hstack([a * b, np.abs(a - b)]))
        if self.can_train:
            yield "trained", self._ridge(features)

    def _ridge(self, features: Matrix) -> Readout:
        """Cross-validates a ridge regression of "same person" on the pairs' features.

        The penalty is the features' total variance. One inverse gives every fit: with some pairs
        held out, their residuals solve their own block of that inverse.
        """
        truth = self.pairs.same - self.pairs.same.mean()
        kernel = (features @ features.T).astype(float)
        inverse = np.linalg.inv(kernel + np.eye(len(kernel)) * (kernel.diagonal().mean() or 1))
        weights = inverse @ truth

        def predict_without(held: Mask) -> Values:
            """Predicts the `held` pairs from a fit to all the others, which get NaN."""
            predicted = np.full(len(truth), np.nan)
            residuals = np.linalg.solve(inverse[np.ix_(held, held)], weights[held])
            predicted[held] = (truth[held] - residuals).round(DIGITS)
            return predicted

        held_out = np.full(len(truth), np.nan)
        for train, test in self.folds:
            held_out[test] = predict_without(~train)[test]
        # A fit without two folds gives each of them the inner scores of the other's test pairs.
        inner = [np.full(len(truth), np.nan) for _ in self.folds]
        for i, j in combinations(range(len(self.folds)), 2):
            train_i, test_i = self.folds[i]
            train_j, test_j = self.folds[j]
            predicted = predict_without(~train_i | ~train_j)
            inner[i][test_j & train_i] = predicted[test_j & train_i]
            inner[j][test_i & train_j] = predicted[test_i & train_j]
        return Readout(held_out, inner)

    def _chosen_in_folds(self, readouts: list[Readout]) -> Values:
        """Scores each fold's test pairs by the readout with the best AUC on its training pairs.

        The scores are standardised by those training pairs, so that the folds share one scale.
        """
        truth = self.pairs.same.astype(float)
        scores = np.zeros(len(self.pairs.rows))
        for fold, (_, test) in enumerate(self.folds):
            aucs = [auc_within(readout.inner[fold], truth) for readout in readouts]
            if any(aucs):
                best = readouts[int(np.argmax([auc.value if auc else 0 for auc in aucs]))]
                centre, spread = np.nanmean(best.inner[fold]), np.nanstd(best.inner[fold])
                scores[test] = (best.held_out[test] - centre) / (spread or 1)
        return scores.round(DIGITS)


def _standardised(features: Matrix) -> Matrix:
    """Scales each feature to a mean of 0 and a variance of 1. One that never varies becomes 0."""
    varies = np.ptp(features, axis=0) > 0
    centred = (features - features.mean(0)) * varies
    return np.asarray(centred / np.where(varies, centred.std(0), 1))
