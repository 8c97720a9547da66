"""The paper's own figures, to stand beside those of the same models."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from faceprobe.base.models import catalogue
from faceprobe.report.cells import Table

FIGURES = Path(__file__).with_name("published.csv")  # Its Tables 1 to 4.
MODELS = {
    "InternVL3-8B": "InternVL",
    "Llama-3.2-11B-Vision": "Llama",
    "LLaVA-OneVision-1.5-8B": "LLaVA",
    "Molmo-7B-O": "Molmo",
    "Qwen2.5-VL-7B": "Qwen",
}
BIAS = {"H": "hit_rate", "FA": "false_alarm_rate", "d′": "d_prime", "c": "criterion"}
PUBLISHED = "as published"
NOTE = "Published figures are Khoshnoodi and Bargal's, measured on other pairs and questions."


def with_published(table: Table, checkpoints: Mapping[str, str | None]) -> Table:
    """A row after each of the paper's models, known by its checkpoint or else by its name."""
    figures = pl.read_csv(FIGURES, infer_schema=False).rows_by_key(
        ["table", "model"], named=True, unique=True
    )
    by_checkpoint = {catalogue()[name]["checkpoint"]: short for name, short in MODELS.items()}
    metric = table.name.removesuffix("_intervals")
    rows = []
    for row in table.rows:
        rows.append(row)
        checkpoint = checkpoints.get(row[0])
        if not (model := by_checkpoint.get(checkpoint) if checkpoint else MODELS.get(row[0])):
            continue
        if metric == "bias":
            rows.append([PUBLISHED, *(figures[BIAS[c], model]["All"] for c in table.header[1:])])
        else:
            rows.append([PUBLISHED, *(figures[metric, model].get(c, "") for c in table.header[1:])])
    return replace(table, rows=rows, notes=table.notes + [NOTE] * (len(rows) > len(table.rows)))
