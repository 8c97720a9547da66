"""Reading a table against its schema, and writing one, as CSV or Parquet by its extension."""

import io
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from faceprobe.base.atomic import write_bytes
from faceprobe.base.delimited import ROW, column_name, from_csv, to_csv
from faceprobe.base.errors import UserError
from faceprobe.base.limits import within
from faceprobe.base.schemas import COUNT, FLAG, NUMBER, TEXT, Schema

FORMAT = 1
FORMAT_KEY = "faceprobe.format"

VERBATIM = ("text", "prompt")  # Other cells lose the spaces around them.
MISSING_NUMBER = ["na", "n/a", "nan", "null", "none"]
# What R, pandas, SQL and spreadsheets write for nothing. As an identity, it would join strangers.
NO_IDENTITY = ["NA", "N/A", "#N/A", "<NA>", "nan", "NaN", "None", "null", "NULL"]
FLAGS = dict.fromkeys(["true", "yes", "y", "1", "1.0"], True) | dict.fromkeys(
    ["false", "no", "n", "0", "0.0", "-1"], False
)
EXPECTED = {FLAG: "true or false", NUMBER: "a number", COUNT: "a whole number"}


def check_output_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"Cannot tell which format {path} should have. End it in .csv or .parquet.")


def write_table(table: pl.DataFrame, path: Path) -> None:
    check_output_name(path)
    write_bytes(path, to_csv(table) if path.suffix.lower() == ".csv" else to_parquet(table))


def to_parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer, metadata={FORMAT_KEY: str(FORMAT)})
    return buffer.getvalue()


def from_parquet(content: bytes, path: Path, skip: Collection[str] = ()) -> pl.DataFrame:
    version = pl.read_parquet_metadata(io.BytesIO(content)).get(FORMAT_KEY, "1")
    if not version.isdecimal() or int(version) > FORMAT:
        raise UserError(f"{path} has format {version}, from a newer faceprobe. Upgrade to read it.")
    table = pl.scan_parquet(io.BytesIO(content))
    within("rows in a table", table.select(pl.len()).collect().item(), path)
    return table.drop(skip, strict=False).collect()


def read_table(path: Path, schema: Schema, skip: Collection[str] = ()) -> pl.DataFrame:
    """The table with all of the schema's columns, typed, and then any others.

    An empty cell is null. Columns in `skip` are left out, to save memory.
    """
    return _valid(_with_columns(path, schema, skip), path, schema, skip)


def read_parts(
    path: Path, schema: Schema, by: str, skip: Collection[str] = ()
) -> Iterator[pl.DataFrame]:
    """The same table, one value of a key column at a time, which takes far less memory."""
    table = _with_columns(path, schema, skip)
    labels = _typed(table, by, TEXT, path).to_frame().with_row_index(ROW)
    for rows in labels.group_by(by, maintain_order=True).agg(ROW)[ROW]:
        yield _valid(table[rows], path, schema, skip)


def _with_columns(path: Path, schema: Schema, skip: Collection[str]) -> pl.DataFrame:
    table = _read_cells(path, schema, skip)
    table = table.rename(
        {alias: name for alias, name in schema.aliases.items() if name not in table.columns},
        strict=False,
    )
    if not schema.columns.keys() & table.columns and not schema.required:
        raise UserError(f"{path} needs a header that names any of {', '.join(schema.columns)}.")
    if missing := [name for name in schema.required if name not in table.columns]:
        found = ", ".join(table.drop(ROW).columns) or "none"
        raise UserError(
            f"{path} has no column {', '.join(map(repr, missing))}. A table of {schema.name} needs "
            f"{', '.join(schema.required)}; this one has: {found}."
        )
    if table.is_empty() and schema.required:
        raise UserError(f"{path} has a header but no rows.")
    return table


