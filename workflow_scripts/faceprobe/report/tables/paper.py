"""Tables 1 to 4: in the paper's layout, with intervals, and on the unflagged pairs alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.reasons import Reason, reasons_of
from faceprobe.report.scored import Pool, Scored
from faceprobe.report.tables.cells import INTERVALS, MISSING, Cell, Row, listed
from faceprobe.report.tables.layout import Column, Layout, metric_column, to_the_model
from faceprobe.tables.schemas import ALL, UNFLAGGED

ONE_KIND = {Reason.ALL_OF_ONE, Reason.ALL_OF_TWO}
OF_BIAS = ["hit_rate", "false_alarm_rate", "d_prime", "criterion"]


def bias_label(c: float | None) -> str:
    if c is None:
        return MISSING
    return "Yes-bias" if c < 0 else "No-bias" if c > 0 else "neutral"


def setup_columns(metric: str, scored: Scored) -> list[Column]:
    setups = [*scored.setups[ALL], ALL]
    return [replace(metric_column(METRICS[metric], setup), heading=setup) for setup in setups]


def about_the_setups(scored: Scored, only: pl.Expr | None = None) -> str:
    """Returns the sentence on the pairs of a table that has a column for each setup."""
    pairs = scored.pairs if only is None else scored.pairs.filter(only)
    sizes = {setup: pairs.filter(setup=setup).height for setup in scored.setups[ALL]}
    on = scored.on(ALL) if only is None else f"On {sum(sizes.values()):,} of {scored.which(ALL)}."
    if len(sizes) == 1:
        return on
    if len(set(sizes.values())) == 1:
        return f"{on} Each setup has {max(sizes.values()):,}."
    return f"{on} {listed([f'{setup} has {size:,}' for setup, size in sizes.items()])}."


def _accuracy_columns(scored: Scored) -> list[Column]:
    """The mean of the setups is measured only where they differ in size."""
    mean = metric_column(METRICS["accuracy_mean_of_setups"], ALL)
    return [*setup_columns("accuracy", scored), replace(mean, heading="Mean of setups")]


def _coherence_columns(scored: Scored) -> list[Column]:
    def counted(row: Row) -> Cell:
        cell = metric_column(METRICS["coherence"]).cell(row)
        if isinstance(cell, str) or row["incoherent"] is None:
            return cell
        number = f"{row['incoherent']:.0f}"
        aside = f"({number})" if row["incoherent"] else ""
        return replace(cell, aside=aside, numbers={"incoherent": number})

    *setups, pooled = setup_columns("coherence", scored)
    return [*(replace(column, cell=counted) for column in setups), pooled]


def _coherence_notes(scored: Scored) -> list[str]:
    return [
        f'"Same" is coherent at an agreement of {scored.scoring.tau_same * 100:g}% or more, '
        f'and "different" at {scored.scoring.tau_different * 100:g}% or less.',
        "Parentheses show the count of incoherent pairs, where there are any.",
    ]


def _may_be_zero(row: Row) -> bool:
    return bool(row["value"]) and row["ci_low"] is not None and row["ci_low"] <= 0 <= row["ci_high"]


def _bias_cell(row: Row) -> str:
    return bias_label(row["value"]) + ("‡" if _may_be_zero(row) else "")


def _bias_notes(scored: Scored) -> list[str]:
    notes = [
        "H is the hit rate, FA the false-alarm rate, and d′ the sensitivity.",
        'c is the criterion, below 0 for a bias to "same" and above 0 for a bias to "different".',
        '"No-bias" means a bias toward no, and not the absence of one.',
    ]
    both = pl.concat([scored["metrics"], scored["metrics_unflagged"]])
    if any(map(_may_be_zero, both.filter(metric="criterion", setup=ALL).to_dicts())):
        notes.append("‡ The 95% interval of c holds 0, so no bias is shown.")
    if scored.which() != scored.which(ALL):
        notes.append(f"The scorecard's c is of {scored.which()}, and can differ even in its sign.")
    return notes


def _with_incoherent(metrics: pl.DataFrame) -> pl.DataFrame:
    counts = metrics.filter(metric="incoherent").select("model", "setup", incoherent="value")
    return metrics.join(counts, ["model", "setup"], "left", maintain_order="left")


def _without_interval(column: Column, keeps_marks: bool) -> Column:
    """The paper's cells are bare, so its layout gives most warnings only in the notes."""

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
    columns: Callable[[Scored], list[Column]],
    notes: Callable[[Scored], list[str]],
) -> list[Layout]:
    def bare_columns(scored: Scored, keeps_marks: bool) -> list[Column]:
        return [_without_interval(column, keeps_marks) for column in columns(scored)]

    as_printed = Layout(
        name,
        title,
        Pool.SETUPS,
        lambda scored: _with_incoherent(scored["metrics"]),
        partial(bare_columns, keeps_marks=False),
        notes,
        file="{name}",
        number=number,
        about_pairs=None if name == "bias" else about_the_setups,
        row_link=to_the_model,
    )
    with_intervals = replace(
        as_printed,
        name=f"{name}_intervals",
        columns=columns,
        notes=lambda scored: [*notes(scored), INTERVALS],
        section="paper",
        is_printed=True,
    )
    unflagged = replace(
        as_printed,
        name=f"{name}_unflagged",
        title=f"{title}, unflagged pairs only",
        results=lambda scored: _with_incoherent(scored["metrics_unflagged"]),
        columns=partial(bare_columns, keeps_marks=True),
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
        lambda _: ["A pair with no verdict counts as wrong."],
    ),
    *_three_forms(
        2,
        "agreement",
        "Cross-image attribute agreement (%)",
        partial(setup_columns, "agreement"),
        lambda _: ["Agreement is the share of questions that are answered alike for both faces."],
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
            Column("Bias", {"metric": "criterion", "setup": ALL}, _bias_cell),
        ],
        _bias_notes,
    ),
    Layout(
        "coherence_against_chance",
        "Coherence against shuffled verdicts",
        Pool.SETUPS,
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
