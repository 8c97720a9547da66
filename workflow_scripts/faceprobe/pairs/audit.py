"""The audit: which checks could be made on a pair, and which of them raised a flag."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.data import Audit
from faceprobe.core.errors import UserError
from faceprobe.core.images import load_image, on_disk
from faceprobe.core.progress import Progress
from faceprobe.embedding.vectors import ROWS_AT_ONCE, Floats, unit
from faceprobe.pairs.copies import Grey, shared_detail, thumbnail
from faceprobe.pairs.pool import Pool, ordinary_cosines
from faceprobe.pairs.setups import LIKELY_COPY
from faceprobe.tables.columns import COUNT, TEXT
from faceprobe.tables.schemas import CHECKS, FACES

THREADS = 2

ARCFACE_MISFIT_BELOW, ARCFACE_SPLIT_ABOVE, ARCFACE_MERGED_BELOW = 0.35, 0.45, 0.25

# Median cosines that mark vectors of unknown origin as like ArcFace's, at about 0.55 and 0.
ONE_PERSON_OVER, TWO_PEOPLE_UNDER = 0.3, 0.25

# The cosine must tell one person from two with this AUC. On real faces, the pixels give about 0.6.
LEAST_AUC, LEAST_AUC_OF_ARCFACE = 0.6, 0.85
FEWEST_TO_JUDGE = 10


class Auditor:
    """Checks pairs for wrong identity labels, copies of one photograph, and several faces."""

    def __init__(
        self,
        manifest: pl.DataFrame,
        vectors: Floats,
        embedder: str | None,
        image_root: Path | None,
        settings: Audit,
    ) -> None:
        """The auditor does not check the identity of an image outside the manifest."""
        self.image_root, self.settings = image_root, settings
        faces = manifest.get_column(FACES, default=pl.repeat(None, manifest.height, eager=True))
        crowded = faces.cast(COUNT, strict=False) > 1
        self.crowded = dict(zip(manifest["image"], crowded, strict=True))
        # Images without an identity stay out of the pool, and so out of the identity checks.
        has_identity = manifest["identity"].is_not_null()
        if not has_identity.all():
            manifest, vectors = manifest.filter(has_identity), vectors[has_identity.to_numpy()]
        self.rows = {image: row for row, image in enumerate(manifest["image"].to_list())}
        self.pool = Pool.of(manifest, vectors)
        self.identities = IdentityChecks(self.pool, embedder, settings)
        # Any pair that has a suspect image is flagged.
        self.suspect_images = np.zeros(len(has_identity), dtype=bool)
        self.suspect_images[has_identity.to_numpy()] = (
            self.identities.few_images | self.identities.misfits
        )
        self.suspect_images |= crowded.fill_null(False).to_numpy()
        self.is_copy = cache(self._compare_pixels)
        self._thumbnail = lru_cache(maxsize=4096)(self._load_thumbnail)

    def flags_any(self, a: str, b: str) -> bool:
        return any(self._label_findings(a, b).values()) or bool(self.is_copy(a, b))

    def audited(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Returns the pairs with the checks that could be made on each, and the flags raised."""
        checks, flags = [], []
        progress = Progress("Auditing pairs", pairs.height)
        with ThreadPoolExecutor(THREADS) as threads:
            copies = threads.map(self.is_copy, pairs["image_a"], pairs["image_b"])
            for a, b, copy in zip(pairs["image_a"], pairs["image_b"], copies, strict=True):
                findings = {"copy": copy, "several_faces": self._several_faces(a, b)}
                findings |= self._label_findings(a, b)
                made = [check for check in CHECKS if findings.get(check) is not None]
                raised = [check for check in CHECKS if findings.get(check)]
                checks.append(";".join(made) or None)
                flags.append(";".join(raised) or None)
                progress.advance(1)
        return pairs.with_columns(
            checks=pl.Series(checks, dtype=TEXT),
            flags=pl.Series(flags, dtype=TEXT),
        )

    def _several_faces(self, a: str, b: str) -> bool | None:
        """Tells whether either image shows several faces. Returns None if that is not known."""
        crowded = self.crowded.get(a), self.crowded.get(b)
        if any(crowded):
            return True
        return None if None in crowded else False

    def _label_findings(self, a: str, b: str) -> dict[str, bool | None]:
        """Returns the result of each identity check, or nothing if an image has no identity."""
        if a in self.rows and b in self.rows:
            return self.identities.findings(self.rows[a], self.rows[b])
        return {}

    def _compare_pixels(self, a: str, b: str) -> bool | None:
        """Tells whether two images are copies of one photograph. Returns None if one is absent."""
        first, second = self._thumbnail(a), self._thumbnail(b)
        if first is None or second is None:
            return None
        return shared_detail(first, second) > self.settings.copy_above

    def _load_thumbnail(self, image: str) -> Grey | None:
        """Returns None for an absent image, whose pairs go unchecked. A broken one is an error."""
        if self.image_root and on_disk(self.image_root / image).exists():
            return thumbnail(load_image(self.image_root / image))
        return None


