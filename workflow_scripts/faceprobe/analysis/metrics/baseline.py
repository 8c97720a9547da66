"""The embedder as a responder: it says "same" where the cosine reaches its threshold."""

import polars as pl

from faceprobe.analysis.answers.readings import compact_readings
from faceprobe.probes.readings import with_readings
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import ANSWERS


def embedder_readings(pairs: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Returns each embedder's verdicts, by its name, in the form of a model's readings.

    A pair without a threshold gets no verdict.
    """
    reaches_threshold = pl.col("cosine") >= pl.col("threshold")
    verdicts = pairs.filter(pl.col("threshold").is_not_null()).select(
        model=pl.col("embedder").fill_null("Embedder"),
        probe=pl.lit("identity"),
        item="pair_id",
        text=reaches_threshold.replace_strict(
            {True: "Yes", False: "No"}, default="", return_dtype=TEXT
        ),
        log_odds="cosine",  # Only the order of the log-odds is used.
    )
    answers = pl.concat([pl.DataFrame(schema=ANSWERS.columns), verdicts], how="diagonal")
    answers = with_readings(answers).with_columns(settled=False)
    return {
        name: compact_readings(answers.filter(model=name))
        for name in answers["model"].unique().sort()
    }
