"""Splitting the pairs by a column of theirs, or of their images."""

from collections.abc import Iterator, Sequence

import polars as pl

from faceprobe.analysis.responses import Pairs
from faceprobe.base.delimited import column_name
from faceprobe.base.errors import UserError, suggestion
from faceprobe.base.schemas import MATCHED, TEXT

SMALL = 30  # pairs
MOST_GROUPS = 100


def groups(
    pairs: Pairs, manifest: pl.DataFrame | None, wanted: Sequence[str] | None
) -> Iterator[tuple[str, str, Pairs]]:
    """Each column, label and its pairs. By default the columns are the matched ones."""
    if wanted is None:
        matched = pairs.table.select(pl.selectors.starts_with(MATCHED))
        wanted = [c.name.removeprefix(MATCHED) for c in matched if c.n_unique() <= MOST_GROUPS]
    for column in dict.fromkeys(map(column_name, wanted)):
        labels = _labels(pairs.table, manifest, column).fill_null("(unknown)")
        if labels.n_unique() > MOST_GROUPS:
            raise UserError(
                f"Cannot group by {column!r}: it has {labels.n_unique():,} values, and the limit "
                f"is {MOST_GROUPS}. Put them into bins in a column of their own."
            )
        for label in labels.unique().sort():
            yield column, label, pairs.where((labels == label).to_numpy())


def _labels(pairs: pl.DataFrame, manifest: pl.DataFrame | None, column: str) -> pl.Series:
    for name in MATCHED + column, column:
        if name in pairs.columns:
            return pairs[name].cast(TEXT)
    if manifest is None or column not in manifest.columns:
        hint = "Give --manifest." if manifest is None else suggestion(column, manifest.columns)
        raise UserError(f"Cannot group by {column!r}: there is no such column. {hint}")
    a, b = (
        pl.col(side).replace_strict(manifest["image"], manifest[column], default=None)
        for side in ("image_a", "image_b")
    )
    return pairs.select(pl.when(a == b).then(a).when(a != b).then(pl.lit("(mixed)"))).to_series()
