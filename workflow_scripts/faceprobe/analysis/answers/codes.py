"""What a file's responses mean: keys, buttons and ratings. None is guessed."""

from collections.abc import Mapping

import polars as pl

from faceprobe.analysis.answers.headers import unsettled
from faceprobe.config.imported import Answered
from faceprobe.config.probes import Form
from faceprobe.probes.catalogue import ASK_SAME_PERSON
from faceprobe.tables.columns import NO_VALUE, NUMBER, TEXT, spaced, trimmed
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import scale_name

TEXT_CELL = pl.col("text")
A_NUMBER = r"[-+]?\d+(?:[.,]\d+)?"
A_KEY = r"[ -~]|(?:num|key|digit)_?[a-z\d]|(?:arrow|[lr])?(?:left|right|up|down|space|shift)"
A_CODE = rf"^(?:{A_NUMBER}|{A_KEY})$"
A_FRACTION = rf"^\W*(?:\w+: *)?{A_NUMBER} ?(?:/|out of) ?\d"
NOTHING = rf"^\s*(?:{NO_VALUE}|None|\[\])?\s*$"  # As PsychoPy and others write a time-out.
PLAIN_CODES = [{"y": "yes", "n": "no"}, {"y": "yes"}, {"1": "yes", "-1": "no"}]
A_SCALE: dict[str, object] = {"scale": ["LOWEST", "HIGHEST"]}


def as_a_code(cells: pl.Expr) -> pl.Expr:
    return spaced(cells).str.strip_chars().str.to_lowercase().str.replace(r"^(-?\d+)[.,]0+$", "$1")


def as_a_number(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(",", ".").cast(NUMBER, strict=False)


def codes_of(entry: Answered) -> dict[str, str]:
    keys = pl.select(as_a_code(pl.lit(pl.Series(list(entry.codes), dtype=TEXT)))).to_series()
    return dict(zip(keys, entry.codes.values(), strict=True))


def decoded(
    table: pl.DataFrame, entry: Answered, forms: Mapping[str | None, Form], source: Source
) -> tuple[pl.DataFrame, list[str]]:
    """With words for its codes, and the form of each answer. The phrases say what was used."""
    codes = codes_of(entry)
    table = _with_forms(in_words(table, codes), entry, forms)
    unrated = table.filter(pl.col("rating_scale").is_null(), TEXT_CELL != "")
    counts = unrated.group_by("model", "probe", "text", maintain_order=True).len()
    for (model, probe), own in counts.partition_by("model", "probe", as_dict=True).items():
        plain = _plain_codes(own.with_columns(code=as_a_code(TEXT_CELL)), source, bool(entry.codes))
        is_own = pl.col("model").eq_missing(model) & pl.col("probe").eq_missing(probe)
        table = in_words(table, plain, is_own & pl.col("rating_scale").is_null())
        codes |= plain
    scales = table["rating_scale"].drop_nulls().unique(maintain_order=True)
    return table, [
        *(f"{code} as {word}" for code, word in codes.items()),
        *(f"ratings from {scale}" for scale in scales),
        *["the confidence in each text"] * ("true" in table["with_confidence"]),
    ]


def in_words(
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
        raise unsettled(source, f"has ratings such as {rated['text'][0][:20]!r}", A_SCALE)
    if coded["len"].sum() <= strays:
        return {}
    for codes in [] if some_are_stated else PLAIN_CODES:
        if codes.keys() == set(found):
            return codes
    readings: list[dict[str, object]] = [{"codes": dict.fromkeys(found[:12], "MEANING")}]
    if not coded.select(as_a_number(pl.col("code")))["code"].has_nulls():
        readings.append(A_SCALE)
    shown = ", ".join(found[:8]) + (", ..." if len(found) > 8 else "")
    problem = f"has responses in a code ({shown}). A code means same, different or unclear"
    raise unsettled(source, problem, *readings)
