"""The paper's own figures, to stand beside those of the same models."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from faceprobe.config.models import catalogue
from faceprobe.report.tables.cells import Key, Number, Table
from faceprobe.report.tables.paper import bias_label

FIGURES = Path(__file__).with_name("published.csv")  # Its Tables 1 to 4.
MODELS = {
    "InternVL3-8B": "InternVL",
    "Llama-3.2-11B-Vision": "Llama",
    "LLaVA-OneVision-1.5-8B": "LLaVA",
    "Molmo-7B-O": "Molmo",
    "Qwen2.5-VL-7B": "Qwen",
}
NOTE = "Published figures are Khoshnoodi and Bargal's, measured on other pairs and questions."
LLAVA_NOTE = (
    "LLaVA's released code garbles the second image of a pair, which faceprobe corrects. "
    "Its published figures may carry that fault."
)


def with_published(table: Table, checkpoints: Mapping[str, str | None]) -> Table:
    """A row after each of the paper's models, known by its checkpoint or else by its name."""
    figures = pl.read_csv(FIGURES, infer_schema=False).rows_by_key(
        ["table", "model"], named=True, unique=True
    )
    by_checkpoint = {catalogue()[name]["checkpoint"]: short for name, short in MODELS.items()}
    rows, keys = [], list[Key | None]()
    for row, key in zip(table.rows, table.row_keys, strict=True):
        rows.append(row)
        keys.append(key)
        checkpoint = checkpoints.get(name := str(row[0]))
        if model := by_checkpoint.get(checkpoint) if checkpoint else MODELS.get(name):
            columns = filter(None, table.column_keys)
            cells = [
                figures.get((each["metric"], model), {}).get(each["setup"], "") for each in columns
            ]
            label = [bias_label(float(cells[-1]))] if "Bias" in table.header else []
            rows.append(["as published", *map(Number, cells), *label])
            keys.append({"published": model})
    notes = list(table.notes)
    if len(rows) > len(table.rows):
        notes.append(NOTE)
    if {"published": "LLaVA"} in keys:
        notes.append(LLAVA_NOTE)
    return replace(table, rows=rows, notes=notes, row_keys=keys)
