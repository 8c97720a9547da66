"""Scoring an export as its readers will, and holding that against the study's own tables."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from polars.testing import assert_frame_equal

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.cautions import TRANSPLANTS_LEFT_OUT, Caution
from faceprobe.analysis.provenance import Made
from faceprobe.analysis.scores import (
    Scores,
    empty_tables,
    folder_cautions,
    ordinary_cautions,
    score,
)
from faceprobe.commands.export.config import Settings
from faceprobe.commands.export.names import Names
from faceprobe.commands.export.source import Finished
from faceprobe.commands.export.tables import renamed
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import images_of

PAIRS, MANIFEST = Path("pairs.parquet"), Path("manifest.parquet")
COSINES = Path("edited_cosines.parquet")
NEED_THE_MODELS = ("inside", "diagnosis")
# What every release computes alike. They show the thresholds, readings and regions' names.
IN_EVERY_RELEASE = {
    "per_pair": ["model", "pair_id", "verdict", "agreement", "coherent"],
    "per_region": ["model", "region"],
}
IN_EITHER_ORDER = ["setup", "test", "n", "p_value", "p_holm"]  # Of the two models of a comparison.
ROW_KEY = ("model", "condition", "column", "group", "setup")
VERSIONS = ("faceprobe", "source_digest", "packages")


def checked_scores(study: Finished, names: Names, public: Settings, settings: Study) -> Scores:
    """In the export's folder. The provenance is made anew, so its warnings use the new names."""
    digests, importer = study.provenance["digests"], Importer.of(settings)
    weights = {} if names.embedders else digests.get("embedder_weights") or {}
    made = Made(public, digests.get("images"), weights, list(_notes(study)))
    cosines = None if study.cosines is None else COSINES
    again = score(PAIRS, importer.files, MANIFEST, settings, made, cosines, importer)
    own = {name: renamed(table, names) for name, table in study.tables.items()}
    for name, columns in _to_compare(study).items():
        if not _are_equal(own[name].select(columns), again.tables[name].select(columns)):
            first = " CHANGELOG.md says how to keep its pairs." if study.is_earlier else ""
            raise UserError(
                f"Scoring the pairs and answers of {study.folder} with the settings in its "
                f"provenance does not give its {name}.csv. A file there has changed, or another "
                "version of faceprobe scored it. Run Snakemake on the study again, which asks "
                f"nothing that is stored, and then export.{first}"
            )
    if study.is_earlier:
        return again
    versions: dict[str, Any] = {key: study.provenance[key] for key in VERSIONS}
    tables = dict(again.tables)
    for name in own.keys() - _to_compare(study).keys():
        tables[name] = _in_order_of(
            again.tables["per_pair" if name in NEED_THE_MODELS else name], own[name]
        )
    provenance = again.provenance | versions | {"empty_tables": empty_tables(tables)}
    return replace(again, tables=tables, provenance=provenance)


def _in_order_of(other: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """The study's own order of responders and observers may give their ids away."""
    key = [name for name in ROW_KEY if name in table and name in other]
    places = other[key].unique(maintain_order=True).with_row_index("place")
    placed = table.join(places, key, "left", nulls_equal=True, maintain_order="left")
    return placed.sort("place", "model", maintain_order=True).drop("place")


def _to_compare(study: Finished) -> dict[str, list[str]]:
    """The tables with their columns. The export cannot compute a metric of the user's own."""
    if study.is_earlier:
        return {name: each for name, each in IN_EVERY_RELEASE.items() if name in study.tables}
    custom = [each.rpartition(":")[2] for each in study.config["scoring"].get("metrics", [])]
    return {
        name: IN_EITHER_ORDER if name == "comparisons" else table.columns
        for name, table in study.tables.items()
        if name not in NEED_THE_MODELS
        and not ("metric" in table and table["metric"].is_in(custom).any())
    }


def _are_equal(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    """The rows may be in any order. Another machine may round the last digits differently."""
    order = [*first.select(pl.exclude(pl.Float64)).columns, pl.col(pl.Float64).round(6)]
    try:
        assert_frame_equal(first.sort(order), second.sort(order), check_dtypes=False)
    except AssertionError:
        return False
    return True


def _notes(study: Finished) -> Iterator[Caution]:
    """The warnings that only the workflow can give."""
    recorded = (Caution(**each) for each in study.provenance.get("cautions", []))
    yield from (each for each in recorded if each.code == TRANSPLANTS_LEFT_OUT)
    dataset, pairs = study.config.get("dataset", {}), study.config.get("pairs", {})
    if dataset.get("kind") == "folders":
        yield from folder_cautions(images_of(study.pairs)["image"], dataset.get("person_level"))
    yield from ordinary_cautions(study.pairs, pairs.get("ordinary", 0))
