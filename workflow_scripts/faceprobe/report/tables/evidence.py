"""The tables beside the paper's: its own with intervals, the further evidence, and the controls."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import yaml

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.custom import custom_metric
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.metrics.perception import STEADY
from faceprobe.report.tables.cells import (
    MISSING,
    Table,
    dagger,
    main_setups,
    p_value,
    reason_notes,
    rounded,
    setup_sizes,
    with_interval,
)
from faceprobe.report.tables.scorecard import differences_table, psychometric_table
from faceprobe.tables.schemas import ALL

LAYOUTS: dict[str, dict[str, Any]] = yaml.safe_load(
    Path(__file__).with_name("evidence.yaml").read_bytes()
)
OF_THE_PAPER = [f"{name}_intervals" for name in ("accuracy", "agreement", "coherence", "bias")]
INTERVALS = "Brackets hold 95% intervals."


def evidence_tables(results: Mapping[str, pl.DataFrame]) -> list[Table]:
    """All of them. One for which the study has no numbers is empty."""
    if unknown := {metric.table for metric in METRICS.values()} - {None, *LAYOUTS}:
        raise ValueError(f"A metric names the table {unknown.pop()}, which evidence.yaml lacks.")
    sizes = setup_sizes(results["per_pair"].unique("pair_id")["setup"])
    return [
        *(_of_metrics(name, each, results["metrics"], sizes) for name, each in LAYOUTS.items()),
        psychometric_table(results["psychometric"]),
        differences_table(results["group_differences"]),
        _comparisons(results["comparisons"]),
        _regions(results["per_region"]),
        _questions(results["per_question"]),
        _groups(results["groups"]),
        _readings(results["readings"]),
    ]


class _Column(NamedTuple):
    label: str
    metric: Metric
    setup: str = ALL


def _known(metrics: pl.DataFrame) -> dict[str, Metric]:
    """Any that is not built in is the user's own."""
    names = metrics["metric"].unique(maintain_order=True)
    return METRICS | {name: custom_metric(name) for name in names if name not in METRICS}


def _columns(name: str, layout: dict[str, Any], metrics: pl.DataFrame) -> list[_Column]:
    known = _known(metrics)
    own = [metric.name for metric in known.values() if metric.table == name]
    if layout.get("by_setup"):
        [only] = own
        return [_Column(s, METRICS[only], s) for s in [*main_setups(metrics["setup"]), ALL]]
    names = [
        each for each in dict.fromkeys(layout.get("first", []) + own) if each in metrics["metric"]
    ]
    labels, setup = layout.get("labels", {}), layout.get("setup", ALL)
    names = names if setup in metrics["setup"] else []
    return [_Column(labels.get(n, known[n].label), known[n], setup) for n in names]


def _of_metrics(
    name: str, layout: dict[str, Any], metrics: pl.DataFrame, sizes: Mapping[str, int]
) -> Table:
    columns = _columns(name, layout, metrics)
    shown = metrics.filter(pl.col("metric").is_in([column.metric.name for column in columns]))
    found = {(row["model"], row["setup"], row["metric"]): row for row in shown.to_dicts()}
    own = [metric.name for metric in _known(metrics).values() if metric.table == name]
    having = metrics.filter(pl.col("metric").is_in(own)) if own else metrics
    models = having["model"].unique(maintain_order=True).to_list()
    grid = [[found.get((model, c.setup, c.metric.name)) for c in columns] for model in models]
    rows = [
        [model, *map(_cell, cells, (column.metric for column in columns))]
        for model, cells in zip(models, grid, strict=True)
    ]
    labelled = [(row, c.label) for cells in grid for row, c in zip(cells, columns, strict=True)]
    about = layout.get("notes", {})
    notes = [
        *filter(None, [layout.get("note"), *(about.get(c.metric.name) for c in columns)]),
        f"{_sizes(columns, sizes)} {INTERVALS}",
        *reason_notes((row, label) for row, label in labelled if row),
        *[f"{MISSING} with no other reason: it was not asked."] * any(not r for r, _ in labelled),
    ]
    header = [c.label if layout.get("by_setup") else headed(c.label, c.metric) for c in columns]
    return Table(
        name,
        layout["title"],
        ["Model", *header],
        rows,
        notes,
        [{"model": model} for model in models],
        [{"setup": column.setup, "metric": column.metric.name} for column in columns],
    )


