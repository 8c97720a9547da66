"""Reading a manifest, so that labels which mean the same are equal."""

from dataclasses import replace

import polars as pl

from faceprobe.tables.columns import FLAGS, TEXT, identity, image, label
from faceprobe.tables.reader import Source, read_table
from faceprobe.tables.schemas import MANIFEST, Schema

# Ready-made pairs need no identities, and CelebA keeps its own in another file.
IMAGES = replace(MANIFEST, required={"image": image}, optional={"identity": identity})


def read_manifest(source: Source, schema: Schema = MANIFEST) -> pl.DataFrame:
    table = read_table(source, schema)
    labels = [column for column in table.drop(schema.columns) if not column.dtype.is_nested()]
    return table.with_columns(_one_spelling(column) for column in labels)


def _one_spelling(column: pl.Series) -> pl.Series:
    """A column of yes and no, however spelled, becomes 1 and 0."""
    cells = pl.select(label.clean(pl.lit(column.cast(TEXT)))).to_series()
    words = set(cells.drop_nulls().str.to_lowercase().unique())
    # Beside 0, a -1 is no "no": it is a third label, which mostly stands for unknown.
    if words <= FLAGS.keys() and not words >= {"-1", "0"}:
        digits = {word: str(int(value)) for word, value in FLAGS.items()}
        return cells.str.to_lowercase().replace(digits)
    return cells
