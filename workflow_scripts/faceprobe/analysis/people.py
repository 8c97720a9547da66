"""Pairs that show the same person are not independent. This is what allows for that."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Values = NDArray[np.float64]  # One per pair, and NaN where there is none.
Mask = NDArray[np.bool]
Codes = NDArray[np.intp]

RESAMPLES = 400  # They estimate a standard error, which needs far fewer than a percentile would.
FOLDS = 10
LARGEST_CLUSTER = 0.25  # Of the pairs. Beyond this, clusters are too few to resample.


class People:
    def __init__(self, first: Codes, second: Codes, alpha: float = 0.05) -> None:
        """The two people of each pair, who may be one. Intervals over them miss by `alpha`."""
        self.alpha = alpha
        _, codes = np.unique([first, second], return_inverse=True)
        self.first, self.second = codes.reshape(2, -1)
        self.count = int(codes.max(initial=-1)) + 1
        self.two = self.first != self.second
        couples = np.minimum(self.first, self.second) * self.count + np.maximum(
            self.first, self.second
        )
        self.couple = np.unique(couples, return_inverse=True)[1]

    def _by_person(self, values: Values) -> Values:
        as_first = np.bincount(self.first, values, self.count)
        return np.asarray(as_first + np.bincount(self.second, values * self.two, self.count), float)

    def linked_sum(self, values: Values) -> float:
        """The sum of values[i] * values[j] over all pairs i and j that have a person in common.

        Of residuals, this is the dyadic cluster-robust variance of their sum.
        """
        people, couples = self._by_person(values), np.bincount(self.couple, values * self.two)
        return float(people @ people - couples @ couples)

    def independent(self, counted: Mask) -> float:
        """How many independent pairs these would be worth if the people decided the outcome."""
        return float(counted.sum() ** 2 / self.linked_sum(counted.astype(float)))

    @cached_property
    def clusters(self) -> Codes:
        """Equal for pairs that are linked through people, however indirectly."""
        links = coo_array((np.ones(len(self.first)), (self.first, self.second)), (self.count,) * 2)
        labels: Codes = connected_components(links, directed=False)[1][self.first]
        return labels

    @cached_property
    def one_cluster_dominates(self) -> bool:
        return bool(np.bincount(self.clusters).max() > max(1, LARGEST_CLUSTER * len(self.first)))

    @cached_property
    def weights(self) -> Values:
        """A row of ones, then a row per resample of a Bayesian bootstrap, which empties no class.

        Whole clusters are reweighted. Where one is too large, each recurring person is instead, and
        a pair takes the product of its two weights. That errs on the wide side.
        """
        draws = np.random.default_rng(0).exponential(size=(1 + RESAMPLES, self.count))
        draws[0] = 1
        if not self.one_cluster_dominates:
            return draws[:, self.clusters]
        recurs = self._by_person(np.ones(len(self.first))) > 1
        first = np.where(recurs[self.first] | ~recurs[self.second], draws[:, self.first], 1)
        return first * np.where(recurs[self.second] & self.two, draws[:, self.second], 1)

    def folds(self, truth: Mask) -> Iterator[tuple[Mask, Mask]]:
        """Pairs to fit on and pairs to test on, with no person in both, and truth evenly spread."""
        units = np.arange(len(truth)) if self.one_cluster_dominates else self.clusters
        shares = np.bincount(units, truth) / np.bincount(units)
        order = np.lexsort((np.random.default_rng(0).random(len(shares)), shares))
        fold = (np.argsort(order) % FOLDS)[units]
        for number in np.unique(fold):
            tested = self._by_person((fold == number).astype(float)) > 0
            yield ~tested[self.first] & ~tested[self.second], fold == number
