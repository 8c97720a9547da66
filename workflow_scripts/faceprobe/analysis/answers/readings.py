"""Raw answers, read and made small, so that millions of them fit in memory."""

import polars as pl

from faceprobe.migrations import ODDS_OF_ANOTHER_WORD
from faceprobe.tables.columns import NUMBER, TEXT
from faceprobe.tables.schemas import FAILED

# What may stand in for the log-odds: a rating less the scale's midpoint, or a confidence that has
# the verdict's sign. A level of confidence, such as 1 to 5, is no probability.
GRADED = RATING, CONFIDENCE, LEVEL = "rating", "confidence", "level of confidence"
READINGS = ["yes", "no", "refusal", "unclear"]
LARGEST_LOG_ODDS = 750  # Stands for a probability of exactly 0 or 1, beyond any other float's.


def read_out(read: pl.DataFrame) -> pl.DataFrame:
    """From answers `with_readings`, which say whether each was `settled`."""
    odds = pl.coalesce(
        pl.col("log_odds").fill_nan(None), (pl.col("p_yes") / (1 - pl.col("p_yes"))).log()
    )
    ends = pl.col("rating_scale").str.split(" to ").cast(pl.List(NUMBER))
    written = pl.col("rating")
    rating = (
        pl.when(written.is_not_null()).then(pl.coalesce("mean_rating", written)) - ends.list.mean()
    )
    # The mean of the digits' probabilities decides only where the text is at the midpoint.
    leaning = pl.when(rating > 0).then(pl.lit("yes")).when(rating < 0).then(pl.lit("no"))
    reading = pl.coalesce(pl.when(pl.col("reading") == "unclear").then(leaning), "reading")
    sign = reading.replace_strict({"yes": 1, "no": -1}, default=None, return_dtype=NUMBER)
    sure, level = pl.col("with_confidence"), pl.col("confidence_level")
    graded = (
        pl.when(ends.is_not_null())
        .then(pl.lit(RATING))
        .when(sure & level.is_not_null().any())
        .then(pl.lit(LEVEL))
        .when(sure)
        .then(pl.lit(CONFIDENCE))
    )
    evidence = (
        pl.when(ends.is_not_null())
        .then(rating)
        .when(sure)  # At a level of 0, the verdict still counts.
        .then(sign * pl.coalesce(level + 1, "confidence", "stated_confidence"))
        # The odds of the "No" in "No, I cannot" are not those of a verdict.
        .when(pl.col("reading") != "refusal", ~ODDS_OF_ANOTHER_WORD)
        .then(odds.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS))
    )
    given = pl.coalesce("mean_rating", "confidence", level, odds)
    return read.select(
        pl.col("probe", "item", "question", "variant", "observer").cast(pl.Categorical),
        pl.col("seed", "repeat").cast(pl.Int32),
        "settled",
        reading=reading.cast(pl.Categorical),
        evidence=evidence,
        graded=graded.cast(pl.Categorical),
        cut_off=pl.col("finish_reason").eq_missing("length"),
        failed=pl.col("finish_reason").eq_missing(FAILED),
        tied=pl.coalesce("tied", odds == 0, False),
        # It stands for the text and its odds as they were given, in the digest of the answers.
        checksum=pl.col("checksum")
        ^ given.cast(pl.Float32).fill_null(0).reinterpret(dtype=pl.UInt32),
    )


def reading_counts(readings: pl.DataFrame) -> pl.DataFrame:
    return readings.group_by(pl.col("probe").cast(TEXT), maintain_order=True).agg(
        pl.len().alias("answers"),
        *(pl.col("reading").eq(reading).sum().alias(reading) for reading in READINGS),
        pl.col("cut_off").sum(),
    )
