"""What was found inside the models, and on the faces that they call familiar."""

from collections.abc import Mapping

import polars as pl

from faceprobe.analysis.inside.diagnosis import DIAGNOSES, GAP
from faceprobe.analysis.scorecard.questions import QUESTIONS, UNDECIDED
from faceprobe.report.tables.cells import MISSING, Table, listed, with_interval
from faceprobe.report.text.standings import NAMED, heading


def inside_tables(results: Mapping[str, pl.DataFrame]) -> list[Table]:
    return [_diagnosis(results["diagnosis"]), _familiar(results["familiar"])]


def inside_findings(results: Mapping[str, pl.DataFrame]) -> list[str]:
    """A sentence for the models with each diagnosis, and for those with only a gap."""
    rows, findings = results["diagnosis"], []
    for diagnosis in DIAGNOSES:
        if names := rows.filter(diagnosis=diagnosis)["model"].to_list():
            findings.append(f'Inside {listed(names, NAMED)}, the diagnosis is "{diagnosis}".')
    with_a_gap = rows.filter(pl.col("reason").str.ends_with(GAP), diagnosis=UNDECIDED)
    if names := with_a_gap["model"].to_list():
        findings.append(
            f"Inside {listed(names, NAMED)}, the vision tower tells people apart clearly better "
            "than the verdict does."
        )
    return findings


def _diagnosis(rows: pl.DataFrame) -> Table:
    notes = [
        *(f"{model}: {reason}" for model, _, reason in rows.rows()),
        "A readout shows that information is there, and not that the model uses it. One that "
        "fails does not show that there is none.",
    ]
    cells = [[model, diagnosis] for model, diagnosis, _ in rows.rows()]
    return Table("diagnosis", "Where identity is lost", ["Model", "Diagnosis"], cells, notes)


def _familiar(rows: pl.DataFrame) -> Table:
    names = [each.name for each in QUESTIONS if each.name in rows["question"]]
    cells = []
    for key, part in rows.partition_by("model", "pairs", as_dict=True).items():
        found = {row["question"]: with_interval(row) for row in part.to_dicts()}
        cells.append([*key, f"{max(part['n']):,}", *(found.get(name, MISSING) for name in names)])
    note = (
        "The scorecard's measures, with intervals as wide as its own. A pair is familiar if the "
        "model says so of either image. That is its own word, which was not checked."
    )
    header = ["Model", "Pairs", "N", *map(heading, names)]
    return Table("familiar", "On familiar faces and on the others", header, cells, [note])
