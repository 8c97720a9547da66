"""The tables of the conditions and the controls, and of any metric that names one as `table`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from faceprobe.analysis.comparisons.conditions import SHOWN_OF_ATTRIBUTES, SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics.catalogue import METRICS, custom_metric
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.config.conditions import ALSO_STITCHED
from faceprobe.report.scored import PairScope, Scored
from faceprobe.report.tables.cells import (
    INTERVALS,
    MISSING,
    Number,
    Row,
    in_unit,
    marked,
    with_interval,
    without_reason,
)
from faceprobe.report.tables.spec import ColumnSpec, TableSpec, count_column, metric_column
from faceprobe.tables.schemas import ALL

SIGNIFICANT = pl.col("p_holm") < 0.05

OF_TRANSPLANTS = {
    "verdict_shift": (
        "Verdict shift",
        'A shift below 0 is toward "different": in log-odds, or in cosine.',
    ),
    "answers_changed": (
        "Answers changed",
        "Answers changed: the share about that part, less that about the others.",
    ),
    "link": (
        "Follows edits",
        "Follows edits: a partial correlation, beyond the size of the edit. It is above 0 where "
        "more disagreement with the first image about that part goes with a shift toward "
        '"different".',
    ),
    "seam": (
        "Seam",
        "Seam: how far the two photographs differ where they are blended, in grey levels.",
    ),
}


def both_layouts(scored: Scored) -> dict[str, str]:
    """Says for each model that was also shown its pairs stitched how it did in either layout."""
    stitched = scored.main_rows("conditions").filter(condition=ALSO_STITCHED)
    plain = scored.main_rows("metrics")
    return {
        model: f"On {scored.pairs_phrase(PairScope.MAIN)}, shown as two images: "
        f"{_metrics_in_words(plain.filter(model=model))}. "
        f"Stitched into one: {_metrics_in_words(rows)}. These intervals are 95%."
        for (model,), rows in stitched.partition_by("model", as_dict=True).items()
    }


def _metrics_in_words(rows: pl.DataFrame) -> str:
    """Lists one model's main metrics, each with its value and interval."""
    by_metric = rows.rows_by_key("metric", named=True, unique=True)
    parts = []
    for name in SHOWN_OF_VERDICTS:
        if name in by_metric:
            cell = with_interval(without_reason(by_metric[name]), METRICS[name].percent)
            parts.append(f"{METRICS[name].heading} {cell}")
    return ", ".join(parts)


def _condition_results(metrics: list[str], scored: Scored) -> pl.DataFrame:
    """Returns the conditions in their own order, each with all of its models."""
    rows = scored.main_rows("conditions").filter(pl.col("metric").is_in(metrics))
    rows = rows.with_columns(is_starred=SIGNIFICANT, pairs=pl.max("n").over("model", "condition"))
    return rows.sort(
        pl.col("condition").cast(pl.Enum(list(scored.conditions))), maintain_order=True
    )


def _condition_columns(metrics: list[str], scored: Scored) -> list[ColumnSpec]:
    """Returns a column for each metric's value and one for its change.

    A count of pairs comes first, unless every row has as many as the caption says.
    """
    columns = []
    if (
        _condition_results(metrics, scored)["pairs"] != scored.pairs_of(PairScope.MAIN).height
    ).any():
        columns.append(count_column("Pairs", "pairs"))
    for name in metrics:
        metric = METRICS[name]
        where = {"metric": metric.name}
        columns.append(ColumnSpec(metric.heading, where, partial(_value_cell, metric)))
        columns.append(
            ColumnSpec(f"Change in {metric.in_text}", where, partial(_change_cell, metric))
        )
    return columns


def _value_cell(metric: Metric, row: Row) -> Number:
    return marked(Number(in_unit(row["value"], metric.percent)), row)


def _change_cell(metric: Metric, row: Row) -> Number:
    """Returns the change from the plain answers, with a star if it is significant."""
    ends = {"ci_low": row["difference_low"], "ci_high": row["difference_high"]}
    change = with_interval({"value": row["difference"]} | ends, metric.percent)
    return replace(change, mark="*" if row["is_starred"] else "")


def _condition_notes(metrics: list[str], scored: Scored) -> list[str]:
    names = _condition_results(metrics, scored)["condition"].unique(maintain_order=True)
    return [
        *scored.described_conditions(names),
        "A change is from the plain answers on the same pairs, with its 95% interval.",
        "* The change is significant at 5%, after Holm's correction for the table's many tests. "
        "The intervals are not corrected, so one can exclude 0 and still have no star.",
    ]


