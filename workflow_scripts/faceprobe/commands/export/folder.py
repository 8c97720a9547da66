"""The folder of an export, with its README. It is written either whole or not at all."""

import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import polars as pl

from faceprobe.analysis.answers.imported import Importer
from faceprobe.commands.export.config import LEFT_OUT, Settings, config_file, public_config
from faceprobe.commands.export.names import WITHHELD, Names, holds_any, names_of
from faceprobe.commands.export.results import StudyResults, read_study_results
from faceprobe.commands.export.tables import public_answers, public_manifest, public_pairs
from faceprobe.commands.export.verification import COSINES, MANIFEST, PAIRS, checked_scores
from faceprobe.config.loader import read_config
from faceprobe.core.errors import UserError
from faceprobe.core.files import write_bytes
from faceprobe.core.version import VERSION
from faceprobe.report.documents import write_report
from faceprobe.report.folder import write_scores
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import QUESTIONS
from faceprobe.tables.writer import write_table
from faceprobe.workflow.studies import study_of

CONFIG = Path("config.yaml")  # By this name, `score` lays it over no other config.

README = """\
# Do these models reason about faces?

This is a study that was made with faceprobe. Open `report.html` to read it.

## Score it again

With faceprobe {version} installed, run this command in this folder. It needs no images and no GPU.

```sh
{command}
```

`again/scorecard.csv` then equals `scorecard.csv`.

## What is here

| File | Holds |
| --- | --- |
{files}

## What was left out

{left_out}
"""


def export(results: Path, out: Path, keep: Collection[str]) -> None:
    """Writes to `out` what can be published of the study in `results`.

    `keep` lists the ids of models and responders that may be published too.
    """
    _require_free(out)
    study = read_study_results(results)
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
    """Yields a hidden folder beside `out`, and renames it to `out` if the block succeeds.

    The rename fails if `out` has files by then. The hidden folder never stays behind.
    """
    partial = out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}.partial")
    partial.mkdir(parents=True)
    try:
        yield partial
        partial.replace(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _write_inputs(study: StudyResults, names: Names, public: Settings, folder: Path) -> None:
    """Writes all the files that `faceprobe score` reads into the export's folder."""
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


def _to_review(study: StudyResults, names: Names, folder: Path) -> Iterator[str]:
    """Yields the notes to print about what only the authors can judge, such as withheld names."""
    yield f"Its models are called {', '.join(names.responders.values())}."
    for old, new in names.entries.items():
        if old not in names.imported:
            yield f"{old} holds a login name, so it is called {new}."
    if withheld := [*names.withheld, *names.imported]:
        yield f"Withheld: {', '.join(withheld)}. To publish one, name it with --keep."
    for file, text in _own_words(folder):
        if logins := sorted(login for login in names.logins if holds_any(text, [login])):
            yield f"Warning: {file} has the word {logins[0]!r}, which is a login name. Check it."
    yield "Names, labels, prompts and answers stay as they were written. Read them before you send."


def _own_words(folder: Path) -> Iterator[tuple[str, str]]:
    """Yields the name and the text of each exported file that keeps the authors' own words.

    The numbers rest on those words, so the export cannot replace them.
    """
    for file in folder / CONFIG, *folder.glob("questions.csv"):
        yield file.name, file.read_text(encoding="utf-8")
    for file in sorted(folder.rglob("*.parquet")):
        columns = pl.read_parquet(file).select(pl.col(TEXT))
        cells = (cell for column in columns for cell in column.drop_nulls().unique())
        yield file.relative_to(folder).as_posix(), "\n".join(cells)


def readme(study: StudyResults, names: Names, public: Settings) -> bytes:
    cosines = "" if study.cosines is None else f" --cosines {COSINES}"
    inputs = f"--pairs {PAIRS} --manifest {MANIFEST}{cosines}"
    return README.format(
        version=VERSION,
        command=f"faceprobe score {inputs} --configfile config.yaml --out again",
        files="\n".join(f"| {file} | {holds} |" for file, holds in _files(study)),
        left_out="\n".join(f"- {sentence}" for sentence in _left_out(study, names, public)),
    ).encode()


def _files(study: StudyResults) -> Iterator[tuple[str, str]]:
    """Yields the rows of the README's table of files: their names, and what they hold."""
    yield "`report.html`, `figures/`, `tables/`", "The report, and its figures and tables"
    yield "`scorecard.csv` and the other CSV files", "The numbers, unrounded"
    yield f"`{PAIRS}`, `{MANIFEST}`", "The pairs, and the labels of their images"
    yield "`answers/`", "Each model's answers, with their text as it was given"
    if study.questions is not None:
        yield "`questions.csv`", "The attribute questions, with their regions"
    if study.cosines is not None:
        yield f"`{COSINES}`", "The embedder's cosines for the edited images"
    yield "`config.yaml`", "The wording of the prompts, and the settings for scoring"
    yield "`provenance.json`", "The other settings, the versions, the warnings and the digests"


def _left_out(study: StudyResults, names: Names, public: Settings) -> Iterator[str]:
    """Yields the README's sentences on what the export leaves out of this study."""
    yield "The images, their vectors and their landmarks. The pairs name the dataset's files."
    yield "Paths, servers, environments, cluster settings, logs, and prompts as they were sent."
    yield f"Other files and texts of the authors, which the settings show as `{LEFT_OUT}`."
    if names.withheld:
        yield f"The ids of models that may name their authors, which show as `{WITHHELD}`."
    if names.imported:
        yield "The names of responders whose answers were imported. Each has a number instead."
    if names.observers:
        yield "The observers' ids. Each observer has a number instead."
    conditions = public.get("conditions", {}).values()
    edits = [condition.get("image", {}).get("custom") for condition in conditions]
    for kind, functions, effect in (
        ("metrics", public["scoring"]["metrics"], "Scoring again leaves out their rows."),
        ("edits", [edit for edit in edits if edit], "The answers to the edited images are here."),
    ):
        if functions:
            listed = ", ".join(f"`{function.rpartition(':')[2]}`" for function in functions)
            yield f"The Python code of the authors' own {kind}: {listed}. {effect}"
    if study.tables["inside"].height:
        yield "The models' features. Scoring again cannot give `inside.csv` and `diagnosis.csv`."
