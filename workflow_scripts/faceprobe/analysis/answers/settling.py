"""The answers that the rules leave unclear, and the user's word on them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import polars as pl

from faceprobe.analysis.cautions import Caution
from faceprobe.core.errors import UserError, suggestion
from faceprobe.probes.catalogue import PROBES
from faceprobe.tables.columns import COUNT, TEXT
from faceprobe.tables.reader import Source, read_table
from faceprobe.tables.schemas import FAILED, SETTLING, UNCLEAR

CASE = ["probe", "question", "text"]
VERDICTS = ("same", "different")


class Settling:
    """A row of its table holds for every probe and question that it does not name."""

    def __init__(self, source: Source | None) -> None:
        self.source = source
        self.rows: dict[str, list[tuple[str | None, str | None, str]]] = defaultdict(list)
        self.used: set[str] = set()
        if source:
            table = read_table(source, SETTLING).drop_nulls("reading")
            for probe, question, text, reading in table.select(*CASE, "reading").rows():
                if probe and probe not in PROBES:
                    raise UserError(f"{source}: no probe is {probe!r}. {suggestion(probe, PROBES)}")
                self.rows[_loosely(text)].append((probe, question, reading))

    def applied(self, read: pl.DataFrame) -> pl.DataFrame:
        """Answers with their `reading`, which now also say whether it was `settled`."""
        if not self.rows:
            return read.with_columns(settled=False)
        cases = read.filter(reading="unclear").select(CASE).unique()
        cases = cases.with_columns(
            word=pl.Series([self._word(*c) for c in cases.rows()], dtype=TEXT)
        )
        read = read.join(cases, on=CASE, how="left", nulls_equal=True, maintain_order="left")
        settled = pl.col("word").is_not_null() & pl.col("reading").eq("unclear")
        settled &= pl.col("rating").is_null()
        reading = pl.when(settled).then("word").otherwise("reading")
        return read.with_columns(reading=reading, settled=settled).drop("word")

    def notes(self, readings: Mapping[tuple[str, str | None], pl.DataFrame]) -> list[Caution]:
        """`readings` are by model and condition."""
        notes = []
        for (model, condition), each in readings.items():
            if count := each["settled"].sum():
                text = f"{count:,} unclear answers were settled by `scoring.readings`."
                notes.append(Caution.on_answers("settled", text, [model], condition))
        if unused := [text for text in self.rows if text not in self.used]:
            notes.append(
                Caution(
                    "unused_readings",
                    f"{len(unused):,} texts in `scoring.readings` are no unclear answer, and so "
                    f"settle nothing, such as {unused[0][:80]!r}.",
                )
            )
        return notes

    def _word(self, probe: str, question: str | None, text: str) -> str | None:
        yes_means, found = PROBES[probe].yes_means, set()
        for its_probe, its_question, reading in self.rows.get(_loosely(text), []):
            if its_probe not in (None, probe) or its_question not in (None, question):
                continue
            if reading not in VERDICTS:
                found.add(reading)
            elif yes_means in VERDICTS:
                found.add("yes" if reading == yes_means else "no")
        if len(found) > 1:
            raise UserError(
                f"{self.source} reads {text[:80]!r} as both {' and '.join(sorted(found))}. "
                "Keep one row, or tell them apart by `probe` and `question`."
            )
        self.used.update([_loosely(text)] if found else [])
        return next(iter(found - {"unclear"}), None)


def _loosely(text: str) -> str:
    """As it is whatever a spreadsheet or a typist does to its case and its spaces."""
    return " ".join(text.casefold().split())


def open_cases(read: pl.DataFrame) -> pl.DataFrame:
    """The count of each text that the rules left unclear, with any `reading` that settled it.

    A rating at the midpoint was read, and a request that failed has no text.
    """
    cases = read.filter(pl.col("settled") | pl.col("reading").eq("unclear"))
    cases = cases.filter(pl.col("rating").is_null(), pl.col("finish_reason").ne_missing(FAILED))
    cases = cases.select(*CASE, pl.when("settled").then("reading"), count=pl.lit(1, COUNT))
    # As plain text, a few rows would keep all of their batch's texts in memory.
    return _merged(cases).with_columns(pl.col(TEXT).cast(pl.Categorical))


def text_tables(parts: Sequence[pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """From `open_cases`, the commonest first."""
    cases = _merged(pl.concat(parts)).cast(pl.Schema(UNCLEAR.columns)).select(*UNCLEAR.columns)
    cases = cases.sort(-pl.col("count"), *CASE, "reading")
    is_open = pl.col("reading").is_null()
    return {"unclear": cases.filter(is_open), "settled": cases.filter(~is_open)}


def _merged(cases: pl.DataFrame) -> pl.DataFrame:
    """An unclear text names its question only if it has one. A settled one always does."""
    question = pl.col("question")
    groups = cases.group_by(
        "probe", "text", "reading", apart=pl.when(pl.col("reading").is_not_null()).then(question)
    )
    only = pl.when(question.n_unique() == 1).then(question.first())
    return groups.agg(only, pl.col("count").sum()).drop("apart")
