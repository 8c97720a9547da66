"""Reading "same person?" from a layer's features, on people whom the readout never saw."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.statistics.auc import auc_within
from faceprobe.analysis.statistics.people import Codes, Mask, Values
from faceprobe.tables.columns import COUNT, NUMBER, TEXT

Matrix = NDArray[Any]

FEWEST_TO_TRAIN_ON = 20  # pairs
DIGITS = 5  # Scores are rounded, so that pairs which nothing tells apart stay tied.
# A row without a `layer` and a `readout` is of those that were chosen inside the folds.
SCORES = {"stage": TEXT, "layer": COUNT, "readout": TEXT, "pair_id": TEXT, "score": NUMBER}


class Readout(NamedTuple):
    held_out: Values  # By pair.
    # By fold, the scores of its training pairs, from readouts that saw none of its test pairs.
    inner: list[Values]


class Reader:
    def __init__(self, pairs: PairSet, sides: tuple[Codes, Codes]) -> None:
        """`sides` are the rows of each pair's two images, among the features of images."""
        self.pairs, self.sides, people = pairs, sides, pairs.people
        couples = np.minimum(people.first, people.second)
        self.folds = list(people.folds(pairs.same, couples))
        # Where people recur, holding some out may leave too few for a failure to mean anything.
        fewest = max(FEWEST_TO_TRAIN_ON, len(pairs.rows) / 5)
        self.trains = all(fit.sum() >= fewest for fit, _ in self.folds)

    def scores(self, stage: str, layers: Iterable[tuple[int, Matrix]]) -> pl.DataFrame:
        """The features are by image, but for the stage `answer`, whose are by pair."""
        found = {
            (layer, name): readout
            for layer, features in layers
            for name, readout in self._readouts(_standardised(features), stage == "answer")
        }
        scores: dict[Any, Values] = {key: each.held_out for key, each in found.items()}
        if found:
            scores[None, None] = self._chosen(list(found.values()))
        ids = self.pairs.table["pair_id"]
        tables = (
            pl.DataFrame([[stage], [layer], [name], [ids], [each]], list(SCORES), orient="col")
            for (layer, name), each in scores.items()
        )
        tables = (each.explode("pair_id", "score", empty_as_null=False) for each in tables)
        return pl.concat([pl.DataFrame(schema=SCORES), *tables], how="vertical_relaxed")

    def _readouts(self, features: Matrix, of_pairs: bool) -> Iterator[tuple[str, Readout]]:
        if not of_pairs:
            a, b = (features[side] for side in self.sides)
            lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
            cosines = ((a * b).sum(1) / np.maximum(lengths, 1e-9)).astype(float).round(DIGITS)
            yield "cosine", Readout(cosines, [np.where(f, cosines, np.nan) for f, _ in self.folds])
            features = _standardised(np.hstack([a * b, np.abs(a - b)]))
        if self.trains:
            yield "trained", self._ridge(features)

    def _ridge(self, features: Matrix) -> Readout:
        """Ridge regression, with the features' total variance as its penalty.

        One inverse gives every fit: with some pairs held out, their residuals solve their own
        block of it.
        """
        truth = self.pairs.same - self.pairs.same.mean()
        kernel = (features @ features.T).astype(float)
        inverse = np.linalg.inv(kernel + np.eye(len(kernel)) * (kernel.diagonal().mean() or 1))
        weights = inverse @ truth

        def without(held: Mask) -> Values:
            predicted = np.full(len(truth), np.nan)
            residuals = np.linalg.solve(inverse[np.ix_(held, held)], weights[held])
            predicted[held] = (truth[held] - residuals).round(DIGITS)
            return predicted

        held_out, *inner = np.full((1 + len(self.folds), len(truth)), np.nan)
        for fit, test in self.folds:
            held_out[test] = without(~fit)[test]
        for (i, (fit_i, test_i)), (j, (fit_j, test_j)) in combinations(enumerate(self.folds), 2):
            predicted = without(~fit_i | ~fit_j)
            inner[i][test_j & fit_i] = predicted[test_j & fit_i]
            inner[j][test_i & fit_j] = predicted[test_i & fit_j]
        return Readout(held_out, inner)

    def _chosen(self, readouts: list[Readout]) -> Values:
        """Each fold takes the readout that is best on its training pairs, and that one's scale."""
        truth, scores = self.pairs.same.astype(float), np.zeros(len(self.pairs.rows))
        for index, (_, test) in enumerate(self.folds):
            aucs = [auc_within(each.inner[index], truth) for each in readouts]
            if any(aucs):
                best = readouts[int(np.argmax([auc.value if auc else 0 for auc in aucs]))]
                centre, spread = np.nanmean(best.inner[index]), np.nanstd(best.inner[index])
                scores[test] = (best.held_out[test] - centre) / (spread or 1)
        return scores.round(DIGITS)


def _standardised(features: Matrix) -> Matrix:
    """A feature that never varies becomes 0."""
    varies = np.ptp(features, axis=0) > 0
    centred = (features - features.mean(0)) * varies
    return np.asarray(centred / np.where(varies, centred.std(0), 1))
