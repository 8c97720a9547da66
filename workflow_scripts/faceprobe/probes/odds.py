"""How likely yes was against no, at the token that decided an answer's reading."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from faceprobe.probes.reading import with_readings
from faceprobe.tables.columns import FLAG, NUMBER


class Odds(NamedTuple):
    p_yes: float | None = None
    log_odds: float | None = None
    yes_no_mass: float | None = None
    tied: bool | None = None  # Whether the vocabulary's order, and not the model, chose the word.


def with_odds(answers: pl.DataFrame) -> pl.DataFrame:
    """From answers as they are stored, with an entry for each token."""
    read = with_readings(answers).select("text", "reading", "at", "tokens")
    steps = answers.select("log_yes", "log_no", "tied")
    odds = [
        Odds() if index is None else _odds(yes[index], no[index], tied[index] if tied else None)
        for index, (yes, no, tied) in zip(
            (deciding_token(*row) for row in read.iter_rows()), steps.iter_rows(), strict=True
        )
    ]
    schema = dict.fromkeys(Odds._fields, NUMBER) | {"tied": FLAG}
    return answers.with_columns(pl.DataFrame(odds, schema, orient="row"))


def deciding_token(text: str, reading: str, at: int | None, tokens: Sequence[str]) -> int | None:
    """The word is counted from the end, since a server's tokens may leave out its reasoning."""
    if at is None:
        return None
    word = text[at : at + len(reading)]
    before, *after = "".join(tokens).rsplit(word, text.count(word, at))
    if len(after) < text.count(word, at):
        return None
    index = next(i for i, end in enumerate(accumulate(map(len, tokens))) if end > len(before))
    return index if tokens[index].strip() == word else None


def _odds(log_yes: float | None, log_no: float | None, tied: bool | None) -> Odds:
    if log_yes is None or log_no is None:
        return Odds(tied=tied)
    odds = log_yes - log_no
    p_yes = math.exp(min(odds, 0)) / (1 + math.exp(-abs(odds)))
    return Odds(p_yes, odds, min(math.exp(log_yes) + math.exp(log_no), 1.0), tied)
