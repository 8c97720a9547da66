"""Labelling the pairs by a column of theirs, or of their images."""

from collections.abc import Sequence

import polars as pl

from faceprobe.core.errors import UserError, suggestion
from faceprobe.tables.columns import MIXED, TEXT, label, require_one_spelling
from faceprobe.tables.schemas import MATCHED, column_name

MOST_GROUPS = 100
UNKNOWN = "(unknown)"


def group_labels(
    pairs: pl.DataFrame, manifest: pl.DataFrame | None, wanted: Sequence[str] | None
) -> dict[str, pl.Series]:
    """Returns each pair's label in each wanted column, which default to the matched columns."""
    if wanted is None:
        matched = pairs.select(pl.selectors.starts_with(MATCHED))
        wanted = [c.name.removeprefix(MATCHED) for c in matched if c.n_unique() <= MOST_GROUPS]
    columns = map(column_name, wanted)
    labels_by_column = {name: _labels(pairs, manifest, name).fill_null(UNKNOWN) for name in columns}
    for column, labels in labels_by_column.items():
        if labels.n_unique() > MOST_GROUPS:
            raise UserError(
                f"Cannot group by {column!r}: it has {labels.n_unique():,} values, and the limit "
                f"is {MOST_GROUPS}. Put them into bins in a column of their own."
            )
    return labels_by_column


def _labels(pairs: pl.DataFrame, manifest: pl.DataFrame | None, column: str) -> pl.Series:
    """Returns each pair's label, from the table of pairs or else from the manifest.

    A pair whose two images have different labels in the manifest is labelled as mixed.
    """
    for name in MATCHED + column, column:
        if name in pairs.columns:
            labels = pairs.select(label.clean(pl.col(name).cast(TEXT))).to_series()
            require_one_spelling(labels, f"Cannot group by {column!r}: the table of pairs")
            return labels
    if manifest is None or column not in manifest.columns:
        hint = "Give --manifest." if manifest is None else suggestion(column, manifest.columns)
        raise UserError(f"Cannot group by {column!r}: there is no such column. {hint}")
    require_one_spelling(manifest[column], f"Cannot group by {column!r}: the manifest")
    a, b = (
        pl.col(side).replace_strict(manifest["image"], manifest[column], default=None)
        for side in ("image_a", "image_b")
    )
    return pairs.select(pl.when(a == b).then(a).when(a != b).then(pl.lit(MIXED))).to_series()
