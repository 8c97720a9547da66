"""The tables on the pairs: their groups of people, what they hold, and how the embedder does."""

from functools import partial

import polars as pl

from faceprobe.analysis.comparisons.groups import has_one_contrast
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.one_model import SMALL
from faceprobe.pairs.summary import ALL_PAIRS, CLEAN_PAIRS, FLAGGED_PAIRS, checks_made, composition
from faceprobe.report.scored import PairScope, Scored
from faceprobe.report.tables.cells import (
    INTERVALS,
    Key,
    Number,
    Row,
    in_unit,
    marked,
    p_value,
    with_interval,
)
from faceprobe.report.tables.paper import about_the_setups, setup_columns
from faceprobe.report.tables.spec import ColumnSpec, TableSpec, count_column
from faceprobe.report.text.phrases import of_a_group, of_checks, spaced
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import in_all

RATES = {True: "hit_rate", False: "false_alarm_rate"}  # By whether a pair shows one person.
OF_A_CONTRAST = ["d_prime", "criterion", "auc"]
COMPARED = {"false_match_rate": "FA", "false_non_match_rate": "1 - H"}


def measure_of(difference: Row) -> str:
    """Names the measure in a row of group_differences.csv."""
    metric, setup = difference["metric"], difference["setup"]
    if metric in COMPARED:
        return f"{COMPARED[metric]} in {setup}" if setup else COMPARED[metric]
    return str(METRICS[metric].label)


def _group_results(scored: Scored) -> pl.DataFrame:
    """Returns each group's results on the main pairs, with the groups named in words."""
    rows = scored["groups"].filter(
        pl.col("setup").is_in([scored.main_setup, *scored.setups[scored.main_setup]])
    )
    names = [of_a_group(column, group) for column, group in rows["column", "group"].rows()]
    return rows.with_columns(group=pl.Series(names, dtype=TEXT))


def _group_columns(scored: Scored) -> list[ColumnSpec]:
    """Returns a column for each setup's rate, and for d′, c and the AUC where they can be pooled.

    A rate never mixes setups, since groups differ in their mix of them.
    """
    pooled = scored.main_setup
    columns = [count_column("Pairs", setup=pooled, metric="accuracy")]
    columns += [
        ColumnSpec(
            f"{METRICS[metric].label} in {setup}", {"setup": setup, "metric": metric}, _group_cell
        )
        for setup in scored.setups[pooled]
        for truth, metric in RATES.items()
        if truth in scored.pairs_of(setup)["same_identity"]
    ]
    if has_one_contrast(scored.pairs_of(pooled)):
        columns += [
            ColumnSpec(METRICS[metric].label, {"setup": pooled, "metric": metric}, _group_cell)
            for metric in OF_A_CONTRAST
        ]
    return columns


def _group_cell(row: Row) -> Number:
    """Returns a group's result, with a † if it rests on few pairs."""
    if 0 < row["n"] < SMALL:
        return marked(with_interval(row), {"reason": f"it rests on under {SMALL} pairs"})
    return with_interval(row)


def _group_differences(scored: Scored) -> pl.DataFrame:
    """Returns the tests between groups, with the two groups and the measure named in words."""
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


def _composition(scored: Scored) -> pl.DataFrame:
    """Returns what the setups hold, with a row for each setup and measure."""
    (_, *setups), *lines = composition(scored.pairs)
    rows = [
        (setup, measure, cell)
        for measure, *cells in lines
        for setup, cell in zip(setups, cells, strict=True)
    ]
    return pl.DataFrame(rows, ["setup", "measure", "text"], orient="row")


def _composition_columns(scored: Scored) -> list[ColumnSpec]:
    """Returns a column for each measure, but none for a check that flagged no pair."""
    links: dict[str, Key] = {ALL_PAIRS: {}, CLEAN_PAIRS: {"flagged": "no"}}
    flags = set(scored.pairs["flags"].drop_nulls().str.join(";").item().split(";"))
    links |= {
        measure: {"flagged": check} for check, measure in FLAGGED_PAIRS.items() if check in flags
    }
    return [
        ColumnSpec(
            _composition_heading(measure),
            {"measure": measure},
            lambda row: row["text"],
            links.get(measure),
        )
        for measure in _composition(scored)["measure"].unique(maintain_order=True)
        if measure in links or measure not in FLAGGED_PAIRS.values()
    ]


def _composition_heading(measure: str) -> str:
    """Turns a measure such as "male = 1" into a heading such as "Share male"."""
    column, is_a_share, group = measure.partition(" = ")
    return f"Share {of_a_group(column, group)}" if is_a_share else spaced(measure)


def _composition_notes(scored: Scored) -> list[str]:
    if not (checked := checks_made(scored.pairs)):
        return ["The pairs were not audited."]
    return [f"An audit checked pairs for {of_checks(checked)}. A flag is only a suspicion."]


def _about_all(scored: Scored) -> str:
    sentence = f"On the study's {scored.pairs.height:,} pairs."
    if in_all(scored.pairs).all():
        return sentence
    return f'{sentence} "All" leaves out the ordinary ones.'


def _baseline_notes(scored: Scored) -> list[str]:
    pairs = scored.pairs
    thresholds = ", ".join(f"{value:.2f}" for value in pairs["threshold"].drop_nulls().unique())
    notes = [f'It says "same" from a cosine of {thresholds}, which was fitted to this dataset.']
    if "ready-made" not in pairs["strategy"]:
        notes.append(
            "Pairs chosen by their cosine are stacked against this embedder where they are hard, "
            "and so against any model that sees as it does."
        )
    return [*notes, INTERVALS]


COMPOSITION = TableSpec(
    "pairs",
    "What the setups hold",
    PairScope.EVERY,
    _composition,
    _composition_columns,
    _composition_notes,
    labels={"Setup": "setup"},
    file="{name}",
    section="stimuli",
    is_folded=True,
    about_pairs=_about_all,
    row_link=lambda row: {"setup": row["setup"]},
)
TABLES = [
    TableSpec(
        "groups",
        "Results by group",
        PairScope.MAIN,
        _group_results,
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
    TableSpec(
        "group_differences",
        "Differences between groups",
        PairScope.SCORECARD,
        _group_differences,
        [
            ColumnSpec("First", cell=lambda row: Number(in_unit(row["value_a"]))),
            ColumnSpec("Second", cell=lambda row: Number(in_unit(row["value_b"]))),
            ColumnSpec("Difference"),
            ColumnSpec("p, Holm", cell=lambda row: p_value(row["p_holm"])),
        ],
        ["p is corrected for the whole table, and the 95% intervals are not."],
        labels={"Model": "model", "Groups": "groups", "Measure": "measure"},
        file=None,
        section="groups",
        is_folded=True,
    ),
    COMPOSITION,
    TableSpec(
        "baseline",
        "The embedder as a baseline: accuracy (%)",
        PairScope.SETUPS,
        lambda scored: scored["baseline"],
        partial(setup_columns, "accuracy"),
        _baseline_notes,
        labels={"Embedder": "model"},
        file=None,
        section="stimuli",
        is_folded=True,
        about_pairs=about_the_setups,
    ),
]
