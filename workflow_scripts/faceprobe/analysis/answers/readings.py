"""Raw answers, read and made small, so that millions of them fit in memory."""

import polars as pl

from faceprobe.migrations import ODDS_OF_ANOTHER_WORD
from faceprobe.tables.columns import TEXT

READINGS = ["yes", "no", "refusal", "unclear"]
LARGEST_LOG_ODDS = 750  # Stands for a probability of exactly 0 or 1, beyond any other float's.


def read_out(read: pl.DataFrame) -> pl.DataFrame:
    """From answers `with_readings`, which say whether each was `settled`."""
    odds = pl.coalesce(
        pl.col("log_odds").fill_nan(None), (pl.col("p_yes") / (1 - pl.col("p_yes"))).log()
    )
    return read.select(
        pl.col("probe", "item", "question", "variant", "reading").cast(pl.Categorical),
        "settled",
        # The odds of the "No" in "No, I cannot" are not those of a verdict.
        log_odds=pl.when(pl.col("reading") != "refusal", ~ODDS_OF_ANOTHER_WORD).then(
            odds.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
        ),
        cut_off=pl.col("finish_reason").eq_missing("length"),
        tied=pl.coalesce("tied", odds == 0, False),
        # It stands for the text and its odds as they were given, in the digest of the answers.
        checksum=pl.col("checksum")
        ^ odds.cast(pl.Float32).fill_null(0).reinterpret(dtype=pl.UInt32),
    )


def reading_counts(readings: pl.DataFrame) -> pl.DataFrame:
    return readings.group_by(pl.col("probe").cast(TEXT), maintain_order=True).agg(
        pl.len().alias("answers"),
        *(pl.col("reading").eq(reading).sum().alias(reading) for reading in READINGS),
        pl.col("cut_off").sum(),
    )
