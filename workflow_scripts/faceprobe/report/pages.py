"""One page that holds all it needs. Text reaches it only escaped, or as JSON."""

import base64
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from faceprobe.base.schemas import CHECKS
from faceprobe.report.cells import Table
from faceprobe.report.published import with_published

PAGE = Path(__file__).with_name("page")

SECTIONS = {
    "The paper's tables": [
        "accuracy_intervals",
        "agreement_intervals",
        "coherence_intervals",
        "bias_intervals",
    ],
    "Further evidence": [
        *("detection", "contrasts", "kappa", "chance", "gap", "comparisons"),
        *("regions", "questions", "groups", "readings"),
    ],
    "Controls": ["controls", "response_bias", "intervention"],
    "The pairs": ["pairs", "accuracy_unflagged", "baseline"],
}
# Tables whose cells are about a model's pairs in one setup or in all, and so can lead to them.
LINKED = {
    *SECTIONS["The paper's tables"],
    "detection",
    "kappa",
    "chance",
    "gap",
    "accuracy_unflagged",
}


def sections(
    tables: Sequence[Table], checkpoints: Mapping[str, str | None]
) -> dict[str, list[Table]]:
    named = {table.name: table for table in tables}
    for name in named.keys() & SECTIONS["The paper's tables"]:
        named[name] = with_published(named[name], checkpoints)
    found = {title: [named[n] for n in names if n in named] for title, names in SECTIONS.items()}
    return {title: each for title, each in found.items() if each}


def filters_of(
    table: Table, row: int, column: int, models: Collection[str], setups: Collection[str]
) -> dict[str, str] | None:
    """The explorer's filters that show a cell's pairs."""
    name, header = table.rows[row][0], table.header[column]
    filters = {"setup": header} if header in setups else {}
    if column and table.name == "pairs" and name in ("Pairs", "Unflagged"):
        return filters | ({"flagged": "no"} if name == "Unflagged" else {})
    if column and table.name == "pairs" and name.startswith("Flagged "):
        return filters | {"flagged": name.removeprefix("Flagged ")}
    if not column or table.name not in LINKED or name not in models:
        return None
    if table.name == "bias_intervals" and header in ("H", "FA"):
        filters = {"truth": "same" if header == "H" else "different"}
    return filters | {"model": name} | ({"flagged": "no"} if "unflagged" in table.name else {})


def page(data: dict[str, Any], **content: Any) -> bytes:
    """With no models in its data, it is a contact sheet."""
    jinja = Environment(loader=FileSystemLoader(PAGE), autoescape=True, undefined=StrictUndefined)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    jinja.filters["base64"] = lambda content: base64.b64encode(content).decode()
    models = [model["name"] for model in data["models"]]
    setups = list(dict.fromkeys(pair["setup"] for pair in data["pairs"]))
    html = jinja.get_template("report.html").render(
        data=data,
        models=models,
        setups=setups,
        checks=CHECKS,
        as_options=lambda names: [(name, name) for name in names],
        filters_of=lambda table, row, column: filters_of(table, row, column, models, setups),
        **content,
    )
    return html.encode()
