"""The transplants as a table."""

import polars as pl

from faceprobe.report.cells import Table, with_interval

MEASURES = {
    "verdict_shift": "Verdict shift",
    "answers_changed": "Answers changed",
    "link": "Link",
    "seam": "Seam",
}


def transplant_table(transplants: pl.DataFrame) -> Table:
    rows = []
    for key, part in transplants.partition_by("model", "part", as_dict=True).items():
        found = part.rows_by_key("measure", named=True, unique=True)
        cells = (with_interval(found[name]) if name in found else "" for name in MEASURES)
        rows.append([*key, f"{max(part['n']):,}", *cells])
    reasons = transplants.drop_nulls("reason")["model", "measure", "reason"]
    notes = [
        "Each is a donor's effect less the sham's, with its 95% interval. A shift below 0 is "
        'toward "different", in log-odds. Answers changed: the share about that part, less the '
        "share about the others. Link: their partial correlation with the shift, beyond the size "
        "of the edit. Seam: in grey levels.",
        *(
            f"{m}, {MEASURES[n].lower()}: {why}."
            for m, n, why in reasons.unique(maintain_order=True).rows()
        ),
    ]
    return Table(
        "transplants", "Transplants", ["Model", "Part", "Edits", *MEASURES.values()], rows, notes
    )
