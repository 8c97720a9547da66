"""The tables beside the paper's: its own with intervals, the further evidence, and the controls."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from faceprobe.base.schemas import ALL
from faceprobe.report.cells import Table, in_paper_order, p_value, rounded, with_interval

LAYOUTS = Path(__file__).with_name("evidence.yaml")
INTERVALS = "Brackets hold 95% intervals."


def evidence_tables(results: Mapping[str, pl.DataFrame]) -> list[Table]:
    """Those for which the study has any numbers."""
    layouts = yaml.safe_load(LAYOUTS.read_bytes())
    tables = [_of_metrics(name, layout, results["metrics"]) for name, layout in layouts.items()]
    tables += [
        _comparisons(results["comparisons"]),
        _readings(results["readings"]),
        _regions(results["per_region"]),
        _questions(results["per_question"]),
        _groups(results["groups"]),
    ]
    return [table for table in tables if table.rows and len(table.header) > 1]


def _of_metrics(name: str, layout: dict[str, Any], metrics: pl.DataFrame) -> Table:
    if metric := layout.get("by_setup"):
        columns = {setup: (setup, metric) for setup in [*in_paper_order(metrics["setup"]), ALL]}
    else:
        known = set(metrics["metric"])
        columns = {
            header: (ALL, each) for header, each in layout["columns"].items() if each in known
        }
    shown = metrics.filter(pl.col("metric").is_in([each for _, each in columns.values()]))
    found = shown.rows_by_key(["model", "setup", "metric"], named=True, unique=True)
    rows, reasons = [], dict[tuple[str, str], list[str]]()
    for model in metrics["model"].unique(maintain_order=True):
        rows.append([model])
        for header, key in columns.items():
            row = found.get((model, *key))
            if row and key[1].endswith("p_value"):
                rows[-1].append(p_value(row["value"]))
            else:
                rows[-1].append(
                    with_interval(row, "(%)" in (layout["title"] if metric else header))
                )
            if row and row["reason"]:
                rows[-1][-1] += "" if row["value"] is None else "†"
                reasons.setdefault((model, row["reason"]), []).append(header.removesuffix(" (%)"))
    notes = [f"{model}, {', '.join(where)}: {why}." for (model, why), where in reasons.items()]
    return Table(
        name, layout["title"], ["Model", *columns], rows, [layout["note"], INTERVALS, *notes]
    )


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
    table: pl.DataFrame, keys: list[str], metrics: Mapping[str, str]
) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """For each key: its cells, with a column for each metric, and the first metric's row."""
    for key, part in table.partition_by(keys, as_dict=True).items():
        found = part.rows_by_key("metric", named=True, unique=True)
        cells = [with_interval(found.get(each), "(%)" in name) for name, each in metrics.items()]
        yield [*map(str, key), *cells], found[next(iter(metrics.values()))]


def _questions(table: pl.DataFrame) -> Table:
    metrics = {"Yes (%)": "yes_rate", "AUC": "auc"}
    if "balanced_accuracy" in table["metric"]:
        metrics["Balanced accuracy on the label (%)"] = "balanced_accuracy"
    rows = [
        [*cells, "near-constant" if first["reason"] == "near-constant" else ""]
        for cells, first in _wide(table, ["model", "question"], metrics)
    ]
    note = "The AUC is of agreement on that question, for one person against two. Chance is 0.5."
    return Table(
        "questions", "Questions", ["Model", "Question", *metrics, "Note"], rows, [note, INTERVALS]
    )


def _groups(table: pl.DataFrame) -> Table:
    metrics = {"Accuracy (%)": "accuracy", "d′": "d_prime", "c": "criterion", "AUC": "auc"}
    pooled = table.filter(setup=ALL).with_columns(group=pl.format("{} = {}", "column", "group"))
    rows = [
        [*cells, f"{first['n']}{', small' if first['small'] else ''}"]
        for cells, first in _wide(pooled, ["model", "group"], metrics)
    ]
    note = "Unless the pairs are balanced, groups also differ in their mix of setups."
    return Table(
        "groups", "Results by group", ["Model", "Group", *metrics, "Pairs"], rows, [note, INTERVALS]
    )
