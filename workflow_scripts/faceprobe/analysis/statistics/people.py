"""Pairs that show the same person are not independent. This is what allows for that."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Values = NDArray[np.float64]  # One per pair, and NaN where there is none.
Mask = NDArray[np.bool]
Codes = NDArray[np.intp]

RESAMPLES = 400  # They estimate a standard error, which needs far fewer than a percentile would.
MOST_WEIGHTS = 2**24  # At once. All of those of BFW's pairs would take 3 GB.
FOLDS = 10
LARGEST_CLUSTER = 0.25  # Of the pairs. Beyond this, clusters are too few to resample.
ENOUGH_CLUSTERS = 30  # With fewer, their spread is too rough to be believed where it is small.


class Variance(NamedTuple):
    value: float
    size: float  # How many independent units it was estimated from.


class People:
    def __init__(
        self,
        first: Codes,
        second: Codes,
        alpha: float = 0.05,
        observers: Codes | None = None,
        repeats: float = 1,
    ) -> None:
        """The two people of each pair, who may be one. Intervals over them miss by `alpha`.

        A pair may be listed `repeats` times on average, as judged by several `observers`. Those
        that share an observer are not independent either.
        """
        self.alpha, self.repeats = alpha, repeats
        self.observers = None if observers is None else np.unique(observers, return_inverse=True)[1]
        _, codes = np.unique([first, second], return_inverse=True)
        self.first, self.second = codes.reshape(2, -1)
        self.count = int(codes.max(initial=-1)) + 1
        self.two = self.first != self.second
        couples = np.minimum(self.first, self.second) * self.count + np.maximum(
            self.first, self.second
        )
        self.couple = np.unique(couples, return_inverse=True)[1]

    def where(self, rows: Mask | Codes) -> "People":
        observers = None if self.observers is None else self.observers[rows]
        return People(self.first[rows], self.second[rows], self.alpha, observers, self.repeats)

    def _by_person(self, values: Values) -> Values:
        as_first = np.bincount(self.first, values, self.count)
        return np.asarray(as_first + np.bincount(self.second, values * self.two, self.count), float)

    def linked_sum(self, values: Values) -> float:
        """The sum of values[i] * values[j] over all pairs i and j that have a person in common.

        Of residuals, this is the dyadic cluster-robust variance of their sum. Observers are a
        second way to cluster, as in Cameron, Gelbach and Miller (2011).
        """
        people, couples = self._by_person(values), np.bincount(self.couple, values * self.two)
        total = float(people @ people - couples @ couples)
        if self.observers is None:
            return total
        by_observer = np.bincount(self.observers, values)
        return total + float(by_observer @ by_observer) - self._within_observers.linked_sum(values)

    @cached_property
    def _within_observers(self) -> "People":
        assert self.observers is not None
        apart = self.observers * self.count
        return People(self.first + apart, self.second + apart)

    def independent(self, counted: Mask | Values) -> float:
        """How many independent pairs these would be worth if the people decided the outcome.

        They may be given by their weights.
        """
        return float(counted.sum() ** 2 / self.linked_sum(counted.astype(float)))

    def variance(self, influence: Values, weights: Values) -> Variance:
        """Returns the cluster-robust variance of the sum of `influence`.

        With enough clusters it can be less than for independent pairs, as it is in quartets, where
        the effects of single images cancel. One cluster is added in which nothing cancels.
        """
        if_independent = float(influence @ influence)
        shares = np.bincount(self.clusters, weights)
        size = float(shares.sum() ** 2 / (shares @ shares))
        if size >= ENOUGH_CLUSTERS and self.observers is None:
            sums = np.bincount(self.clusters, influence)
            variance = float(sums @ sums) + if_independent / size
        else:
            size = self.independent(weights) - 1  # The second kind of pair has its own mean.
            variance = max(self.linked_sum(influence), if_independent)
        return Variance(variance * size / (size - 1) if size > 1 else np.inf, size)

    @cached_property
    def clusters(self) -> Codes:
        """Equal for pairs that are linked through people, however indirectly."""
        links = coo_array((np.ones(len(self.first)), (self.first, self.second)), (self.count,) * 2)
        labels: Codes = connected_components(links, directed=False)[1][self.first]
        return labels

    @cached_property
    def one_cluster_dominates(self) -> bool:
        return bool(np.bincount(self.clusters).max() > max(1, LARGEST_CLUSTER * len(self.first)))

    def resampled(self, statistic: Callable[[Values], Values]) -> Values:
        """`statistic` takes rows of weights for the pairs, and gives a value for each row.

        The first is of ones, and the rest are a Bayesian bootstrap's, which empties no class.
        """
        return np.concatenate([statistic(rows) for rows in self._kept or self._weights()])

    @cached_property
    def _kept(self) -> list[Values]:
        return list(self._weights()) if self._rows_at_once > RESAMPLES else []

    @property
    def _rows_at_once(self) -> int:
        return max(1, MOST_WEIGHTS // max(1, self.count, len(self.first)))

    def _weights(self) -> Iterator[Values]:
        """Whole clusters are reweighted. Where one is too large, each recurring person is instead.

        A pair then takes the product of its two weights, which errs on the wide side.
        """
        random = np.random.default_rng(0)
        recurs = self._by_person(np.ones(len(self.first))) > 1
        by_first = recurs[self.first] | ~recurs[self.second]
        by_second = recurs[self.second] & self.two
        for start in range(0, 1 + RESAMPLES, self._rows_at_once):
            rows = min(self._rows_at_once, 1 + RESAMPLES - start)
            draws = random.exponential(size=(rows, self.count))
            if not start:
                draws[0] = 1
            if self.one_cluster_dominates:
                first = np.where(by_first, draws[:, self.first], 1)
                weights = first * np.where(by_second, draws[:, self.second], 1)
            else:
                weights = draws[:, self.clusters]
            if self.observers is not None:  # Owen's pigeonhole bootstrap.
                of_observers = random.exponential(size=(rows, self.observers.max() + 1))
                weights[not start :] *= of_observers[not start :, self.observers]
            yield weights

    def folds(self, truth: Mask, together: Codes | None = None) -> Iterator[tuple[Mask, Mask]]:
        """Pairs to fit on and pairs to test on, with no person in both, and truth evenly spread.

        Where the clusters are too few, pairs that are `together` share a fold.
        """
        together = np.arange(len(truth)) if together is None else together
        units = self.clusters
        if self.one_cluster_dominates:
            units = np.unique(together, return_inverse=True)[1]
        shares = np.bincount(units, truth) / np.bincount(units)
        order = np.lexsort((np.random.default_rng(0).random(len(shares)), shares))
        fold = (np.argsort(order) % FOLDS)[units]
        for number in np.unique(fold):
            tested = self._by_person((fold == number).astype(float)) > 0
            yield ~tested[self.first] & ~tested[self.second], fold == number
