"""The tables of the controls, and of any other metric that names one of them as its `table`."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.custom import custom_metric
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.report.scored import Pool, Scored
from faceprobe.report.tables.cells import INTERVALS, MISSING
from faceprobe.report.tables.layout import Column, Layout, count_column, metric_column
from faceprobe.tables.schemas import ALL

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


def metrics_of(table: str, scored: Scored) -> list[Metric]:
    """Returns the metrics that name this table and that the study has measured."""
    measured = scored["metrics"].filter(setup=ALL)["metric"].unique(maintain_order=True)
    known = [metric for metric in METRICS.values() if metric.name in measured]
    own = [custom_metric(name) for name in measured if name not in METRICS]
    return [metric for metric in known + own if metric.table == table]


def _of_metrics(name: str, title: str, notes: Mapping[str | None, str]) -> Layout:
    """A note under a metric's name is shown only with that metric, and one under None always."""

    def results(scored: Scored) -> pl.DataFrame:
        shown = [metric.name for metric in metrics_of(name, scored)]
        return scored["metrics"].filter(pl.col("metric").is_in(shown), setup=ALL)

    def all_notes(scored: Scored) -> list[str]:
        rows = results(scored)
        shown = [text for metric, text in notes.items() if not metric or metric in rows["metric"]]
        if rows.height < rows["model"].n_unique() * rows["metric"].n_unique():
            shown.append(f"{MISSING} with no other reason: it was not asked.")
        return [*shown, INTERVALS]

    return Layout(
        name,
        title,
        Pool.SETUPS,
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
        notes.append(f"The scorecard's value takes only those among {scored.which()}.")
    return notes


IN_THE_CSV: dict[str | None, str] = {None: "metrics.csv has them for each setup too."}

TABLES = [
    _of_metrics(
        "controls",
        "Verdicts that stay the same under each control",
        {
            None: "A model whose verdict never changes would score 100%, so a high share is no "
            "proof of sight.",
            "inverted_consistency": "Inverted asks whether the two differ, so a verdict stays "
            "where a yes turns into a no.",
        },
    ),
    _of_metrics(
        "attribute_controls",
        "Attribute answers that stay the same under each control",
        {None: "A model whose answers never change would score 100%."},
    ),
    _of_metrics(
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
    _of_metrics(
        "intervention",
        'Change in the log-odds of "same" as the agreement shown goes from 0 to 1',
        {
            None: 'A slope need not change any verdict, as the scorecard\'s "obeys" must.',
            "slope_irrelevant": "A slope that irrelevant facts match is mere compliance with the "
            "prompt.",
        },
    ),
    Layout(
        "transplants",
        "Transplants",
        Pool.EVERY,
        lambda scored: scored["transplants"].with_columns(edits=pl.max("n").over("model", "part")),
        [
            count_column("Edits", "edits"),
            *(Column(label, {"measure": name}) for name, (label, _) in OF_TRANSPLANTS.items()),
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
    replace(_of_metrics("further", "Further metrics", IN_THE_CSV), file="{name}", section="own"),
    replace(
        _of_metrics("custom", "This study's own metrics", IN_THE_CSV), file="{name}", section="own"
    ),
]
