"""Checks of identity labels against the vectors."""

import numpy as np

from faceprobe.config.study import Audit
from faceprobe.core.errors import UserError
from faceprobe.embedding.vectors import ROWS_AT_ONCE, Floats, unit
from faceprobe.pairs.pool import Pool
from faceprobe.pairs.sample import ordinary_cosines
from faceprobe.pairs.setups import LIKELY_COPY

ARCFACE_MISFIT_BELOW, ARCFACE_SPLIT_ABOVE, ARCFACE_MERGED_BELOW = 0.35, 0.45, 0.25

# Median cosines that mark vectors of unknown origin as like ArcFace's, at about 0.55 and 0.
ONE_PERSON_OVER, TWO_PEOPLE_UNDER = 0.3, 0.25

# Of the cosine, for one person against two. On real faces, even the pixels give about 0.6.
LEAST_AUC, LEAST_AUC_OF_ARCFACE = 0.6, 0.85
FEWEST_TO_JUDGE = 10


class IdentityChecks:
    """Each check answers None where it cannot be made. Images are given by their row."""

    def __init__(self, pool: Pool, embedder: str | None, settings: Audit) -> None:
        self.identity, self.units = pool.identity, pool.units
        self.misfit_below, self.split_above = settings.misfit_below, settings.split_above
        self.merged_below = settings.merged_below
        if _like_arcface(pool, embedder or ""):
            if self.misfit_below is None:
                self.misfit_below = ARCFACE_MISFIT_BELOW
            if self.split_above is None:
                self.split_above = ARCFACE_SPLIT_ABOVE
            if self.merged_below is None:
                self.merged_below = ARCFACE_MERGED_BELOW
        counts = np.bincount(pool.identity)
        self.rows_of = np.split(np.argsort(pool.identity, kind="stable"), counts.cumsum()[:-1])
        sums = _sums(pool)
        self.centres = unit(sums)
        self.few_images = counts[pool.identity] < settings.min_images
        self.misfits = np.zeros_like(self.few_images)
        if self.misfit_below is not None:
            self.misfits = (_fits(pool, sums) < self.misfit_below) & ~self.few_images

    def findings(self, first: int, second: int) -> dict[str, bool | None]:
        few = bool(self.few_images[first] or self.few_images[second])
        misfit = bool(self.misfits[first] or self.misfits[second])
        a, b = self.identity[first], self.identity[second]
        split = merged = None
        if self.split_above is not None:
            split = bool(a != b and self.centres[a] @ self.centres[b] > self.split_above)
        if self.merged_below is not None and not few:
            merged = bool(a == b and self._between_groups(first, second) < self.merged_below)
        return {
            "misfit": None if self.misfit_below is None or (few and not misfit) else misfit,
            "split_identity": split,
            "merged_identity": merged,
            "few_images": few,
        }

    def _between_groups(self, first: int, second: int) -> float:
        """Gives each image of their label to the nearer of the two, and compares those groups.

        Two people under one label pass for misfits of neither, since both are near its mean.
        """
        rows = self.rows_of[self.identity[first]]
        units = self.units[rows]
        nearer = units @ (self.units[first] - self.units[second]) > 0
        with_first = (nearer | (rows == first)) & (rows != second)
        return float(units[with_first].mean(0) @ units[~with_first].mean(0))


def require_labels_to_fit(pool: Pool, embedder: str | None) -> None:
    """The audit flags single labels. This is for labels that are all of other images."""
    same, different = ordinary_cosines(pool)
    if (count := min(len(same), len(different))) < FEWEST_TO_JUDGE:
        return
    ordered = np.sort(different)
    below = ordered.searchsorted(same, "left") + ordered.searchsorted(same, "right")
    auc = float(below.mean()) / 2 / len(different)
    least = LEAST_AUC_OF_ARCFACE if (embedder or "").startswith("ArcFace") else LEAST_AUC
    is_at_chance = auc + 3 * (1 / 6 / count) ** 0.5 < least  # By three standard errors.
    if is_at_chance and (embedder or _has_close_neighbours(pool, different)):
        raise UserError(
            f"The labels and the faces do not go together. By {embedder or 'the vectors'}, two "
            f"images of one person are hardly more alike than strangers (an AUC of {auc:.2f}). "
            "The images may be renumbered, or the vectors in another order than the manifest. If "
            "this is meant, set `audit.check_labels: false`."
        )


def _has_close_neighbours(pool: Pool, different: Floats) -> bool:
    """Of vectors from elsewhere. Where they group no images, they say nothing about the labels."""
    some = np.random.default_rng(0).permutation(len(pool.units))[:200]
    nearest = np.partition(pool.units[some] @ pool.units.T, -2)[:, -2]
    by_chance = different.mean() + (np.sqrt(2 * np.log(len(pool.units))) + 1) * different.std()
    return bool(((nearest > by_chance) & (nearest < LIKELY_COPY)).mean() > 0.25)


def _like_arcface(pool: Pool, embedder: str) -> bool:
    """ArcFace's thresholds would flag everyone, or no one, on an embedder of appearance."""
    if embedder.startswith(("ArcFace", "DINOv2")):
        return embedder.startswith("ArcFace")
    same, different = ordinary_cosines(pool)
    return bool(
        len(same)
        and len(different)
        and np.median(same) > ONE_PERSON_OVER
        and np.median(different) < TWO_PEOPLE_UNDER
    )


def _sums(pool: Pool) -> Floats:
    sums = np.zeros((pool.identity.max(initial=0) + 1, pool.vectors.shape[1]), np.float32)
    for identity, vector in zip(pool.identity.tolist(), pool.units, strict=True):
        sums[identity] += vector  # Several times faster than numpy's add.at.
    return sums


def _fits(pool: Pool, sums: Floats) -> Floats:
    """Each image's cosine to the mean of its identity's other images."""
    fits = np.empty(len(pool.units))
    for start in range(0, len(fits), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        others = sums[pool.identity[part]] - pool.units[part]
        lengths = np.sqrt(np.einsum("ij,ij->i", others, others))
        fits[part] = np.einsum("ij,ij->i", others, pool.units[part]) / np.maximum(lengths, 1e-6)
    return fits
