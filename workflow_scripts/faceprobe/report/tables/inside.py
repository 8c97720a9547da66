"""What was found inside the models, and on the faces that they call familiar."""

import polars as pl

from faceprobe.analysis.inside.diagnosis import DIAGNOSES
from faceprobe.analysis.scorecard.questions import QUESTIONS
from faceprobe.report.scored import Pool, Scored
from faceprobe.report.tables.cells import listed
from faceprobe.report.tables.layout import Column, Layout, count_column
from faceprobe.report.tables.scorecard import measure_cell
from faceprobe.report.text.standings import NAMED, heading


def inside_findings(scored: Scored) -> list[str]:
    """Returns a sentence for the models with each diagnosis."""
    rows, findings = scored["diagnosis"], []
    for diagnosis in DIAGNOSES:
        if names := rows.filter(diagnosis=diagnosis)["model"].to_list():
            findings.append(f'Inside {listed(names, NAMED)}, the diagnosis is "{diagnosis}".')
    return findings


def inside_pairs(scored: Scored) -> str:
    """Says which pairs were read out, which may be only some of the scorecard's."""
    count = max(scored["inside"]["n"], default=0)
    is_part = 0 < count < scored.scorecard_pairs.height
    return f"On {count:,} of {scored.which()}." if is_part else scored.on()


TABLES = [
    Layout(
        "diagnosis",
        "Where identity is lost",
        Pool.SCORECARD,
        lambda scored: scored["diagnosis"],
        [Column("Diagnosis", cell=lambda row: row["diagnosis"])],
        lambda scored: [
            *(f"{model}: {reason}" for model, _, reason in scored["diagnosis"].rows()),
            "A readout shows that information is there, and not that the model uses it. One that "
            "fails does not show that there is none.",
        ],
        section="inside",
        is_printed=True,
        about_pairs=inside_pairs,
    ),
    Layout(
        "familiar",
        "On familiar faces and on the others",
        Pool.SCORECARD,
        lambda scored: scored["familiar"].with_columns(pl.max("n").over("model", "pairs")),
        [
            count_column("N"),
            *(Column(heading(q.name), {"question": q.name}, measure_cell) for q in QUESTIONS),
        ],
        [
            "The scorecard's measures, with intervals as wide as its own. A pair is familiar if "
            "the model says so of either image. That is its own word, which was not checked."
        ],
        labels={"Model": "model", "Pairs": "pairs"},
        section="familiar",
        is_printed=True,
    ),
]
