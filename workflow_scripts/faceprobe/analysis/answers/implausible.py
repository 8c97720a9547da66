"""Odds that no model would give: they point to a cache, a mix-up or a server's own sampling."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit

from faceprobe.analysis.answers.readings import LARGEST_LOG_ODDS
from faceprobe.analysis.cautions import NOT_SAMPLED, REPEATED_ODDS, Caution
from faceprobe.inference.draws import TOO_MUCH, evidence_of_greed
from faceprobe.tables.columns import TEXT

FEWEST = 8  # pairs
SHARE = 0.1  # Of the pairs, to have repeated odds.
MARGIN = 5  # How many times more often than is usual among a model's own odds.

A_PARAMETER = r"(\w+) (\d+(?:\.\d+)?)"  # As in "temperature 0.7, top_p 1".
WITH_ODDS = pl.col("evidence").is_not_null() & pl.col("graded").is_null()


def implausible_odds(
    readings: Mapping[str, pl.DataFrame], origins: pl.DataFrame, pairs: pl.DataFrame
) -> Iterator[Caution]:
    odds = {model: _odds_by_pair(each, pairs) for model, each in readings.items()}
    for model, each in odds.items():
        if count := repeated_odds(each["evidence"].to_numpy()):
            text = (
                f"Warning: {model} has exactly the same odds for different pairs, in {count:,} of "
                f"{each.height:,}. A cache that ignores the images does that. Turn it off, and ask "
                "again under a new `revision`."
            )
            yield Caution(REPEATED_ODDS, text, [model])
    yield from _twins(odds, origins)
    yield from _not_sampled(readings, origins)


def repeated_odds(odds: NDArray[np.float64]) -> int:
    """Returns how many pairs' odds repeat beyond what rounding explains, or 0.

    bfloat16 gives many equal odds, but spreads them over neighbouring values, in no order.
    """
    values, counts = np.unique(odds, return_counts=True)
    enough = max(FEWEST, SHARE * len(odds))
    if len(values) < 2:  # A probability of 0 or 1 is only a verdict.
        return len(odds) if len(odds) >= FEWEST and abs(values[0]) < LARGEST_LOG_ODDS else 0
    second, first = np.sort(counts)[-2:]
    if first >= max(enough, MARGIN * second) and not _is_rounded(values, int(counts.argmax())):
        return int(first)
    in_a_row = int((odds[1:] == odds[:-1]).sum())
    by_chance = float(counts @ (counts - 1)) / len(odds)
    is_fine = len(values) > len(odds) / 3  # Else sorted pairs may well have runs of one value.
    return in_a_row if is_fine and in_a_row >= max(enough, MARGIN * by_chance) else 0


def _is_rounded(values: NDArray[np.float64], place: int) -> bool:
    """Tells whether a value may stand for a range: it is a limit, or all have few decimals."""
    in_decimals = (
        np.allclose(each, each.round(2), rtol=0, atol=1e-9) for each in (values, expit(values))
    )
    is_a_limit = place in (0, len(values) - 1) and abs(values[place]) > 4
    return is_a_limit or any(in_decimals)


def _odds_by_pair(readings: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Returns one verdict's odds for each two images, in the order of the pairs."""
    verdicts = readings.filter(WITH_ODDS, probe="identity")
    verdicts = verdicts.select(pl.col("item").cast(TEXT), "evidence").unique("item", keep="first")
    distinct = pairs.unique(["image_a", "image_b"], keep="first", maintain_order=True)
    return distinct.select(item="pair_id").join(verdicts, on="item", maintain_order="left")


def _twins(odds: Mapping[str, pl.DataFrame], origins: pl.DataFrame) -> Iterator[Caution]:
    """Two entries of one checkpoint are expected to agree."""
    alike = defaultdict(list)
    for model, each in odds.items():
        if each["evidence"].n_unique() >= FEWEST:
            alike[tuple(each.rows())].append(model)
    for models in (each for each in alike.values() if len(each) > 1):
        weights = origins.filter(pl.col("model").is_in(models))["checkpoint", "revision", "adapter"]
        if weights.n_unique() > 1 or weights["checkpoint"].has_nulls():
            text = (
                f"Warning: {' and '.join(models)} have the same odds on every pair, so one model "
                "may have answered for all of them."
            )
            yield Caution("same_odds", text, models)


def _not_sampled(readings: Mapping[str, pl.DataFrame], origins: pl.DataFrame) -> Iterator[Caution]:
    sampled = origins.filter(device="server").drop_nulls("sampling")
    for model, words in sampled["model", "sampling"].unique(maintain_order=True).rows():
        sampling = {name: float(value) for name, value in re.findall(A_PARAMETER, words)}
        drawn = readings[model].filter(WITH_ODDS, pl.col("reading").is_in(["yes", "no"]))
        draws = drawn["evidence"], drawn["reading"] == "yes"
        if "temperature" in sampling and evidence_of_greed(*draws, sampling) > TOO_MUCH:
            text = f"Warning: {model} gave the likelier answer far too often for {words}."
            yield Caution(NOT_SAMPLED, text, [model])
