"""`faceprobe score`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import polars as pl
from typer import Option

from faceprobe.analysis.baseline import embedder_answers
from faceprobe.analysis.coverage import check_answers, gaps
from faceprobe.analysis.metrics import metrics_table, subset_metrics
from faceprobe.analysis.per_pair import score_pairs
from faceprobe.base.atomic import write_bytes, write_json
from faceprobe.base.errors import UserError
from faceprobe.base.pair_lists import read_pairs
from faceprobe.base.schemas import ANSWERS
from faceprobe.base.tables import read_table, write_table
from faceprobe.commands.options import Configfiles, study_from
from faceprobe.pairs.summary import UNFLAGGED, composition, warnings
from faceprobe.report.formats import BY_EXTENSION, plain_text
from faceprobe.report.pair_tables import baseline_table, pairs_table, unflagged_tables
from faceprobe.report.paper_tables import paper_tables
from faceprobe.report.provenance import origin_notes, provenance


def score(
    pairs: Annotated[Path, Option(help="The table of pairs.")],
    answers: Annotated[list[Path], Option(help="A table of answers. Repeat it for several.")],
    out: Annotated[Path, Option(help="The folder for metrics.csv, per_pair.csv and tables/.")],
    configfiles: Configfiles = None,
) -> None:
    """Read and score answers from any source, and print the paper's four tables."""
    study = study_from(configfiles)
    pair_table = read_pairs(pairs)
    answer_table = _read_answers(answers, pair_table)

    per_pair = score_pairs(pair_table, answer_table, study.scoring)
    metrics = metrics_table(per_pair)
    clean = pair_table.filter(UNFLAGGED)
    unflagged = subset_metrics(metrics, per_pair, clean["pair_id"], "no pair passed the audit")
    baseline = metrics_table(score_pairs(pair_table, embedder_answers(pair_table), study.scoring))

    tables = paper_tables(metrics, pair_table, study.scoring)
    of_unflagged = unflagged_tables(unflagged, clean, study.scoring)
    tables.append(pairs_table(composition(pair_table)))
    if 0 < clean.height < pair_table.height:
        tables.append(of_unflagged.pop(0))
    if not baseline.is_empty():
        tables.append(baseline_table(baseline, pair_table))
    notes = origin_notes(pair_table, answer_table) + warnings(pair_table)
    notes += gaps(pair_table, answer_table)
    if absent := [m.name for m in study.models if m.name not in metrics["model"]]:
        notes.append(f"Missing from these tables, with no answers yet: {', '.join(absent)}.")

    write_table(per_pair, out / "per_pair.csv")
    write_table(metrics, out / "metrics.csv")
    write_table(unflagged, out / "metrics_unflagged.csv")
    write_table(baseline, out / "baseline.csv")
    config = study.model_dump(mode="json", include=None if configfiles else {"scoring"})
    write_json(out / "provenance.json", provenance(pair_table, answer_table, config))
    for table in tables + of_unflagged:
        for extension, render in BY_EXTENSION.items():
            text = render(replace(table, notes=table.notes + notes))
            write_bytes(out / "tables" / f"{table.name}.{extension}", text.encode())
    summary = plain_text(tables, notes)
    write_bytes(out / "tables" / "all.txt", summary.encode())
    print(summary, end="")


def _read_answers(paths: list[Path], pairs: pl.DataFrame) -> pl.DataFrame:
    tables = []
    for path in paths:
        table = read_table(path, ANSWERS, skip=["prompt"])
        check_answers(pairs, table, str(path))
        tables.append(table.select(name for name in ANSWERS.columns if name != "prompt"))
    answers = pl.concat(tables)
    if len(paths) > 1 and answers.n_unique(ANSWERS.key) < answers.height:
        repeated = answers.filter(pl.struct(ANSWERS.key).is_duplicated()).row(0, named=True)
        raise UserError(
            f"Two of the --answers files hold the answer of {repeated['model']} on "
            f"{repeated['item']}. Leave one out, or give its model another name."
        )
    return answers
