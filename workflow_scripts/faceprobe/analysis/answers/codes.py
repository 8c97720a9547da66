"""What a file's responses mean: keys, buttons, ratings and confidence. None is guessed."""

import math
from collections.abc import Mapping

import polars as pl

from faceprobe.analysis.answers.headers import unsettled
from faceprobe.config.imported import Answered
from faceprobe.config.probes import Form
from faceprobe.core.errors import UserError
from faceprobe.probes.catalogue import ASK_SAME_PERSON
from faceprobe.probes.reading import read_answer
from faceprobe.tables.columns import FLAG, FLAGS, NO_VALUE, NUMBER, TEXT, number, trimmed
from faceprobe.tables.delimited import ROW
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import scale_name

TEXT_CELL = pl.col("text")
A_NUMBER = r"[-+]?\d+(?:[.,]\d+)?"
A_KEY = r"[ -~]|(?:num|key|digit)_?[a-z\d]|(?:arrow|[lr])?(?:left|right|up|down|space|shift)"
A_CODE = rf"^(?:{A_NUMBER}|{A_KEY})$"
A_FRACTION = rf"^\W*(?:\w+: *)?{A_NUMBER} ?(?:/|out of) ?\d"
NOTHING = rf"^\s*(?:{NO_VALUE}|None|\[\])?\s*$"  # As PsychoPy and others write a time-out.
PLAIN_CODES = [{"y": "yes", "n": "no"}, {"y": "yes"}, {"1": "yes", "-1": "no"}]
MEANS_SAME = FLAGS | {"same": True, "different": False}


