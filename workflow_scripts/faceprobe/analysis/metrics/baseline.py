"""The embedder as a responder: it says "same" where the cosine reaches its threshold."""

import polars as pl

from faceprobe.analysis.answers.readings import read_out
from faceprobe.probes.reading import with_readings
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import ANSWERS


def embedder_readings(pairs: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """By its name, to be scored as a model's are. There are none without a threshold."""
    said = pairs.filter(pl.col("threshold").is_not_null()).select(
        model=pl.col("embedder").fill_null("Embedder"),
        probe=pl.lit("identity"),
        item="pair_id",
        text=(pl.col("cosine") >= pl.col("threshold")).replace_strict(
            {True: "Yes", False: "No"}, default="", return_dtype=TEXT
        ),
        log_odds="cosine",  # Only their order is used.
    )
    answers = pl.concat([pl.DataFrame(schema=ANSWERS.columns), said], how="diagonal")
    answers = with_readings(answers).with_columns(settled=False)
    return {name: read_out(answers.filter(model=name)) for name in answers["model"].unique().sort()}