CONDITION_TABLES = [
    TableSpec(
        name,
        title,
        PairScope.MAIN,
        partial(_condition_results, metrics),
        partial(_condition_columns, metrics),
        partial(_condition_notes, metrics),
        labels={"Condition": "condition", "Model": "model"},
        section="conditions",
        is_printed=True,
    )
    for name, title, metrics in (
        ("conditions", "Verdicts under each condition", SHOWN_OF_VERDICTS),
        ("condition_attributes", "Attributes under each condition", SHOWN_OF_ATTRIBUTES),
    )
]


def metrics_of(table: str, scored: Scored) -> list[Metric]:
    """Returns the metrics that name this table and that the study has measured."""
    measured = scored["metrics"].filter(setup=ALL)["metric"].unique(maintain_order=True)
    built_in = [metric for metric in METRICS.values() if metric.name in measured]
    custom = [custom_metric(name) for name in measured if name not in METRICS]
    return [metric for metric in built_in + custom if metric.table == table]


def _metrics_table(name: str, title: str, notes: Mapping[str | None, str]) -> TableSpec:
    """Declares the table of all metrics whose `table` is `name`.

    A note under a metric's name is shown only with that metric, and one under None always.
    """

    def results(scored: Scored) -> pl.DataFrame:
        shown = [metric.name for metric in metrics_of(name, scored)]
        return scored["metrics"].filter(pl.col("metric").is_in(shown), setup=ALL)

    def all_notes(scored: Scored) -> list[str]:
        rows = results(scored)
        shown = [text for metric, text in notes.items() if not metric or metric in rows["metric"]]
        if rows.height < rows["model"].n_unique() * rows["metric"].n_unique():
            shown.append(f"{MISSING} with no other reason: it was not asked.")
        return [*shown, INTERVALS]

    return TableSpec(
        name,
        title,
        PairScope.SETUPS,
        results,
        lambda scored: [metric_column(metric) for metric in metrics_of(name, scored)],
        all_notes,
        section="controls",
    )


def _transplant_notes(scored: Scored) -> list[str]:
    measured = scored["transplants"]["measure"]
    notes = [
        "Each is a donor's effect less the sham's, with its 95% interval. A donor's part comes "
        "from a stranger, and a sham's from another photograph of the same person.",
        *(note for name, (_, note) in OF_TRANSPLANTS.items() if name in measured),
        f"{MISSING} with no other reason: that responder has no such measure.",
    ]
    if "link" in measured and scored.scorecard_pairs.height < scored.pairs.height:
        notes.append(f"The scorecard's value takes only those among {scored.pairs_phrase()}.")
    return notes


IN_THE_CSV: dict[str | None, str] = {None: "metrics.csv has them for each setup too."}

TABLES = [
    *CONDITION_TABLES,
    _metrics_table(
        "controls",
        "Verdicts that stay the same under each control",
        {
            None: "A model whose verdict never changes would score 100%, so a high share is no "
            "proof of sight.",
            "inverted_consistency": "Inverted asks whether the two differ, so a verdict stays "
            "where a yes turns into a no.",
        },
    ),
    _metrics_table(
        "attribute_controls",
        "Attribute answers that stay the same under each control",
        {None: "A model whose answers never change would score 100%."},
    ),
    _metrics_table(
        "response_bias",
        "Answers that do not come from the faces",
        {
            "yes_bias": "A bias runs from -1 to 1. A model with a bias to yes says yes both to "
            '"same?" and to "different?".',
            "itself_same_rate": "Itself is one image shown twice.",
            "blank_agreement": "As on a blank image is the share of attribute answers that a grey "
            "image gets too.",
        },
    ),
    _metrics_table(
        "intervention",
        'Change in the log-odds of "same" as the agreement shown goes from 0 to 1',
        {
            None: 'A slope need not change any verdict, as the scorecard\'s "obeys" must.',
            "slope_irrelevant": "A slope that irrelevant facts match is mere compliance with the "
            "prompt.",
        },
    ),
    TableSpec(
        "transplants",
        "Transplants",
        PairScope.EVERY,
        lambda scored: scored["transplants"].with_columns(edits=pl.max("n").over("model", "part")),
        [
            count_column("Edits", "edits"),
            *(ColumnSpec(label, {"measure": name}) for name, (label, _) in OF_TRANSPLANTS.items()),
        ],
        _transplant_notes,
        labels={"Model": "model", "Part": "part"},
        file="transplants_edited",
        section="transplants",
        is_printed=True,
        about_pairs=lambda _: (
            "On the unflagged pairs of one person, from every setup, that could be edited."
        ),
    ),
    replace(_metrics_table("further", "Further metrics", IN_THE_CSV), file="{name}", section="own"),
    replace(
        _metrics_table("custom", "This study's own metrics", IN_THE_CSV),
        file="{name}",
        section="own",
    ),
]
