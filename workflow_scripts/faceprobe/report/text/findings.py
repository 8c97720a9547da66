"""The sentences that open the report's sections.

A yes or a no comes from the scorecard or from a corrected test. The rest only describes the tables.
"""

from collections.abc import Callable, Mapping

import polars as pl

from faceprobe.analysis.comparisons.conditions import SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.pairs.summary import checks_made
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Row, in_unit, listed
from faceprobe.report.tables.conditions import SIGNIFICANT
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


def _of_a_metric(scored: Scored, metric: str, subject: str | None = None) -> str:
    rows = scored["metrics"].filter(setup=ALL, metric=metric)
    span = _span(subject or METRICS[metric].in_text, rows, "%" * METRICS[metric].percent)
    return _on(scored.which(ALL), span)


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
    tables = "controls", "attribute_controls", "response_bias"
    shown = [each for table in tables for each in METRICS.values() if each.table == table]
    labels = {each.name: each.in_text for each in shown if each.table == tables[0]}
    rows = scored["metrics"].filter(pl.col("metric").is_in(labels), setup=ALL)
    rows = rows.with_columns(model=pl.format("{} ({})", "model", pl.col("metric").replace(labels)))
    kept = _on(scored.which(ALL), _span("the share of verdicts that stay the same", rows, "%"))
    others = (_of_a_metric(scored, each.name, f'"{each.label}"') for each in shown)
    return f"{kept or next(filter(None, others), '')} {_decided(scored, 'obeys')}".strip()


def _conditions(scored: Scored) -> str:
    def in_words(row: Row) -> str:
        metric, unit = METRICS[row["metric"]], "%" * METRICS[row["metric"]].percent
        before, after = (in_unit(row["value"] - d, metric.percent) for d in (row["difference"], 0))
        return (
            f"the {metric.in_text} of {row['model']} goes from {before}{unit} to {after}{unit} "
            f"with {scored.conditions[row['condition']]}"
        )

    rows = scored.main("conditions").filter(pl.col("metric").is_in(SHOWN_OF_VERDICTS))
    return _on(scored.which(scored.main_setup), _clearest(rows, "change in the verdicts", in_words))


def _groups(scored: Scored) -> str:
    def in_words(row: Row) -> str:
        a, b = (of_a_group(row["column"], row[name]) for name in ("group_a", "group_b"))
        first, second = in_unit(row["value_a"]), in_unit(row["value_b"])
        return (
            f'the {measure_of(row)} of {row["model"]} is {first} for "{a}" and {second} for "{b}"'
        )

    tests = scored["group_differences"]
    return _on(scored.which(), _clearest(tests, "difference between groups", in_words))


def _clearest(tests: pl.DataFrame, effect: str, in_words: Callable[[Row], str]) -> str:
    if not (count := tests["p_holm"].count()):
        return f"no {effect} could be tested."
    if (shown := tests.filter(SIGNIFICANT).sort("p_holm", maintain_order=True)).is_empty():
        return f"no {effect} is significant, though a small one may have been missed."
    return (
        f"a {effect} is significant in {shown.height:,} of {count:,} tests. "
        f"In the clearest, {in_words(shown.row(0, named=True))}."
    )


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


def _read(scored: Scored) -> str:
    total, refused, unclear = scored["readings"]["answers", "refusal", "unclear"].sum().row(0)
    return f"Of the {total:,} plain answers, {refused:,} were refused and {unclear:,} were unclear."


BY_SECTION: dict[str, Callable[[Scored], str]] = {
    "inside": _inside,
    "paper": lambda scored: _of_a_metric(scored, "accuracy") or _of_a_metric(scored, "agreement"),
    "benchmark": lambda scored: _of_a_metric(scored, "accuracy_by_folds", "accuracy by folds"),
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
    "more-tables": _read,
}
