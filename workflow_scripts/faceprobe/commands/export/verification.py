"""The check that an export, scored as its readers will score it, gives the study's own tables."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from polars.testing import assert_frame_equal

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.provenance import RunMetadata
from faceprobe.analysis.reasons import TRANSPLANTS_LEFT_OUT, Caution
from faceprobe.analysis.scores import (
    Scores,
    empty_tables,
    folder_cautions,
    ordinary_cautions,
    score,
)
from faceprobe.commands.export.config import Settings
from faceprobe.commands.export.names import Names
from faceprobe.commands.export.results import StudyResults
from faceprobe.commands.export.tables import renamed
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import images_of

PAIRS, MANIFEST = Path("pairs.parquet"), Path("manifest.parquet")
COSINES = Path("edited_cosines.parquet")
NEED_THE_MODELS = ("inside", "diagnosis")
# These columns of a comparison do not depend on which of its two models comes first.
SYMMETRIC_COLUMNS = ["setup", "test", "n", "p_value", "p_holm"]
ROW_KEY = ("model", "condition", "column", "group", "setup")
VERSIONS = ("faceprobe", "source_digest", "packages")


def checked_scores(study: StudyResults, names: Names, public: Settings, settings: Study) -> Scores:
    """Scores the export in the current folder, and raises unless that gives the study's tables.

    Tables that an export cannot compute are copied from the study. The provenance is made anew,
    so that its warnings use the export's names.
    """
    digests = study.provenance["digests"]
    importer = Importer.of(settings)
    weights = {} if names.embedders else digests.get("embedder_weights") or {}
    metadata = RunMetadata(public, digests.get("images"), weights, list(_workflow_cautions(study)))
    cosines = None if study.cosines is None else COSINES
    rescored = score(PAIRS, importer.files, MANIFEST, settings, metadata, cosines, importer)

    originals = {name: renamed(table, names) for name, table in study.tables.items()}
    comparable = _comparable_columns(study)
    for name, columns in comparable.items():
        if not _are_equal(originals[name].select(columns), rescored.tables[name].select(columns)):
            raise UserError(
                f"Scoring the pairs and answers of {study.folder} with the settings in its "
                f"provenance does not give its {name}.csv. A file there has changed, or another "
                "version of faceprobe scored it. Run Snakemake on the study again, which asks "
                "nothing that is stored, and then export."
            )

    tables = dict(rescored.tables)
    for name in originals.keys() - comparable.keys():
        reference = rescored.tables["per_pair" if name in NEED_THE_MODELS else name]
        tables[name] = _in_order_of(reference, originals[name])
    versions: dict[str, Any] = {key: study.provenance[key] for key in VERSIONS}
    provenance = rescored.provenance | versions | {"empty_tables": empty_tables(tables)}
    return replace(rescored, tables=tables, provenance=provenance)


def _in_order_of(reference: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Sorts the rows of `table` as those of `reference` are sorted.

    The study's own order of responders and observers may give their ids away.
    """
    key = [name for name in ROW_KEY if name in table and name in reference]
    places = reference[key].unique(maintain_order=True).with_row_index("place")
    placed = table.join(places, key, "left", nulls_equal=True, maintain_order="left")
    return placed.sort("place", "model", maintain_order=True).drop("place")


def _comparable_columns(study: StudyResults) -> dict[str, list[str]]:
    """Returns, by table, the columns that scoring the export must reproduce.

    A table is left out if it needs the models themselves, or has a metric of the user's own.
    """
    functions = study.config["scoring"].get("metrics", [])
    custom_metrics = [function.rpartition(":")[2] for function in functions]
    columns = {}
    for name, table in study.tables.items():
        has_custom_metric = "metric" in table and table["metric"].is_in(custom_metrics).any()
        if name not in NEED_THE_MODELS and not has_custom_metric:
            columns[name] = SYMMETRIC_COLUMNS if name == "comparisons" else table.columns
    return columns


def _are_equal(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    """Compares two tables, ignoring the order of rows and a machine's rounding of last digits."""
    order = [*first.select(pl.exclude(pl.Float64)).columns, pl.col(pl.Float64).round(6)]
    try:
        assert_frame_equal(first.sort(order), second.sort(order), check_dtypes=False)
    except AssertionError:
        return False
    return True


def _workflow_cautions(study: StudyResults) -> Iterator[Caution]:
    """Yields the study's warnings that only the workflow gives, and scoring alone would lose."""
    for fields in study.provenance["cautions"]:
        caution = Caution(**fields)
        if caution.code == TRANSPLANTS_LEFT_OUT:
            yield caution
    dataset = study.config.get("dataset", {})
    if dataset.get("kind") == "folders":
        yield from folder_cautions(images_of(study.pairs)["image"], dataset.get("person_level"))
    yield from ordinary_cautions(study.pairs, study.config.get("pairs", {}).get("ordinary", 0))
