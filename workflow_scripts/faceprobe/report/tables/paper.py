"""Tables 1 to 4: as printed, with intervals, on unflagged pairs, and beside the paper's own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.reasons import Reason, reasons_of
from faceprobe.config.model_entries import catalogue
from faceprobe.report.scored import PairScope, Scored
from faceprobe.report.tables.cells import INTERVALS, MISSING, Cell, Key, Number, Row, Table, listed
from faceprobe.report.tables.spec import ColumnSpec, TableSpec, metric_column, to_the_model
from faceprobe.tables.schemas import ALL, UNFLAGGED

ONE_KIND = {Reason.ALL_OF_ONE, Reason.ALL_OF_TWO}
OF_BIAS = ["hit_rate", "false_alarm_rate", "d_prime", "criterion"]

FIGURES = Path(__file__).with_name("published.csv")  # The paper's Tables 1 to 4.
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


def bias_label(criterion: float | None) -> str:
    """Returns the paper's word for the sign of c, in which "No-bias" is a bias toward no."""
    if criterion is None:
        return MISSING
    if criterion < 0:
        return "Yes-bias"
    return "No-bias" if criterion > 0 else "neutral"


def setup_columns(metric: str, scored: Scored) -> list[ColumnSpec]:
    """Returns a column of this metric for each setup that `All` pools, and one for `All`."""
    setups = [*scored.setups[ALL], ALL]
    return [replace(metric_column(METRICS[metric], setup), heading=setup) for setup in setups]


def about_the_setups(scored: Scored, only: pl.Expr | None = None) -> str:
    """Returns the sentence on the pairs of a table that has a column for each setup."""
    pairs = scored.pairs if only is None else scored.pairs.filter(only)
    sizes = {setup: pairs.filter(setup=setup).height for setup in scored.setups[ALL]}
    on = (
        scored.pairs_sentence(ALL)
        if only is None
        else f"On {sum(sizes.values()):,} of {scored.pairs_phrase(ALL)}."
    )
    if len(sizes) == 1:
        return on
    if len(set(sizes.values())) == 1:
        return f"{on} Each setup has {max(sizes.values()):,}."
    return f"{on} {listed([f'{setup} has {size:,}' for setup, size in sizes.items()])}."


def _accuracy_columns(scored: Scored) -> list[ColumnSpec]:
    """Returns Table 1's columns. The mean of the setups has results only if their sizes differ."""
    mean = metric_column(METRICS["accuracy_mean_of_setups"], ALL)
    return [*setup_columns("accuracy", scored), replace(mean, heading="Mean of setups")]


def _coherence_columns(scored: Scored) -> list[ColumnSpec]:
    """Returns Table 3's columns, where a setup's cell also counts its incoherent pairs."""

    def counted(row: Row) -> Cell:
        cell = metric_column(METRICS["coherence"]).cell(row)
        if isinstance(cell, str) or row["incoherent"] is None:
            return cell
        number = f"{row['incoherent']:.0f}"
        aside = f"({number})" if row["incoherent"] else ""
        return replace(cell, aside=aside, numbers={"incoherent": number})

    *setups, pooled = setup_columns("coherence", scored)
    return [*(replace(column, cell=counted) for column in setups), pooled]


def _coherence_notes(scored: Scored, _: pl.DataFrame) -> list[str]:
    return [
        f'"Same" is coherent at an agreement of {scored.scoring.tau_same * 100:g}% or more, '
        f'and "different" at {scored.scoring.tau_different * 100:g}% or less.',
        "Parentheses show the count of incoherent pairs, where there are any.",
    ]


def _may_be_zero(row: Row) -> bool:
    """Tells whether a value that is not 0 has an interval that holds 0."""
    return bool(row["value"]) and row["ci_low"] is not None and row["ci_low"] <= 0 <= row["ci_high"]


def _bias_cell(row: Row) -> str:
    return bias_label(row["value"]) + ("‡" if _may_be_zero(row) else "")


def _bias_notes(scored: Scored, metrics: pl.DataFrame) -> list[str]:
    notes = [
        "H is the hit rate, FA the false-alarm rate, and d′ the sensitivity.",
        'c is the criterion, below 0 for a bias to "same" and above 0 for a bias to "different".',
        '"No-bias" means a bias toward no, and not the absence of one.',
    ]
    if any(map(_may_be_zero, metrics.filter(metric="criterion", setup=ALL).to_dicts())):
        notes.append("‡ The 95% interval of c holds 0, so no bias is shown.")
    if scored.pairs_phrase() != scored.pairs_phrase(ALL):
        notes.append(
            f"The scorecard's c is of {scored.pairs_phrase()}, and can differ even in its sign."
        )
    return notes


def _with_incoherent(metrics: pl.DataFrame) -> pl.DataFrame:
    """Adds to each row the count of incoherent pairs of its model and setup."""
    counts = metrics.filter(metric="incoherent").select("model", "setup", incoherent="value")
    return metrics.join(counts, ["model", "setup"], "left", maintain_order="left")


