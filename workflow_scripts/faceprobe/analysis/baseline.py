"""The embedder as a responder: it says "same" where the cosine reaches its threshold."""

import polars as pl

from faceprobe.base.schemas import ANSWERS, TEXT


def embedder_answers(pairs: pl.DataFrame) -> pl.DataFrame:
    """Its identity answers, to be scored as any model's. There are none without a threshold."""
    said = pairs.filter(pl.col("threshold").is_not_null()).select(
        model=pl.col("embedder").fill_null("Embedder"),
        probe=pl.lit("identity"),
        item="pair_id",
        text=(pl.col("cosine") >= pl.col("threshold")).replace_strict(
            {True: "Yes", False: "No"}, default="", return_dtype=TEXT
        ),
    )
    return pl.concat([pl.DataFrame(schema=ANSWERS.columns), said], how="diagonal")
