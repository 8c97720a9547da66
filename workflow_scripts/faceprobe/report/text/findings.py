"""The sentences that open the report's sections.

A yes or a no comes from the scorecard or from a corrected test. The rest only describes the tables.
"""

from collections.abc import Callable, Mapping

import polars as pl

from faceprobe.analysis.comparisons.conditions import SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.pairs.summary import checks_made
from faceprobe.report.scored import Pool, Scored
from faceprobe.report.tables.cells import in_unit, listed
from faceprobe.report.tables.conditions import SIGNIFICANT
from faceprobe.report.tables.controls import metrics_of
from faceprobe.report.tables.groups import measure_of
from faceprobe.report.tables.inside import inside_findings
from faceprobe.report.tables.responders import confidences, members
from faceprobe.report.text.phrases import of_a_group, of_checks
from faceprobe.report.text.standings import NAMED, decided
from faceprobe.tables.schemas import ALL

NOTHING = "The answers allow no finding here."


def finding(section: str, scored: Scored) -> str:
    return BY_SECTION[section](scored) or NOTHING


def _decided(scored: Scored, *names: str) -> str:
    return " ".join(each for name in names for each in decided(scored["scorecard"], name))


def _span(subject: str, rows: pl.DataFrame, unit: str = "") -> str:
    """The lowest and the highest `value`, each with its `model`."""
    if (rows := rows.drop_nulls("value").sort("value", maintain_order=True)).is_empty():
        return ""
    (first, low), (last, high) = (
        (model, in_unit(value, bool(unit)) + unit)
        for model, value in rows[[0, -1], ["model", "value"]].rows()
    )
    if low == high:
        return f"{subject} is {low} for {listed(rows['model'].to_list(), NAMED)}."
    return f"{subject} runs from {low} for {first} to {high} for {last}."


def _on(pairs: str, finding: str) -> str:
    return finding and f"On {pairs}, {finding}"


def _of_a_metric(scored: Scored, metric: Metric, subject: str | None = None) -> str:
    rows = scored["metrics"].filter(setup=ALL, metric=metric.name)
    span = _span(subject or metric.in_text, rows, "%" if metric.percent else "")
    return _on(scored.which(ALL), span)


def _paper(scored: Scored) -> str:
    return _of_a_metric(scored, METRICS["accuracy"]) or _of_a_metric(scored, METRICS["agreement"])


def _means(rows: pl.DataFrame, by: pl.Expr, measure: str) -> tuple[str, pl.DataFrame]:
    """Over the models, with the words for that."""
    means = rows.group_by(model=by, maintain_order=True).agg(pl.col("value").mean())
    return ("the" if rows["model"].n_unique() == 1 else "the models' mean") + f" {measure}", means


def _within_each(parts: Mapping[str, pl.DataFrame], measure: str, unit: str = "") -> str:
    spans = (_span(f"the {measure} of {name}", rows, unit) for name, rows in parts.items())
    return " ".join(list(filter(None, spans))[:NAMED]).replace(". the ", "; the ")


def _inside(scored: Scored) -> str:
    return " ".join(inside_findings(scored)) or "No model has a diagnosis that is decided."


def _hard(scored: Scored) -> str:
    rows = scored["metrics"].filter(pl.col("setup").is_in(scored.setups[ALL]), metric="accuracy")
    return _on(scored.which(ALL), _span(*_means(rows, pl.col("setup"), "accuracy"), "%"))


def _confident(scored: Scored) -> str:
    rows = confidences(scored)
    excess = _span("overconfidence", rows.filter(metric="overconfidence"), "%")
    ranking = _span("the AUC for being right", rows.filter(metric="confidence_auc"))
    return _on(scored.which(scored.main_setup), excess or ranking)


def _pooled(scored: Scored) -> str:
    parts = {name: rows.filter(metric="accuracy") for name, rows in members(scored).items()}
    return _on(scored.which(scored.main_setup), _within_each(parts, "accuracy", "%"))


def _training(scored: Scored) -> str:
    rows = scored.series.filter(metric="accuracy").with_columns(model=pl.format("step {}", "step"))
    parts = {name: own for (name,), own in rows.partition_by("series", as_dict=True).items()}
    return _on(scored.which(scored.main_setup), _within_each(parts, "accuracy", "%"))


def _familiar(scored: Scored) -> str:
    rows = scored["familiar"].filter(question="sees").partition_by("model", as_dict=True)
    named = pl.format("its {} pairs", "pairs")
    parts = {name: own.with_columns(model=named) for (name,), own in rows.items()}
    return _on(scored.which(), _within_each(parts, "AUC"))


def _attributes(scored: Scored) -> str:
    rows, region = scored["per_region"].filter(metric="auc"), pl.format('the region "{}"', "region")
    return _on(scored.which(), _span(*_means(rows, region, "AUC of agreement")))


