"""What was found inside the models, and on the faces that they call familiar."""

import polars as pl

from faceprobe.analysis.inside.diagnosis import DIAGNOSES, GAP
from faceprobe.analysis.scorecard.questions import QUESTIONS, UNDECIDED
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Cell, Table, count, listed, with_interval
from faceprobe.report.text.standings import NAMED, heading


def inside_tables(scored: Scored) -> list[Table]:
    return [_diagnosis(scored), _familiar(scored)]


def inside_findings(scored: Scored) -> list[str]:
    """A sentence for the models with each diagnosis, and for those with only a gap."""
    rows, findings = scored["diagnosis"], []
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


def inside_pairs(scored: Scored) -> str:
    """The readouts take only so many of the scorecard's."""
    count = max(scored["inside"]["n"], default=0)
    is_part = 0 < count < scored.scorecard_pairs.height
    return f"On {count:,} of {scored.which()}." if is_part else scored.on()


def _diagnosis(scored: Scored) -> Table:
    rows = scored["diagnosis"].rows()
    notes = [
        *(f"{model}: {reason}" for model, _, reason in rows),
        "A readout shows that information is there, and not that the model uses it. One that "
        "fails does not show that there is none.",
    ]
    cells = [[model, diagnosis] for model, diagnosis, _ in rows]
    header = ["Model", "Diagnosis"]
    return Table("diagnosis", "Where identity is lost", inside_pairs(scored), header, cells, notes)


def _familiar(scored: Scored) -> Table:
    rows = scored["familiar"]
    names = [each.name for each in QUESTIONS if each.name in rows["question"]]
    cells: list[list[Cell]] = []
    for key, part in rows.partition_by("model", "pairs", as_dict=True).items():
        found = part.rows_by_key("question", named=True, unique=True)
        cells.append([*key, count(max(part["n"])), *(with_interval(found.get(n)) for n in names)])
    note = (
        "The scorecard's measures, with intervals as wide as its own. A pair is familiar if the "
        "model says so of either image. That is its own word, which was not checked."
    )
    title, header = "On familiar faces and on the others", ["Model", "Pairs", "N"]
    header += map(heading, names)
    return Table("familiar", title, scored.on(), header, cells, [note], labels=2)
