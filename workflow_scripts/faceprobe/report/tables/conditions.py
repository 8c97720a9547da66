"""The conditions as a table, on the pairs that say most."""

from collections.abc import Mapping

import polars as pl

from faceprobe.config.conditions import ALSO_STITCHED
from faceprobe.report.tables.cells import MISSING, Table, rounded, with_interval
from faceprobe.tables.schemas import ALL, ORDINARY

# Each metric that is shown, with its label and whether it is a percentage.
SHOWN = {"accuracy": ("Accuracy (%)", True), "auc": ("AUC", False), "criterion": ("c", False)}
OF_ATTRIBUTES = {"auc_agreement": ("AUC of agreement", False), "gap": ("Gap", False)}


def headline(rows: pl.DataFrame) -> pl.DataFrame:
    """Those of the ordinary pairs, or else of all."""
    return rows.filter(setup=ORDINARY if ORDINARY in rows["setup"] else ALL)


def condition_tables(conditions: pl.DataFrame) -> list[Table]:
    rows = headline(conditions)
    return [
        _table("conditions", "Verdicts under each condition", rows, SHOWN),
        _table("condition_attributes", "Attributes under each condition", rows, OF_ATTRIBUTES),
    ]


def both_layouts(results: Mapping[str, pl.DataFrame]) -> dict[str, str]:
    """For each model that was also shown its pairs stitched, how it did in either layout."""
    stitched = headline(results["conditions"]).filter(condition=ALSO_STITCHED)
    found = {}
    for (model, setup), rows in stitched.partition_by("model", "setup", as_dict=True).items():
        separate = results["metrics"].filter(model=model, setup=setup)
        pairs = "the ordinary pairs" if setup == ORDINARY else "all pairs"
        found[model] = (
            f"On {pairs}, shown as two images: {_in_words(separate)}. "
            f"Stitched into one: {_in_words(rows)}. These intervals are 95%."
        )
    return found


def _in_words(rows: pl.DataFrame) -> str:
    found = rows.rows_by_key("metric", named=True, unique=True)
    return ", ".join(
        f"{label} {with_interval(found[metric], percent)}"
        for metric, (label, percent) in SHOWN.items()
        if metric in found
    )


def _table(name: str, title: str, rows: pl.DataFrame, shown: dict[str, tuple[str, bool]]) -> Table:
    rows, lines = rows.filter(pl.col("metric").is_in(shown)), []
    for key, part in rows.partition_by("model", "condition", as_dict=True).items():
        found = part.rows_by_key("metric", named=True, unique=True)
        cells = [
            cell for m, (_, percent) in shown.items() for cell in _cells(found.get(m), percent)
        ]
        lines.append([*key, f"{max(part['n']):,}", *cells])
    header = [each for label, _ in shown.values() for each in (label, "Change")]
    pairs = "the ordinary pairs" if ORDINARY in rows["setup"] else "all pairs"
    notes = [
        f"On {pairs}. A change is from the plain answers on the same pairs, with its 95% interval.",
        "* p < 0.05, corrected for every test in conditions.csv.",
        *["† Its reason in conditions.csv warns of it."] * any("†" in "".join(r) for r in lines),
    ]
    return Table(name, title, ["Model", "Condition", "Pairs", *header], lines, notes)


def _cells(row: dict[str, float | None] | None, percent: bool) -> list[str]:
    if not row or row["value"] is None:
        return [MISSING] * 2
    value = rounded(row["value"], 1, 100) if percent else rounded(row["value"], 2)
    ends = {"ci_low": row["difference_low"], "ci_high": row["difference_high"]}
    change = with_interval({"value": row["difference"]} | ends, percent)
    shown = row["p_holm"] is not None and row["p_holm"] < 0.05
    return [value + "†" * bool(row["reason"]), change + "*" * shown]
