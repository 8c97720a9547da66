"""Tables on particular responders: pooled ones, series, and those that state a confidence."""

import polars as pl

from faceprobe.analysis.comparisons.conditions import SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics import calibration
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.config.models import OF_SEVERAL
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import (
    INTERVALS,
    Cell,
    Number,
    Table,
    count,
    in_unit,
    with_interval,
)

OF_A_MEMBER = [METRICS[name] for name in ("accuracy", "d_prime", "criterion", "auc")]


def responder_tables(scored: Scored) -> list[Table]:
    return [each(scored) for each in (_calibration, _spread, _series, _consistency)]


def confidences(scored: Scored) -> pl.DataFrame:
    """The metrics of calibration, with any condition in the model's name."""
    both = pl.concat([scored.main("metrics"), scored.main("conditions")], how="diagonal")
    rows = both.filter(pl.col("metric").is_in([each.name for each in calibration.METRICS]))
    return rows.with_columns(model=scored.model_and_condition)


def members(scored: Scored) -> dict[str, pl.DataFrame]:
    """For each responder that pools several observers or seeds, their own metrics."""
    rows = scored.main("members")
    found = {
        model: rows.filter(pl.col("model").str.starts_with(model + OF_SEVERAL))
        for model in scored["metrics"]["model"].unique(maintain_order=True)
    }
    return {model: own for model, own in found.items() if own["model"].n_unique() > 1}


def _calibration(scored: Scored) -> Table:
    lines: list[list[Cell]] = []
    for (name,), part in confidences(scored).partition_by("model", as_dict=True).items():
        found = part.rows_by_key("metric", named=True, unique=True)
        lines.append(
            [name, *(with_interval(found.get(m.name), m.percent) for m in calibration.METRICS)]
        )
    note = (
        "Overconfidence is the mean confidence less the share of those verdicts that are right. "
        "The Brier score is 0 at best, and 0.25 for always saying 50%. The AUC is above 0.5 where "
        "right verdicts are the surer ones. Levels of confidence, such as 1 to 5, have only that."
    )
    header, pairs = (
        ["Model", *(m.heading for m in calibration.METRICS)],
        scored.on(scored.main_setup),
    )
    title = "Calibration of the confidence"
    return Table("calibration", title, pairs, header, lines, [note, INTERVALS])


def _spread(scored: Scored) -> Table:
    lines: list[list[Cell]] = [
        [
            *(model, count(own["model"].n_unique())),
            *(_mean_and_range(own.filter(metric=m.name)["value"], m.percent) for m in OF_A_MEMBER),
        ]
        for model, own in members(scored).items()
    ]
    header = ["Model", "Observers or seeds", *(each.heading for each in OF_A_MEMBER)]
    note = (
        "The mean over observers or seeds, with its standard deviation in parentheses, and then "
        "the lowest and the highest. metrics.csv has each one's rows."
    )
    title = "The spread over observers and seeds"
    return Table("spread", title, scored.on(scored.main_setup), header, lines, [note])


def _mean_and_range(values: pl.Series, percent: bool) -> Number:
    if values.count() < 2:
        return Number()
    known = values.drop_nulls().to_numpy()
    figures = known.mean(), known.std(ddof=1), known.min(), known.max()
    mean, deviation, lowest, highest = (in_unit(each, percent) for each in figures)
    numbers = {"SD": deviation, "lowest": lowest, "highest": highest}
    return Number(mean, aside=f"({deviation}), {lowest} to {highest}", numbers=numbers)


def _series(scored: Scored) -> Table:
    shown = [METRICS[name] for name in SHOWN_OF_VERDICTS]
    lines: list[list[Cell]] = []
    for (name, step), part in scored.series.partition_by("series", "step", as_dict=True).items():
        found = part.rows_by_key("metric", named=True, unique=True)
        lines.append(
            [name, str(step), *(with_interval(found.get(m.name), m.percent) for m in shown)]
        )
    header, pairs = ["Series", "Step", *(m.heading for m in shown)], scored.on(scored.main_setup)
    title = "Each series over its steps"
    return Table("series", title, pairs, header, lines, [INTERVALS], labels=2)


def _consistency(scored: Scored) -> Table:
    rows = scored["error_consistency"]
    lines: list[list[Cell]] = [
        [row["panel"], row["model"], row["setup"], count(row["n"]), with_interval(row)]
        for row in rows.to_dicts()
    ]
    note = (
        "How far an observer and a model err on the same pairs, beyond what their accuracies would "
        "give by chance, as the mean of Cohen's kappa over observers. It is 1 at most."
    )
    pools = " or of ".join(map(scored.which, rows["setup"].unique(maintain_order=True)))
    title, pairs = "Error consistency", f"On those of {pools} that both saw."
    header = ["Panel", "Model", "Pairs", "Trials", title]
    return Table("error_consistency", title, pairs, header, lines, [note, INTERVALS], labels=3)
