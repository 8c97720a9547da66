"""Tables on particular responders: pooled ones, series, and those that state a confidence."""

import numpy as np
import polars as pl

from faceprobe.analysis.comparisons.conditions import SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics import calibration
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.config.models import OF_SEVERAL
from faceprobe.report.scored import Pool, Scored
from faceprobe.report.tables.cells import INTERVALS, Number, Row, in_unit
from faceprobe.report.tables.layout import Column, Layout, count_column, metric_column

OF_A_MEMBER = [METRICS[name] for name in ("accuracy", "d_prime", "criterion", "auc")]


def confidences(scored: Scored) -> pl.DataFrame:
    """Returns the metrics of calibration, with any condition in the model's name."""
    both = pl.concat([scored.main("metrics"), scored.main("conditions")], how="diagonal")
    rows = both.filter(pl.col("metric").is_in([each.name for each in calibration.METRICS]))
    return rows.with_columns(model=scored.model_and_condition)


def members(scored: Scored) -> dict[str, pl.DataFrame]:
    """Returns the metrics of the observers or seeds of each responder that pools several."""
    rows = scored.main("members")
    found = {
        model: rows.filter(pl.col("model").str.starts_with(model + OF_SEVERAL))
        for model in scored.models
    }
    return {model: own for model, own in found.items() if own["model"].n_unique() > 1}


def _values_of_members(scored: Scored) -> pl.DataFrame:
    """Returns a row for each pooled responder and metric, with a list of its members' values."""
    parts = [
        own.with_columns(model=pl.lit(model), members=pl.n_unique("model"))
        for model, own in members(scored).items()
    ]
    rows = pl.concat([scored["members"].clear().with_columns(members=pl.len()), *parts])
    return rows.group_by("model", "members", "metric", maintain_order=True).agg("value")


def _mean_and_range(row: Row) -> Number:
    known = np.array([value for value in row["value"] if value is not None])
    if len(known) < 2:
        return Number()
    figures = known.mean(), known.std(ddof=1), known.min(), known.max()
    percent = METRICS[row["metric"]].percent
    mean, deviation, lowest, highest = (in_unit(each, percent) for each in figures)
    numbers = {"SD": deviation, "lowest": lowest, "highest": highest}
    return Number(mean, aside=f"({deviation}), {lowest} to {highest}", numbers=numbers)


def _about_shared_pairs(scored: Scored) -> str:
    pools = scored["error_consistency"]["setup"].unique(maintain_order=True)
    return f"On those of {' or of '.join(map(scored.which, pools))} that both saw."


TABLES = [
    Layout(
        "calibration",
        "Calibration of the confidence",
        Pool.MAIN,
        confidences,
        [metric_column(metric) for metric in calibration.METRICS],
        [
            "Overconfidence is the mean confidence less the share of those verdicts that are "
            "right. The Brier score is 0 at best, and 0.25 for always saying 50%. The AUC is above "
            "0.5 where right verdicts are the surer ones. Levels of confidence, such as 1 to 5, "
            "have only that.",
            INTERVALS,
        ],
        section="confident",
        is_printed=True,
    ),
    Layout(
        "spread",
        "The spread over observers and seeds",
        Pool.MAIN,
        _values_of_members,
        [
            count_column("Observers or seeds", "members"),
            *(Column(m.heading, {"metric": m.name}, _mean_and_range) for m in OF_A_MEMBER),
        ],
        [
            "The mean over observers or seeds, with its standard deviation in parentheses, and "
            "then the lowest and the highest. metrics.csv has each one's rows."
        ],
        file="{name}",
        section="pooled",
        is_printed=True,
    ),
    Layout(
        "error_consistency",
        "Error consistency",
        Pool.EVERY,
        lambda scored: scored["error_consistency"],
        [count_column("Trials"), Column("Error consistency")],
        [
            "How far an observer and a model err on the same pairs, beyond what their accuracies "
            "would give by chance, as the mean of Cohen's kappa over observers. It is 1 at most.",
            INTERVALS,
        ],
        labels={"Panel": "panel", "Model": "model", "Pairs": "setup"},
        file="error_consistency_shared",
        section="pooled",
        is_printed=True,
        about_pairs=_about_shared_pairs,
    ),
    Layout(
        "series",
        "Each series over its steps",
        Pool.MAIN,
        lambda scored: scored.series,
        [metric_column(METRICS[name]) for name in SHOWN_OF_VERDICTS],
        labels={"Series": "series", "Step": "step"},
        file="{name}",
        section="training",
        is_folded=True,
        is_printed=True,
    ),
]