class IdentityChecks:
    """Checks identity labels against the vectors. An image is given by its row in the pool."""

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
        sums = _identity_sums(pool)
        self.centres = unit(sums)
        self.few_images = counts[pool.identity] < settings.min_images
        self.misfits = np.zeros_like(self.few_images)
        if self.misfit_below is not None:
            self.misfits = (
                _leave_one_out_cosines(pool, sums) < self.misfit_below
            ) & ~self.few_images

    def findings(self, first: int, second: int) -> dict[str, bool | None]:
        """Returns whether each check flags this pair, or None for a check that cannot be made."""
        few_images = bool(self.few_images[first] or self.few_images[second])
        has_misfit = bool(self.misfits[first] or self.misfits[second])
        a, b = self.identity[first], self.identity[second]
        misfit = split = merged = None
        if self.misfit_below is not None and (has_misfit or not few_images):
            misfit = has_misfit
        if self.split_above is not None:
            split = bool(a != b and self.centres[a] @ self.centres[b] > self.split_above)
        if self.merged_below is not None and not few_images:
            merged = bool(a == b and self._cosine_between_groups(first, second) < self.merged_below)
        return {
            "misfit": misfit,
            "split_identity": split,
            "merged_identity": merged,
            "few_images": few_images,
        }

    def _cosine_between_groups(self, first: int, second: int) -> float:
        """Splits one identity's images in two, and returns the mean cosine between the groups.

        Each image joins the nearer of `first` and `second`. A low cosine suggests two people under
        one label, who would not be flagged as misfits, since both are near the label's mean.
        On CelebA-HQ, this flags 0.6% of the pairs of one label that the other identity checks pass.
        """
        rows = self.rows_of[self.identity[first]]
        units = self.units[rows]
        nearer = units @ (self.units[first] - self.units[second]) > 0
        with_first = (nearer | (rows == first)) & (rows != second)
        return float(units[with_first].mean(0) @ units[~with_first].mean(0))


def require_labels_to_fit(pool: Pool, embedder: str | None) -> None:
    """Raises an error if the cosine hardly tells pairs of one person from pairs of two.

    The audit flags single labels. This check is for labels that all belong to other images.
    """
    same, different = ordinary_cosines(pool)
    count = min(len(same), len(different))
    if count < FEWEST_TO_JUDGE:
        return
    ordered = np.sort(different)
    below = ordered.searchsorted(same, "left") + ordered.searchsorted(same, "right")
    auc = float(below.mean()) / 2 / len(different)
    least_auc = LEAST_AUC_OF_ARCFACE if (embedder or "").startswith("ArcFace") else LEAST_AUC
    standard_error = (1 / 6 / count) ** 0.5
    is_at_chance = auc + 3 * standard_error < least_auc
    if is_at_chance and (embedder or _has_close_neighbours(pool, different)):
        raise UserError(
            f"The labels and the faces do not go together. By {embedder or 'the vectors'}, two "
            f"images of one person are hardly more alike than strangers (an AUC of {auc:.2f}). "
            "The images may be renumbered, or the vectors in another order than the manifest. If "
            "this is meant, set `audit.check_labels: false`."
        )


def _has_close_neighbours(pool: Pool, different: Floats) -> bool:
    """Tells whether over a quarter of the images have a neighbour that is nearer than chance.

    `different` holds cosines of strangers, and likely copies do not count. Vectors of unknown
    origin that group no images say nothing about the labels.
    """
    sample = np.random.default_rng(0).permutation(len(pool.units))[:200]
    nearest = np.partition(pool.units[sample] @ pool.units.T, -2)[:, -2]
    by_chance = different.mean() + (np.sqrt(2 * np.log(len(pool.units))) + 1) * different.std()
    return bool(((nearest > by_chance) & (nearest < LIKELY_COPY)).mean() > 0.25)


def _like_arcface(pool: Pool, embedder: str) -> bool:
    """Tells whether the vectors behave as ArcFace's, by the embedder's name or by their cosines.

    ArcFace's thresholds would flag everyone, or no one, on an embedder of appearance.
    """
    if embedder.startswith(("ArcFace", "DINOv2")):
        return embedder.startswith("ArcFace")
    same, different = ordinary_cosines(pool)
    return bool(
        len(same)
        and len(different)
        and np.median(same) > ONE_PERSON_OVER
        and np.median(different) < TWO_PEOPLE_UNDER
    )


def _identity_sums(pool: Pool) -> Floats:
    """Returns the sum of each identity's unit vectors."""
    sums = np.zeros((pool.identity.max(initial=0) + 1, pool.vectors.shape[1]), np.float32)
    for identity, vector in zip(pool.identity.tolist(), pool.units, strict=True):
        sums[identity] += vector  # Several times faster than numpy's add.at.
    return sums


def _leave_one_out_cosines(pool: Pool, sums: Floats) -> Floats:
    """Returns each image's cosine to the mean of its identity's other images."""
    fits = np.empty(len(pool.units))
    for start in range(0, len(fits), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        others = sums[pool.identity[part]] - pool.units[part]
        lengths = np.sqrt(np.einsum("ij,ij->i", others, others))
        fits[part] = np.einsum("ij,ij->i", others, pool.units[part]) / np.maximum(lengths, 1e-6)
    return fits