def _controls(scored: Scored) -> str:
    labels = {each.name: each.in_text for each in metrics_of("controls", scored)}
    rows = scored["metrics"].filter(pl.col("metric").is_in(list(labels)), setup=ALL)
    rows = rows.with_columns(model=pl.format("{} ({})", "model", pl.col("metric").replace(labels)))
    kept = _on(scored.which(ALL), _span("the share of verdicts that stay the same", rows, "%"))
    first = kept or _of_the_first_metric(scored, "attribute_controls", "response_bias")
    return f"{first} {_decided(scored, 'obeys')}".strip()


def _of_the_first_metric(scored: Scored, *tables: str) -> str:
    metrics = (metric for table in tables for metric in metrics_of(table, scored))
    spans = (_of_a_metric(scored, each, f'"{each.label}"') for each in metrics)
    return next(filter(None, spans), "")


def _conditions(scored: Scored) -> str:
    rows = scored.main("conditions").filter(pl.col("metric").is_in(SHOWN_OF_VERDICTS))
    tests = rows.filter(pl.col("model").is_in(scored.models))
    if (shown := _significant(tests)).is_empty():
        return _none_shown(scored.which(Pool.MAIN), tests, "change in a model's verdicts")
    row = shown.row(0, named=True)
    metric = METRICS[row["metric"]]
    unit = "%" if metric.percent else ""
    before = in_unit(row["value"] - row["difference"], metric.percent) + unit
    after = in_unit(row["value"], metric.percent) + unit
    verb = "lowers" if row["difference"] < 0 else "raises"
    clearest = (
        f'On {scored.which(Pool.MAIN)}, "{row["condition"]}" {verb} the {metric.in_text} of '
        f"{row['model']} from {before} to {after}."
    )
    models = shown.filter(condition=row["condition"])["model"].unique(maintain_order=True)[1:]
    others = [f'"{name}"' for name in shown["condition"].unique(maintain_order=True)[1:]]
    if len(models):
        clearest += f" It also has an effect on {listed(models.to_list(), NAMED)}."
    if others:
        clearest += f" There are effects of {listed(others, NAMED)} too."
    return clearest


def _groups(scored: Scored) -> str:
    tests = scored["group_differences"]
    if (shown := _significant(tests)).is_empty():
        return _none_shown(scored.which(), tests, "difference between groups")
    row = shown.row(0, named=True)
    a, b = (of_a_group(row["column"], row[name]) for name in ("group_a", "group_b"))
    return (
        f"On {scored.which()}, the clearest difference is in the {measure_of(row)} of "
        f'{row["model"]}, which is {in_unit(row["value_a"])} for "{a}" and '
        f'{in_unit(row["value_b"])} for "{b}".'
    )


def _significant(tests: pl.DataFrame) -> pl.DataFrame:
    """Returns those tests with the clearest first."""
    return tests.filter(SIGNIFICANT).sort("p_holm", maintain_order=True)


def _none_shown(pairs: str, tests: pl.DataFrame, effect: str) -> str:
    if not tests["p_holm"].count():
        return f"On {pairs}, no {effect} could be tested."
    return f"On {pairs}, no {effect} is significant, though a small one may have been missed."


def _transplants(scored: Scored) -> str:
    is_a_model = pl.col("model").is_in(scored["per_pair"]["model"].implode())
    shifts = scored["transplants"].filter(is_a_model, part="all", measure="verdict_shift")
    return _decided(scored, "follows_edits") or _on(
        "the edited pairs", _span("the verdict shift", shifts)
    )


def _stimuli(scored: Scored) -> str:
    pairs = scored.pairs
    if not (audited := pairs["checks"].count()):
        return f"None of the study's {pairs.height:,} pairs was audited for label errors or copies."
    flagged = f"{count:,}" if (count := pairs["flags"].count()) else "none"
    checks = of_checks(checks_made(pairs))
    return f"The audit suspects {flagged} of the {audited:,} pairs that it checked for {checks}."


BY_SECTION: dict[str, Callable[[Scored], str]] = {
    "inside": _inside,
    "paper": _paper,
    "benchmark": lambda scored: _of_a_metric(
        scored, METRICS["accuracy_by_folds"], "accuracy by folds"
    ),
    "blind": lambda scored: _decided(scored, "sees", "biased"),
    "coherent": lambda scored: _decided(scored, "describes", "gap"),
    "hard": _hard,
    "confident": _confident,
    "pooled": _pooled,
    "training": _training,
    "attributes": _attributes,
    "controls": _controls,
    "conditions": _conditions,
    "transplants": _transplants,
    "familiar": _familiar,
    "groups": _groups,
    "stimuli": _stimuli,
    "own": lambda scored: _of_the_first_metric(scored, "custom", "further"),
}
