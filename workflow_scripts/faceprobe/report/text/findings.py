"""The sentences that open the report's sections.

A yes or a no comes from the scorecard or from a corrected test. The rest only describes the tables.
"""

from collections.abc import Callable, Mapping

import polars as pl

from faceprobe.analysis.comparisons.conditions import SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.scorecard.questions import QUESTIONS
from faceprobe.pairs.summary import checks_made
from faceprobe.report.scored import PairScope, Scored
from faceprobe.report.tables.cells import in_unit, listed
from faceprobe.report.tables.controls import SIGNIFICANT, metrics_of
from faceprobe.report.tables.pairs import measure_of
from faceprobe.report.tables.responders import confidences, inside_findings, members
from faceprobe.report.text.phrases import of_a_group, of_checks
from faceprobe.report.text.standings import NAMED, answer_sentences
from faceprobe.tables.schemas import ALL

NOTHING = "The answers allow no finding here."


def finding(section: str, scored: Scored) -> str:
    """Returns a section's opening: what its tables show, and then its scorecard answers."""
    description = BY_SECTION[section](scored) if section in BY_SECTION else ""
    sentences = [description] if description else []
    sentences += _scorecard_answers(section, scored)
    return " ".join(sentences) or NOTHING


def _scorecard_answers(section: str, scored: Scored) -> list[str]:
    """Returns the sentences on the scorecard's questions that belong to this section."""
    sentences = []
    for question in QUESTIONS:
        if question.section == section:
            sentences += answer_sentences(scored["scorecard"], question.name)
    return sentences


def _range_sentence(subject: str, rows: pl.DataFrame, unit: str = "") -> str:
    """Says from which `model` to which the rows' `value` runs, or nothing if none has a value."""
    rows = rows.drop_nulls("value").sort("value", maintain_order=True)
    if rows.is_empty():
        return ""
    first, last = rows["model"][0], rows["model"][-1]
    low = in_unit(rows["value"][0], percent=bool(unit)) + unit
    high = in_unit(rows["value"][-1], percent=bool(unit)) + unit
    if low == high:
        return f"{subject} is {low} for {listed(rows['model'].to_list(), NAMED)}."
    return f"{subject} runs from {low} for {first} to {high} for {last}."


def _on_pairs(pairs: str, finding: str) -> str:
    return f"On {pairs}, {finding}" if finding else ""


def _of_a_metric(scored: Scored, metric: Metric, subject: str | None = None) -> str:
    """Says how far a metric ranges over the models, on the pairs of `All`."""
    rows = scored["metrics"].filter(setup=ALL, metric=metric.name)
    span = _range_sentence(subject or metric.in_text, rows, "%" if metric.percent else "")
    return _on_pairs(scored.pairs_phrase(ALL), span)


def _paper(scored: Scored) -> str:
    return _of_a_metric(scored, METRICS["accuracy"]) or _of_a_metric(scored, METRICS["agreement"])


def _means(rows: pl.DataFrame, by: pl.Expr, measure: str) -> tuple[str, pl.DataFrame]:
    """Returns the words for a mean over the models, and that mean for each value of `by`.

    The values of `by` come back in the column `model`, by which `_range_sentence` names a row.
    """
    means = rows.group_by(model=by, maintain_order=True).agg(pl.col("value").mean())
    if rows["model"].n_unique() == 1:
        return f"the {measure}", means
    return f"the models' mean {measure}", means


def _within_each(parts: Mapping[str, pl.DataFrame], measure: str, unit: str = "") -> str:
    """Says how far a measure ranges within each of the first few named parts."""
    spans = (
        _range_sentence(f"the {measure} of {name}", rows, unit) for name, rows in parts.items()
    )
    sentences = [span for span in spans if span]
    return " ".join(sentences[:NAMED]).replace(". the ", "; the ")


def _inside(scored: Scored) -> str:
    return " ".join(inside_findings(scored)) or "No model has a diagnosis that is decided."


def _hard(scored: Scored) -> str:
    """Says which setups have the lowest and the highest accuracy."""
    rows = scored["metrics"].filter(pl.col("setup").is_in(scored.setups[ALL]), metric="accuracy")
    return _on_pairs(
        scored.pairs_phrase(ALL), _range_sentence(*_means(rows, pl.col("setup"), "accuracy"), "%")
    )


def _confident(scored: Scored) -> str:
    """Says how far overconfidence ranges, or else the AUC of the confidence."""
    rows = confidences(scored)
    excess = _range_sentence("overconfidence", rows.filter(metric="overconfidence"), "%")
    ranking = _range_sentence("the AUC for being right", rows.filter(metric="confidence_auc"))
    return _on_pairs(scored.pairs_phrase(scored.main_setup), excess or ranking)


def _pooled(scored: Scored) -> str:
    """Says how far accuracy ranges over each responder's observers or seeds."""
    parts = {name: rows.filter(metric="accuracy") for name, rows in members(scored).items()}
    return _on_pairs(scored.pairs_phrase(scored.main_setup), _within_each(parts, "accuracy", "%"))


def _training(scored: Scored) -> str:
    """Says how far accuracy ranges over the steps of each series."""
    rows = scored.series.filter(metric="accuracy").with_columns(model=pl.format("step {}", "step"))
    parts = {name: steps for (name,), steps in rows.partition_by("series", as_dict=True).items()}
    return _on_pairs(scored.pairs_phrase(scored.main_setup), _within_each(parts, "accuracy", "%"))


