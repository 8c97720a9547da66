"""One page that holds all it needs. Text reaches it only escaped, or as JSON."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from faceprobe.report.cells import Table, main_setups
from faceprobe.report.evidence_tables import LAYOUTS
from faceprobe.report.published import with_published
from faceprobe.tables.schemas import ALL, CHECKS

PAGE = Path(__file__).with_name("page")

SECTIONS = {
    "paper": "The paper's tables",
    "beyond": "Beyond the paper",
    "conditions": "Conditions",
    "pairs": "The pairs",
    "further": "Appendix: further metrics",
    "controls": "Appendix: controls",
}
BEYOND = {
    **{
        name: {"section": "beyond"} for name in ("transplants", "psychometric", "group_differences")
    },
    **{name: {"section": "conditions"} for name in ("conditions", "condition_attributes")},
}
TRUTH_OF_METRIC = {"hit_rate": "same", "false_alarm_rate": "different"}
# Tables whose cells are about a model's pairs in one setup or in all, and so can lead to them.
LINKED = {
    *(name for name, layout in LAYOUTS.items() if layout.get("section") == "paper"),
    *("detection", "kappa", "chance", "gap", "pairs", "accuracy_unflagged"),
}


def sections(
    evidence: Sequence[Table], of_pairs: Sequence[Table], checkpoints: Mapping[str, str | None]
) -> dict[str, list[Table]]:
    found: dict[str, list[Table]] = {section: [] for section in SECTIONS}
    for table in (each for each in evidence if not each.is_empty):
        section = (LAYOUTS | BEYOND).get(table.name, {}).get("section", "further")
        found[section].append(with_published(table, checkpoints) if section == "paper" else table)
    found["pairs"] = [table for table in of_pairs if not table.is_empty]
    return {SECTIONS[section]: tables for section, tables in found.items() if tables}


def filters_of(table: Table, row: int, column: int) -> dict[str, str] | None:
    """The explorer's filters that show a cell's pairs. Columns count from after the first."""
    if table.name not in LINKED:
        return None
    of_row, of_column = table.row_keys[row], table.column_keys[column]
    if of_row is None or of_column is None or "published" in of_row:
        return None
    filters = dict(of_row)
    filters["setup"] = of_column["setup"]
    if truth := TRUTH_OF_METRIC.get(of_column.get("metric", "")):
        filters["truth"] = truth
    return filters


def page(data: dict[str, Any], **content: Any) -> bytes:
    """With no models in its data, it is a contact sheet."""
    jinja = Environment(loader=FileSystemLoader(PAGE), autoescape=True, undefined=StrictUndefined)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    jinja.filters["base64"] = lambda content: base64.b64encode(content).decode()
    models = [model["name"] for model in data["models"]]
    setups = list(dict.fromkeys(pair["setup"] for pair in data["pairs"]))
    # What each choice of the explorer's filter stands for.
    data = data | {"setups": {s: [s] for s in setups} | {ALL: main_setups(setups)}}
    html = jinja.get_template("report.html").render(
        data=data,
        models=models,
        setups=list(data["setups"]),
        checks=CHECKS,
        as_options=lambda names: [(name, name) for name in names],
        filters_of=filters_of,
        **content,
    )
    return html.encode()
