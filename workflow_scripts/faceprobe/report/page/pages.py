"""One page that holds all it needs. Text reaches it only escaped, or as JSON."""

import base64
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import polars as pl
import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from faceprobe.analysis.scorecard.questions import CONCLUSIONS
from faceprobe.report.figures.catalogue import Drawn
from faceprobe.report.page.explorer import as_json
from faceprobe.report.scored import Scored
from faceprobe.report.setups import pooled_setups, setup_sizes
from faceprobe.report.tables import formats
from faceprobe.report.tables.cells import MISSING, Table, rounded
from faceprobe.report.tables.latex import latex
from faceprobe.report.tables.scorecard import scorecard_notes
from faceprobe.report.text import standings
from faceprobe.report.text.findings import finding
from faceprobe.tables.schemas import CHECKS

PAGE = Path(__file__).with_name("templates")
SECTIONS, TERMS = (yaml.safe_load((PAGE / n).read_bytes()) for n in ("sections.yaml", "terms.yaml"))
TERMS |= {each.name: each.meaning for each in CONCLUSIONS}
TRUTH_OF_METRIC = {"hit_rate": "same", "false_alarm_rate": "different", "reliability": "same"}
# The explorer does not show the answers under a control.
UNLINKED = next(section["tables"] for section in SECTIONS if section["id"] == "controls")
# For the scorecard's bars: the ends of each measure's scale, whose middle is no effect.
SCALES = {"biased": (-3, 3), "gap": (-0.5, 0.5), "obeys": (-1, 1), "follows_edits": (-1, 1)}


def sections(
    scored: Scored, tables: Iterable[Table], figures: Iterable[Drawn]
) -> list[dict[str, Any]]:
    """Those that have something to show. The last takes the tables that no other names."""
    left = {table.name: table for table in tables if table.has_values}
    drawn = {figure.name: figure for figure in figures}
    filled = [
        section
        | {
            key: [left.pop(n) for n in section.get(key, []) if n in left]
            for key in ("open", "tables")
        }
        | {
            "figures": [
                (drawn[n], text) for n, text in section.get("figures", {}).items() if n in drawn
            ]
        }
        for section in SECTIONS
    ]
    filled[-1]["tables"] += left.values()
    return [
        each | {"finding": finding(each["id"], scored)}
        for each in filled
        if each["open"] or each["tables"] or each["figures"]
    ]


def link_of(table: Table, row: int, column: int) -> str | None:
    """To a cell's pairs, if the explorer can show just those. Column 0 is the first of values."""
    if (
        table.name in UNLINKED
        or not table.column_keys
        or str(table.rows[row][column + 1]) == MISSING
    ):
        return None
    of_row, of_column = table.row_keys[row], table.column_keys[column]
    if of_row is None or of_column is None or "published" in of_row:
        return None
    filters = {**of_row, "setup": of_column["setup"]}
    if truth := TRUTH_OF_METRIC.get(of_column.get("metric", "")):
        filters["truth"] = truth
    return to_pairs(**filters)


def to_pairs(**filters: str) -> str:
    return f"#pairs?{urlencode(filters)}"


def on_scale(value: float, question: str) -> str:
    low, high = SCALES.get(question, (0, 1))  # The others are AUCs.
    return f"{min(1, max(0, (value - low) / (high - low))):.1%}"


def data_url(content: bytes | str, kind: str = "text/plain;charset=utf-8") -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{kind};base64,{encoded.decode()}"


def rendered(template: str, **content: Any) -> bytes:
    """The content is global, so that the macros of parts.html can read it."""
    jinja = Environment(loader=FileSystemLoader(PAGE), autoescape=True, undefined=StrictUndefined)
    jinja.filters |= {"data_url": data_url, "on_scale": on_scale, "rounded": rounded}
    jinja.globals |= content | {
        "link_of": link_of,
        "to_pairs": to_pairs,
        "csv": formats.csv,
        "latex": latex,
        "standings": standings,
        "scorecard_notes": scorecard_notes,
    }
    return jinja.get_template(template).render().encode()


def page(template: str, pairs: pl.DataFrame, data: dict[str, Any], **content: Any) -> bytes:
    """With the explorer, whose `data` may hold only some of the pairs."""
    setups = pooled_setups(pairs["setup"].unique(maintain_order=True))
    data = data | {"setups": setups, "checks": CHECKS, "terms": TERMS}
    return rendered(
        template,
        data=data,
        data_as_json=as_json(data),
        total=pairs.height,
        sizes=setup_sizes(pairs["setup"]),
        **content,
    )
