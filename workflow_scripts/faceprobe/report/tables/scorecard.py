"""The tables of the main results: the scorecard, the measures behind it, and the models' ranks."""

from dataclasses import replace

import polars as pl

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.reasons import Reason, has_reason
from faceprobe.analysis.scorecard.questions import FALSE_YES, QUESTIONS, UNDECIDED
from faceprobe.report.scored import PairScope, Scored
from faceprobe.report.tables.cells import (
    INTERVALS,
    Number,
    Row,
    in_unit,
    marked,
    p_value,
    with_interval,
)
from faceprobe.report.tables.spec import ColumnSpec, TableSpec, metric_column
from faceprobe.report.text.standings import (
    heading,
    is_withheld,
    questions_asked,
    standings,
    warnings_of,
)

BY_COSINE = (
    "These pairs were chosen by their cosine. On them, a model that only detects copies "
    "can pass for one that sees, and one that sees for a blind one."
)


def answer_cell(row: Row) -> Number:
    """Returns a scorecard row's answer and measure. An empty row is a model that is absent."""
    return replace(measure_cell(row), answer=row.get("answer", ""))


def measure_cell(row: Row | None) -> Number:
    """Returns a scorecard row's measure and interval, with only its warnings as reasons."""
    return with_interval({**row, "reason": warnings_of(row)} if row else None)


def scorecard_notes(scorecard: pl.DataFrame) -> list[str]:
    """Returns how to read the scorecard, for the page and the terminal."""
    notes = [
        f"The chance of any false yes is at most {FALSE_YES:.0%} for each model, so these "
        "intervals are wider than the 95% of the other tables. We say yes or no only if the whole "
        "interval supports it, even when every missing verdict is counted against that answer. An "
        "AUC orders the verdicts by their odds, so it can be high where they are all alike.",
    ]
    if is_withheld(scorecard):
        notes.append(BY_COSINE)
    else:
        notes.append('Models are ranked by "sees", and tied where neither is shown to be ahead.')
    if limits := [question.limit for question in questions_asked(scorecard) if question.limit]:
        notes.append(" ".join(limits))
    for model in scorecard.filter(has_reason(Reason.REFERENCE))["model"].unique().sort():
        notes.append(
            f"{model} is a reference. Its threshold was fitted to this dataset, and an audit by it "
            "flatters it."
        )
    return notes


def _by_conclusion(scored: Scored) -> pl.DataFrame:
    """Returns the scorecard with the models of one conclusion together, and otherwise in order."""
    groups = {
        standing.model: "reference" if standing.is_reference else standing.conclusion
        for standing in standings(scored["scorecard"])
    }
    rows = scored["scorecard"].with_columns(conclusion=pl.col("model").replace(groups))
    first_row = pl.col("index").min().over("conclusion")
    return rows.with_row_index().sort(first_row, maintain_order=True)


def _compact_answer(row: Row) -> Number:
    """Returns the cell of an answer, with "?" for undecided."""
    if row["answer"] != UNDECIDED:
        return answer_cell(row)
    return replace(measure_cell(row), answer="?", numbers={"answer": UNDECIDED})


def _compact_note(scored: Scored) -> list[str]:
    scorecard = scored["scorecard"]
    measures = "; ".join(
        f"{heading(asked.name)}, {asked.measure}" for asked in questions_asked(scorecard)
    )
    if is_withheld(scorecard):
        return [f"The measures are: {measures}. {BY_COSINE}"]
    sentences = [
        f"The measures are: {measures}.",
        "A yes or a no needs the whole interval, and ? is undecided.",
    ]
    for question in QUESTIONS:
        if margin := question.margin:
            sentences.append(f"A {margin.effect} needs {question.label} beyond ±{margin.width}.")
    sentences.append(f"The chance of any false yes is at most {FALSE_YES:.0%} for each model.")
    return [" ".join(sentences)]


def _with_the_embedder(scored: Scored) -> pl.DataFrame:
    """Returns the metrics of the models and of the embedder, told apart by `is_model`."""
    models, embedders = scored["metrics"], scored["baseline"]
    if scored.by_cosine:  # Pairs that it chose say nothing about the embedder.
        embedders = embedders.clear()
    return pl.concat([models.with_columns(is_model=True), embedders.with_columns(is_model=False)])


def _result_columns(scored: Scored) -> list[ColumnSpec]:
    """Returns the columns on sensitivity and bias. H and FA have no intervals, to fit a page."""
    names = "accuracy", "hit_rate", "false_alarm_rate", "d_prime", "criterion", "auc"
    columns = {name: metric_column(METRICS[name], scored.main_setup) for name in names}
    for name in "hit_rate", "false_alarm_rate":
        columns[name] = replace(
            columns[name], cell=lambda row: marked(Number(in_unit(row["value"])), row)
        )
    return list(columns.values())


def _comparison_notes(scored: Scored) -> list[str]:
    tests = scored["comparisons"].drop_nulls("ahead")["test"].unique(maintain_order=True)
    return [
        "The scorecard ranks models by Sees. Accuracy also depends on bias, so it can differ.",
        *(f"p is for accuracy, by the {test} test, on the pairs that both have." for test in tests),
    ]


TABLES = [
    TableSpec(
        "scorecard",
        "Scorecard",
        PairScope.SCORECARD,
        _by_conclusion,
        lambda scored: [
            ColumnSpec(heading(question.name), {"question": question.name}, _compact_answer)
            for question in questions_asked(scored["scorecard"])
        ],
        _compact_note,
        labels={"Conclusion": "conclusion", "Model": "model"},
    ),
    TableSpec(
        "results",
        "Sensitivity and bias",
        PairScope.MAIN,
        _with_the_embedder,
        _result_columns,
        [
            'H is the share of "same" verdicts on one person, and FA that on two.',
            'd′ is the sensitivity, and c the criterion, below 0 for a bias to "same".',
            "The AUC is of the odds behind the verdicts.",
            INTERVALS,
        ],
        section="blind",
        row_link=lambda row: {"model": row["model"]} if row["is_model"] else None,
    ),
    TableSpec(
        "comparisons",
        "Models compared",
        PairScope.SCORECARD,
        lambda scored: (
            scored["comparisons"]
            .drop_nulls("ahead")
            .with_columns(models=pl.format("{} against {}", "model_a", "model_b"))
        ),
        [
            ColumnSpec(
                "Ahead in Sees", cell=lambda row: row.get(row["ahead"], "neither is shown to be")
            ),
            ColumnSpec(
                "Difference in accuracy (points)",
                cell=lambda row: Number(in_unit(row["difference"], percent=True)),
            ),
            ColumnSpec("p", cell=lambda row: p_value(row["p_value"])),
            ColumnSpec("p, Holm", cell=lambda row: p_value(row["p_holm"])),
        ],
        _comparison_notes,
        labels={"Models": "models"},
        file=None,
        section="blind",
        is_folded=True,
    ),
    TableSpec(
        "regions",
        "AUC of agreement in each facial region",
        PairScope.SCORECARD,
        lambda scored: scored["per_region"],
        lambda scored: [ColumnSpec(model, {"model": model}) for model in scored.models],
        ["It is for one person against two, on a region's questions. Chance is 0.5.", INTERVALS],
        labels={"Region": "region"},
        file=None,
        section="attributes",
        is_folded=True,
    ),
]
