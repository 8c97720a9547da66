"""How likely yes was against no, or each rating, at the token that decided a reading."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from faceprobe.probes.readings import with_readings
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
    """Adds the columns of `Odds` to stored answers, which have log-probabilities for each token."""
    # The deciding word is "yes" or "no", or else a rating's first character.
    word_length = pl.when(pl.col("rating").is_null()).then(pl.col("reading").str.len_chars())
    readings = with_readings(answers).with_columns(word_length=word_length.fill_null(1))
    rows = readings.select(
        "text",
        "word_length",
        "at",
        "tokens",
        "log_yes",
        "log_no",
        "tied",
        "rating_scale",
        "log_digits",
    ).iter_rows()
    odds = []
    for text, length, at, tokens, log_yes, log_no, tied, scale, log_digits in rows:
        index = deciding_token(text, length, at, tokens)
        if index is None:
            odds.append(Odds())
        elif scale:
            odds.append(Odds(mean_rating=_mean_rating(scale, tokens, index, log_digits or [])))
        else:
            odds.append(_yes_no_odds(log_yes[index], log_no[index], tied[index] if tied else None))
    schema = dict.fromkeys(Odds._fields, NUMBER) | {"tied": FLAG}
    return answers.with_columns(pl.DataFrame(odds, schema, orient="row"))


def deciding_token(text: str, length: int, at: int | None, tokens: Sequence[str]) -> int | None:
    """Returns the index of the token that is the word `text[at : at + length]`, if one token is.

    The word's occurrences are counted from the end of the text, since a server's tokens may leave
    out the reasoning at its start.
    """
    if at is None:
        return None
    word = text[at : at + length]
    occurrences = text.count(word, at)
    before_word, *later_pieces = "".join(tokens).rsplit(word, occurrences)
    if len(later_pieces) < occurrences:
        return None
    token_ends = accumulate(map(len, tokens))
    index = next(i for i, end in enumerate(token_ends) if end > len(before_word))
    # Tokenizers mark a leading space with one of these two characters.
    return index if tokens[index].strip().lstrip("▁Ġ") == word else None


def _mean_rating(
    scale: str, tokens: Sequence[str], index: int, log_digits: Sequence[Sequence[float | None]]
) -> float | None:
    """Returns the mean of the scale's ratings, weighted by their probabilities at token `index`.

    `log_digits` has the log-probabilities of 0 to 9 for each token that is a digit. The result is
    None unless one digit is the whole rating: the 1 of a scale to 10 may go on, as may 4.5.
    """
    low, high = ends_of(scale)
    has_decimals = re.match(r"[.,]\d", "".join(tokens[index + 1 :]))
    if low < 0 or high > 9 or has_decimals or tokens[index].strip() not in DIGITS:
        return None
    earlier_digits = sum(token.strip() in DIGITS for token in tokens[:index])
    if earlier_digits >= len(log_digits):
        return None
    probabilities = {}
    for rating in range(low, high + 1):
        log_probability = log_digits[earlier_digits][rating]
        if log_probability is not None:
            probabilities[rating] = math.exp(log_probability)
    total = sum(probabilities.values())
    if not total:
        return None
    return sum(rating * probability for rating, probability in probabilities.items()) / total


def _yes_no_odds(log_yes: float | None, log_no: float | None, tied: bool | None) -> Odds:
    """Returns the odds of yes against no, from the log-probabilities of the two words."""
    if log_yes is None or log_no is None:
        return Odds(tied=tied)
    log_odds = log_yes - log_no
    # This is the logistic function, in a form that cannot overflow.
    p_yes = math.exp(min(log_odds, 0)) / (1 + math.exp(-abs(log_odds)))
    yes_no_mass = min(math.exp(log_yes) + math.exp(log_no), 1.0)
    return Odds(p_yes, log_odds, yes_no_mass, tied)
