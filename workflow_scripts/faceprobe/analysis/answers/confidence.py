"""An imported file's column of confidence, as a probability or as a level."""

import polars as pl

from faceprobe.analysis.answers.codes import as_a_number
from faceprobe.analysis.answers.headers import unsettled
from faceprobe.config.imported import Answered, ConfidenceScale
from faceprobe.core.errors import UserError
from faceprobe.probes.reading import read_answer
from faceprobe.tables.columns import TEXT, number
from faceprobe.tables.delimited import ROW
from faceprobe.tables.reader import Source

ENDS = {"probability": (0, 1), "percent": (0, 100)}
HIGHEST_LEVEL = 10  # Without a stated scale.


def with_confidence(
    table: pl.DataFrame, entry: Answered, source: Source
) -> tuple[pl.DataFrame, str]:
    """Also returns how it was read. Levels can rank verdicts, but are no probabilities."""
    cells = table.select(number.clean(pl.col("confidence").cast(TEXT))).to_series()
    values = pl.select(
        as_a_number(pl.lit(cells).str.strip_suffix("%").str.strip_chars())
    ).to_series()
    _require(table, cells.is_null() | values.is_finite(), "a number", source)
    scale = entry.confidence_scale or _evident_scale(cells, values.drop_nulls(), source)
    low, high = ENDS[scale] if isinstance(scale, str) else scale
    _require(table, cells.is_null() | values.is_between(low, high), f"from {low} to {high}", source)
    table = table.drop("confidence").with_columns(with_confidence=True)
    if not isinstance(scale, str):
        # The lowest level must not be below 0, since it gets the verdict's sign.
        levels = values - min(low, 0)
        return table.with_columns(confidence_level=levels), "the confidence as a level"
    table = table.with_columns(confidence=values / high)
    if "confidence" not in entry.columns:
        _require_confidence_in_the_verdict(table, source)
    return table, f"the confidence as a {'percentage' if scale == 'percent' else scale}"


def _require(table: pl.DataFrame, is_fine: pl.Series, expected: str, source: Source) -> None:
    if (wrong := table.filter(~is_fine.fill_null(False))).height:
        row, cell = wrong[ROW, "confidence"].row(0)
        raise UserError(
            f"{source}, row {row}: the confidence is {str(cell)[:40]!r}, and must be {expected}. "
            "Correct it, or empty it if it stands for no value."
        )


def _evident_scale(cells: pl.Series, values: pl.Series, source: Source) -> ConfidenceScale:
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
    raise unsettled(source, problem, {"confidence_scale": "SCALE"})


def _require_confidence_in_the_verdict(table: pl.DataFrame, source: Source) -> None:
    noes = [text for text in table["text"].unique() if read_answer(text).reading == "no"]
    of_noes = table.filter(pl.col("text").is_in(noes))
    if of_noes.select((pl.col("confidence") < 0.5).mean() > 0.5).item():
        problem = (
            'has a low confidence for "different". The role of that column is `p_yes` if it is '
            'the probability of "same", and `confidence` if it is that of the verdict'
        )
        raise unsettled(source, problem, {"columns": {"ROLE": "confidence"}})
