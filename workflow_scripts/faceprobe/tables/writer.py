"""The writer of tables, as CSV or as Parquet with the version of faceprobe's format in it."""

import io
from pathlib import Path

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.core.files import write_bytes

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@\t\r]"
PLAIN_NUMBER = r"^-\d+(\.\d+)?$"

FORMAT = 1
FORMAT_KEY = "faceprobe.format"


def check_output_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"Cannot tell which format {path} should have. End it in .csv or .parquet.")


def write_table(table: pl.DataFrame, path: Path) -> None:
    check_output_name(path)
    write_bytes(path, to_csv(table) if path.suffix.lower() == ".csv" else to_parquet(table))


def to_csv(table: pl.DataFrame) -> bytes:
    """Returns a table as CSV in which no text can run as a formula. Reading restores the text."""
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


def to_parquet(table: pl.DataFrame) -> bytes:
    """Returns a table as Parquet, with the version of faceprobe's format in its metadata."""
    buffer = io.BytesIO()
    table.write_parquet(buffer, metadata={FORMAT_KEY: str(FORMAT)})
    return buffer.getvalue()


def require_known_format(version: str | None, source: object) -> None:
    """Refuses a Parquet file whose version of faceprobe's format is newer than this one's."""
    if version and (not version.isdecimal() or int(version) > FORMAT):
        raise UserError(
            f"{source} has format {version}, from a newer faceprobe. Upgrade to read it."
        )
