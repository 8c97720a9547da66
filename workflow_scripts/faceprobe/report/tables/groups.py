"""Groups of people as tables. No number mixes setups, since groups differ in that mix."""

import polars as pl

from faceprobe.analysis.comparisons.groups import has_one_contrast
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.one_model import SMALL
from faceprobe.report.scored import Pool, Scored
from faceprobe.report.tables.cells import (
    INTERVALS,
    Number,
    Row,
    in_unit,
    marked,
    p_value,
    with_interval,
)
from faceprobe.report.tables.layout import Column, Layout, count_column
from faceprobe.report.text.phrases import of_a_group
from faceprobe.tables.columns import TEXT

RATES = {True: "hit_rate", False: "false_alarm_rate"}  # By truth.
OF_A_CONTRAST = ["d_prime", "criterion", "auc"]
COMPARED = {"false_match_rate": "FA", "false_non_match_rate": "1 - H"}


def measure_of(difference: Row) -> str:
    """Names the measure in a row of group_differences.csv."""
    metric, setup = difference["metric"], difference["setup"]
    if metric in COMPARED:
        return f"{COMPARED[metric]} in {setup}" if setup else COMPARED[metric]
    return str(METRICS[metric].label)


def _groups(scored: Scored) -> pl.DataFrame:
    rows = scored["groups"].filter(
        pl.col("setup").is_in([scored.main_setup, *scored.setups[scored.main_setup]])
    )
    names = [of_a_group(column, group) for column, group in rows["column", "group"].rows()]
    return rows.with_columns(group=pl.Series(names, dtype=TEXT))


def _group_columns(scored: Scored) -> list[Column]:
    pooled = scored.main_setup
    columns = [count_column("Pairs", setup=pooled, metric="accuracy")]
    columns += [
        Column(f"{METRICS[metric].label} in {setup}", {"setup": setup, "metric": metric}, _cell)
        for setup in scored.setups[pooled]
        for truth, metric in RATES.items()
        if truth in scored.pairs_of(setup)["same_identity"]
    ]
    if has_one_contrast(scored.pairs_of(pooled)):
        columns += [
            Column(METRICS[metric].label, {"setup": pooled, "metric": metric}, _cell)
            for metric in OF_A_CONTRAST
        ]
    return columns


def _cell(row: Row) -> Number:
    if 0 < row["n"] < SMALL:
        return marked(with_interval(row), {"reason": f"it rests on under {SMALL} pairs"})
    return with_interval(row)


def _differences(scored: Scored) -> pl.DataFrame:
    tests = scored["group_differences"]
    groups = [
        " against ".join(of_a_group(row["column"], row[side]) for side in ("group_a", "group_b"))
        for row in tests.to_dicts()
    ]
    return tests.with_columns(
        groups=pl.Series(groups, dtype=TEXT),
        measure=pl.Series(map(measure_of, tests.to_dicts()), dtype=TEXT),
        value="difference",
    )


TABLES = [
    Layout(
        "groups",
        "Results by group",
        Pool.MAIN,
        _groups,
        _group_columns,
        [
            'H is the share of "same" verdicts on one person, and FA that on two. Each setup has '
            "its own, since groups can differ in their mix of setups.",
            INTERVALS,
        ],
        labels={"Model": "model", "Group": "group"},
        file=None,
        section="groups",
    ),
    Layout(
        "group_differences",
        "Differences between groups",
        Pool.SCORECARD,
        _differences,
        [
            Column("First", cell=lambda row: Number(in_unit(row["value_a"]))),
            Column("Second", cell=lambda row: Number(in_unit(row["value_b"]))),
            Column("Difference"),
            Column("p, Holm", cell=lambda row: p_value(row["p_holm"])),
        ],
        ["p is corrected for the whole table, and the 95% intervals are not."],
        labels={"Model": "model", "Groups": "groups", "Measure": "measure"},
        file=None,
        section="groups",
        is_folded=True,
    ),
]
