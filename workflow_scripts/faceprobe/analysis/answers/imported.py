"""Answers as other labs and observers have them, made into a table of answers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.analysis.answers import codes
from faceprobe.analysis.answers.headers import USUAL, expected_headers, headers_of, unsettled
from faceprobe.config.imported import Answered
from faceprobe.config.models import OF_SEVERAL
from faceprobe.config.probes import Form
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import IMAGES, ids_of
from faceprobe.tables.columns import TEXT, image, trimmed
from faceprobe.tables.delimited import ROW
from faceprobe.tables.reader import Source, read_batches
from faceprobe.tables.schemas import ANSWERS, column_name

UNNAMED = "answers"
OUR_LAYOUT = {"model", "probe", "item", "text", "checkpoint"}  # Such a table is taken as it is.
REQUEST = [name for name in ANSWERS.key if name != "repeat"]
MAY_BE_BLANK = ("observer", "seed", "confidence", "log_odds", "p_yes")
A_LIST = r"""^\s*\[\s*(?:(?:[-\w.]+|'[^',]*'|"[^",]*")\s*,?\s*)+\]\s*$"""


@dataclass(frozen=True)
class Importer:
    entries: Sequence[Answered] = ()  # Each says how its own file is read.
    forms: Mapping[str | None, Form] = field(default_factory=dict)  # By the study's conditions.
    tell: Callable[[str], None] = lambda _: None  # It is told what was used.

    @classmethod
    def of(cls, study: Study, tell: Callable[[str], None] = lambda _: None) -> "Importer":
        forms: dict[str | None, Form] = {None: study.probes.form}
        forms |= {name: each.form(study.probes) for name, each in study.unswept.items()}
        return cls(list(study.answered.values()), forms, tell)

    @property
    def files(self) -> list[Source]:
        return list({each.answers.resolve(): each.answers for each in self.entries}.values())

    def batches(
        self, source: Source, pairs: pl.DataFrame, skip: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        path = source.resolve() if isinstance(source, Path) else None
        if entries := [each for each in self.entries if each.answers.resolve() == path]:
            return (self.of_entry(each, pairs) for each in entries)
        name = source.stem if isinstance(source, Path) else UNNAMED
        return self._read(source, Answered.model_construct(name=name, answers=Path()), pairs, skip)

    def of_entry(self, entry: Answered, pairs: pl.DataFrame) -> pl.DataFrame:
        """The file's answers under the entry's name, or else all of them."""
        name, model = entry.name, pl.col("model")
        # The study's scale is its models'. An entry's 1 and 2 may well be two buttons.
        parts = replace(self, forms={})._read(entry.answers, entry, pairs, ())
        table = pl.concat(parts).select(*ANSWERS.columns)
        if name in table["observer"]:
            return table.filter(observer=name).with_columns(observer=pl.lit(None, TEXT))
        if name in table["model"]:
            return table.filter(model=name)
        only = table["model"].n_unique() == 1
        if not only and table["model"].str.starts_with(name + OF_SEVERAL).all():
            return table  # A study has imported it under this name before.
        return table.with_columns(model=pl.lit(name) if only else name + OF_SEVERAL + model)

    def _read(
        self, source: Source, entry: Answered, pairs: pl.DataFrame, skip: Collection[str]
    ) -> Iterator[pl.DataFrame]:
        schema = replace(ANSWERS, aliases={each: each for each in expected_headers(entry)})
        return read_batches(source, schema, skip, partial(self._converted, source, entry, pairs))

    def _converted(
        self, source: Source, entry: Answered, pairs: pl.DataFrame, table: pl.DataFrame
    ) -> pl.DataFrame:
        """The reader names any column that is still lacking."""
        settings = entry.model_fields_set - {"name", "answers", "absent"}
        if set(table.columns) >= OUR_LAYOUT and not any(getattr(entry, key) for key in settings):
            return table
        table = table.drop(name for name in MAY_BE_BLANK if _is_blank(table, name))
        headers = headers_of(table.drop(ROW).columns, entry, source)
        unread = [c for c in table.columns if c not in (ROW, *ANSWERS.columns, *headers.values())]
        rows, table = table.height, _renamed(_only(table, entry, source), headers)
        if "text" not in table or not ("item" in table or set(IMAGES) <= set(table.columns)):
            return table
        table = _about_pairs(table)
        used = [f"{header} as {role}" for role, header in headers.items()]
        used += [f"{table.height:,} of its {rows:,} rows"]
        table, has_lists = _one_row_a_trial(table, source)
        table = _with_items(_with_responders(table, entry, source), pairs)
        if headers["text"] == "answer" and "text" not in entry.columns:
            codes.require_no_truth(table, pairs, unread, source)
        table, meanings = codes.decoded(table, entry, self.forms, source)
        if "confidence" in headers:
            table, how = codes.with_confidence(table, "confidence" in entry.columns, source)
            meanings.append(how)
        table = _with_repeats(
            table, bool("observer" in headers or entry.panel or has_lists), source
        )
        if "observer" in table:
            meanings.append(f"its {table['observer'].n_unique():,} observers as one panel")
        self.tell(f"{source}: reading {', '.join(used + meanings)}.")
        return table


def _is_blank(table: pl.DataFrame, name: str) -> bool:
    if name not in table or table[name].dtype.is_nested():
        return False
    return not table.select(trimmed(pl.col(name).cast(TEXT)).count()).item()


def _only(table: pl.DataFrame, entry: Answered, source: Source) -> pl.DataFrame:
    for header, value in entry.only.items():
        cells = codes.as_a_code(pl.col(column_name(header)).cast(TEXT))
        table = table.filter(cells == codes.as_a_code(pl.lit(value)))
        if table.is_empty():
            raise UserError(f"{source} has no row whose {header!r} is {value!r}, as `only` asks.")
    return table


def _renamed(table: pl.DataFrame, headers: Mapping[str, str]) -> pl.DataFrame:
    """A column that only happens to have one of our names is dropped."""
    table = table.drop({*USUAL, "repeat"} - set(headers.values()), strict=False)
    return table.rename({header: role for role, header in headers.items()})


def _about_pairs(table: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that name nothing, such as those of a fixation cross."""
    names = pl.col(["item"] if "item" in table else IMAGES).cast(TEXT)
    named = ~names.str.contains(codes.NOTHING).fill_null(True)
    return table.filter(pl.any_horizontal(named))


def _one_row_a_trial(table: pl.DataFrame, source: Source) -> tuple[pl.DataFrame, bool]:
    """A cell such as [0, 4, 3] holds several responses. Their observers may be listed alike."""

    def as_text(name: str) -> pl.Expr:
        if isinstance(table[name].dtype, pl.List):
            return "[" + pl.col(name).cast(pl.List(TEXT)).list.join(",") + "]"
        return pl.col(name) if table[name].dtype.is_nested() else pl.col(name).cast(TEXT)

    names = [name for name in ("text", "observer", "confidence") if name in table]
    table = table.with_columns(as_text(name).alias(name) for name in names)
    if any(table[name].dtype != TEXT for name in names):
        raise UserError(f"{source} holds records in a column of responses. It needs plain values.")
    lists = [
        name
        for name in names
        if table.select(pl.col(name).str.contains(A_LIST).mean() > 0.5).item()
    ]
    if "text" in lists:
        items = pl.col(lists).str.strip_chars("[] ").str.split(",")
        table = table.with_columns(items.list.eval(pl.element().str.strip_chars("'\" ")))
        if (
            len(lists) > 1
            and table.select(pl.concat_list(pl.col(lists).list.len()).list.n_unique().max()).item()
            > 1
        ):
            raise UserError(f"{source} has lists of unequal length in one row. Correct them.")
        table = table.explode(lists)
    text = pl.when(~codes.TEXT_CELL.str.contains(codes.NOTHING)).then("text").otherwise(pl.lit(""))
    return table.with_columns(text=text), "text" in lists


def _with_responders(table: pl.DataFrame, entry: Answered, source: Source) -> pl.DataFrame:
    """One observer alone is no panel."""
    if "observer" in table:
        table = table.with_columns(trimmed(pl.col("observer")))
        if table["observer"].has_nulls():
            row = table.filter(pl.col("observer").is_null())[ROW][0]
            raise UserError(f"{source}, row {row}: it names no observer. Fill that in.")
        if table["observer"].n_unique() == 1 and "model" not in table:
            return table.rename({"observer": "model"})
    return table if "model" in table else table.with_columns(model=pl.lit(entry.name))


def _with_items(table: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    if "question" not in table:
        table = table.with_columns(question=pl.lit(None, TEXT))
    if "item" not in table:
        table = _by_images(table, pairs)
    table = table.with_columns(trimmed(pl.col("item").cast(TEXT)))
    if "probe" in table:
        return table
    is_a_pair = pl.col("item").is_in(pairs["pair_id"].implode())
    question = pl.when(~is_a_pair).then(trimmed(pl.col("question").cast(TEXT)))
    probe = pl.when(question.is_null()).then(pl.lit("identity")).otherwise(pl.lit("attribute"))
    return table.with_columns(probe=probe, question=question)


def _by_images(table: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """In either order. A pair that the study repeats takes the next answer, or else the first."""
    sides = table.select(image.clean(pl.col(IMAGES).cast(TEXT)))
    both = pl.when(pl.all_horizontal(pl.all().is_not_null())).then(ids_of(sides.fill_null("")))
    table = table.drop("pair_id", strict=False)
    own, table = table.columns, table.with_columns(sides.select(images=both))
    trial = [name for name in REQUEST if name in table and name != "question"] + ["images"]
    table = table.with_columns(
        turn=pl.int_range(pl.len()).over(trial), given=pl.len().over(trial).cast(pl.Int64)
    )
    listed = pairs.select("pair_id", images=ids_of(pairs)).with_columns(
        repeat=pl.int_range(pl.len()).over("images"), listed=pl.len().over("images")
    )
    joined = table.join(listed, on="images", how="left", maintain_order="left_right")
    turn, repeat = pl.col("turn"), pl.col("repeat")
    stands_in = (turn == 0) & (repeat >= pl.col("given"))
    again = (turn >= pl.col("listed")) & (repeat == 0)
    kept = joined.filter(repeat.is_null() | (turn == repeat) | stands_in | again)
    unlisted = pl.format("{}-{}", "images", ROW)
    return kept.select(*own, item=pl.coalesce("pair_id", unlisted))


def _with_repeats(table: pl.DataFrame, may_repeat: bool, source: Source) -> pl.DataFrame:
    """People may be shown a pair again. In a model's file, that is more likely a mistake."""
    request = [name for name in REQUEST if name in table]
    if table.n_unique(request) == table.height:
        return table
    answered = codes.TEXT_CELL != ""
    if table.select((~answered & answered.any().over(request)).mean() > 0.25).item():
        problem = "has many rows with no response beside a pair's row with one, as for a fixation"
        raise unsettled(source, problem, {"only": {"trial_type": "match"}})
    if not may_repeat:
        rows = table.filter(pl.struct(request).is_duplicated()).group_by(
            request, maintain_order=True
        )
        first, second, *_ = rows.agg(ROW)[ROW][0]
        problem = (
            f"answers one request twice, in rows {first} and {second}. Keep one, unless they are "
            "repeated trials or of two observers"
        )
        raise unsettled(source, problem, {"panel": True}, {"columns": {"model": "HEADER"}})
    return table.with_columns(repeat=pl.int_range(1, pl.len() + 1).over(request))
