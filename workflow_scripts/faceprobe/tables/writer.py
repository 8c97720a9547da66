"""Writing a table, as CSV or Parquet by its extension."""

from pathlib import Path

import polars as pl

from faceprobe.core.atomic import write_bytes
from faceprobe.core.errors import UserError
from faceprobe.tables.parquet import to_parquet

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@\t\r]"
PLAIN_NUMBER = r"^-\d+(\.\d+)?$"


def check_output_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"Cannot tell which format {path} should have. End it in .csv or .parquet.")


def write_table(table: pl.DataFrame, path: Path) -> None:
    check_output_name(path)
    write_bytes(path, to_csv(table) if path.suffix.lower() == ".csv" else to_parquet(table))


def to_csv(table: pl.DataFrame) -> bytes:
    """CSV in which no text can run as a formula. Reading restores the exact text."""
    return (
        table.with_columns(
            pl.when(pl.col(name).str.contains(PLAIN_NUMBER))
            .then(pl.col(name))
            .otherwise(pl.col(name).str.replace(f"^({FORMULA})", "'$1"))
            for name, kind in table.schema.items()
            if kind == pl.String
        )
        .write_csv()
        .encode()
    )
