"""The audit: which checks could be made on a pair, and which of them raised a flag."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.study import Audit
from faceprobe.core.images import load_image, on_disk
from faceprobe.core.progress import Progress
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.copies import Grey, shared_detail, thumbnail
from faceprobe.pairs.identities import IdentityChecks
from faceprobe.pairs.pool import Pool
from faceprobe.tables.columns import COUNT, TEXT
from faceprobe.tables.schemas import CHECKS, FACES

THREADS = 2


class Auditor:
    def __init__(
        self,
        manifest: pl.DataFrame,
        vectors: Floats,
        embedder: str | None,
        image_root: Path | None,
        settings: Audit,
    ) -> None:
        """The identities of images outside the manifest, or without one there, go unchecked."""
        self.image_root, self.settings = image_root, settings
        faces = manifest.get_column(FACES, default=pl.repeat(None, manifest.height, eager=True))
        crowded = faces.cast(COUNT, strict=False) > 1
        self.crowded = dict(zip(manifest["image"], crowded, strict=True))
        known = manifest["identity"].is_not_null()
        if not known.all():
            manifest, vectors = manifest.filter(known), vectors[known.to_numpy()]
        self.rows = {image: row for row, image in enumerate(manifest["image"].to_list())}
        self.pool = Pool.of(manifest, vectors)
        self.identities = IdentityChecks(self.pool, embedder, settings)
        self.suspect_images = np.zeros(len(known), dtype=bool)  # Every pair of these is flagged.
        self.suspect_images[known.to_numpy()] = self.identities.few_images | self.identities.misfits
        self.suspect_images |= crowded.fill_null(False).to_numpy()
        self.copy = cache(self._compare_pixels)
        self._thumbnail = lru_cache(maxsize=4096)(self._load_thumbnail)

    def flags_any(self, a: str, b: str) -> bool:
        return any(self._labels(a, b).values()) or bool(self.copy(a, b))

    def audited(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """With `checks` and `flags` filled in."""
        checks, flags = [], []
        progress = Progress("Auditing pairs", pairs.height)
        with ThreadPoolExecutor(THREADS) as threads:
            copies = threads.map(self.copy, pairs["image_a"], pairs["image_b"])
            for a, b, copy in zip(pairs["image_a"], pairs["image_b"], copies, strict=True):
                found = {"copy": copy, "several_faces": self._several_faces(a, b)} | self._labels(
                    a, b
                )
                checks.append(";".join(c for c in CHECKS if found.get(c) is not None) or None)
                flags.append(";".join(c for c in CHECKS if found.get(c)) or None)
                progress.advance(1)
        return pairs.with_columns(
            checks=pl.Series(checks, dtype=TEXT),
            flags=pl.Series(flags, dtype=TEXT),
        )

    def _several_faces(self, a: str, b: str) -> bool | None:
        found = self.crowded.get(a), self.crowded.get(b)
        return any(found) or (None if None in found else False)

    def _labels(self, a: str, b: str) -> dict[str, bool | None]:
        if a in self.rows and b in self.rows:
            return self.identities.findings(self.rows[a], self.rows[b])
        return {}

    def _compare_pixels(self, a: str, b: str) -> bool | None:
        first, second = self._thumbnail(a), self._thumbnail(b)
        if first is None or second is None:
            return None
        return shared_detail(first, second) > self.settings.copy_above

    def _load_thumbnail(self, image: str) -> Grey | None:
        """An absent image leaves its pairs unchecked. A broken one is an error."""
        if self.image_root and on_disk(self.image_root / image).exists():
            return thumbnail(load_image(self.image_root / image))
        return None
