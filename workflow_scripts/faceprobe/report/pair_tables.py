"""Tables on the pairs themselves: what they are, the unflagged ones alone, and the embedder."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from faceprobe.base.config import Scoring
from faceprobe.base.schemas import UNFLAGGED
from faceprobe.report.cells import Table
from faceprobe.report.paper_tables import paper_tables


def composition_table(composition: list[list[str]]) -> Table:
    note = "A flag is a suspicion, counted among the pairs on which its check could be made."
    return Table("pairs", "What the setups hold", composition[0], composition[1:], [note])


def pair_tables(
    results: Mapping[str, pl.DataFrame], pairs: pl.DataFrame, composition: list[list[str]]
) -> list[Table]:
    tables = [composition_table(composition)]
    if 0 < pairs.filter(UNFLAGGED).height < pairs.height:
        tables += unflagged_tables(results, pairs, Scoring())[:1]
    if not results["baseline"].is_empty():
        tables.append(_baseline(results["baseline"], pairs))
    return tables


def unflagged_tables(
    results: Mapping[str, pl.DataFrame], pairs: pl.DataFrame, settings: Scoring
) -> list[Table]:
    return [
        replace(table, name=f"{table.name}_unflagged", title=f"{table.title}, unflagged pairs only")
        for table in paper_tables(results["metrics_unflagged"], pairs.filter(UNFLAGGED), settings)
    ]


def _baseline(metrics: pl.DataFrame, pairs: pl.DataFrame) -> Table:
    accuracy, *_ = paper_tables(metrics, pairs, Scoring())
    thresholds = ", ".join(f"{value:.2f}" for value in pairs["threshold"].drop_nulls().unique())
    notes = [f'It says "same" from a cosine of {thresholds}, which was fitted to this dataset.']
    if "ready-made" not in pairs["strategy"]:
        notes.append(
            "Pairs chosen by their cosine are stacked against this embedder where they are hard, "
            "and so against any model that sees as it does."
        )
    title = "The embedder as a baseline: accuracy (%)"
    return Table("baseline", title, ["Embedder", *accuracy.header[1:]], accuracy.rows, notes)
