"""Answers as other labs and observers have them, made into a table of answers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.analysis.answers.cells import (
    NOTHING,
    TEXT_CELL,
    as_a_code,
    codes_of,
    decode_responses,
    in_words,
    with_confidence,
    with_plain_cells,
)
from faceprobe.analysis.answers.contradictions import Trials
from faceprobe.analysis.answers.headers import USUAL, ambiguity_error, expected_headers, headers_of
from faceprobe.config.imported import RESPONDER_SEPARATOR, Answered
from faceprobe.config.probes import Form
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import IMAGES, ids_of
from faceprobe.tables.columns import TEXT, image, responder, trimmed
from faceprobe.tables.reader import Source, read_batches
from faceprobe.tables.schemas import ANSWERS, column_name
from faceprobe.tables.text_formats import ROW

UNNAMED = "answers"
OUR_HEADERS = {"model", "probe", "item", "text"}
OUR_LAYOUT = {*OUR_HEADERS, "checkpoint"}  # Such a table is taken as it is.
REQUEST = [name for name in ANSWERS.key if name != "repeat"]
MAY_BE_BLANK = ("observer", "seed", "confidence", "log_odds", "p_yes")


@dataclass(frozen=True)
class Importer:
    """Reads files of answers, and converts those in other layouts to faceprobe's."""

    entries: Sequence[Answered] = ()  # Each says how its own file is read.
    forms: Mapping[str | None, Form] = field(default_factory=dict)  # By the study's conditions.
    tell: Callable[[str], None] = lambda _: None  # It is told which columns and codes were used.

    @classmethod
    def of(cls, study: Study, tell: Callable[[str], None] = lambda _: None) -> "Importer":
        """Returns an importer for the study's entries that have a file of answers."""
        forms: dict[str | None, Form] = {None: study.probes.form}
        forms |= {name: condition.form(study.probes) for name, condition in study.unswept.items()}
        return cls(list(study.answered.values()), forms, tell)

    @property
    def files(self) -> list[Source]:
        """Returns the entries' files, each once."""
        return list({entry.answers.resolve(): entry.answers for entry in self.entries}.values())

    def batches(
        self, source: Source, pairs: pl.DataFrame, skip: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """Yields a source's answers in parts, read as the entries that name its file say.

        A source that no entry names is read with the default settings, without the `skip` columns.
        """
        path = source.resolve() if isinstance(source, Path) else None
        if entries := [entry for entry in self.entries if entry.answers.resolve() == path]:
            return (self.of_entry(entry, pairs) for entry in entries)
        name = source.stem if isinstance(source, Path) else UNNAMED
        return self._read(source, Answered.model_construct(name=name, answers=Path()), pairs, skip)

    def of_entry(self, entry: Answered, pairs: pl.DataFrame) -> pl.DataFrame:
        """Returns the answers in an entry's file, with the entry's name in the column `model`.

        If an observer or a model in the file has the entry's name, only its answers are taken.
        Otherwise all are, and several models are named `entry/model`.
        """
        name = entry.name
        # The study's scale is its models'. An entry's 1 and 2 may well be two buttons.
        parts = replace(self, forms={})._read(entry.answers, entry, pairs, ())
        table = pl.concat(parts).select(*ANSWERS.columns)
        if name in table["observer"]:
            return table.filter(observer=name).with_columns(observer=pl.lit(None, TEXT))
        if name in table["model"]:
            return table.filter(model=name)
        if table["model"].n_unique() == 1:
            return table.with_columns(model=pl.lit(name))
        if table["model"].str.starts_with(name + RESPONDER_SEPARATOR).all():
            return table  # A study has imported the file under this name before.
        return table.with_columns(model=name + RESPONDER_SEPARATOR + pl.col("model"))

    def _read(
        self, source: Source, entry: Answered, pairs: pl.DataFrame, skip: Collection[str]
    ) -> Iterator[pl.DataFrame]:
        """Yields a source's answers in parts, each converted and checked against the schema."""
        schema = replace(ANSWERS, aliases={header: header for header in expected_headers(entry)})
        return read_batches(source, schema, skip, partial(self._converted, source, entry, pairs))

    def _converted(
        self, source: Source, entry: Answered, pairs: pl.DataFrame, table: pl.DataFrame
    ) -> pl.DataFrame:
        """Converts a file's table to faceprobe's layout, and tells the user how it was read."""
        settings = entry.model_fields_set - {"name", "answers", "absent"}
        if set(table.columns) >= OUR_LAYOUT and not any(getattr(entry, key) for key in settings):
            return table
        # In a table with our own headers, `text` is whatever a model wrote.
        cells = entry.cells or ("text" if set(table.columns) >= OUR_HEADERS else None)

        # Choose the columns and the rows.
        table = table.drop(name for name in MAY_BE_BLANK if _is_blank(table, name))
        headers = headers_of(table.drop(ROW).columns, entry, source)
        rows_in_file = table.height
        table = _selected_rows(table, entry, source)
        unread = _unread(table, headers, entry)
        table = _about_pairs(_renamed(table, headers))
        phrases = [f"{header} as {role}" for role, header in headers.items()]
        phrases.append(f"{table.height:,} of its {rows_in_file:,} rows")

        # Read the cells, and check them against the columns that were not read.
        table = with_plain_cells(table, cells, source)
        table = _with_items(_with_responders(table, entry, source), pairs)
        if headers["text"] == "answer" and "text" not in entry.columns:
            worded = in_words(table, codes_of(entry))
            Trials(worded, unread, pairs, source).require_responses_in_answer()
        table, code_phrases = decode_responses(table, entry, self.forms, source)
        phrases += code_phrases
        _require_no_contradiction(Trials(table, unread, pairs, source), headers, entry)
        if "confidence" in headers:
            table, confidence_phrase = with_confidence(table, entry, source)
            phrases.append(confidence_phrase)
        table = _with_repeats(table, _may_repeat(headers, entry), source)

        if "observer" in table:
            phrases.append(f"its {table['observer'].n_unique():,} observers as one panel")
        self.tell(f"{source}: reading {', '.join(phrases)}.")
        return table


def _unread(table: pl.DataFrame, headers: Mapping[str, str], entry: Answered) -> pl.DataFrame:
    """Returns the columns from which no answer is read. A stated truth is renamed to `truth`."""
    read = {*ANSWERS.columns, *headers.values(), *map(column_name, entry.only)}
    unread = table.select(name for name in table.columns if name not in read)
    return unread.with_columns(truth=table[headers["truth"]]) if "truth" in headers else unread


def _require_no_contradiction(trials: Trials, headers: Mapping[str, str], entry: Answered) -> None:
    """Refuses a file whose other columns contradict its pairs, its codes or the truth."""
    if headers.keys() >= {"item", *IMAGES}:
        trials.require_the_same_pairs()
    if entry.codes and not entry.scale:
        trials.require_fixed_options(entry)
    trials.require_the_same_truth(entry)


def _may_repeat(headers: Mapping[str, str], entry: Answered) -> bool:
    """Tells whether a file may answer a pair more than once.

    It may if it names its observers, if its entry is a panel that is stated to name none, or if
    its cells are lists of trials.
    """
    names_none = entry.panel and entry.columns.get("model", "") is None
    return bool("observer" in headers or names_none or entry.cells == "trials")


def _is_blank(table: pl.DataFrame, name: str) -> bool:
    """Tells whether the table has this column, with nothing in any of its cells."""
    if name not in table or table[name].dtype.is_nested():
        return False
    return not table.select(trimmed(pl.col(name).cast(TEXT)).count()).item()


def _selected_rows(table: pl.DataFrame, entry: Answered, source: Source) -> pl.DataFrame:
    """Returns the rows that have the values that the entry's `only` asks for."""
    for header, value in entry.only.items():
        cells = as_a_code(pl.col(column_name(header)).cast(TEXT))
        table = table.filter(cells == as_a_code(pl.lit(value)))
        if table.is_empty():
            raise UserError(f"{source} has no row whose {header!r} is {value!r}, as `only` asks.")
    return table


def _renamed(table: pl.DataFrame, headers: Mapping[str, str]) -> pl.DataFrame:
    """Names each column by its role, and drops any that only happens to have a role's name."""
    table = table.drop({*USUAL, "repeat", "truth"} - set(headers.values()), strict=False)
    return table.rename({header: role for role, header in headers.items()})


def _about_pairs(table: pl.DataFrame) -> pl.DataFrame:
    """Drops the rows that name no pair or image, such as those of a fixation cross."""
    names = pl.col(["item"] if "item" in table else IMAGES).cast(TEXT)
    named = ~names.str.contains(NOTHING).fill_null(True)
    return table.filter(pl.any_horizontal(named))


def _with_responders(table: pl.DataFrame, entry: Answered, source: Source) -> pl.DataFrame:
    """Cleans the observers' names, and makes sure that the table has the column `model`.

    Without that column, the model is the entry, or the only observer, since one alone is no panel.
    """
    if "observer" in table:
        table = table.with_columns(responder.clean(pl.col("observer")))
        if table["observer"].has_nulls():
            row = table.filter(pl.col("observer").is_null())[ROW][0]
            raise UserError(f"{source}, row {row}: it names no observer. Fill that in.")
        if table["observer"].n_unique() == 1 and "model" not in table:
            return table.rename({"observer": "model"})
    return table if "model" in table else table.with_columns(model=pl.lit(entry.name))


def _with_items(table: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Fills in the columns `item`, `question` and `probe` where the file lacks them.

    A row is an answer about an attribute if it has a question and its item is no pair. Any other
    row is about identity.
    """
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
    """Adds the `item` of each answer: the id of the pair that has its two images, in either order.

    Where the study lists two images more than once, a responder's nth answer goes to the nth
    listing. The first answer also stands in for listings without one, and surplus answers go to
    the first listing. Images that are no pair of the study get an id that matches nothing.
    """
    table = table.drop("pair_id", strict=False)
    columns = table.columns
    sides = table.select(image.clean(pl.col(IMAGES).cast(TEXT)))
    both = pl.when(pl.all_horizontal(pl.all().is_not_null())).then(ids_of(sides.fill_null("")))
    table = table.with_columns(sides.select(images=both))
    request = [name for name in REQUEST if name in table and name != "question"] + ["images"]
    table = table.with_columns(
        turn=pl.int_range(pl.len()).over(request), given=pl.len().over(request).cast(pl.Int64)
    )
    listings = pairs.select("pair_id", images=ids_of(pairs)).with_columns(
        repeat=pl.int_range(pl.len()).over("images"), listed=pl.len().over("images")
    )
    matches = table.join(listings, on="images", how="left", maintain_order="left_right")
    nth_answer, answer_count = pl.col("turn"), pl.col("given")
    nth_listing, listing_count = pl.col("repeat"), pl.col("listed")
    stands_in = (nth_answer == 0) & (nth_listing >= answer_count)
    is_surplus = (nth_answer >= listing_count) & (nth_listing == 0)
    kept = matches.filter(
        nth_listing.is_null() | (nth_answer == nth_listing) | stands_in | is_surplus
    )
    unlisted_id = pl.format("{}-{}", "images", ROW)
    return kept.select(*columns, item=pl.coalesce("pair_id", unlisted_id))


def _with_repeats(table: pl.DataFrame, may_repeat: bool, source: Source) -> pl.DataFrame:
    """Numbers a responder's answers to one request in the column `repeat`, if any is repeated.

    People may be shown a pair again. In a model's file that is more likely a mistake, so it is
    refused unless `may_repeat`.
    """
    request = [name for name in REQUEST if name in table]
    if table.n_unique(request) == table.height:
        return table
    answered = TEXT_CELL != ""
    if table.select((~answered & answered.any().over(request)).mean() > 0.25).item():
        problem = "has many rows with no response beside a pair's row with one, as for a fixation"
        raise ambiguity_error(source, problem, {"only": {"HEADER": "VALUE"}})
    if not may_repeat:
        repeated = table.filter(pl.struct(request).is_duplicated())
        first, second, *_ = repeated.group_by(request, maintain_order=True).agg(ROW)[ROW][0]

        problem = (
            f"answers one request twice, in rows {first} and {second}. Keep one, or name the "
            "column that says who gave each answer"
        )
        raise ambiguity_error(source, problem, {"columns": {"model": "HEADER"}})
    return table.with_columns(repeat=pl.int_range(1, pl.len() + 1).over(request))