def as_a_code(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars().str.to_lowercase().str.replace(r"^(-?\d+)[.,]0+$", "$1")


def _as_a_number(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(",", ".").cast(NUMBER, strict=False)


def decoded(
    table: pl.DataFrame, entry: Answered, forms: Mapping[str | None, Form], source: Source
) -> tuple[pl.DataFrame, list[str]]:
    """With words for its codes, and the form of each answer. The phrases say what was used."""
    keys = pl.select(as_a_code(pl.lit(pl.Series(list(entry.codes), dtype=TEXT)))).to_series()
    codes = dict(zip(keys, entry.codes.values(), strict=True))
    table = _with_forms(_in_words(table, codes), entry, forms)
    unrated = table.filter(pl.col("rating_scale").is_null(), TEXT_CELL != "")
    counts = unrated.group_by("model", "probe", "text", maintain_order=True).len()
    for (model, probe), own in counts.partition_by("model", "probe", as_dict=True).items():
        plain = _plain_codes(own.with_columns(code=as_a_code(TEXT_CELL)), source, bool(entry.codes))
        is_own = pl.col("model").eq_missing(model) & pl.col("probe").eq_missing(probe)
        table = _in_words(table, plain, is_own & pl.col("rating_scale").is_null())
        codes |= plain
    scales = table["rating_scale"].drop_nulls().unique(maintain_order=True)
    return table, [
        *(f"{code} as {word}" for code, word in codes.items()),
        *(f"ratings from {scale}" for scale in scales),
        *["the confidence in each text"] * ("true" in table["with_confidence"]),
    ]


def _in_words(
    table: pl.DataFrame, codes: Mapping[str, str], where: pl.Expr | bool = True
) -> pl.DataFrame:
    if not codes:
        return table
    word = pl.when(where).then(as_a_code(TEXT_CELL).replace_strict(codes, default=None))
    return table.with_columns(text=pl.coalesce(word, TEXT_CELL))


def _with_forms(
    table: pl.DataFrame, entry: Answered, forms: Mapping[str | None, Form]
) -> pl.DataFrame:
    """The study's own form holds for a responder that mostly answers with numbers."""
    table = table.with_columns(
        trimmed(pl.col(name).cast(TEXT)) if name in table else pl.lit(None, TEXT).alias(name)
        for name in ("rating_scale", "with_confidence", "condition")
    )
    about_identity = pl.col("probe").cast(TEXT).str.to_lowercase().is_in(ASK_SAME_PERSON)
    numeric = TEXT_CELL.str.contains(r"\d").mean().over("model", "probe", "condition") > 0.5
    rules = [(numeric & pl.col("condition").eq_missing(name), form) for name, form in forms.items()]
    if entry.scale or entry.confidence:
        rules = [(pl.lit(True), Form(entry.scale, entry.confidence))]
    for where, form in (rule for rule in rules if any(rule[1])):
        name = "rating_scale" if form.scale else "with_confidence"
        value = pl.lit(scale_name(*form.scale) if form.scale else "true")
        table = table.with_columns(pl.coalesce(name, pl.when(where & about_identity).then(value)))
    return table


def _plain_codes(counts: pl.DataFrame, source: Source, some_are_stated: bool) -> dict[str, str]:
    """Of one responder and probe. A stray token among words is no code, and stays unclear."""
    coded, rated = (counts.filter(pl.col("code").str.contains(p)) for p in (A_CODE, A_FRACTION))
    found = sorted(set(coded["code"]), key=lambda code: (len(code), code))
    strays = int(counts["len"].sum()) * (0.1 if some_are_stated else 0.5)
    if rated["len"].sum() > strays:
        raise unsettled(source, f"has ratings such as {rated['text'][0][:20]!r}", {"scale": [1, 7]})
    if coded["len"].sum() <= strays:
        return {}
    for codes in [] if some_are_stated else PLAIN_CODES:
        if codes.keys() == set(found):
            return codes
    readings: list[dict[str, object]] = [
        {"codes": dict(zip(found, words, strict=False))}
        for words in (("same", "different"), ("different", "same"))
    ]
    values = coded.select(_as_a_number(pl.col("code")))["code"]
    if not values.has_nulls() and not set(values) <= {0, 1}:
        scale: dict[str, object] = {"scale": [math.floor(min(values)), math.ceil(max(values))]}
        readings = [scale] if len(found) > 2 else [*readings, scale]
    shown = ", ".join(found[:8]) + ", ..." * (len(found) > 8)
    raise unsettled(source, f"has responses in a code ({shown})", *readings)


def require_no_truth(
    table: pl.DataFrame, pairs: pl.DataFrame, others: list[str], source: Source
) -> None:
    """Of a column `answer`. `others` are the headers that nothing was read from."""
    rows = table.join(pairs.select(item="pair_id", is_same="same_identity"), on="item")
    said = as_a_code(TEXT_CELL).replace_strict(MEANS_SAME, default=None, return_dtype=FLAG)
    if others and rows.height and rows.select(said.eq_missing(pl.col("is_same")).all()).item():
        problem = (
            "has the truth in 'answer' on every row, so the responses may be in another column"
        )
        readings = ({"columns": {"text": header}} for header in [*others[-3:], "answer"])
        raise unsettled(source, problem, *readings)


def with_confidence(
    table: pl.DataFrame, is_stated: bool, source: Source
) -> tuple[pl.DataFrame, str]:
    """From its column. Levels such as 1 to 5 can rank verdicts, but are no probabilities."""
    cells = number.clean(pl.col("confidence").cast(TEXT))
    values = table.select(_as_a_number(cells.str.strip_suffix("%").str.strip_chars()))["confidence"]
    wrong = table.filter(cells.is_not_null() & ~values.is_between(0, 100).fill_null(False))
    if wrong.height:
        row, cell = wrong[ROW, "confidence"].row(0)
        raise UserError(
            f"{source}, row {row}: the confidence is {str(cell)[:40]!r}. It must be a number from "
            "0 to 100. To leave it unread, give its entry `columns: {confidence: null}`."
        )
    highest = max(values.drop_nulls(), default=0)
    in_percent = highest > 10 or table.select(cells.str.ends_with("%").any()).item()
    name, kind = "confidence", "a percentage" if in_percent else "a probability"
    if not in_percent and (highest > 1 or set(values.drop_nulls()) <= {0, 1}):
        name, kind = "confidence_level", "a level"
    table = table.drop("confidence").with_columns(
        (values / (100 if in_percent else 1)).cast(NUMBER).alias(name), with_confidence=True
    )
    if name == "confidence" and not is_stated:
        _require_confidence_in_the_verdict(table, source)
    return table, f"the confidence as {kind}"


def _require_confidence_in_the_verdict(table: pl.DataFrame, source: Source) -> None:
    noes = [text for text in table["text"].unique() if read_answer(text).reading == "no"]
    if table.filter(TEXT_CELL.is_in(noes)).select((pl.col("confidence") < 0.5).mean() > 0.5).item():
        raise unsettled(
            source,
            'has a low confidence for "different", so that may be the probability of "same"',
            {"columns": {"p_yes": "confidence"}},
            {"columns": {"confidence": "confidence"}},
        )
