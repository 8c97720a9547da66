"""What an imported file's cells mean: lists, codes, ratings and confidences. None is guessed."""

import ast
import json
import warnings
from collections.abc import Mapping

import polars as pl

from faceprobe.analysis.answers.headers import ambiguity_error
from faceprobe.config.imported import Answered, ConfidenceScale
from faceprobe.config.probes import Form
from faceprobe.core.errors import UserError
from faceprobe.core.texts import whole_characters
from faceprobe.probes.catalogue import ASK_SAME_PERSON
from faceprobe.probes.readings import read_answer
from faceprobe.tables.columns import NO_VALUE, NUMBER, TEXT, number, spaced, trimmed
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import scale_name
from faceprobe.tables.text_formats import ROW

A_LIST, A_RECORD = r"(?s)^\s*\[.+\]\s*$", r"(?s)^\s*\{.*\}\s*$"

TEXT_CELL = pl.col("text")
A_NUMBER = r"[-+]?\d+(?:[.,]\d+)?"
A_KEY = r"[ -~]|(?:num|key|digit)_?[a-z\d]|(?:arrow|[lr])?(?:left|right|up|down|space|shift)"
A_CODE = rf"^(?:{A_NUMBER}|{A_KEY})$"
A_FRACTION = rf"^\W*(?:\w+: *)?{A_NUMBER} ?(?:/|out of) ?\d"
NOTHING = rf"^\s*(?:{NO_VALUE}|None|\[\])?\s*$"  # As PsychoPy and others write a time-out.
EVIDENT_CODES = [{"y": "yes", "n": "no"}, {"y": "yes"}, {"1": "yes", "-1": "no"}]
A_SCALE: dict[str, object] = {"scale": ["LOWEST", "HIGHEST"]}

CONFIDENCE_RANGES = {"probability": (0, 1), "percent": (0, 100)}
HIGHEST_LEVEL = 10  # The highest level of confidence where the entry states no scale.


def with_plain_cells(table: pl.DataFrame, meaning: str | None, source: Source) -> pl.DataFrame:
    """Returns the table with a row for each trial, and with one text in each cell.

    `meaning` is the entry's `cells`, which says what a cell that holds a list stands for: several
    `trials`, its `first` or `last` item, or just `text`. A time-out becomes an empty text.
    """
    names = [name for name in ("text", "observer", "confidence") if name in table]
    table = table.with_columns(_as_text(table[name]) for name in names)
    if meaning != "text":
        lists = [name for name in names if _holds_lists(table, name, meaning, source)]
        table = table.with_columns(_items(table, name, source) for name in lists)
        if lists and meaning == "trials":
            table = _exploded(table, lists, source)
        elif lists:
            table = table.with_columns(pl.col(lists).list.get(0 if meaning == "first" else -1))
    is_answered = ~pl.col("text").str.contains(NOTHING)
    return table.with_columns(text=pl.when(is_answered).then("text").otherwise(pl.lit("")))


def _as_text(column: pl.Series) -> pl.Series:
    """Returns a column as text, with any lists and records written as JSON."""
    if not column.dtype.is_nested():
        return column.cast(TEXT)
    cells = (None if cell is None else json.dumps(cell, default=str) for cell in column.to_list())
    return pl.Series(column.name, list(cells), TEXT)


def _holds_lists(table: pl.DataFrame, name: str, meaning: str | None, source: Source) -> bool:
    """Tells whether a column holds lists. Refuses records, and lists of no stated `meaning`."""
    if (records := table.filter(pl.col(name).str.contains(A_RECORD))).height:
        row, cell = records[ROW, name].row(0)
        raise UserError(
            f"{source}, row {row}: {cell[:40]!r} is a record. Put the response alone in a column "
            "of its own. Only if a model wrote the record as its answer, give the entry "
            "`cells: text`."
        )
    lists = table.filter(pl.col(name).str.contains(A_LIST))
    if lists.height and not meaning:
        row, cell = lists[ROW, name].row(0)
        problem = (
            f"has a list in row {row}: {cell[:40]!r}. `cells` is `trials` if each item is a trial, "
            "`first` or `last` if only that item counts, and `text` if a model wrote the brackets"
        )
        raise ambiguity_error(source, problem, {"cells": "MEANING"})
    return lists.height > 0


def _items(table: pl.DataFrame, name: str, source: Source) -> pl.Series:
    """Returns each cell as a list of texts. A cell that is no list is its only item."""
    is_a_list = table[name].str.contains(A_LIST)
    cells = []
    for row, cell, listed in zip(table[ROW], table[name], is_a_list, strict=True):
        try:
            cells.append(_parsed(cell) if listed else [cell])
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise UserError(
                f"{source}, row {row}: {cell[:40]!r} is not a list of plain values, such as "
                "[0, 4, 3]. Correct it."
            ) from error
    return pl.Series(name, cells, pl.List(TEXT))


