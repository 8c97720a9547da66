"""The tables that only some responders have: of probes inside, confidences, panels and series."""

import numpy as np
import polars as pl

from faceprobe.analysis.comparisons.conditions import SHOWN_OF_VERDICTS
from faceprobe.analysis.inside.diagnosis import DIAGNOSES
from faceprobe.analysis.metrics import calibration
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.scorecard.questions import QUESTIONS
from faceprobe.config.imported import RESPONDER_SEPARATOR
from faceprobe.report.scored import PairScope, Scored
from faceprobe.report.tables.cells import INTERVALS, Number, Row, in_unit, listed
from faceprobe.report.tables.scorecard import measure_cell
from faceprobe.report.tables.spec import ColumnSpec, TableSpec, count_column, metric_column
from faceprobe.report.text.standings import NAMED, heading

OF_A_MEMBER = [METRICS[name] for name in ("accuracy", "d_prime", "criterion", "auc")]


def inside_findings(scored: Scored) -> list[str]:
    """Returns a sentence for the models with each diagnosis."""
    rows = scored["diagnosis"]
    findings = []
    for diagnosis in DIAGNOSES:
        if names := rows.filter(diagnosis=diagnosis)["model"].to_list():
            findings.append(f'Inside {listed(names, NAMED)}, the diagnosis is "{diagnosis}".')
    return findings


def inside_pairs(scored: Scored) -> str:
    """Says which pairs were read out, which may be only some of the scorecard's."""
    count = max(scored["inside"]["n"], default=0)
    is_part = 0 < count < scored.scorecard_pairs.height
    return f"On {count:,} of {scored.pairs_phrase()}." if is_part else scored.pairs_sentence()


def confidences(scored: Scored) -> pl.DataFrame:
    """Returns the metrics of calibration, with any condition in the model's name."""
    both = pl.concat([scored.main_rows("metrics"), scored.main_rows("conditions")], how="diagonal")
    rows = both.filter(pl.col("metric").is_in([metric.name for metric in calibration.METRICS]))
    return rows.with_columns(model=scored.model_and_condition)


def members(scored: Scored) -> dict[str, pl.DataFrame]:
    """Returns the metrics of the observers or seeds of each responder that pools several."""
    rows = scored.main_rows("members")
    by_model = {
        model: rows.filter(pl.col("model").str.starts_with(model + RESPONDER_SEPARATOR))
        for model in scored.models
    }
    return {
        model: metrics for model, metrics in by_model.items() if metrics["model"].n_unique() > 1
    }


def _values_of_members(scored: Scored) -> pl.DataFrame:
    """Returns a row for each pooled responder and metric, with a list of its members' values."""
    parts = [
        metrics.with_columns(model=pl.lit(model), members=pl.n_unique("model"))
        for model, metrics in members(scored).items()
    ]
    rows = pl.concat([scored["members"].clear().with_columns(members=pl.len()), *parts])
    return rows.group_by("model", "members", "metric", maintain_order=True).agg("value")


def _mean_and_range(row: Row) -> Number:
    """Returns the mean, standard deviation and range of the list in a row's `value`."""
    known = np.array([value for value in row["value"] if value is not None])
    if len(known) < 2:
        return Number()
    figures = known.mean(), known.std(ddof=1), known.min(), known.max()
    percent = METRICS[row["metric"]].percent
    mean, deviation, lowest, highest = (in_unit(figure, percent) for figure in figures)
    numbers = {"SD": deviation, "lowest": lowest, "highest": highest}
    return Number(mean, aside=f"({deviation}), {lowest} to {highest}", numbers=numbers)


def _about_shared_pairs(scored: Scored) -> str:
    pools = scored["error_consistency"]["setup"].unique(maintain_order=True)
    return f"On those of {' or of '.join(map(scored.pairs_phrase, pools))} that both saw."


TABLES = [
    TableSpec(
        "diagnosis",
        "Where identity is lost",
        PairScope.SCORECARD,
        lambda scored: scored["diagnosis"],
        [ColumnSpec("Diagnosis", cell=lambda row: row["diagnosis"])],
        lambda scored: [
            *(f"{model}: {reason}" for model, _, reason in scored["diagnosis"].rows()),
            "A readout shows that information is there, and not that the model uses it. One that "
            "fails does not show that there is none.",
        ],
        section="inside",
        is_printed=True,
        about_pairs=inside_pairs,
    ),
    TableSpec(
        "familiar",
        "On familiar faces and on the others",
        PairScope.SCORECARD,
        lambda scored: scored["familiar"].with_columns(pl.max("n").over("model", "pairs")),
        [
            count_column("N"),
            *(
                ColumnSpec(heading(question.name), {"question": question.name}, measure_cell)
                for question in QUESTIONS
            ),
        ],
        [
            "The scorecard's measures, with intervals as wide as its own. A pair is familiar if "
            "the model says so of either image. That is its own word, which was not checked."
        ],
        labels={"Model": "model", "Pairs": "pairs"},
        section="familiar",
        is_printed=True,
    ),
    TableSpec(
        "calibration",
        "Calibration of the confidence",
        PairScope.MAIN,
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
    TableSpec(
        "spread",
        "The spread over observers and seeds",
        PairScope.MAIN,
        _values_of_members,
        [
            count_column("Observers or seeds", "members"),
            *(
                ColumnSpec(metric.heading, {"metric": metric.name}, _mean_and_range)
                for metric in OF_A_MEMBER
            ),
        ],
        [
            "The mean over observers or seeds, with its standard deviation in parentheses, and "
            "then the lowest and the highest. metrics.csv has each one's rows."
        ],
        file="{name}",
        section="pooled",
        is_printed=True,
    ),
    TableSpec(
        "error_consistency",
        "Error consistency",
        PairScope.EVERY,
        lambda scored: scored["error_consistency"],
        [count_column("Trials"), ColumnSpec("Error consistency")],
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
    TableSpec(
        "series",
        "Each series over its steps",
        PairScope.MAIN,
        lambda scored: scored.series,
        [metric_column(METRICS[name]) for name in SHOWN_OF_VERDICTS],
        labels={"Series": "series", "Step": "step"},
        file="{name}",
        section="training",
        is_folded=True,
        is_printed=True,
    ),
]
