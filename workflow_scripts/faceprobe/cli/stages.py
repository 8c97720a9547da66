"""The commands that run one stage. Each imports its work late, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated, get_args

from typer import Option

import faceprobe
from faceprobe.cli.options import AnswerFiles, Configfiles, File, ImageRoot, PairsFile
from faceprobe.config.data import Format
from faceprobe.core.progress import say
from faceprobe.tables.writer import check_output_name, write_table
from faceprobe.workflow.studies import column_list, study_or_defaults, study_to_ask


def pairs(
    out: Annotated[Path, Option(help="The table of pairs to write, .csv or .parquet.")],
    manifest: Annotated[File, Option(help="A table of image, identity and other columns.")] = None,
    embeddings: Annotated[File, Option(help="A .npy array, a row for each manifest row.")] = None,
    per_setup: Annotated[int | None, Option(help="Pairs in each setup. [default: 50]")] = None,
    match: Annotated[
        str | None, Option(metavar="COL,COL", help="Columns on which a pair's images must agree.")
    ] = None,
    strategy: Annotated[
        str | None, Option(help="verified, published, extremes or band. [default: verified]")
    ] = None,
    balance: Annotated[
        str | None, Option(metavar="COL,COL", help="Columns whose mix every setup must share.")
    ] = None,
    seed: Annotated[int | None, Option(help="Of a drawn sample. [default: 0]")] = None,
    max_per_identity: Annotated[int | None, Option(help="The most pairs to show a person.")] = None,
    exclude: Annotated[File, Option(help="A table of images or pairs to leave out.")] = None,
    ready_made: Annotated[
        File, Option(help="Audit these pairs in place of choosing: a table, or a benchmark's list.")
    ] = None,
    audit_embeddings: Annotated[File, Option(help="Another embedder's array, to audit by.")] = None,
    image_root: Annotated[File, Option(help="The folder that holds the images.")] = None,
    configfiles: Configfiles = None,
    ordinary: Annotated[int | None, Option(help="Random unflagged pairs of each kind.")] = None,
    format: Annotated[
        str | None, Option(help=f"The layout of --ready-made: {', '.join(get_args(Format))}.")
    ] = None,
) -> None:
    """Select the pairs of each setup, and audit them for label errors and copies."""
    from faceprobe.pairs.summary import summary

    check_output_name(out)
    table = faceprobe.select_pairs(
        manifest,
        embeddings,
        per_setup=per_setup,
        match=match,
        strategy=strategy,
        balance=balance,
        seed=seed,
        ordinary=ordinary,
        max_per_identity=max_per_identity,
        exclude=exclude,
        ready_made=ready_made,
        format=format,
        audit_embeddings=audit_embeddings,
        image_root=image_root,
        configfile=configfiles or [],
    )
    write_table(table, out)
    say(summary(table))


def ask(
    model: Annotated[str, Option(help="A known name, such as smolvlm-256m, or one in the config.")],
    pairs: PairsFile,
    image_root: Annotated[Path, Option(help="The folder that holds the pairs' images.")],
    out: Annotated[Path, Option(help="The table of answers to write, .csv or .parquet.")],
    store: Annotated[Path | None, Option(help="The answer store. [default: work/store]")] = None,
    configfiles: Configfiles = None,
) -> None:
    """Ask one model the identity and attribute probes, and the config's controls and conditions."""
    from faceprobe.datasets.pair_lists import read_pairs
    from faceprobe.stages import standalone

    study = study_to_ask(configfiles)
    check_output_name(out)
    answers = standalone.ask(model, read_pairs(pairs), image_root, study, store)
    write_table(answers, out)


def score(
    pairs: PairsFile,
    answers: AnswerFiles,
    out: Annotated[Path, Option(help="The folder for metrics.csv, per_pair.csv and tables/.")],
    manifest: Annotated[
        Path | None, Option(help="The images' labels, to check answers against and to group by.")
    ] = None,
    group_by: Annotated[
        str | None, Option(metavar="COL,COL", help="Columns to group by. [default: the matched]")
    ] = None,
    configfiles: Configfiles = None,
    absent: Annotated[
        str | None, Option(help="A pair with no answer counts as wrong, or as not_shown.")
    ] = None,
    cosines: Annotated[
        Path | None, Option(help="A study's edited_cosines.parquet, for the transplant's link.")
    ] = None,
) -> None:
    """Read and score answers from any source, and print the tables and whether they hold."""
    from faceprobe.analysis import scores
    from faceprobe.analysis.answers.imported import Importer
    from faceprobe.report.folder import SUMMARY, write_scores

    study = study_or_defaults(configfiles, "scoring", group_by=column_list(group_by), absent=absent)
    importer = Importer.of(study, say)
    answer_files = answers or importer.files
    scored = scores.score(pairs, answer_files, manifest, study, None, cosines, importer)
    write_scores(scored, out)
    print((out / SUMMARY).read_text(encoding="utf-8"), end="")


def report(
    pairs: PairsFile,
    answers: AnswerFiles,
    scores: Annotated[Path, Option(help="The folder that `score` wrote. The report goes there.")],
    image_root: ImageRoot = None,
    manifest: Annotated[Path | None, Option(help="With --embeddings, to draw the cosines.")] = None,
    embeddings: Annotated[Path | None, Option(help="A row for each manifest row.")] = None,
    configfiles: Configfiles = None,
) -> None:
    """Write report.html, which opens offline, and figures/."""
    from faceprobe.analysis.answers.imported import Importer
    from faceprobe.report.documents import write_report

    study = study_or_defaults(configfiles)
    importer = Importer.of(study)
    answer_files = answers or importer.files
    write_report(
        pairs, answer_files, scores, image_root, manifest, embeddings, study, importer=importer
    )
    print(f"Wrote {scores / 'report.html'}.")