def _without_interval(column: ColumnSpec, keeps_marks: bool) -> ColumnSpec:
    """Returns a column whose cells are bare, as the paper's are.

    Unless `keeps_marks`, a cell keeps its † only for pairs that are all of one kind. Its other
    warnings are left to the notes.
    """

    def cell(row: Row) -> Cell:
        full = column.cell(row)
        if isinstance(full, str):
            return full
        is_marked = keeps_marks or not ONE_KIND.isdisjoint(reasons_of(row))
        return replace(full, interval=None, mark=full.mark if is_marked else "")

    return replace(column, cell=cell)


def _three_forms(
    number: int,
    name: str,
    title: str,
    columns: Callable[[Scored], list[ColumnSpec]],
    notes: Callable[[Scored, pl.DataFrame], list[str]],
) -> list[TableSpec]:
    """Declares one of the paper's tables as printed, with intervals, and on unflagged pairs."""

    def bare_columns(scored: Scored, keeps_marks: bool) -> list[ColumnSpec]:
        return [_without_interval(column, keeps_marks) for column in columns(scored)]

    as_printed = TableSpec(
        name,
        title,
        PairScope.SETUPS,
        lambda scored: _with_incoherent(scored["metrics"]),
        partial(bare_columns, keeps_marks=False),
        lambda scored: notes(scored, scored["metrics"]),
        file="{name}",
        number=number,
        about_pairs=None if name == "bias" else about_the_setups,
        row_link=to_the_model,
    )
    with_intervals = replace(
        as_printed,
        name=f"{name}_intervals",
        columns=columns,
        notes=lambda scored: [*notes(scored, scored["metrics"]), INTERVALS],
        section="paper",
        is_printed=True,
    )
    unflagged = replace(
        as_printed,
        name=f"{name}_unflagged",
        title=f"{title}, unflagged pairs only",
        results=lambda scored: _with_incoherent(scored["metrics_unflagged"]),
        columns=partial(bare_columns, keeps_marks=True),
        notes=lambda scored: notes(scored, scored["metrics_unflagged"]),
        section="stimuli" if name == "accuracy" else None,
        is_folded=True,
        is_printed=name == "accuracy",
        number=None,
        about_pairs=partial(about_the_setups, only=UNFLAGGED),
        row_link=lambda row: {"model": row["model"], "flagged": "no"},
    )
    return [as_printed, with_intervals, unflagged]


TABLES = [
    *_three_forms(
        1,
        "accuracy",
        "Identity judgment accuracy (%)",
        _accuracy_columns,
        lambda *_: ["A pair with no verdict counts as wrong."],
    ),
    *_three_forms(
        2,
        "agreement",
        "Cross-image attribute agreement (%)",
        partial(setup_columns, "agreement"),
        lambda *_: ["Agreement is the share of questions that are answered alike for both faces."],
    ),
    *_three_forms(
        3, "coherence", "Identity-attribute coherence (%)", _coherence_columns, _coherence_notes
    ),
    *_three_forms(
        4,
        "bias",
        "Bias analysis",
        lambda _: [
            *(metric_column(METRICS[name], ALL) for name in OF_BIAS),
            ColumnSpec("Bias", {"metric": "criterion", "setup": ALL}, _bias_cell),
        ],
        _bias_notes,
    ),
    TableSpec(
        "coherence_against_chance",
        "Coherence against shuffled verdicts",
        PairScope.SETUPS,
        lambda scored: scored["metrics"],
        [
            metric_column(METRICS[name], ALL)
            for name in ("coherence", "coherence_null", "coherence_p_value", "coherence_calibrated")
        ],
        [
            "Shuffled deals the same verdicts out at random within each setup, and p tests for "
            "more coherence than that.",
            INTERVALS,
        ],
        file=None,
        section="coherent",
        is_folded=True,
        row_link=to_the_model,
    ),
]


def with_published(table: Table, checkpoints: Mapping[str, str | None]) -> Table:
    """Adds a row of published figures under the row of each of the paper's models.

    A model is recognised by its checkpoint, or by its name if it has none.
    """
    figures = pl.read_csv(FIGURES, infer_schema=False).rows_by_key(
        ["table", "model"], named=True, unique=True
    )
    by_checkpoint = {catalogue()[name]["checkpoint"]: short for name, short in MODELS.items()}
    rows = []
    keys: list[Key | None] = []
    for row, key in zip(table.rows, table.row_keys, strict=True):
        rows.append(row)
        keys.append(key)
        name = str(row[0])
        checkpoint = checkpoints.get(name)
        model = by_checkpoint.get(checkpoint) if checkpoint else MODELS.get(name)
        if not model:
            continue
        cells = [
            figures.get((column["metric"], model), {}).get(column["setup"], "")
            for column in table.column_keys
            if column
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
