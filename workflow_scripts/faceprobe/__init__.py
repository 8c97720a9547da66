"""Do VLMs reason about faces? What this module exports is public, and docs/python.md describes it.

Each function imports its stage when it is called, so that importing faceprobe is quick.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from faceprobe.core.errors import UserError
from faceprobe.core.locations import WORKFLOW
from faceprobe.core.version import VERSION
from faceprobe.report.results import Results

if TYPE_CHECKING:
    import polars as pl
    from numpy.typing import ArrayLike

    from faceprobe.embedding.vectors import Floats
    from faceprobe.tables.reader import Source

    _File = str | os.PathLike[str]
    _Table = _File | pl.DataFrame

__all__ = [
    "Results",
    "UserError",
    "__version__",
    "ask",
    "load",
    "score",
    "select_pairs",
    "snakefile",
]
__version__: str = VERSION


def load(folder: _File) -> Results:
    """A study's results, such as those in results/paper."""
    from faceprobe.report.folder import results_of_folder

    return results_of_folder(Path(folder))


def score(
    pairs: _Table,
    answers: _Table | Sequence[_Table] = (),
    *,
    manifest: _Table | None = None,
    group_by: str | Sequence[str] | None = None,
    absent: str | None = None,
    cosines: _Table | None = None,
    configfile: _File | Sequence[_File] = (),
) -> Results:
    """Read and score answers from any source, as `faceprobe score` does. It writes nothing."""
    from faceprobe.analysis import scores
    from faceprobe.analysis.answers.imported import Importer
    from faceprobe.core.progress import say
    from faceprobe.report.folder import results_of_scores
    from faceprobe.workflow.studies import column_list, study_or_defaults

    study = study_or_defaults(
        _paths(configfile), "scoring", group_by=column_list(group_by), absent=absent
    )
    several = (
        answers if isinstance(answers, Sequence) and not isinstance(answers, str) else [answers]
    )
    importer = Importer.of(study, say)
    sources = [_source(each, "answers") for each in several] or importer.files
    labels = None if manifest is None else _source(manifest, "manifest")
    edited = None if cosines is None else _source(cosines, "cosines")
    scored = scores.score(_source(pairs, "pairs"), sources, labels, study, None, edited, importer)
    return results_of_scores(scored, sources, Importer.of(study))


def select_pairs(
    manifest: _Table | None = None,
    embeddings: _File | ArrayLike | None = None,
    *,
    per_setup: int | None = None,
    match: str | Sequence[str] | None = None,
    strategy: str | None = None,
    balance: str | Sequence[str] | None = None,
    seed: int | None = None,
    ordinary: int | None = None,
    max_per_identity: int | None = None,
    exclude: _File | None = None,
    ready_made: _File | None = None,
    format: str | None = None,
    audit_embeddings: _File | ArrayLike | None = None,
    image_root: _File | None = None,
    configfile: _File | Sequence[_File] = (),
) -> pl.DataFrame:
    """Select the pairs of each setup and audit them, as `faceprobe pairs` does."""
    from faceprobe.pairs.pipeline import make_pairs
    from faceprobe.workflow.studies import column_list, study_or_defaults

    study = study_or_defaults(
        _paths(configfile),
        "pairs",
        per_setup=per_setup,
        match=column_list(match),
        strategy=strategy,
        balance=column_list(balance),
        seed=seed,
        ordinary=ordinary,
        max_per_identity=max_per_identity,
        exclude=_path(exclude),
        ready_made=_path(ready_made),
        format=format,
    )
    has_a_strategy = strategy not in (None, "auto", "extremes")
    if study.pairs.ready_made and (has_a_strategy or balance or ordinary or max_per_identity):
        raise UserError(
            "`ready_made` pairs are taken as they are, so leave out `strategy`, `balance`, "
            "`ordinary` and `max_per_identity`. Their metrics are also given without the flagged "
            "pairs."
        )
    images = None if manifest is None else _source(manifest, "manifest")
    vectors = _vectors(embeddings), _vectors(audit_embeddings)
    return make_pairs(images, *vectors, _path(image_root), study)


def ask(
    model: str,
    pairs: _Table,
    image_root: _File,
    *,
    store: _File | None = None,
    configfile: _File | Sequence[_File] = (),
) -> pl.DataFrame:
    """Ask one model, as `faceprobe ask` does. What the store lacks is asked in a subprocess."""
    from faceprobe.datasets.pair_lists import read_pairs
    from faceprobe.stages import standalone
    from faceprobe.workflow.studies import study_to_ask

    study, table = study_to_ask(_paths(configfile)), read_pairs(_source(pairs, "pairs"))
    return standalone.ask(model, table, Path(image_root), study, _path(store))


def snakefile() -> str:
    """The workflow, for a study's own Snakefile to include."""
    return str(WORKFLOW / "Snakefile")


def _path(file: _File | None) -> Path | None:
    return None if file is None else Path(file)


def _paths(files: _File | Sequence[_File]) -> list[Path]:
    """Returns a list of paths, from one file or from several."""
    if isinstance(files, str | os.PathLike):
        return [Path(files)]
    return [Path(file) for file in files]


def _source(table: object, argument: str) -> Source:
    """Wraps a path or a polars frame for the table reader. Errors name it by its `argument`."""
    import polars as pl

    from faceprobe.tables.reader import Frame

    if isinstance(table, pl.DataFrame):
        return Frame(f"the frame given as `{argument}`", table)
    if isinstance(table, str | os.PathLike):
        return Path(table)
    raise UserError(
        f"`{argument}` must be a path or a polars DataFrame, and is a {type(table).__name__} of "
        f"{type(table).__module__}. For one of pandas, give `polars.from_pandas(frame)`."
    )


def _vectors(array: _File | ArrayLike | None) -> Path | Floats | None:
    """Returns embeddings as the path of their file or as a NumPy array, whichever they came as."""
    import numpy as np

    if isinstance(array, str | os.PathLike):
        return Path(array)
    return None if array is None else np.asarray(array)
