"""The files that the runs of one study have written, and what `forget` removes from them."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from faceprobe.commands.work_folder import StudyRecord
from faceprobe.core.digests import file_digest
from faceprobe.core.files import PARTIAL, Removal, files_named, write_bytes
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.stages.stores import is_among
from faceprobe.tables.writer import to_parquet
from faceprobe.workflow.paths import LEDGER, LOCK, STAMP_NAME, USAGE, USED_IMAGES
from faceprobe.workflow.records import ever_written, note_written, own_results
from faceprobe.workflow.steps.catalogue import job_files

# The columns of pairs, edits and answers that hold an image's name or a pair's id.
NAME_COLUMNS = pl.col("^(image|image_a|image_b|source|item|pair_id)$")
SNAKEMAKE_LOGS = (
    r"log/[\dT.-]+\.snakemake\.log"
    r"|slurm_logs/rule_\w*(embed|edit|embed_edits|ask|look|try_model)/(.+/)?\d+(_\d+)?\.log"
)


def removals_from_study(image_names: set[str], study: StudyRecord, work: Path) -> Iterator[Removal]:
    """Yields the removals that take some images out of a study's results and logs.

    The tables of pairs, edits and answers lose only the rows about those images, since a run may
    not give them again as they were. Every other result goes whole, and the next run remakes it.
    """
    results = study.results
    written = own_results(results)
    pairs_file = results / "pairs.parquet"
    tables = [path for path in written if path.parent == results / "answers"]
    tables += _former_answers(study, work)
    tables += [path for path in (results / "edits.parquet", pairs_file) if path in written]

    names_and_pair_ids = set(image_names)
    if pairs_file in written:
        pairs = pl.read_parquet(pairs_file, glob=False)
        names_and_pair_ids.update(pairs.filter(_mentions(image_names))["pair_id"])

    for path in [*written, *_partial_files(results)]:
        if path not in tables:
            yield Removal("results", path)
    for path in tables:
        yield from _row_removal(path, _mentions(names_and_pair_ids), results)
    for path in [*_job_logs(study), *_snakemake_logs(study, image_names)]:
        yield Removal("logs", path)


def files_written_for(study: StudyRecord, work: Path) -> list[Path]:
    """Returns every file that faceprobe and Snakemake have written for the study."""
    results = study.results
    return [
        *own_results(results),
        *_partial_files(results),
        *_former_answers(study, work),
        *_job_logs(study),
        *files_named(results, "benchmarks", job_files("tsv", _model_names(study))),
        *files_named(results, "made_from", f".+/{STAMP_NAME}"),
        *(results / record for record in (LOCK, LEDGER, USAGE, USED_IMAGES)),
    ]


def _mentions(names: set[str]) -> pl.Expr:
    """Marks the rows that have one of the names in any column of image names or pair ids."""
    return pl.any_horizontal(is_among(NAME_COLUMNS, names))


def _row_removal(path: Path, unwanted: pl.Expr, results: Path) -> Iterator[Removal]:
    """Yields a removal that rewrites a Parquet file without its unwanted rows, if it has any."""

    def rewrite() -> None:
        """Writes the other rows, and notes the new digest so that the file still counts as ours."""
        write_bytes(path, to_parquet(pl.read_parquet(path, glob=False).remove(unwanted)))
        # Former answers lie outside the results, and the ledger has them where they used to be.
        name = path.relative_to(results) if path.is_relative_to(results) else f"answers/{path.name}"
        note_written(results, {str(name): file_digest(path)})

    row_count = pl.scan_parquet(path, glob=False).select(unwanted.sum()).collect().item()
    if row_count:
        yield Removal("results", path, row_count, rewrite)


def _former_answers(study: StudyRecord, work: Path) -> list[Path]:
    """Returns the tables of answers that were moved aside when their model left the config."""
    our_digests = {digest for _, digest in ever_written(study.results)}
    files = files_named(work, f"studies/{study.results.name}/former_answers", r"[^/]+\.parquet")
    return [path for path in files if file_digest(path) in our_digests]


def _partial_files(results: Path) -> list[Path]:
    """Returns the half-written files that killed jobs have left anywhere in the results."""
    return files_named(results.parent, results.name, f"(.+/)?{PARTIAL}")


def _job_logs(study: StudyRecord) -> list[Path]:
    """Returns the files in the study's `logs` folder that are named as a job's log is."""
    return files_named(study.results, "logs", job_files("log", _model_names(study)))


def _model_names(study: StudyRecord) -> set[str]:
    """Returns the name of every model that the study has ever rehearsed or written answers for."""
    written = [Path(name) for name, _ in ever_written(study.results)]
    answered = {file.stem for file in written if file.parent.name == "answers"}
    rehearsed = {folder.name for folder in (study.results / "made_from").glob("rehearsal/*")}
    return answered | rehearsed


def _snakemake_logs(study: StudyRecord, image_names: set[str]) -> Iterator[Path]:
    """Yields Snakemake's own logs that mention the study's jobs or one of the images.

    The log of a launch that failed on an image names that image, and no job.
    """
    search_texts = [f"{RESULTS_FOLDER}/{study.results.name}/logs/", *image_names]
    for log in files_named(study.folder, ".snakemake", SNAKEMAKE_LOGS):
        content = log.read_text(encoding="utf-8", errors="replace")
        if any(text in content for text in search_texts):
            yield log
