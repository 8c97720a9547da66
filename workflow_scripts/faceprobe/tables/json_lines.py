"""JSON Lines, to a table of text. Python's parser takes the NaN that Python writes."""

import io
import json
from pathlib import Path

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.core.texts import whole_characters
from faceprobe.tables.delimited import ROW, decoded
from faceprobe.tables.schemas import column_name


def from_json_lines(path: Path) -> pl.DataFrame:
    text, rows = decoded(path), {}
    within("rows in a table", text.count("\n"), path)
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            rows[number] = {column_name(k): _as_text(v) for k, v in json.loads(line).items()}
        except (AttributeError, RecursionError, ValueError) as error:
            raise UserError(
                f"{path}, row {number}: each line must be one JSON object, and this is "
                f"{line.strip()[:60]!r}."
            ) from error
    columns = {name: pl.String for row in rows.values() for name in row}
    numbers = pl.DataFrame({ROW: list(rows)}, {ROW: pl.Int64})
    return numbers.hstack(pl.DataFrame(list(rows.values()), columns))


def _as_text(value: object) -> str | None:
    if isinstance(value, str):
        return whole_characters(value)
    return None if value is None else json.dumps(value)
