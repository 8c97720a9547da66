"""The cluster-robust variance, the cluster bootstrap and folds for pairs that share people."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Values = NDArray[np.float64]  # There is one value for each pair, and NaN where it has none.
Mask = NDArray[np.bool]
Codes = NDArray[np.intp]

RESAMPLES = 400  # They estimate a standard error, which needs far fewer than a percentile would.
MOST_WEIGHTS = 2**24  # The most in memory at once. All the weights of BFW's pairs would take 3 GB.
FOLDS = 10
LARGEST_CLUSTER = 0.25  # If one holds a larger share of the pairs, too few are left to resample.
ENOUGH_CLUSTERS = 30  # With fewer, their spread is too rough to be believed where it is small.


class Variance(NamedTuple):
    value: float
    size: float  # How many independent units it was estimated from.


class Clusters:
    """How pairs depend on each other: through a person in common, or an observer in common.

    A cluster is a set of pairs that shared people link, however indirectly.
    """

    def __init__(
        self,
        first: Codes,
        second: Codes,
        alpha: float = 0.05,
        observers: Codes | None = None,
        repeats: float = 1,
    ) -> None:
        """`first` and `second` number the two people of each pair, who may be the same person.

        Intervals over these pairs have the confidence 1 - `alpha`. Where there is a row for each
        trial, `observers` numbers who judged it, and `repeats` is the mean count of rows a pair.
        """
        self.alpha = alpha
        self.repeats = repeats
        self.observers = None if observers is None else np.unique(observers, return_inverse=True)[1]
        _, codes = np.unique([first, second], return_inverse=True)
        self.first, self.second = codes.reshape(2, -1)
        self.person_count = int(codes.max(initial=-1)) + 1
        self.has_two_people = self.first != self.second
        lower, higher = np.minimum(self.first, self.second), np.maximum(self.first, self.second)
        # Pairs of the same two people, in either order, get the same number.
        self.dyads = np.unique(lower * self.person_count + higher, return_inverse=True)[1]

    def where(self, rows: Mask | Codes) -> "Clusters":
        observers = None if self.observers is None else self.observers[rows]
        return Clusters(self.first[rows], self.second[rows], self.alpha, observers, self.repeats)

    @cached_property
    def labels(self) -> Codes:
        """Numbers each pair's cluster: a connected part of the graph of people and pairs."""
        shape = self.person_count, self.person_count
        graph = coo_array((np.ones(len(self.first)), (self.first, self.second)), shape)
        _, cluster_of_person = connected_components(graph, directed=False)
        labels: Codes = cluster_of_person[self.first]
        return labels

    @cached_property
    def one_cluster_dominates(self) -> bool:
        return bool(np.bincount(self.labels).max() > max(1, LARGEST_CLUSTER * len(self.first)))

    def cluster_robust_variance(
        self,
        influence: Values,
        size: float | None = None,
        parameters: int = 1,
        floor: float = -np.inf,
    ) -> float:
        """Returns the variance of the sum of `influence`, which is each pair's part of an error.

        This is the dyadic sandwich estimator: the sum of influence[i] * influence[j] over all pairs
        i and j with a person in common. Observers are a second way to cluster, as in Cameron,
        Gelbach and Miller (2011). Given a sample `size`, the result is corrected for the fitted
        `parameters`. It can come out too small or even negative, so a caller may set a `floor`.
        """
        by_person = self._sum_by_person(influence)
        # Pairs with both people in common are counted under each person, so once too often.
        by_dyad = np.bincount(self.dyads, influence * self.has_two_people)
        variance = float(by_person @ by_person - by_dyad @ by_dyad)
        if self.observers is not None:
            by_observer = np.bincount(self.observers, influence)
            counted_twice = self._within_observers.cluster_robust_variance(influence)
            variance = variance + float(by_observer @ by_observer) - counted_twice
        if size is not None:
            variance = _small_sample_corrected(variance, size, parameters)
        return max(variance, floor)

    def independent_pairs(self, weights: Mask | Values) -> float:
        """Returns how many independent pairs the weighted or selected pairs are worth.

        It takes the worst case, in which pairs that share a person always have the same outcome.
        """
        return float(weights.sum() ** 2 / self.cluster_robust_variance(weights.astype(float)))

    @property
    def t_sample_size(self) -> float:
        """Returns the sample size for Student's t over all pairs, which has to be at least 2."""
        return max(2, self.independent_pairs(np.ones(len(self.first), bool)))

    def auc_variance(self, influence: Values, weights: Values) -> Variance:
        """Returns the clustered variance of an AUC, or of a difference of two, from its influence.

        With enough clusters it can be less than for independent pairs, as it is in quartets, where
        the effects of single images cancel. One cluster is then added in which nothing cancels.
        `weights` say how much each pair counts toward the sample size.
        """
        if_independent = float(influence @ influence)
        cluster_weights = np.bincount(self.labels, weights)
        size = float(cluster_weights.sum() ** 2 / (cluster_weights @ cluster_weights))
        if size >= ENOUGH_CLUSTERS and self.observers is None:
            variance = self._whole_clusters.cluster_robust_variance(influence)
            variance += if_independent / size
        else:
            size = self.independent_pairs(weights) - 1  # The second kind of pair has its own mean.
            variance = self.cluster_robust_variance(influence, floor=if_independent)
        return Variance(_small_sample_corrected(variance, size) if size > 1 else np.inf, size)

    def _sum_by_person(self, values: Values) -> Values:
        """Sums the values of each person's pairs. A pair that shows one person counts once."""
        as_first = np.bincount(self.first, values, self.person_count)
        as_second = np.bincount(self.second, values * self.has_two_people, self.person_count)
        return np.asarray(as_first + as_second, float)

    @cached_property
    def _within_observers(self) -> "Clusters":
        """Renumbers the people, so that rows are linked only if they also share their observer."""
        assert self.observers is not None
        offset = self.observers * self.person_count
        return Clusters(self.first + offset, self.second + offset)

    @cached_property
    def _whole_clusters(self) -> "Clusters":
        """Treats each cluster as one person, so that all of its pairs are linked directly."""
        return Clusters(self.labels, self.labels)

    def resampled(self, statistic: Callable[[Values], Values]) -> Values:
        """Returns a statistic of the pairs as they are, followed by its value in each resample.

        `statistic` takes rows of weights for the pairs, and gives a value for each row. The weights
        are those of a Bayesian bootstrap, which never leaves a class of pairs empty.
        """
        batches = self._cached_weights or self._weight_batches()
        return np.concatenate([statistic(weights) for weights in batches])

    @cached_property
    def _cached_weights(self) -> list[Values]:
        """Keeps the bootstrap's weights if they fit in one batch, and is empty otherwise."""
        return list(self._weight_batches()) if self._rows_at_once > RESAMPLES else []

    @property
    def _rows_at_once(self) -> int:
        return max(1, MOST_WEIGHTS // max(1, self.person_count, len(self.first)))

    def _weight_batches(self) -> Iterator[Values]:
        """Yields the bootstrap's weights, by resample and pair. The very first row is all ones.

        Whole clusters are reweighted. Where one is too large, each recurring person is instead.
        A pair then takes the product of its two people's weights, which errs on the wide side.
        """
        random = np.random.default_rng(0)
        recurs = self._sum_by_person(np.ones(len(self.first))) > 1
        weighted_by_first = recurs[self.first] | ~recurs[self.second]
        weighted_by_second = recurs[self.second] & self.has_two_people
        for start in range(0, 1 + RESAMPLES, self._rows_at_once):
            rows = min(self._rows_at_once, 1 + RESAMPLES - start)
            rows_of_ones = 1 if start == 0 else 0
            draws = random.exponential(size=(rows, self.person_count))
            draws[:rows_of_ones] = 1
            if self.one_cluster_dominates:
                of_first = np.where(weighted_by_first, draws[:, self.first], 1)
                weights = of_first * np.where(weighted_by_second, draws[:, self.second], 1)
            else:
                weights = draws[:, self.labels]
            if self.observers is not None:  # This is Owen's pigeonhole bootstrap.
                of_observers = random.exponential(size=(rows, self.observers.max() + 1))
                weights[rows_of_ones:] *= of_observers[rows_of_ones:, self.observers]
            yield weights

    def folds(self, truth: Mask, together: Codes) -> Iterator[tuple[Mask, Mask]]:
        """Yields each fold's training pairs and test pairs, which have no person in common.

        Whole clusters are dealt to the folds, so that `truth` is evenly spread. Where one cluster
        dominates, sets of pairs with one code in `together` are dealt instead.
        """
        units = self.labels
        if self.one_cluster_dominates:
            units = np.unique(together, return_inverse=True)[1]
        share_true = np.bincount(units, truth) / np.bincount(units)
        tie_breaks = np.random.default_rng(0).random(len(share_true))
        order = np.lexsort((tie_breaks, share_true))
        fold_of_pair = (np.argsort(order) % FOLDS)[units]
        for fold in np.unique(fold_of_pair):
            test = fold_of_pair == fold
            is_tested_person = self._sum_by_person(test.astype(float)) > 0
            train = ~is_tested_person[self.first] & ~is_tested_person[self.second]
            yield train, test


def _small_sample_corrected(variance: float, size: float, parameters: int = 1) -> float:
    return variance * size / (size - parameters)
