"""Parquet with the version of faceprobe's format in it."""

import io

import polars as pl

from faceprobe.core.errors import UserError

FORMAT = 1
FORMAT_KEY = "faceprobe.format"


def to_parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer, metadata={FORMAT_KEY: str(FORMAT)})
    return buffer.getvalue()


def require_known_format(version: str | None, source: object) -> None:
    if version and (not version.isdecimal() or int(version) > FORMAT):
        raise UserError(
            f"{source} has format {version}, from a newer faceprobe. Upgrade to read it."
        )
