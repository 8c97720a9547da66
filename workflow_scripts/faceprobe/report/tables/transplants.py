"""The transplants as a table."""

from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Cell, Table, count, with_interval

MEASURES = {
    "verdict_shift": "Verdict shift",
    "answers_changed": "Answers changed",
    "link": "Follows edits",
    "seam": "Seam",
}
NOTES = {
    "verdict_shift": 'A shift below 0 is toward "different": in log-odds, or in cosine.',
    "answers_changed": "Answers changed: the share about that part, less that about the others.",
    "link": (
        "Follows edits: a partial correlation, beyond the size of the edit. It is above 0 where "
        "more disagreement with the first image about that part goes with a shift toward "
        '"different".'
    ),
    "seam": "Seam: how far the two photographs differ where they are blended, in grey levels.",
}
PAIRS = "On the unflagged pairs of one person, from every setup, in which the edit could be made."


def transplant_table(scored: Scored) -> Table:
    transplants = scored["transplants"]
    shown = [name for name in MEASURES if name in transplants["measure"]]
    rows: list[list[Cell]] = []
    for key, part in transplants.partition_by("model", "part", as_dict=True).items():
        found = part.rows_by_key("measure", named=True, unique=True)
        cells = (with_interval(found[name]) if name in found else "" for name in shown)
        rows.append([*key, count(max(part["n"])), *cells])
    notes = [
        "Each is a donor's effect less the sham's, with its 95% interval. A donor's part comes "
        "from a stranger, and a sham's from another photograph of the same person.",
        *(NOTES[name] for name in shown),
    ]
    if "link" in shown and scored.scorecard_pairs.height < scored.pairs.height:
        notes.append(f"The scorecard's value takes only those among {scored.which()}.")
    header = ["Model", "Part", "Edits", *map(MEASURES.__getitem__, shown)]
    return Table("transplants", "Transplants", PAIRS, header, rows, notes, labels=2)