def _parsed(cell: str) -> list[str]:
    """Returns the items of a list that is written as text. An empty list gives one empty item.

    Python's syntax covers JSON's lists too, and bare words such as nan. Nothing is run.
    """
    with warnings.catch_warnings(action="ignore"):
        parsed = ast.parse(cell.strip(), mode="eval").body
    simple = ast.Constant | ast.Name | ast.UnaryOp
    if not isinstance(parsed, ast.List) or not all(
        isinstance(node, simple) for node in parsed.elts
    ):
        raise ValueError(cell)
    items = (
        str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
        for node in parsed.elts
    )
    return list(map(whole_characters, items)) or [""]


def _exploded(table: pl.DataFrame, lists: list[str], source: Source) -> pl.DataFrame:
    """Gives each item of the `lists` columns its own row. A row's lists must be equally long."""
    lengths = pl.concat_list(pl.col(lists).list.len())
    if (uneven := table.filter(lengths.list.n_unique() > 1)).height:
        raise UserError(f"{source}, row {uneven[ROW][0]}: its lists differ in length. Correct it.")
    return table.explode(lists)


def as_a_code(cells: pl.Expr) -> pl.Expr:
    """Normalises cells for comparison: trimmed, in lower case, and with 1.0 written as 1."""
    return spaced(cells).str.strip_chars().str.to_lowercase().str.replace(r"^(-?\d+)[.,]0+$", "$1")


