"""Tables on particular responders: pooled ones, series, and those that state a confidence."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from faceprobe.analysis.metrics import calibration
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.config.models import OF_SEVERAL
from faceprobe.report.tables.cells import MISSING, Table, rounded, with_interval
from faceprobe.report.tables.conditions import SHOWN, headline
from faceprobe.report.tables.evidence import INTERVALS, headed
from faceprobe.tables.columns import COUNT, TEXT
from faceprobe.tables.schemas import ORDINARY

Results = Mapping[str, pl.DataFrame]
OF_A_MEMBER = [METRICS[name] for name in ("accuracy", "d_prime", "criterion", "auc")]


def for_showing(results: Results, provenance: dict[str, Any]) -> dict[str, pl.DataFrame]:
    """With the metrics of single observers and seeds apart, and with those of each series."""
    is_shown = pl.col("model").is_in(results["per_pair"]["model"].unique().implode())
    metrics, members = (results["metrics"].filter(each) for each in (is_shown, ~is_shown))
    entries = provenance["config"].get("models", [])
    steps = [(each["name"], each["series"], each["step"]) for each in entries if each.get("series")]
    series = pl.DataFrame(steps, {"model": TEXT, "series": TEXT, "step": COUNT}, orient="row")
    series = series.join(headline(metrics), on="model").sort("series", "step", maintain_order=True)
    return {**results, "metrics": metrics, "members": members, "series": series}


def responder_tables(results: Results) -> list[Table]:
    where = f"On {'the ordinary' if ORDINARY in results['metrics']['setup'] else 'all'} pairs."
    tables = _calibration(results), _spread(results), _series(results["series"])
    return [*(each.noting([where]) for each in tables), _consistency(results["error_consistency"])]


def _calibration(results: Results) -> Table:
    both = pl.concat([results["metrics"], results["conditions"]], how="diagonal")
    rows = headline(both).filter(pl.col("metric").is_in([m.name for m in calibration.METRICS]))
    lines = []
    for key, part in rows.partition_by("model", "condition", as_dict=True).items():
        found = part.rows_by_key("metric", named=True, unique=True)
        cells = (with_interval(found.get(m.name), m.unit == "percent") for m in calibration.METRICS)
        lines.append([", ".join(filter(None, key)), *cells])
    note = (
        "Overconfidence is the mean confidence less the share of those verdicts that are right. "
        "The Brier score is 0 at best, and 0.25 for always saying 50%. The AUC is above 0.5 where "
        "right verdicts are the surer ones. Levels of confidence, such as 1 to 5, have only that."
    )
    header = ["Model", *(headed(each.label, each) for each in calibration.METRICS)]
    return Table("calibration", "Calibration of the confidence", header, lines, [note, INTERVALS])


def _spread(results: Results) -> Table:
    lines = []
    for model in results["metrics"]["model"].unique(maintain_order=True):
        own = results["members"].filter(pl.col("model").str.starts_with(model + OF_SEVERAL))
        if (count := own["model"].n_unique()) > 1:
            cells = (
                _mean_and_range(headline(own).filter(metric=m.name)["value"], m.unit == "percent")
                for m in OF_A_MEMBER
            )
            lines.append([model, f"{count:,}", *cells])
    header = ["Model", "Observers or seeds", *(headed(each.label, each) for each in OF_A_MEMBER)]
    note = (
        "The mean over observers or seeds, with its standard deviation in parentheses, and then "
        "the lowest and the highest. metrics.csv has each one's rows."
    )
    return Table("spread", "The spread over observers and seeds", header, lines, [note])


def _mean_and_range(values: pl.Series, percent: bool) -> str:
    if values.count() < 2:
        return MISSING
    known, (digits, scale) = values.drop_nulls().to_numpy(), (1, 100) if percent else (2, 1)
    figures = known.mean(), known.std(ddof=1), known.min(), known.max()
    return "{} ({}), {} to {}".format(*(rounded(each, digits, scale) for each in figures))


def _series(rows: pl.DataFrame) -> Table:
    lines = []
    for (name, step), part in rows.partition_by("series", "step", as_dict=True).items():
        found = part.rows_by_key("metric", named=True, unique=True)
        cells = (with_interval(found.get(metric), each[1]) for metric, each in SHOWN.items())
        lines.append([name, str(step), *cells])
    header = ["Series", "Step", *(label for label, _ in SHOWN.values())]
    return Table("series", "Each series over its steps", header, lines, [INTERVALS])


def _consistency(rows: pl.DataFrame) -> Table:
    lines = [
        [row["panel"], row["model"], row["setup"], f"{row['n']:,}", with_interval(row)]
        for row in rows.to_dicts()
    ]
    note = (
        "How far an observer and a model err on the same pairs, beyond what their accuracies would "
        "give by chance, as the mean of Cohen's kappa over observers. It is 1 at most."
    )
    header = ["Panel", "Model", "Pairs", "Trials", "Error consistency"]
    return Table("error_consistency", "Error consistency", header, lines, [note, INTERVALS])
