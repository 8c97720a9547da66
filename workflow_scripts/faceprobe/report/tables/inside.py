"""What was found inside the models, and on the faces that they call familiar."""

from faceprobe.analysis.inside.diagnosis import DIAGNOSES
from faceprobe.analysis.scorecard.questions import QUESTIONS
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Cell, Table, count, listed
from faceprobe.report.tables.scorecard import measure_cell
from faceprobe.report.text.standings import NAMED, heading


def inside_tables(scored: Scored) -> list[Table]:
    return [_diagnosis(scored), _familiar(scored)]


def inside_findings(scored: Scored) -> list[str]:
    """A sentence for the models with each diagnosis."""
    rows, findings = scored["diagnosis"], []
    for diagnosis in DIAGNOSES:
        if names := rows.filter(diagnosis=diagnosis)["model"].to_list():
            findings.append(f'Inside {listed(names, NAMED)}, the diagnosis is "{diagnosis}".')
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
        cells.append([*key, count(max(part["n"])), *(measure_cell(found.get(n)) for n in names)])
    note = (
        "The scorecard's measures, with intervals as wide as its own. A pair is familiar if the "
        "model says so of either image. That is its own word, which was not checked."
    )
    title, header = "On familiar faces and on the others", ["Model", "Pairs", "N"]
    header += map(heading, names)
    return Table("familiar", title, scored.on(), header, cells, [note], labels=2)