def _valid(table: pl.DataFrame, path: Path, schema: Schema, skip: Collection[str]) -> pl.DataFrame:
    declared = {name: kind for name, kind in schema.columns.items() if name not in skip}
    others = {name: TEXT for name, kind in table.schema.items() if kind == TEXT}
    table = table.with_columns(
        _typed(table, name, kind, path) for name, kind in (others | declared).items()
    )
    table = table.with_columns(_one_spelling(declared))
    for name in schema.required:
        if name not in schema.may_be_empty and table[name].has_nulls():
            row = table.filter(pl.col(name).is_null())[ROW][0]
            raise UserError(f"{path}, row {row}: {name!r} is empty. Fill it in or remove the row.")
    _check_key(table, schema.key, path)
    return table.select(*declared, pl.exclude(*declared, ROW))


def _read_cells(path: Path, schema: Schema, skip: Collection[str]) -> pl.DataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            table = from_parquet(path.read_bytes(), path, skip)
            return table.rename(column_name).with_row_index(ROW, offset=1)
        if path.suffix.lower() in (".csv", ".tsv", ".txt"):
            return from_csv(path, [*schema.columns, *schema.aliases]).drop(skip, strict=False)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error
    except pl.exceptions.PolarsError as error:
        raise UserError(f"{path} is not a readable Parquet table: {error}") from error
    raise UserError(f"Cannot tell the format of {path}. Save it as .csv or .parquet.")


def _typed(table: pl.DataFrame, name: str, kind: pl.DataType, path: Path) -> pl.Series:
    if name not in table.columns:
        return pl.Series(name, dtype=kind).extend_constant(None, table.height)
    column = table[name]
    if column.dtype == kind != TEXT:
        return column
    if column.dtype.is_nested():
        raise UserError(f"{path}: {name!r} holds lists or records. It needs one value a row.")
    cells = column.cast(TEXT)
    if name in VERBATIM:
        return cells.fill_null("")
    cells = cells.str.strip_chars().replace("", None)
    if kind == TEXT:
        return cells
    if kind == FLAG:
        values = cells.str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=FLAG)
    else:
        cells = cells.str.to_lowercase().replace(MISSING_NUMBER, None)
        values = cells.str.replace(",", ".").cast(NUMBER, strict=False).cast(kind, strict=False)
    for index in (values.is_null() & cells.is_not_null()).arg_true():
        raise UserError(
            f"{path}, row {table[ROW][index]}: {name!r} is {column[index]!r}. "
            f"It must be {EXPECTED[kind]}."
        )
    return values


def _one_spelling(columns: Collection[str]) -> Iterator[pl.Expr]:
    """Cells that mean the same must be equal, since tables are joined on them."""
    for name in columns:
        cells = pl.col(name)
        if name in ("image", "image_a", "image_b"):
            yield plain_path(cells)
        elif name == "item":  # An image where there is a question, and else a pair's id.
            yield pl.when(pl.col("question").is_null()).then(cells).otherwise(plain_path(cells))
        elif name in ("identity", "identity_a", "identity_b"):
            yield cells.replace(NO_IDENTITY, None).str.normalize("NFC")
        elif name == "probe":
            yield cells.str.to_lowercase()


def plain_path(paths: pl.Expr) -> pl.Expr:
    """With forward slashes, unlike on Windows, and with composed accents, unlike on macOS."""
    return paths.str.replace_all(r"[\\/]+(\.[\\/]+)*", "/").str.strip_prefix("./").str.normalize()


def _check_key(table: pl.DataFrame, key: tuple[str, ...], path: Path) -> None:
    if not key or table.n_unique(key) == table.height:
        return
    repeats = table.group_by(key, maintain_order=True).agg(ROW).filter(pl.col(ROW).list.len() > 1)
    values = repeats.row(0, named=True)
    first, second, *_ = values.pop(ROW)
    what = ", ".join(f"{name} {value!r}" for name, value in values.items() if value is not None)
    raise UserError(f"{path}: rows {first} and {second} both have {what}. Keep one of them.")