def _sizes(columns: list[_Column], sizes: Mapping[str, int]) -> str:
    counts = {column.setup: sizes.get(column.setup, 0) for column in columns}
    if len(counts) == 1:
        return f"N = {sum(counts.values()):,} pairs."
    return f"Pairs: {', '.join(f'{setup} {count:,}' for setup, count in counts.items())}."


def headed(label: str, metric: Metric) -> str:
    return f"{label} (%)" if metric.unit == "percent" else label


def _cell(row: Mapping[str, Any] | None, metric: Metric) -> str:
    if row and metric.unit == "p":
        text = p_value(row["value"])
    else:
        text = with_interval(row, metric.unit == "percent")
    return text + dagger(row)


def _comparisons(table: pl.DataFrame) -> Table:
    pooled = table.filter(setup=ALL)
    rows = [
        [f"{a} against {b}", rounded(difference, 1, 100), p_value(p), p_value(holm)]
        for a, b, difference, p, holm in pooled.select(
            "model_a", "model_b", "difference", "p_value", "p_holm"
        ).rows()
    ]
    header = ["Models", "Difference in accuracy (points)", "p", "p, Holm"]
    notes = [f"By the {test} test, on the same pairs." for test in pooled["test"].unique()]
    return Table("comparisons", "Models compared", header, rows, notes)


def _readings(table: pl.DataFrame) -> Table:
    header = ["Model", "Probe", "Answers", "Yes", "No", "Refused", "Unclear", "Cut off"]
    note = "An answer that the token limit cut off is also counted under its reading."
    rows = [list(map(str, row)) for row in table.rows()]
    return Table("readings", "How the answers read", header, rows, [note])


def _regions(table: pl.DataFrame) -> Table:
    found = table.rows_by_key(["region", "model"], named=True, unique=True)
    models = table["model"].unique(maintain_order=True).to_list()
    rows = [
        [region, *(with_interval(found.get((region, model))) for model in models)]
        for region in table["region"].unique(maintain_order=True)
    ]
    note = (
        "The AUC of agreement on a region's questions, for one person against two. Chance is 0.5."
    )
    return Table("regions", "Facial regions", ["Region", *models], rows, [note, INTERVALS])


def _wide(
    table: pl.DataFrame, keys: list[str], percent: Mapping[str, bool]
) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """For each key: its cells, with a column for each metric, and the first metric's row."""
    for key, part in table.partition_by(keys, as_dict=True).items():
        found = part.rows_by_key("metric", named=True, unique=True)
        cells = [with_interval(found.get(metric), each) for metric, each in percent.items()]
        yield [*map(str, key), *cells], found[next(iter(percent))]


def _questions(table: pl.DataFrame) -> Table:
    header, percent = ["Yes (%)", "AUC"], {"yes_rate": True, "auc": False}
    if "balanced_accuracy" in table["metric"]:
        header.append("Balanced accuracy on the label (%)")
        percent["balanced_accuracy"] = True
    rows = [
        [*cells, STEADY if first["reason"] == STEADY else ""]
        for cells, first in _wide(table, ["model", "question"], percent)
    ]
    note = "The AUC is of agreement on that question, for one person against two. Chance is 0.5."
    return Table(
        "questions", "Questions", ["Model", "Question", *header, "Note"], rows, [note, INTERVALS]
    )


def _groups(table: pl.DataFrame) -> Table:
    metrics = [METRICS[name] for name in ("accuracy", "d_prime", "criterion", "auc")]
    header = [headed(metric.label, metric) for metric in metrics]
    percent = {metric.name: metric.unit == "percent" for metric in metrics}
    pooled = table.filter(setup=ALL).with_columns(group=pl.format("{} = {}", "column", "group"))
    rows = [
        [*cells, f"{first['n']}{', small' if first['small'] else ''}"]
        for cells, first in _wide(pooled, ["model", "group"], percent)
    ]
    note = "Unless the pairs are balanced, groups also differ in their mix of setups."
    return Table(
        "groups", "Results by group", ["Model", "Group", *header, "Pairs"], rows, [note, INTERVALS]
    )
