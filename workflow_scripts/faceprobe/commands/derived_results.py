"""What `forget` removes from the results and the logs of one study."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from faceprobe.commands.work_folder import KnownStudy
from faceprobe.core.atomic import PARTIAL, write_bytes
from faceprobe.core.digests import file_digest
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.core.ownership import Removal, files_named
from faceprobe.stages.stores import is_among
from faceprobe.tables.parquet import to_parquet
from faceprobe.workflow.ledger import ever_written, note_written, own_results
from faceprobe.workflow.paths import LEDGER, LOCK, STAMP_NAME, USAGE, USED_IMAGES, job_files

# The columns of pairs, edits and answers that hold an image's name or a pair's id.
NAMING = pl.col("^(image|image_a|image_b|source|item|pair_id)$")
SNAKEMAKE_LOGS = (
    r"log/[\dT.-]+\.snakemake\.log"
    r"|slurm_logs/rule_\w*(embed|edit|embed_edits|ask|look|try_model)/(.+/)?\d+(_\d+)?\.log"
)


def derived_from(names: set[str], study: KnownStudy, work: Path) -> Iterator[Removal]:
    """Yields the removal of all that a run makes again. The other tables lose only some rows.

    Those are the pairs, the edits and the answers, which a run may not give again as they were.
    """
    files, results = own_results(study.results), study.results
    pairs, edits = results / "pairs.parquet", results / "edits.parquet"
    answers = [path for path in files if path.parent == results / "answers"]
    tables = [*answers, *_former_answers(study, work), *(p for p in (edits, pairs) if p in files)]
    theirs = set(names)
    if pairs in files:
        theirs |= set(pl.read_parquet(pairs, glob=False).filter(_holds(names))["pair_id"])
    for path in *files, *_partials(results):
        if path not in tables:
            yield Removal("results", path)
    for path in tables:
        yield from _without_rows(path, _holds(theirs), results)
    for path in *_logs(study), *_snakemake_logs(study, names):
        yield Removal("logs", path)


def own_files(study: KnownStudy, work: Path) -> list[Path]:
    """Returns all that faceprobe and Snakemake have written for the study."""
    results = study.results
    return [
        *own_results(results),
        *_partials(results),
        *_former_answers(study, work),
        *_logs(study),
        *files_named(results, "benchmarks", job_files("tsv", _models(study))),
        *files_named(results, "made_from", f".+/{STAMP_NAME}"),
        *(results / record for record in (LOCK, LEDGER, USAGE, USED_IMAGES)),
    ]


def _holds(words: set[str]) -> pl.Expr:
    return pl.any_horizontal(is_among(NAMING, words))


def _without_rows(path: Path, unwanted: pl.Expr, results: Path) -> Iterator[Removal]:
    def write_the_rest() -> None:
        write_bytes(path, to_parquet(pl.read_parquet(path, glob=False).remove(unwanted)))
        name = path.relative_to(results) if path.is_relative_to(results) else f"answers/{path.name}"
        note_written(results, {str(name): file_digest(path)})

    if count := pl.scan_parquet(path, glob=False).select(unwanted.sum()).collect().item():
        yield Removal("results", path, count, write_the_rest)


def _former_answers(study: KnownStudy, work: Path) -> list[Path]:
    """Returns the answers that were moved aside when their model left the config."""
    written = {digest for _, digest in ever_written(study.results)}
    files = files_named(work, f"studies/{study.results.name}/former_answers", r"[^/]+\.parquet")
    return [path for path in files if file_digest(path) in written]


def _partials(results: Path) -> list[Path]:
    return files_named(results.parent, results.name, f"(.+/)?{PARTIAL}")


def _logs(study: KnownStudy) -> list[Path]:
    return files_named(study.results, "logs", job_files("log", _models(study)))


def _models(study: KnownStudy) -> set[str]:
    """Returns every model that it has had."""
    files = (Path(name) for name, _ in ever_written(study.results))
    begun = (study.results / "made_from").glob("rehearsal/*")
    return {file.stem for file in files if file.parent.name == "answers"} | {p.name for p in begun}


def _snakemake_logs(study: KnownStudy, names: set[str]) -> Iterator[Path]:
    """Yields the logs that tell of the study's jobs, or of a launch that failed on an image."""
    signs = [f"{RESULTS_FOLDER}/{study.results.name}/logs/", *names]
    for log in files_named(study.folder, ".snakemake", SNAKEMAKE_LOGS):
        text = log.read_text(encoding="utf-8", errors="replace")
        if any(sign in text for sign in signs):
            yield log
