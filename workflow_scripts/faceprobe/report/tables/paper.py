"""Tables 1 to 4 in the paper's layout, as cells of text."""

from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any

import polars as pl

from faceprobe.analysis.metrics.paper import ONE_KIND, UNINFORMATIVE
from faceprobe.config.study import Scoring
from faceprobe.report.tables.cells import MISSING, Table, main_setups, reason_notes, rounded
from faceprobe.tables.schemas import ALL

MEANINGLESS = [*UNINFORMATIVE, *ONE_KIND.values()]


def bias_label(c: float | None) -> str:
    if c is None:
        return MISSING
    return "Yes-bias" if c < 0 else "No-bias" if c > 0 else "neutral"


def paper_tables(
    metrics: pl.DataFrame, pairs: pl.DataFrame, settings: Scoring, as_printed: bool = True
) -> list[Table]:
    """`as_printed` keeps the paper's bare cells, and warns of an empty number only in the notes."""
    setups = main_setups(metrics["setup"])
    metrics = metrics.filter(pl.col("setup").is_in([*setups, ALL]))
    empty = metrics.drop_nulls("value").filter(pl.col("reason").is_in(MEANINGLESS))
    marked = empty.filter(pl.col("reason").is_in(ONE_KIND.values())) if as_printed else empty
    daggers = dict.fromkeys(marked["model", "setup", "metric"].rows(), "†")
    values = {
        (model, setup, metric): value
        for model, setup, metric, value in metrics.select(
            "model", "setup", "metric", "value"
        ).rows()
    }
    models = metrics["model"].unique(maintain_order=True).to_list()
    sizes = {setup: pairs.filter(setup=setup).height for setup in setups}
    equal = len(set(sizes.values())) == 1
    if equal:
        size = f"N = {sizes[setups[0]]} pairs per setup."
    else:
        size = f"Pairs: {', '.join(f'{setup} {sizes[setup]}' for setup in setups)}."

    def number(key: tuple[str, str, str], digits: int, scale: int = 1) -> str:
        return rounded(values.get(key), digits, scale) + daggers.get(key, "")

    def percent(metric: str) -> Callable[[str, str], str]:
        return lambda model, setup: number((model, setup, metric), 1, scale=100)

    def with_count(model: str, setup: str) -> str:
        count = values.get((model, setup, "incoherent"))
        suffix = f" ({count:.0f})" if count and setup != ALL else ""
        return percent("coherence")(model, setup) + suffix

    def by_setup(name: str, title: str, cell: Callable[[str, str], str], *notes: str) -> Table:
        own = metrics.filter(metric=name)["model"].unique(maintain_order=True).to_list()
        rows = [[model, *(cell(model, setup) for setup in [*setups, ALL])] for model in own]
        reasons = _reasons(metrics.filter(metric=name), daggers)
        keys = [{"model": model} for model in own], [{"setup": s} for s in [*setups, ALL]]
        return Table(name, title, ["Model", *setups, ALL], rows, [size, *notes, *reasons], *keys)

    accuracy = by_setup("accuracy", "Identity judgment accuracy (%)", percent("accuracy"))
    if not equal:
        accuracy = replace(accuracy, column_keys=[*accuracy.column_keys, {"setup": ALL}])
        accuracy.header.append("Mean of setups")
        for row in accuracy.rows:
            row.append(rounded(values.get((row[0], ALL, "accuracy_mean_of_setups")), 1, scale=100))
    agreement = by_setup("agreement", "Cross-image attribute agreement (%)", percent("agreement"))
    coherence = by_setup(
        "coherence",
        "Identity-attribute coherence (%)",
        with_count,
        "Parentheses show the count of incoherent pairs.",
        f'"Same" is coherent at an agreement of {settings.tau_same:g} or more, '
        f'and "different" at {settings.tau_different:g} or less.',
    )
    columns = ["hit_rate", "false_alarm_rate", "d_prime", "criterion"]
    holds_zero = (pl.col("ci_low") <= 0) & (pl.col("ci_high") >= 0) & (pl.col("value") != 0)
    unproven = set(metrics.filter(holds_zero, metric="criterion", setup=ALL)["model"])
    bias = Table(
        "bias",
        "Bias analysis",
        ["Model", "H", "FA", "d′", "c", "Bias"],
        [
            [
                model,
                *(number((model, ALL, metric), 2) for metric in columns),
                bias_label(values.get((model, ALL, "criterion"))) + "‡" * (model in unproven),
            ]
            for model in models
        ],
        [
            "H: hit rate. FA: false alarm rate. d′: sensitivity.",
            'c: criterion, below 0 for a bias to "same" and above 0 for a bias to "different".',
            '"No-bias" means a bias toward no, and not the absence of one.',
            *["‡ The 95% interval of c holds 0, so no bias is shown."] * bool(unproven),
            *_reasons(metrics.filter(metric="criterion", setup=ALL), daggers),
        ],
    )
    return [accuracy, agreement, coherence, bias]


def _reasons(metrics: pl.DataFrame, daggers: Container[tuple[str, str, str]]) -> list[str]:
    """A cell that is left bare, as in the paper, is warned of without the mark."""
    rows = metrics.filter(pl.col("value").is_null() | pl.col("reason").is_in(MEANINGLESS))
    marked: list[tuple[dict[str, Any], str]] = []
    bare: list[tuple[dict[str, Any], str]] = []
    for row in rows.to_dicts():
        has_mark = row["value"] is None or (row["model"], row["setup"], row["metric"]) in daggers
        (marked if has_mark else bare).append((row, row["setup"]))
    return reason_notes(marked) + [note.replace("† for", "For", 1) for note in reason_notes(bare)]
