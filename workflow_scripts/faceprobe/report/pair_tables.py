"""Tables on the pairs themselves: what they are, the unflagged ones alone, and the embedder."""

from dataclasses import replace

import polars as pl

from faceprobe.base.config import Scoring
from faceprobe.report.paper_tables import Table, paper_tables


def pairs_table(composition: list[list[str]]) -> Table:
    note = "A flag is a suspicion, counted among the pairs on which its check could be made."
    return Table("pairs", "The pairs", composition[0], composition[1:], [note])


def unflagged_tables(metrics: pl.DataFrame, pairs: pl.DataFrame, settings: Scoring) -> list[Table]:
    return [
        replace(table, name=f"{table.name}_unflagged", title=f"{table.title}, unflagged pairs only")
        for table in paper_tables(metrics, pairs, settings)
    ]


def baseline_table(metrics: pl.DataFrame, pairs: pl.DataFrame) -> Table:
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
