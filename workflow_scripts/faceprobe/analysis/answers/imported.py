"""Answers as other labs and observers have them, made into a table of answers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.analysis.answers import codes
from faceprobe.analysis.answers.cells import with_plain_cells
from faceprobe.analysis.answers.confidence import with_confidence
from faceprobe.analysis.answers.contradictions import Trials
from faceprobe.analysis.answers.headers import USUAL, expected_headers, headers_of, unsettled
from faceprobe.config.imported import Answered
from faceprobe.config.models import OF_SEVERAL
from faceprobe.config.probes import Form
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import IMAGES, ids_of
from faceprobe.tables.columns import TEXT, image, responder, trimmed
from faceprobe.tables.delimited import ROW
from faceprobe.tables.reader import Source, read_batches
from faceprobe.tables.schemas import ANSWERS, column_name

UNNAMED = "answers"
OUR_HEADERS = {"model", "probe", "item", "text"}
OUR_LAYOUT = {*OUR_HEADERS, "checkpoint"}  # Such a table is taken as it is.
REQUEST = [name for name in ANSWERS.key if name != "repeat"]
MAY_BE_BLANK = ("observer", "seed", "confidence", "log_odds", "p_yes")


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
        settings = entry.model_fields_set - {"name", "answers", "absent"}
        if set(table.columns) >= OUR_LAYOUT and not any(getattr(entry, key) for key in settings):
            return table
        # In a table with our own headers, `text` is whatever a model wrote.
        cells = entry.cells or ("text" if set(table.columns) >= OUR_HEADERS else None)
        table = table.drop(name for name in MAY_BE_BLANK if _is_blank(table, name))
        headers = headers_of(table.drop(ROW).columns, entry, source)
        rows, table = table.height, _only(table, entry, source)
        unread = _unread(table, headers, entry)
        table = _about_pairs(_renamed(table, headers))
        used = [f"{header} as {role}" for role, header in headers.items()]
        used += [f"{table.height:,} of its {rows:,} rows"]
        table = with_plain_cells(table, cells, source)
        table = _with_items(_with_responders(table, entry, source), pairs)
        if headers["text"] == "answer" and "text" not in entry.columns:
            in_words = codes.in_words(table, codes.codes_of(entry))
            Trials(in_words, unread, pairs, source).require_responses_in_answer()
        table, meanings = codes.decoded(table, entry, self.forms, source)
        _require_no_contradiction(Trials(table, unread, pairs, source), headers, entry)
        if "confidence" in headers:
            table, how = with_confidence(table, entry, source)
            meanings.append(how)
        table = _with_repeats(table, _may_repeat(headers, entry), source)
        if "observer" in table:
            meanings.append(f"its {table['observer'].n_unique():,} observers as one panel")
        self.tell(f"{source}: reading {', '.join(used + meanings)}.")
        return table


def _unread(table: pl.DataFrame, headers: Mapping[str, str], entry: Answered) -> pl.DataFrame:
    """Returns the columns from which no answer is read. A stated truth is renamed to `truth`."""
    read = {*ANSWERS.columns, *headers.values(), *map(column_name, entry.only)}
    unread = table.select(name for name in table.columns if name not in read)
    return unread.with_columns(truth=table[headers["truth"]]) if "truth" in headers else unread


def _require_no_contradiction(trials: Trials, headers: Mapping[str, str], entry: Answered) -> None:
    if headers.keys() >= {"item", *IMAGES}:
        trials.require_the_same_pairs()
    if entry.codes and not entry.scale:
        trials.require_fixed_options(entry)
    trials.require_the_same_truth(entry)


def _may_repeat(headers: Mapping[str, str], entry: Answered) -> bool:
    """Repeated pairs need their observers, unless the entry says that the file names none."""
    names_none = entry.panel and entry.columns.get("model", "") is None
    return bool("observer" in headers or names_none or entry.cells == "trials")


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
    table = table.drop({*USUAL, "repeat", "truth"} - set(headers.values()), strict=False)
    return table.rename({header: role for role, header in headers.items()})


def _about_pairs(table: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that name nothing, such as those of a fixation cross."""
    names = pl.col(["item"] if "item" in table else IMAGES).cast(TEXT)
    named = ~names.str.contains(codes.NOTHING).fill_null(True)
    return table.filter(pl.any_horizontal(named))


def _with_responders(table: pl.DataFrame, entry: Answered, source: Source) -> pl.DataFrame:
    """One observer alone is no panel."""
    if "observer" in table:
        table = table.with_columns(responder.clean(pl.col("observer")))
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
        raise unsettled(source, problem, {"only": {"HEADER": "VALUE"}})
    if not may_repeat:
        rows = table.filter(pl.struct(request).is_duplicated()).group_by(
            request, maintain_order=True
        )
        first, second, *_ = rows.agg(ROW)[ROW][0]
        problem = (
            f"answers one request twice, in rows {first} and {second}. Keep one, or name the "
            "column that says who gave each answer"
        )
        raise unsettled(source, problem, {"columns": {"model": "HEADER"}})
    return table.with_columns(repeat=pl.int_range(1, pl.len() + 1).over(request))
