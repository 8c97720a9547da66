"""The pairs' cosines and identities, and the threshold that tells one person from two."""

import numpy as np
import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.pool import Pool, ordinary_cosines
from faceprobe.tables.columns import NUMBER, TEXT
from faceprobe.tables.schemas import MATCHED


def with_similarity(
    pairs: pl.DataFrame, manifest: pl.DataFrame, vectors: Floats, embedder: str | None
) -> pl.DataFrame:
    """Adds each pair's `cosine`, the `embedder`, and its `threshold` for calling a pair the same.

    The threshold is fitted on a random sample of the dataset's pairs. If the manifest lacks an
    identity, it is fitted on these pairs instead.
    """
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
    """Gives ready-made pairs the manifest's identities, by which they are audited.

    A pair keeps its own identities unless the manifest knows both images. A pair whose
    `same_identity` contradicts the manifest is an error.
    """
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


def best_threshold(same: Floats, different: Floats, balanced: bool = True) -> float | None:
    """Returns the cut that best tells the scores of one person from those of two, if any can.

    It has the lowest sum of the two error rates or, unless `balanced`, of the two error counts. It
    lies midway between two scores.
    """
    values = np.unique(np.concatenate([same, different]))
    if not (len(same) and len(different) and len(values) > 1):
        return None
    cuts = (values[:-1] + values[1:]) / 2
    misses, rejections = (np.searchsorted(np.sort(scores), cuts) for scores in (same, different))
    if balanced:
        misses, rejections = misses * len(different), rejections * len(same)
    return float(cuts[(misses - rejections).argmin()])
