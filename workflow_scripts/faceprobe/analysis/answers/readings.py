"""The readings of answers in compact form, and the user's overrides for the unclear ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import polars as pl

from faceprobe.analysis.reasons import Caution
from faceprobe.core.errors import UserError, suggestion
from faceprobe.migrations.tables import ODDS_OF_ANOTHER_WORD
from faceprobe.probes.catalogue import PROBES
from faceprobe.tables.columns import COUNT, NUMBER, TEXT
from faceprobe.tables.reader import Source, read_table
from faceprobe.tables.schemas import FAILED, OVERRIDES, UNCLEAR

# What may stand in for the log-odds: a rating less the scale's midpoint, or a confidence that has
# the verdict's sign. A level of confidence, such as 1 to 5, is no probability.
GRADED = RATING, CONFIDENCE, LEVEL = "rating", "confidence", "level of confidence"
READINGS = ["yes", "no", "refusal", "unclear"]
LARGEST_LOG_ODDS = 750  # Stands for a probability of exactly 0 or 1, beyond any other float's.

CASE = ["probe", "question", "text"]
VERDICTS = ("same", "different")


def compact_readings(answers: pl.DataFrame) -> pl.DataFrame:
    """Reduces parsed answers to a few small columns, so that millions of them fit in memory.

    `answers` has the columns of `with_readings`, and `settled`. In the result, `evidence` is the
    log-odds of yes, unless `graded` names a rating or a confidence that stands in for them.
    """
    log_odds = pl.coalesce(
        pl.col("log_odds").fill_nan(None), (pl.col("p_yes") / (1 - pl.col("p_yes"))).log()
    )

    scale_ends = pl.col("rating_scale").str.split(" to ").cast(pl.List(NUMBER))
    is_rated = scale_ends.is_not_null()
    written = pl.col("rating")
    rating = pl.when(written.is_not_null()).then(pl.coalesce("mean_rating", written))
    centred = rating - scale_ends.list.mean()
    # The mean of the digits' probabilities decides only where the text is at the midpoint.
    leaning = pl.when(centred > 0).then(pl.lit("yes")).when(centred < 0).then(pl.lit("no"))
    reading = pl.coalesce(pl.when(pl.col("reading") == "unclear").then(leaning), "reading")

    sign = reading.replace_strict({"yes": 1, "no": -1}, default=None, return_dtype=NUMBER)
    has_confidence = pl.col("with_confidence")
    level = pl.col("confidence_level")
    graded = (
        pl.when(is_rated)
        .then(pl.lit(RATING))
        .when(has_confidence & level.is_not_null().any())
        .then(pl.lit(LEVEL))
        .when(has_confidence)
        .then(pl.lit(CONFIDENCE))
    )
    evidence = (
        pl.when(is_rated)
        .then(centred)
        .when(has_confidence)  # At a level of 0, the verdict still counts.
        .then(sign * pl.coalesce(level + 1, "confidence", "stated_confidence"))
        # The odds of the "No" in "No, I cannot" are not those of a verdict.
        .when(pl.col("reading") != "refusal", ~ODDS_OF_ANOTHER_WORD)
        .then(log_odds.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS))
    )

    # In the digest of the answers, the checksum stands for the text and the number given with it.
    number = pl.coalesce("mean_rating", "confidence", level, log_odds)
    number_bits = number.cast(pl.Float32).fill_null(0).reinterpret(dtype=pl.UInt32)
    return answers.select(
        pl.col("probe", "item", "question", "variant", "observer").cast(pl.Categorical),
        pl.col("seed", "repeat").cast(pl.Int32),
        "settled",
        reading=reading.cast(pl.Categorical),
        evidence=evidence,
        graded=graded.cast(pl.Categorical),
        cut_off=pl.col("finish_reason").eq_missing("length"),
        failed=pl.col("finish_reason").eq_missing(FAILED),
        tied=pl.coalesce("tied", log_odds == 0, False),
        checksum=pl.col("checksum") ^ number_bits,
    )


def reading_counts(readings: pl.DataFrame) -> pl.DataFrame:
    """Returns, for each probe, how many answers have each reading and how many were cut off."""
    return readings.group_by(pl.col("probe").cast(TEXT), maintain_order=True).agg(
        pl.len().alias("answers"),
        *(pl.col("reading").eq(reading).sum().alias(reading) for reading in READINGS),
        pl.col("cut_off").sum(),
    )


class ManualOverrides:
    """The user's table, `scoring.readings`, of how to read answers that the parser leaves unclear.

    A row that names no probe or no question holds for all of them.
    """

    def __init__(self, source: Source | None) -> None:
        self.source = source
        # For each normalised text, the probe, question and reading of each of its rows.
        self.rows: dict[str, list[tuple[str | None, str | None, str]]] = defaultdict(list)
        self.used: set[str] = set()  # The normalised texts that have matched an unclear answer.
        if source:
            table = read_table(source, OVERRIDES).drop_nulls("reading")
            for probe, question, text, reading in table.select(*CASE, "reading").rows():
                if probe and probe not in PROBES:
                    raise UserError(f"{source}: no probe is {probe!r}. {suggestion(probe, PROBES)}")
                self.rows[_normalised(text)].append((probe, question, reading))

    def apply(self, answers: pl.DataFrame) -> pl.DataFrame:
        """Replaces the `reading` of each unclear answer that the user has an override for.

        The new column `settled` says which answers were changed.
        """
        if not self.rows:
            return answers.with_columns(settled=False)
        cases = answers.filter(reading="unclear").select(CASE).unique()
        overrides = [self._look_up(probe, question, text) for probe, question, text in cases.rows()]
        cases = cases.with_columns(override=pl.Series(overrides, dtype=TEXT))
        answers = answers.join(cases, on=CASE, how="left", nulls_equal=True, maintain_order="left")

        # A rating at its scale's midpoint is "unclear" too, but it was understood, and so stays.
        is_unread = pl.col("reading").eq("unclear") & pl.col("rating").is_null()
        is_settled = is_unread & pl.col("override").is_not_null()
        reading = pl.when(is_settled).then("override").otherwise("reading")
        return answers.with_columns(reading=reading, settled=is_settled).drop("override")

    def cautions(self, readings: Mapping[tuple[str, str | None], pl.DataFrame]) -> list[Caution]:
        """Returns warnings that count the overridden answers, and the overrides never used.

        `readings` are by model and condition.
        """
        cautions = []
        for (model, condition), table in readings.items():
            if count := table["settled"].sum():
                text = f"{count:,} unclear answers were settled by `scoring.readings`."
                cautions.append(Caution.on_answers("settled", text, [model], condition))
        if unused := [text for text in self.rows if text not in self.used]:
            cautions.append(
                Caution(
                    "unused_readings",
                    f"{len(unused):,} texts in `scoring.readings` are no unclear answer, and so "
                    f"settle nothing, such as {unused[0][:80]!r}.",
                )
            )
        return cautions

    def _look_up(self, probe: str, question: str | None, text: str) -> str | None:
        """Returns the user's reading of an answer, or None if it stays unclear.

        "same" and "different" become yes or no, by what a yes means for this probe. A text that
        has a matching row is recorded as used, and rows that disagree are refused.
        """
        yes_means = PROBES[probe].yes_means
        key = _normalised(text)
        readings = set()
        for row_probe, row_question, reading in self.rows.get(key, []):
            if row_probe not in (None, probe) or row_question not in (None, question):
                continue
            if reading not in VERDICTS:
                readings.add(reading)
            elif yes_means in VERDICTS:
                readings.add("yes" if reading == yes_means else "no")
        if not readings:
            return None
        if len(readings) > 1:
            raise UserError(
                f"{self.source} reads {text[:80]!r} as both {' and '.join(sorted(readings))}. "
                "Keep one row, or tell them apart by `probe` and `question`."
            )
        self.used.add(key)
        reading = readings.pop()
        return None if reading == "unclear" else reading


def _normalised(text: str) -> str:
    """Returns a text without the case and spacing that a spreadsheet or a typist may change."""
    return " ".join(text.casefold().split())


def count_unclear(answers: pl.DataFrame) -> pl.DataFrame:
    """Counts each text that the parser left unclear, with any `reading` that the user gave it.

    Ratings at the midpoint are left out, since they were read. So are failed requests, which have
    no text.
    """
    cases = answers.filter(pl.col("settled") | pl.col("reading").eq("unclear"))
    cases = cases.filter(pl.col("rating").is_null(), pl.col("finish_reason").ne_missing(FAILED))
    cases = cases.select(*CASE, pl.when("settled").then("reading"), count=pl.lit(1, COUNT))
    # As plain text, a few rows would keep all of their batch's texts in memory.
    return _merged(cases).with_columns(pl.col(TEXT).cast(pl.Categorical))


def text_tables(parts: Sequence[pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Returns the tables `unclear` and `settled` from parts of `count_unclear`, commonest first."""
    cases = _merged(pl.concat(parts)).cast(pl.Schema(UNCLEAR.columns)).select(*UNCLEAR.columns)
    cases = cases.sort(-pl.col("count"), *CASE, "reading")
    is_open = pl.col("reading").is_null()
    return {"unclear": cases.filter(is_open), "settled": cases.filter(~is_open)}


def _merged(cases: pl.DataFrame) -> pl.DataFrame:
    """Adds up the counts of the cases that have the same probe, text and reading.

    Settled cases are kept apart by question. Unclear ones are merged across questions, and keep
    their question only if they all have the same one.
    """
    question = pl.col("question")
    groups = cases.group_by(
        "probe", "text", "reading", apart=pl.when(pl.col("reading").is_not_null()).then(question)
    )
    only = pl.when(question.n_unique() == 1).then(question.first())
    return groups.agg(only, pl.col("count").sum()).drop("apart")
