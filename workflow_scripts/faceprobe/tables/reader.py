"""The reader of tables, which checks a file or a frame given in Python against its schema."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetFile, read_schema

from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.tables.columns import TEXT, Column, text
from faceprobe.tables.schemas import Schema, column_name
from faceprobe.tables.text_formats import (
    ROW,
    decoded,
    find_header,
    from_json_lines,
    from_text,
    from_workbook,
)
from faceprobe.tables.writer import FORMAT_KEY, require_known_format

ROWS_AT_ONCE = 500_000
DELIMITED = ".csv", ".tsv", ".txt"
WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods"
JSON_LINES = ".jsonl", ".ndjson"


@dataclass(frozen=True)
class Frame:
    """A table in memory, with what to call it in messages."""

    name: str
    table: pl.DataFrame

    def __str__(self) -> str:
        return self.name


Source = Path | Frame


def read_table(source: Source, schema: Schema) -> pl.DataFrame:
    """Returns the table with all of the schema's columns, typed, and then any others.

    An empty cell is null.
    """
    table = _renamed(pl.concat(_batches(source, schema, ())), source, schema)
    return _valid(table, source, schema, ())


def read_batches(
    source: Source,
    schema: Schema,
    skip: Collection[str],
    convert: Callable[[pl.DataFrame], pl.DataFrame] = lambda table: table,
) -> Iterator[pl.DataFrame]:
    """Yields a table in parts, each as `read_table` would return it but without the `skip` columns.

    `convert` gets each part with its cells as they were written, and may supply columns. Repeated
    keys are sought only within a part.
    """
    for batch in _batches(source, schema, skip):
        yield _valid(convert(_renamed(batch, source, schema)), source, schema, skip)


def names_any(path: Path, columns: Collection[str]) -> bool:
    """Tells whether a file may be a table with any of these columns. A damaged table may be."""
    suffix = path.suffix.lower()
    if suffix in DELIMITED and path.is_file():
        return find_header(decoded(path), columns).matches > 0
    if suffix == ".parquet":
        with suppress(OSError, pa.ArrowException), path.open("rb") as file:
            return any(column_name(name) in columns for name in read_schema(file).names)
    return suffix in (".parquet", *WORKBOOKS, *JSON_LINES)


def _batches(source: Source, schema: Schema, skip: Collection[str]) -> Iterator[pl.DataFrame]:
    """Yields a source's rows in parts, as they were written, with each row's number in ROW."""
    try:
        if isinstance(source, Frame):
            yield _numbered(source.table, 1).drop(skip, strict=False)
        elif source.suffix.lower() == ".parquet":
            yield from _parquet_batches(source, skip)
        else:
            yield _whole(source, [*schema.columns, *schema.aliases]).drop(skip, strict=False)
    except OSError as error:
        raise UserError(f"Cannot read {source}: {error.strerror or error}.") from error
    except (pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise UserError(f"{source} is not a readable table: {error}") from error


def _whole(path: Path, expected: Collection[str]) -> pl.DataFrame:
    """Reads a file of any format but Parquet into one table of text."""
    if (suffix := path.suffix.lower()) in DELIMITED:
        return from_text(decoded(path), path, expected)
    if suffix in WORKBOOKS:
        return from_workbook(path, expected)
    if suffix in JSON_LINES:
        return from_json_lines(path)
    raise UserError(
        f"Cannot tell the format of {path}. Save it as .csv, .xlsx, .jsonl or .parquet."
    )


def _parquet_batches(path: Path, skip: Collection[str]) -> Iterator[pl.DataFrame]:
    with path.open("rb") as opened, ParquetFile(opened, pre_buffer=False) as file:
        version = (file.metadata.metadata or {}).get(FORMAT_KEY.encode(), b"")
        require_known_format(version.decode(errors="replace"), path)
        within("rows in a table", file.metadata.num_rows, path)
        columns = [name for name in file.schema_arrow.names if column_name(name) not in skip]
        if not file.metadata.num_rows:
            yield _numbered(pl.DataFrame(file.read(columns)), 1)
        first_row = 1
        for batch in file.iter_batches(ROWS_AT_ONCE, columns=columns):
            yield _numbered(pl.DataFrame(batch), first_row)
            first_row += len(batch)


def _numbered(table: pl.DataFrame, first_row: int) -> pl.DataFrame:
    """Normalises the column names, and adds the column ROW, which counts from `first_row`."""
    return table.rename(column_name).with_row_index(ROW, offset=first_row)


def _valid(
    table: pl.DataFrame, source: Source, schema: Schema, skip: Collection[str]
) -> pl.DataFrame:
    """Returns the table cleaned and typed, with the schema's columns first.

    Refuses a missing column, a nested, wrong or empty cell, and a repeated key.
    """
    _require_columns(table, source, schema)
    all_declared = schema.required | schema.optional
    declared = {name: column for name, column in all_declared.items() if name not in skip}
    for name in table.columns:
        if name in declared and table[name].dtype.is_nested():
            raise UserError(f"{source}: {name!r} holds lists or records. It needs one value a row.")
    text_columns = {name: text for name, dtype in table.schema.items() if dtype == TEXT}
    typed = _typed(table, text_columns | declared, source)
    for name in schema.required:
        if name not in schema.may_be_empty and typed[name].has_nulls():
            row, cell = table.filter(typed[name].is_null())[ROW, name].row(0)
            why = f", since {cell!r} stands for no value" if str(cell or "").strip() else ""
            raise UserError(
                f"{source}, row {row}: {name!r} is empty{why}. Fill it in or remove the row."
            )
    _check_key(typed, schema.key, source)
    return typed.select(*declared, pl.exclude(*declared, ROW))


def _renamed(table: pl.DataFrame, source: Source, schema: Schema) -> pl.DataFrame:
    """Gives the schema's name to each column that the table has only under an alias."""
    headers: dict[str, str] = {}
    for alias, name in schema.aliases.items():
        if alias not in table or name in table:
            continue
        if name in headers:
            raise UserError(
                f"{source} has both {headers[name]!r} and {alias!r}. Rename one to {name!r}."
            )
        headers[name] = alias
    return table.rename({alias: name for name, alias in headers.items()})


