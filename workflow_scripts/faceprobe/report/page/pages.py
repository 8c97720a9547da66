"""One page that holds all it needs. Text reaches it only escaped, or as JSON."""

import base64
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import polars as pl
import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from faceprobe.analysis.scorecard.card import CONCLUSIONS
from faceprobe.analysis.scorecard.questions import QUESTIONS, Question
from faceprobe.report.figures.catalogue import RenderedFigure
from faceprobe.report.page.explorer import as_json
from faceprobe.report.scored import Scored, pooled_setups, setup_sizes
from faceprobe.report.tables import formats
from faceprobe.report.tables.catalogue import TABLE_SPECS
from faceprobe.report.tables.cells import MISSING, Table, as_a_clause, rounded
from faceprobe.report.tables.latex import latex
from faceprobe.report.tables.scorecard import scorecard_notes
from faceprobe.report.text import standings
from faceprobe.report.text.findings import finding
from faceprobe.tables.schemas import ALL, CHECKS

TEMPLATES = Path(__file__).with_name("templates")
SECTIONS = yaml.safe_load((TEMPLATES / "sections.yaml").read_bytes())
TERMS = yaml.safe_load((TEMPLATES / "terms.yaml").read_bytes())
TERMS |= {conclusion.name: conclusion.meaning for conclusion in CONCLUSIONS}
TRUTH_OF_METRIC = {"hit_rate": "same", "false_alarm_rate": "different"}


def sections(
    scored: Scored, tables: Collection[Table], figures: Collection[RenderedFigure]
) -> list[dict[str, Any]]:
    """Returns the sections that have something to show, each with its contents and finding."""
    shown = []
    for section in SECTIONS:
        its_tables = [
            table
            for table in tables
            if table.has_values and TABLE_SPECS[table.name].section == section["id"]
        ]
        contents = {
            "open": [table for table in its_tables if not TABLE_SPECS[table.name].is_folded],
            "figures": [figure for figure in figures if figure.plot.section == section["id"]],
            "folded": [table for table in its_tables if TABLE_SPECS[table.name].is_folded],
        }
        if any(contents.values()):
            shown.append(section | contents | {"finding": finding(section["id"], scored)})
    return shown


def link_of(table: Table, row: int, column: int) -> str | None:
    """Returns the address of a cell's pairs, if the explorer can show just those."""
    if column < table.labels or not table.column_keys or str(table.rows[row][column]) == MISSING:
        return None
    of_row, of_column = table.row_keys[row], table.column_keys[column - table.labels]
    if of_row is None or of_column is None or "published" in of_row:
        return None
    filters = {**of_row, **of_column}
    if truth := TRUTH_OF_METRIC.get(filters.pop("metric", "")):
        filters["truth"] = truth
    return to_pairs(**filters)


def to_pairs(**filters: str) -> str:
    """Returns the address that opens the pair explorer with these filters."""
    return f"#pairs?{urlencode(filters)}"


def on_scale(value: float, question: Question) -> str:
    """Returns where a value lies on the question's bar, as a percentage for CSS."""
    low, high = question.scale
    return f"{min(1, max(0, (value - low) / (high - low))):.1%}"


def note_on_bars() -> str:
    """Returns the note that explains the scorecard's bars, and each margin drawn on them."""
    sentences = ["A bar is the interval, and its tick is no effect."]
    for question in QUESTIONS:
        if margin := question.margin:
            sentences.append(
                f"Under {standings.heading(question.name)}, the grey box is the margin of "
                f"±{margin.width} that counts as no {margin.effect}."
            )
    return " ".join(sentences)


def data_url(content: bytes | str, kind: str = "text/plain;charset=utf-8") -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{kind};base64,{encoded.decode()}"


def rendered(template: str, **content: Any) -> bytes:
    """Renders a template. The content is global, so that the macros of parts.html can read it."""
    jinja = Environment(
        loader=FileSystemLoader(TEMPLATES), autoescape=True, undefined=StrictUndefined
    )
    jinja.filters |= {
        "data_url": data_url,
        "on_scale": on_scale,
        "rounded": rounded,
        "as_a_clause": as_a_clause,
    }
    jinja.globals |= content | {
        "link_of": link_of,
        "to_pairs": to_pairs,
        "csv": formats.csv,
        "latex": latex,
        "QUESTIONS": QUESTIONS,
        "note_on_bars": note_on_bars,
        "standings": standings,
        "scorecard_notes": scorecard_notes,
    }
    return jinja.get_template(template).render().encode()


def page(template: str, pairs: pl.DataFrame, data: dict[str, Any], **content: Any) -> bytes:
    """Renders a page that has the pair explorer, whose `data` may hold only some of the `pairs`."""
    setups = pooled_setups(pairs["setup"].unique(maintain_order=True))
    sizes = setup_sizes(pairs["setup"])
    if sizes[ALL] == pairs.height:  # As a filter, it would be the same as none.
        del setups[ALL]
    data = data | {"setups": setups, "checks": CHECKS, "terms": TERMS}
    return rendered(
        template,
        data=data,
        data_as_json=as_json(data),
        total=pairs.height,
        sizes=sizes,
        **content,
    )
