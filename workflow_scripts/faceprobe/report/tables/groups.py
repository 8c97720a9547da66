"""Groups of people as tables. No number mixes setups, since groups differ in that mix."""

import polars as pl

from faceprobe.analysis.comparisons.groups import has_one_contrast
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.one_model import SMALL
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import (
    INTERVALS,
    Cell,
    Number,
    Row,
    Table,
    count,
    in_unit,
    marked,
    p_value,
    with_interval,
)
from faceprobe.report.text.phrases import of_a_group

RATES = {True: "hit_rate", False: "false_alarm_rate"}  # By truth.
OF_A_CONTRAST = ["d_prime", "criterion", "auc"]
COMPARED = {"false_match_rate": "FA", "false_non_match_rate": "1 - H"}


def group_tables(scored: Scored) -> list[Table]:
    return [_groups(scored), _differences(scored)]


def rates_by_setup(scored: Scored) -> dict[str, pl.DataFrame]:
    """The groups' rows for H and FA in each setup, by their column's name."""
    return {
        f"{METRICS[metric].label} in {setup}": scored["groups"].filter(setup=setup, metric=metric)
        for setup in scored.setups[scored.main_setup]
        for truth, metric in RATES.items()
        if truth in scored.pairs_of(setup)["same_identity"]
    }


def measure_of(difference: Row) -> str:
    """Of a row of group_differences.csv."""
    metric, setup = difference["metric"], difference["setup"]
    if metric in COMPARED:
        return f"{COMPARED[metric]} in {setup}" if setup else COMPARED[metric]
    return str(METRICS[metric].label)


def _groups(scored: Scored) -> Table:
    parts, pooled, key = rates_by_setup(scored), scored.main("groups"), ["model", "column", "group"]
    if has_one_contrast(scored.pairs_of(scored.main_setup)):
        parts |= {METRICS[name].label: pooled.filter(metric=name) for name in OF_A_CONTRAST}
    columns = [each.rows_by_key(key, named=True, unique=True) for each in parts.values()]
    rows: list[list[Cell]] = []
    for model, column, group, size in pooled.filter(metric="accuracy").select(*key, "n").rows():
        found = (each.get((model, column, group)) for each in columns)
        rows.append([model, of_a_group(column, group), count(size), *map(_cell, found)])
    notes = [
        'H is the share of "same" verdicts on one person, and FA that on two. Each setup has its '
        "own, since groups can differ in their mix of setups.",
        INTERVALS,
    ]
    header, pairs = ["Model", "Group", "Pairs", *parts], scored.on(scored.main_setup)
    return Table("groups", "Results by group", pairs, header, rows, notes, labels=2)


def _cell(row: Row | None) -> Number:
    if row and 0 < row["n"] < SMALL:
        return marked(with_interval(row), {"reason": f"it rests on under {SMALL} pairs"})
    return with_interval(row)


def _differences(scored: Scored) -> Table:
    rows: list[list[Cell]] = [
        [
            row["model"],
            " against ".join(of_a_group(row["column"], row[g]) for g in ("group_a", "group_b")),
            measure_of(row),
            *(Number(in_unit(row[name])) for name in ("value_a", "value_b")),
            with_interval(row | {"value": row["difference"]}),
            p_value(row["p_holm"]),
        ]
        for row in scored["group_differences"].to_dicts()
    ]
    header = ["Model", "Groups", "Measure", "First", "Second", "Difference", "p, Holm"]
    notes = ["p is corrected for the whole table, and the 95% intervals are not."]
    title = "Differences between groups"
    return Table("group_differences", title, scored.on(), header, rows, notes, labels=3)
