"""Writing an export, so that its folder is either whole or absent."""

import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import polars as pl

from faceprobe.analysis.answers.imported import Importer
from faceprobe.commands.export.config import Settings, config_file, public_config
from faceprobe.commands.export.names import Names, holds_any, names_of
from faceprobe.commands.export.readme import EARLIER, readme
from faceprobe.commands.export.scoring import COSINES, MANIFEST, PAIRS, checked_scores
from faceprobe.commands.export.source import Finished, read_finished
from faceprobe.commands.export.tables import public_answers, public_manifest, public_pairs
from faceprobe.config.loading import read_config
from faceprobe.core.atomic import write_bytes
from faceprobe.core.errors import UserError
from faceprobe.report.folder import write_scores
from faceprobe.report.writing import write_report
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import QUESTIONS
from faceprobe.tables.writer import write_table
from faceprobe.workflow.studies import study_of

CONFIG = Path("config.yaml")  # By this name, `score` lays it over no other config.


def export(results: Path, out: Path, keep: Collection[str]) -> None:
    _require_free(out)
    study = read_finished(results)
    names = names_of(study, keep)
    public = public_config(study, names)
    with _as_a_whole(out.resolve()) as folder:
        _write_inputs(study, names, public, folder)
        with chdir(folder):  # The config's paths start here, as they will for a reader.
            settings = study_of(read_config(CONFIG), f"the provenance of {results}")
            write_scores(checked_scores(study, names, public, settings), Path())
            importer = Importer.of(settings)
            write_report(
                PAIRS, importer.files, Path(), None, None, None, settings, importer=importer
            )
        write_bytes(folder / "README.md", readme(study, names, public))
        notes = list(_to_review(study, names, folder))
    print(f"Wrote {out}. Scoring it again gives the same scorecard.", *notes, sep="\n")


def _require_free(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} exists and is not an empty folder. Name a new one with --out.")
    if out.resolve() == Path.cwd():
        raise UserError("The export cannot take the place of this folder. Name one inside it.")


@contextmanager
def _as_a_whole(out: Path) -> Iterator[Path]:
    """A hidden folder beside it, which is renamed at the end. That fails if `out` has files."""
    partial = out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}.partial")
    partial.mkdir(parents=True)
    try:
        yield partial
        partial.replace(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _write_inputs(study: Finished, names: Names, public: Settings, folder: Path) -> None:
    """All that `faceprobe score` reads."""
    write_table(public_pairs(study, names), folder / PAIRS)
    write_table(public_manifest(study), folder / MANIFEST)
    if study.cosines is not None:
        write_table(study.cosines, folder / COSINES)
    if study.questions is not None:
        write_table(study.questions.select(*QUESTIONS.columns), folder / "questions.csv")
    if readings := public["scoring"]["readings"]:
        write_table(study.tables["settled"], folder / readings)
    entries = sorted(study.answer_files, key=names.place)
    files = {names.of_entry(entry): study.answer_files[entry] for entry in entries}
    for entry, file in files.items():
        answers = public_answers(file, study.pairs, names)
        write_table(answers, folder / "answers" / f"{entry}.parquet")
    write_bytes(folder / CONFIG, config_file(public, files))


def _to_review(study: Finished, names: Names, folder: Path) -> Iterator[str]:
    """What only the authors can judge."""
    if study.is_earlier:
        yield EARLIER
    yield f"Its models are called {', '.join(names.responders.values())}."
    for old, new in names.entries.items():
        if old not in names.imported:
            yield f"{old} holds a login name, so it is called {new}."
    if withheld := [*names.withheld, *names.imported]:
        yield f"Withheld: {', '.join(withheld)}. To publish one, name it with --keep."
    for file, text in _own_words(folder):
        if found := sorted(each for each in names.logins if holds_any(text, [each])):
            yield f"Warning: {file} has the word {found[0]!r}, which is a login name. Check it."
    yield "Names, labels, prompts and answers stay as they were written. Read them before you send."


def _own_words(folder: Path) -> Iterator[tuple[str, str]]:
    """By file, the text that the numbers rest on, and that therefore stays."""
    for file in folder / CONFIG, *folder.glob("questions.csv"):
        yield file.name, file.read_text(encoding="utf-8")
    for file in sorted(folder.rglob("*.parquet")):
        columns = pl.read_parquet(file).select(pl.col(TEXT))
        cells = (cell for column in columns for cell in column.drop_nulls().unique())
        yield file.relative_to(folder).as_posix(), "\n".join(cells)
