"""`faceprobe score`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from faceprobe.analysis.coverage import gaps, ties
from faceprobe.analysis.metrics import analyse
from faceprobe.base.atomic import write_bytes, write_json
from faceprobe.base.manifests import IMAGES, read_manifest
from faceprobe.base.pair_lists import read_pairs
from faceprobe.base.tables import write_table
from faceprobe.commands.answer_files import read_answers
from faceprobe.commands.options import AnswerFiles, Configfiles, Pairs, columns_of, study_from
from faceprobe.pairs.summary import composition, warnings
from faceprobe.probes.questions import read_questions
from faceprobe.report.evidence_tables import evidence_tables
from faceprobe.report.formats import BY_EXTENSION, plain_text
from faceprobe.report.pair_tables import pair_tables, unflagged_tables
from faceprobe.report.paper_tables import paper_tables
from faceprobe.report.provenance import origin_notes, provenance, self_test_warnings


def score(
    pairs: Pairs,
    answers: AnswerFiles,
    out: Annotated[Path, Option(help="The folder for metrics.csv, per_pair.csv and tables/.")],
    manifest: Annotated[
        Path | None, Option(help="The images' labels, to check answers against and to group by.")
    ] = None,
    group_by: Annotated[
        str | None, Option(metavar="COL,COL", help="Columns to group by. [default: the matched]")
    ] = None,
    configfiles: Configfiles = None,
) -> None:
    """Read and score answers from any source, and print the paper's four tables."""
    study = study_from(configfiles, "scoring", group_by=columns_of(group_by))
    pair_table = read_pairs(pairs)
    labels = read_manifest(manifest, IMAGES) if manifest else None
    given = read_answers(answers, pair_table)
    results = analyse(
        pair_table, given.readings, labels, read_questions(study.probes), study.scoring
    )

    notes = origin_notes(pair_table, given.origins)
    cautions = warnings(pair_table) + gaps(pair_table, given.readings, given.aside)
    cautions += [*self_test_warnings(given.origins), *ties(given.readings)]
    if absent := [m.name for m in study.models if m.name not in given.readings]:
        cautions.append(f"Missing from these tables, with no answers yet: {', '.join(absent)}.")
    printed = paper_tables(results["metrics"], pair_table, study.scoring)
    printed += pair_tables(results, pair_table, composition(pair_table))
    others = unflagged_tables(results, pair_table, study.scoring) + evidence_tables(results)

    for name, table in results.items():
        write_table(table, out / f"{name}.csv")
    config = study.model_dump(mode="json", include=None if configfiles else {"scoring"})
    write_json(out / "provenance.json", provenance(pair_table, given.origins, config, cautions))
    for each in printed + others:
        for extension, render in BY_EXTENSION.items():
            text = render(replace(each, notes=each.notes + notes + cautions))
            write_bytes(out / "tables" / f"{each.name}.{extension}", text.encode())
    summary = plain_text(printed, notes + cautions)
    write_bytes(out / "tables" / "all.txt", summary.encode())
    print(summary, end="")
