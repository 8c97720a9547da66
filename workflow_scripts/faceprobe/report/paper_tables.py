"""Tables 1 to 4 in the paper's layout, as cells of text."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from faceprobe.config.study import Scoring
from faceprobe.report.cells import MISSING, Table, in_paper_order, rounded
from faceprobe.tables.schemas import ALL


def bias_label(c: float | None) -> str:
    if c is None:
        return MISSING
    return "Yes-bias" if c < 0 else "No-bias" if c > 0 else "neutral"


def paper_tables(metrics: pl.DataFrame, pairs: pl.DataFrame, settings: Scoring) -> list[Table]:
    values = {
        (model, setup, metric): value
        for model, setup, metric, value in metrics.select(
            "model", "setup", "metric", "value"
        ).rows()
    }
    models = metrics["model"].unique(maintain_order=True).to_list()
    sizes = dict.fromkeys(metrics.filter(pl.col("setup") != ALL)["setup"], 0)
    sizes |= dict(pairs.group_by("setup").len().rows())
    setups = in_paper_order(sizes)
    equal = len(set(sizes.values())) == 1
    if equal:
        size = f"N = {sizes[setups[0]]} pairs per setup."
    else:
        size = f"Pairs: {', '.join(f'{setup} {sizes[setup]}' for setup in setups)}."

    def percent(metric: str) -> Callable[[str, str], str]:
        return lambda model, setup: rounded(values.get((model, setup, metric)), 1, scale=100)

    def with_count(model: str, setup: str) -> str:
        count = values.get((model, setup, "incoherent"))
        suffix = f" ({count:.0f})" if count and setup != ALL else ""
        return percent("coherence")(model, setup) + suffix

    def by_setup(name: str, title: str, cell: Callable[[str, str], str], *notes: str) -> Table:
        rows = [[model, *(cell(model, setup) for setup in [*setups, ALL])] for model in models]
        reasons = _reasons(metrics.filter(metric=name))
        keys = [{"model": model} for model in models], [{"setup": s} for s in [*setups, ALL]]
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
    bias = Table(
        "bias",
        "Bias analysis",
        ["Model", "H", "FA", "d′", "c", "Bias"],
        [
            [
                model,
                *(rounded(values[model, ALL, metric], 2) for metric in columns),
                bias_label(values[model, ALL, "criterion"]),
            ]
            for model in models
        ],
        [
            "H: hit rate. FA: false alarm rate. d′: sensitivity.",
            'c: criterion, below 0 for a bias to "same" and above 0 for a bias to "different".',
            *_reasons(metrics.filter(metric="criterion", setup=ALL)),
        ],
    )
    return [accuracy, agreement, coherence, bias]


def _reasons(metrics: pl.DataFrame) -> list[str]:
    missing = metrics.filter(pl.col("value").is_null())
    groups = missing.group_by("model", "reason", maintain_order=True).agg("setup")
    return [
        f"{MISSING} for {model} in {', '.join(setups)}: {reason}."
        for model, reason, setups in groups.rows()
    ]
