"""Where one answer to a request is shown, that of a panel or of seeds is their majority's."""

import polars as pl

from faceprobe.analysis.answers.pair_sets import MEMBERS_NAME, is_pooled
from faceprobe.tables.columns import COUNT, TEXT


def _most(column: str, one: str, other: str) -> pl.Expr:
    lead = pl.col(column).eq(one).sum().cast(COUNT) - pl.col(column).eq(other).sum()
    tied = pl.when(pl.col(column).eq("refusal").all()).then(pl.lit("refusal"))
    chosen = pl.when(lead > 0).then(pl.lit(one)).when(lead < 0).then(pl.lit(other))
    return pl.coalesce(chosen, tied, pl.lit("unclear")).alias(column)


def by_majority(readings: pl.DataFrame) -> pl.DataFrame:
    """The text has a line for each trial."""
    if not is_pooled(readings):
        return readings
    readings = readings.with_columns(pl.col(pl.Categorical).cast(TEXT))
    lines = pl.concat_str(MEMBERS_NAME.replace("", None), "text", separator=": ", ignore_nulls=True)
    requests = readings.with_columns(text=lines).group_by("probe", "item", "question", "variant")
    return requests.agg(_most("reading", "yes", "no"), pl.col("text").str.join("\n"))


def by_pair(per_pair: pl.DataFrame) -> pl.DataFrame:
    if not is_pooled(per_pair):
        return per_pair
    return per_pair.group_by("model", "pair_id", maintain_order=True).agg(
        _most("verdict", "same", "different"),
        pl.col("agreed", "compared").mean().round().cast(COUNT),
        pl.col("shown").any(),
        coherent=pl.col("coherent").mean() >= 0.5,
    )
