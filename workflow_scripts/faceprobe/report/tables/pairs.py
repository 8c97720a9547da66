"""Tables on the pairs themselves: what they are, the unflagged ones alone, and the embedder."""

from dataclasses import replace

import polars as pl

from faceprobe.pairs.summary import ALL_PAIRS, CLEAN_PAIRS, FLAGGED_PAIRS, composition
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Key, Table
from faceprobe.report.tables.paper import paper_tables
from faceprobe.report.text.phrases import of_a_group, spaced
from faceprobe.tables.schemas import UNFLAGGED, in_all


def pair_tables(scored: Scored) -> list[Table]:
    return [composition_table(scored.pairs), *_unflagged(scored), _baseline(scored)]


def composition_table(pairs: pl.DataFrame) -> Table:
    (_, *setups), *rows = composition(pairs)
    note = "A flag is a suspicion, counted among the pairs on which its check could be made."
    keys: dict[str, Key] = {ALL_PAIRS: {}, CLEAN_PAIRS: {"flagged": "no"}}
    keys |= {row: {"flagged": check} for check, row in FLAGGED_PAIRS.items()}
    apart = "" if in_all(pairs).all() else ' "All" leaves out the ordinary ones.'
    return Table(
        "pairs",
        "What the setups hold",
        f"On the study's {pairs.height:,} pairs.{apart}",
        ["", *setups],
        [[_in_words(name), *cells] for name, *cells in rows],
        [note],
        [keys.get(name) for name, *_ in rows],
        [{"setup": setup} for setup in setups],
    )


def _in_words(row: str) -> str:
    column, is_a_share, group = row.partition(" = ")
    return f"Share {of_a_group(column, group)}" if is_a_share else spaced(row)


def _unflagged(scored: Scored) -> list[Table]:
    return [
        replace(
            table,
            name=f"{table.name}_unflagged",
            title=f"{table.title}, unflagged pairs only",
            row_keys=[{**key, "flagged": "no"} for key in filter(None, table.row_keys)],
            number=None,
        )
        for table in paper_tables(
            scored["metrics_unflagged"], scored, scored.pairs.filter(UNFLAGGED)
        )
    ]


def _baseline(scored: Scored) -> Table:
    title, pairs = "The embedder as a baseline: accuracy (%)", scored.pairs
    accuracy, *_ = paper_tables(scored["baseline"], scored)
    thresholds = ", ".join(f"{value:.2f}" for value in pairs["threshold"].drop_nulls().unique())
    notes = [f'It says "same" from a cosine of {thresholds}, which was fitted to this dataset.']
    if "ready-made" not in pairs["strategy"]:
        notes.append(
            "Pairs chosen by their cosine are stacked against this embedder where they are hard, "
            "and so against any model that sees as it does."
        )
    header = ["Embedder", *accuracy.header[1:]]
    return Table("baseline", title, accuracy.pairs, header, accuracy.rows, notes)