def _familiar(scored: Scored) -> str:
    """Says how each model's AUC differs between familiar pairs and the others."""
    rows = scored["familiar"].filter(question="sees").partition_by("model", as_dict=True)
    named = pl.format("its {} pairs", "pairs")
    parts = {name: subsets.with_columns(model=named) for (name,), subsets in rows.items()}
    return _on_pairs(scored.pairs_phrase(), _within_each(parts, "AUC"))


def _attributes(scored: Scored) -> str:
    """Says which facial regions' answers tell people apart worst and best."""
    rows = scored["per_region"].filter(metric="auc")
    region = pl.format('the region "{}"', "region")
    return _on_pairs(
        scored.pairs_phrase(), _range_sentence(*_means(rows, region, "AUC of agreement"))
    )


def _controls(scored: Scored) -> str:
    """Says how many verdicts the controls leave alone, or else gives another control's metric."""
    labels = {metric.name: metric.in_text for metric in metrics_of("controls", scored)}
    rows = scored["metrics"].filter(pl.col("metric").is_in(list(labels)), setup=ALL)
    rows = rows.with_columns(model=pl.format("{} ({})", "model", pl.col("metric").replace(labels)))
    kept = _on_pairs(
        scored.pairs_phrase(ALL),
        _range_sentence("the share of verdicts that stay the same", rows, "%"),
    )
    return kept or _of_the_first_metric(scored, "attribute_controls", "response_bias")


def _of_the_first_metric(scored: Scored, *tables: str) -> str:
    """Gives the range of the first metric in these tables that has any value."""
    metrics = (metric for table in tables for metric in metrics_of(table, scored))
    spans = (_of_a_metric(scored, shown, f'"{shown.label}"') for shown in metrics)
    return next((span for span in spans if span), "")


def _conditions(scored: Scored) -> str:
    """Describes the clearest significant effect of a condition, and names the other effects."""
    rows = scored.main_rows("conditions").filter(pl.col("metric").is_in(SHOWN_OF_VERDICTS))
    tests = rows.filter(pl.col("model").is_in(scored.models))
    significant = _significant(tests)
    if significant.is_empty():
        return _none_shown(
            scored.pairs_phrase(PairScope.MAIN), tests, "change in a model's verdicts"
        )
    row = significant.row(0, named=True)
    metric = METRICS[row["metric"]]
    unit = "%" if metric.percent else ""
    before = in_unit(row["value"] - row["difference"], metric.percent) + unit
    after = in_unit(row["value"], metric.percent) + unit
    verb = "lowers" if row["difference"] < 0 else "raises"
    clearest = (
        f'On {scored.pairs_phrase(PairScope.MAIN)}, "{row["condition"]}" {verb} the '
        f"{metric.in_text} of {row['model']} from {before} to {after}."
    )
    models = significant.filter(condition=row["condition"])["model"].unique(maintain_order=True)[1:]
    others = [f'"{name}"' for name in significant["condition"].unique(maintain_order=True)[1:]]
    if len(models):
        clearest += f" It also has an effect on {listed(models.to_list(), NAMED)}."
    if others:
        clearest += f" There are effects of {listed(others, NAMED)} too."
    return clearest


def _groups(scored: Scored) -> str:
    """Describes the clearest significant difference between two groups of people."""
    tests = scored["group_differences"]
    significant = _significant(tests)
    if significant.is_empty():
        return _none_shown(scored.pairs_phrase(), tests, "difference between groups")
    row = significant.row(0, named=True)
    a, b = (of_a_group(row["column"], row[name]) for name in ("group_a", "group_b"))
    return (
        f"On {scored.pairs_phrase()}, the clearest difference is in the {measure_of(row)} of "
        f'{row["model"]}, which is {in_unit(row["value_a"])} for "{a}" and '
        f'{in_unit(row["value_b"])} for "{b}".'
    )


def _significant(tests: pl.DataFrame) -> pl.DataFrame:
    """Returns the significant tests, with the smallest corrected p first."""
    return tests.filter(SIGNIFICANT).sort("p_holm", maintain_order=True)


def _none_shown(pairs: str, tests: pl.DataFrame, effect: str) -> str:
    if not tests["p_holm"].count():
        return f"On {pairs}, no {effect} could be tested."
    return f"On {pairs}, no {effect} is significant, though a small one may have been missed."


def _transplants(scored: Scored) -> str:
    """Says how far transplants shift the verdicts, unless the scorecard has answers on them."""
    if _scorecard_answers("transplants", scored):
        return ""
    is_a_model = pl.col("model").is_in(scored["per_pair"]["model"].implode())
    shifts = scored["transplants"].filter(is_a_model, part="all", measure="verdict_shift")
    return _on_pairs("the edited pairs", _range_sentence("the verdict shift", shifts))


def _stimuli(scored: Scored) -> str:
    pairs = scored.pairs
    audited = pairs["checks"].count()
    if not audited:
        return f"None of the study's {pairs.height:,} pairs was audited for label errors or copies."
    count = pairs["flags"].count()
    flagged = f"{count:,}" if count else "none"
    checks = of_checks(checks_made(pairs))
    return f"The audit suspects {flagged} of the {audited:,} pairs that it checked for {checks}."


# By its id in page/templates/sections.yaml, what describes the tables of a section.
BY_SECTION: dict[str, Callable[[Scored], str]] = {
    "inside": _inside,
    "paper": _paper,
    "benchmark": lambda scored: _of_a_metric(
        scored, METRICS["accuracy_by_folds"], "accuracy by folds"
    ),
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