def _require_columns(table: pl.DataFrame, source: Source, schema: Schema) -> None:
    if not schema.columns.keys() & table.columns and not schema.required:
        raise UserError(f"{source} needs a header that names any of {', '.join(schema.columns)}.")
    if missing := [name for name in schema.required if name not in table.columns]:
        present = ", ".join(table.drop(ROW).columns) or "none"
        raise UserError(
            f"{source} has no column {', '.join(map(repr, missing))}. A table of {schema.name} "
            f"needs {', '.join(schema.required)}; this one has: {present}."
        )
    if table.is_empty() and schema.required and not schema.may_have_no_rows:
        raise UserError(f"{source} has a header but no rows.")


def _typed(table: pl.DataFrame, columns: dict[str, Column], source: Source) -> pl.DataFrame:
    """Cleans and parses these columns, adds absent ones as null, and refuses a wrong cell.

    All columns are cleaned in one go, which polars spreads over the cores.
    """
    absent = {name: column for name, column in columns.items() if name not in table.columns}
    to_clean = {
        name: column
        for name, column in columns.items()
        if name not in absent and (column.dtype == TEXT or table[name].dtype != column.dtype)
    }
    typed = table.with_columns(
        *(column.clean(pl.col(name).cast(TEXT)).alias(name) for name, column in to_clean.items()),
        *(pl.lit(None, column.dtype).alias(name) for name, column in absent.items()),
    )
    for name, column in to_clean.items():
        if column.parse:
            values = typed.select(column.parse(pl.col(name)))[name]
            if (wrong := values.is_null() & typed[name].is_not_null()).any():
                row, cell = table.filter(wrong)[ROW, name].row(0)
                raise UserError(
                    f"{source}, row {row}: {name!r} is {cell!r}. It must be {column.expected}."
                )
            typed = typed.with_columns(values)
    return typed


def _check_key(table: pl.DataFrame, key: tuple[str, ...], source: Source) -> None:
    """Refuses a table in which two rows agree on all of the key's columns."""
    if not key or table.n_unique(key) == table.height:
        return
    repeats = table.group_by(key, maintain_order=True).agg(ROW).filter(pl.col(ROW).list.len() > 1)
    values = repeats.row(0, named=True)
    first, second, *_ = values.pop(ROW)
    what = ", ".join(f"{name} {value!r}" for name, value in values.items() if value is not None)
    raise UserError(f"{source}: rows {first} and {second} both have {what}. Keep one of them.")
