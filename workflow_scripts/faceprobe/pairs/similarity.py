"""What the ranking embedder makes of each pair."""

import numpy as np
import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.pool import Pool
from faceprobe.pairs.sample import ordinary_cosines
from faceprobe.pairs.thresholds import best_threshold
from faceprobe.tables.columns import NUMBER, TEXT
from faceprobe.tables.schemas import MATCHED


def with_similarity(
    pairs: pl.DataFrame, manifest: pl.DataFrame, vectors: Floats, embedder: str | None
) -> pl.DataFrame:
    """With `cosine`, and the `threshold` from which the embedder would call a pair the same."""
    matched = [name for name in manifest.columns if MATCHED + name in pairs.columns]
    pool = Pool.of(manifest, vectors, matched)
    row = {image: index for index, image in enumerate(manifest["image"].to_list())}
    first, second = (
        np.array([row.get(image, -1) for image in pairs[side]]) for side in ("image_a", "image_b")
    )
    embedded = (first >= 0) & (second >= 0)
    cosines = np.full(pairs.height, np.nan)
    cosines[embedded] = pool.cosines(first[embedded], second[embedded])
    if manifest["identity"].has_nulls():
        same = pairs["same_identity"].to_numpy()
        threshold = best_threshold(cosines[embedded & same], cosines[embedded & ~same])
    else:
        threshold = best_threshold(*ordinary_cosines(pool))
    return pairs.with_columns(
        cosine=pl.Series(cosines, nan_to_null=True),
        threshold=pl.lit(threshold, NUMBER),
        embedder=pl.lit(embedder, TEXT),
    )


def with_identities(pairs: pl.DataFrame, manifest: pl.DataFrame) -> pl.DataFrame:
    """Ready-made pairs with the manifest's identities, by which they are audited."""
    a, b = (
        pl.col(f"image_{side}").replace_strict(
            manifest["image"], manifest["identity"], default=None, return_dtype=TEXT
        )
        for side in "ab"
    )
    wrong = pairs.filter((a == b) != pl.col("same_identity"))
    if wrong.height:
        first, second, same = wrong["image_a", "image_b", "same_identity"].row(0)
        raise UserError(
            f"The ready-made pairs show {first} and {second} as "
            f"{'one person' if same else 'two people'}, and the dataset's identities do not. "
            "Correct one, or go by the pairs alone with `dataset.kind: pairs`."
        )
    both = a.is_not_null() & b.is_not_null()
    return pairs.with_columns(
        identity_a=pl.when(both).then(a).otherwise(pl.coalesce("identity_a", a)),
        identity_b=pl.when(both).then(b).otherwise(pl.coalesce("identity_b", b)),
    )