def as_a_number(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(",", ".").cast(NUMBER, strict=False)


def codes_of(entry: Answered) -> dict[str, str]:
    """Returns the entry's `codes`, with each key normalised as the cells are."""
    keys = pl.select(as_a_code(pl.lit(pl.Series(list(entry.codes), dtype=TEXT)))).to_series()
    return dict(zip(keys, entry.codes.values(), strict=True))


def decode_responses(
    table: pl.DataFrame, entry: Answered, forms: Mapping[str | None, Form], source: Source
) -> tuple[pl.DataFrame, list[str]]:
    """Replaces coded responses with words, and marks those that have a rating or a confidence.

    Also returns phrases that tell the user which codes and scales were used.
    """
    codes = codes_of(entry)
    table = _with_forms(in_words(table, codes), entry, forms)
    is_unrated = pl.col("rating_scale").is_null()
    unrated = table.filter(is_unrated, TEXT_CELL != "")
    all_counts = unrated.group_by("model", "probe", "text", maintain_order=True).len()
    for (model, probe), counts in all_counts.partition_by("model", "probe", as_dict=True).items():
        coded_counts = counts.with_columns(code=as_a_code(TEXT_CELL))
        evident = _evident_codes(coded_counts, source, has_stated_codes=bool(entry.codes))
        in_group = pl.col("model").eq_missing(model) & pl.col("probe").eq_missing(probe)
        table = in_words(table, evident, in_group & is_unrated)
        codes |= evident
    phrases = [f"{code} as {word}" for code, word in codes.items()]
    for scale in table["rating_scale"].drop_nulls().unique(maintain_order=True):
        phrases.append(f"ratings from {scale}")
    if "true" in table["with_confidence"]:
        phrases.append("the confidence in each text")
    return table, phrases


def in_words(
    table: pl.DataFrame, codes: Mapping[str, str], where: pl.Expr | bool = True
) -> pl.DataFrame:
    """Replaces each text that is one of the `codes` with its word, in the rows `where` selects."""
    if not codes:
        return table
    word = pl.when(where).then(as_a_code(TEXT_CELL).replace_strict(codes, default=None))
    return table.with_columns(text=pl.coalesce(word, TEXT_CELL))


def _with_forms(
    table: pl.DataFrame, entry: Answered, forms: Mapping[str | None, Form]
) -> pl.DataFrame:
    """Fills in `rating_scale` or `with_confidence` for the answers to "same person?".

    A scale or a confidence that the entry states holds for all of them. Otherwise the study's form
    for each condition holds for a responder that mostly answers with numbers.
    """
    table = table.with_columns(
        trimmed(pl.col(name).cast(TEXT)) if name in table else pl.lit(None, TEXT).alias(name)
        for name in ("rating_scale", "with_confidence", "condition")
    )
    if entry.scale or entry.confidence:
        rules = [(pl.lit(True), Form(entry.scale, entry.confidence))]
    else:
        is_numeric = TEXT_CELL.str.contains(r"\d").mean().over("model", "probe", "condition") > 0.5
        rules = [
            (is_numeric & pl.col("condition").eq_missing(condition), form)
            for condition, form in forms.items()
        ]
    about_identity = pl.col("probe").cast(TEXT).str.to_lowercase().is_in(ASK_SAME_PERSON)
    for where, form in rules:
        if form.scale:
            column, value = "rating_scale", scale_name(*form.scale)
        elif form.confidence:
            column, value = "with_confidence", "true"
        else:
            continue
        stated = pl.when(where & about_identity).then(pl.lit(value))
        table = table.with_columns(pl.coalesce(column, stated))
    return table


def _evident_codes(counts: pl.DataFrame, source: Source, has_stated_codes: bool) -> dict[str, str]:
    """Returns the meaning of one responder's codes for one probe if it is evident, as for y and n.

    `counts` has each distinct response as a `text` and a `code`, with its count in `len`. Other
    codes and ratings are refused. A stray token among words is no code, and stays unclear.
    """
    coded = counts.filter(pl.col("code").str.contains(A_CODE))
    rated = counts.filter(pl.col("code").str.contains(A_FRACTION))
    most_strays = int(counts["len"].sum()) * (0.1 if has_stated_codes else 0.5)
    if rated["len"].sum() > most_strays:
        raise ambiguity_error(source, f"has ratings such as {rated['text'][0][:20]!r}", A_SCALE)
    if coded["len"].sum() <= most_strays:
        return {}
    used = sorted(set(coded["code"]), key=lambda code: (len(code), code))
    if not has_stated_codes:
        for codes in EVIDENT_CODES:
            if codes.keys() == set(used):
                return codes
    remedies: list[dict[str, object]] = [{"codes": dict.fromkeys(used[:12], "MEANING")}]
    are_numbers = not coded.select(as_a_number(pl.col("code")))["code"].has_nulls()
    if are_numbers:
        remedies.append(A_SCALE)
    shown = ", ".join(used[:8]) + (", ..." if len(used) > 8 else "")
    problem = f"has responses in a code ({shown}). A code means same, different or unclear"
    raise ambiguity_error(source, problem, *remedies)


def with_confidence(
    table: pl.DataFrame, entry: Answered, source: Source
) -> tuple[pl.DataFrame, str]:
    """Converts the column `confidence` to probabilities, or else to a `confidence_level`.

    Also returns a phrase that says how it was read. Levels can rank verdicts, but are no
    probabilities.
    """
    cells = table.select(number.clean(pl.col("confidence").cast(TEXT))).to_series()
    values = pl.select(
        as_a_number(pl.lit(cells).str.strip_suffix("%").str.strip_chars())
    ).to_series()
    _require_confidences(table, cells.is_null() | values.is_finite(), "a number", source)
    scale = entry.confidence_scale or _evident_scale(cells, values.drop_nulls(), source)
    low, high = CONFIDENCE_RANGES[scale] if isinstance(scale, str) else scale
    _require_confidences(
        table, cells.is_null() | values.is_between(low, high), f"from {low} to {high}", source
    )
    table = table.drop("confidence").with_columns(with_confidence=True)
    if not isinstance(scale, str):
        # The lowest level must not be below 0, since it gets the verdict's sign.
        levels = values - min(low, 0)
        return table.with_columns(confidence_level=levels), "the confidence as a level"
    table = table.with_columns(confidence=values / high)
    if "confidence" not in entry.columns:
        _require_confidence_in_the_verdict(table, source)
    return table, f"the confidence as a {'percentage' if scale == 'percent' else scale}"


def _require_confidences(
    table: pl.DataFrame, is_fine: pl.Series, expected: str, source: Source
) -> None:
    """Refuses the first row whose confidence is not fine, and says what was `expected`."""
    if (wrong := table.filter(~is_fine.fill_null(False))).height:
        row, cell = wrong[ROW, "confidence"].row(0)
        raise UserError(
            f"{source}, row {row}: the confidence is {str(cell)[:40]!r}, and must be {expected}. "
            "Correct it, or empty it if it stands for no value."
        )


def _evident_scale(cells: pl.Series, values: pl.Series, source: Source) -> ConfidenceScale:
    """Returns the scale that the confidences are evidently on, or asks the user to state it."""
    in_order = sorted(values)
    if not in_order or cells.str.ends_with("%").all() or in_order[len(in_order) // 2] >= 50:
        return "percent"
    if in_order[-1] <= 1 and not set(values) <= {0, 1}:
        return "probability"
    if in_order[-1] <= HIGHEST_LEVEL and (values == values.round()).all():
        return 0, HIGHEST_LEVEL
    problem = (
        f"has confidences from {in_order[0]:g} to {in_order[-1]:g}, which leave their scale open. "
        "It is `probability`, `percent`, or the lowest and the highest level, such as [1, 5]"
    )
    raise ambiguity_error(source, problem, {"confidence_scale": "SCALE"})


def _require_confidence_in_the_verdict(table: pl.DataFrame, source: Source) -> None:
    """Refuses a confidence that is mostly low for "different", since it may be that of "same"."""
    noes = [text for text in table["text"].unique() if read_answer(text).reading == "no"]
    of_noes = table.filter(pl.col("text").is_in(noes))
    if of_noes.select((pl.col("confidence") < 0.5).mean() > 0.5).item():
        problem = (
            'has a low confidence for "different". The role of that column is `p_yes` if it is '
            'the probability of "same", and `confidence` if it is that of the verdict'
        )
        raise ambiguity_error(source, problem, {"columns": {"ROLE": "confidence"}})
