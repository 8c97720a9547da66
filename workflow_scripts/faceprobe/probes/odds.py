"""How likely yes was against no, or each rating, at the token that decided a reading."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from faceprobe.probes.reading import with_readings
from faceprobe.tables.columns import FLAG, NUMBER
from faceprobe.tables.schemas import ends_of

DIGITS = list("0123456789")


class Odds(NamedTuple):
    p_yes: float | None = None
    log_odds: float | None = None
    yes_no_mass: float | None = None
    tied: bool | None = None  # Whether the vocabulary's order, and not the model, chose the word.
    mean_rating: float | None = None


def with_odds(answers: pl.DataFrame) -> pl.DataFrame:
    """From answers as they are stored, with an entry for each token."""
    read = with_readings(answers).with_columns(
        length=pl.when(pl.col("rating").is_null()).then(pl.col("reading").str.len_chars())
    )
    places = read.select("text", pl.col("length").fill_null(1), "at", "tokens").iter_rows()
    steps = read.select("log_yes", "log_no", "tied", "rating_scale", "tokens", "log_digits")
    odds = []
    for place, (yes, no, tied, scale, tokens, digits) in zip(
        places, steps.iter_rows(), strict=True
    ):
        if (index := deciding_token(*place)) is None:
            odds.append(Odds())
        elif scale:
            odds.append(Odds(mean_rating=_mean_rating(scale, tokens, index, digits or [])))
        else:
            odds.append(_odds(yes[index], no[index], tied[index] if tied else None))
    schema = dict.fromkeys(Odds._fields, NUMBER) | {"tied": FLAG}
    return answers.with_columns(pl.DataFrame(odds, schema, orient="row"))


def deciding_token(text: str, length: int, at: int | None, tokens: Sequence[str]) -> int | None:
    """The word is counted from the end, since a server's tokens may leave out its reasoning."""
    if at is None:
        return None
    word = text[at : at + length]
    before, *after = "".join(tokens).rsplit(word, text.count(word, at))
    if len(after) < text.count(word, at):
        return None
    index = next(i for i, end in enumerate(accumulate(map(len, tokens))) if end > len(before))
    return index if tokens[index].strip().lstrip("▁Ġ") == word else None


def _mean_rating(
    scale: str, tokens: Sequence[str], index: int, digits: Sequence[Sequence[float | None]]
) -> float | None:
    """Only where one digit is the whole rating: the 1 of a scale to 10 may go on, as may 4.5."""
    (low, high), place = ends_of(scale), sum(token.strip() in DIGITS for token in tokens[:index])
    has_decimals = re.match(r"[.,]\d", "".join(tokens[index + 1 :]))
    if (
        low < 0
        or high > 9
        or has_decimals
        or place >= len(digits)
        or tokens[index].strip() not in DIGITS
    ):
        return None
    chances = {n: math.exp(p) for n in range(low, high + 1) if (p := digits[place][n]) is not None}
    total = sum(chances.values())
    return sum(n * chance for n, chance in chances.items()) / total if total else None


def _odds(log_yes: float | None, log_no: float | None, tied: bool | None) -> Odds:
    if log_yes is None or log_no is None:
        return Odds(tied=tied)
    odds = log_yes - log_no
    p_yes = math.exp(min(odds, 0)) / (1 + math.exp(-abs(odds)))
    return Odds(p_yes, odds, min(math.exp(log_yes) + math.exp(log_no), 1.0), tied)
