"""Tables on the pairs themselves: what they are, the unflagged ones alone, and the embedder."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from faceprobe.config.study import Scoring
from faceprobe.pairs.summary import ALL_PAIRS, CLEAN_PAIRS, FLAGGED_PAIRS, composition
from faceprobe.report.tables.cells import Key, Table
from faceprobe.report.tables.paper import paper_tables
from faceprobe.tables.schemas import UNFLAGGED


def composition_table(pairs: pl.DataFrame) -> Table:
    (_, *setups), *rows = composition(pairs)
    note = "A flag is a suspicion, counted among the pairs on which its check could be made."
    keys: dict[str, Key] = {ALL_PAIRS: {}, CLEAN_PAIRS: {"flagged": "no"}}
    keys |= {row: {"flagged": check} for check, row in FLAGGED_PAIRS.items()}
    return Table(
        "pairs",
        "What the setups hold",
        ["", *setups],
        rows,
        [note],
        [keys.get(name) for name, *_ in rows],
        [{"setup": setup} for setup in setups],
    )


def pair_tables(results: Mapping[str, pl.DataFrame], pairs: pl.DataFrame) -> list[Table]:
    tables = [composition_table(pairs)]
    if 0 < pairs.filter(UNFLAGGED).height < pairs.height:
        tables += unflagged_tables(results, pairs, Scoring())[:1]
    return [*tables, _baseline(results["baseline"], pairs)]


def unflagged_tables(
    results: Mapping[str, pl.DataFrame], pairs: pl.DataFrame, settings: Scoring
) -> list[Table]:
    return [
        replace(
            table,
            name=f"{table.name}_unflagged",
            title=f"{table.title}, unflagged pairs only",
            row_keys=[{**key, "flagged": "no"} for key in filter(None, table.row_keys)],
        )
        for table in paper_tables(
            results["metrics_unflagged"], pairs.filter(UNFLAGGED), settings, as_printed=False
        )
    ]


def _baseline(metrics: pl.DataFrame, pairs: pl.DataFrame) -> Table:
    title = "The embedder as a baseline: accuracy (%)"
    if metrics.is_empty():
        return Table("baseline", title, [], [], [])
    accuracy, *_ = paper_tables(metrics, pairs, Scoring())
    thresholds = ", ".join(f"{value:.2f}" for value in pairs["threshold"].drop_nulls().unique())
    notes = [f'It says "same" from a cosine of {thresholds}, which was fitted to this dataset.']
    if "ready-made" not in pairs["strategy"]:
        notes.append(
            "Pairs chosen by their cosine are stacked against this embedder where they are hard, "
            "and so against any model that sees as it does."
        )
    return Table("baseline", title, ["Embedder", *accuracy.header[1:]], accuracy.rows, notes)
