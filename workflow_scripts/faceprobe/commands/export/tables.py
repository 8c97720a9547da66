"""The rows and columns of a study's tables that are published."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.reader import is_scored
from faceprobe.commands.export.names import WITHHELD, Names, adapter_names
from faceprobe.commands.export.results import StudyResults
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import images_of
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import ANSWERS, MATCHED, PAIRS, column_name

OF_RESPONDERS = ("model", "model_a", "model_b", "panel")
# The columns of answers that say what was asked and answered. Numbers and flags are kept too.
KEPT_TEXTS = ("model", "observer", "probe", "item", "question", "variant", "condition", "text")
# These stay where they look as faceprobe writes them. An imported file may have anything there.
PATTERNS = {
    "finish_reason": r"stop|length|content_filter|failed",
    "rating_scale": r"-?\d+ to -?\d+",
    "layout": r"separate|stitched",
    "self_test": r"passed|poor|untested|unverified",
    "asked_on": r"\d{4}-\d\d-\d\d",
    "sampling": r"((temperature|top_p|top_k) [\d.e-]+(, )?)+",
    "packages": r"([a-z-]+ \d+(\.(dev|post)?\d+|(a|b|rc)\d+)*(\+(cpu|cu\d+))?(, )?)+",
    "device": r"cpu|cuda|server|(NVIDIA|Tesla|Quadro) [\w -]+",
}
OF_CONTENT = r"^[0-9a-f]{64}$"  # A folder's digest. Unlike a Hub commit, it cannot be looked up.
A_PLACE = r"^(~?/.|[A-Za-z]:[\\/]|\.\./)|://"


def renamed(table: pl.DataFrame, names: Names) -> pl.DataFrame:
    """Returns a table of results or answers with the export's names for those who answered."""
    columns = []
    for column in OF_RESPONDERS:
        if column in table:
            new_names = {name: names.of_row(name) for name in table[column].drop_nulls().unique()}
            columns.append(pl.col(column).replace(new_names))
    if "observer" in table:
        columns.append(pl.col("observer").replace(names.observers))
    return table.with_columns(columns)


def public_pairs(study: StudyResults, names: Names) -> pl.DataFrame:
    """Returns the pairs with the columns that scoring reads, and neutral names for embedders."""
    matched = [column for column in study.pairs.columns if column.startswith(MATCHED)]
    pairs = _only(study.pairs, [*PAIRS.columns, "fold", *matched, *_grouped_by(study)])
    pairs = pairs.with_columns(pl.col("embedder", "audit_embedder").replace(names.embedders))
    _require_no_place(pairs, study.folder / "pairs.parquet")
    return pairs


def public_manifest(study: StudyResults) -> pl.DataFrame:
    """Returns the manifest's rows for the pairs' images, with the labels that scoring reads."""
    labels = _grouped_by(study)
    if study.questions is not None:
        labels += map(column_name, study.questions["celeba_attribute"].drop_nulls())
    in_a_pair = pl.col("image").is_in(images_of(study.pairs)["image"].implode())
    manifest = _only(study.manifest.filter(in_a_pair), ["image", "identity", *labels])
    _require_no_place(manifest, study.folder / "manifest.parquet")
    return manifest


def public_answers(file: Path, pairs: pl.DataFrame, names: Names) -> pl.DataFrame:
    """Returns a file's scored answers, emptied of any text that may name the study's authors.

    The prompts are left out, since a chat template may hold anything.
    """
    batches = Importer().batches(file, pairs, skip=["prompt"])
    answers = pl.concat(batch.filter(is_scored(pairs)) for batch in batches)
    columns: dict[str, pl.Expr] = {}
    for name, dtype in ANSWERS.columns.items():
        if name in PATTERNS:
            columns[name] = pl.when(pl.col(name).str.contains(f"^({PATTERNS[name]})$")).then(name)
        elif name in KEPT_TEXTS or dtype != TEXT:
            columns[name] = pl.col(name)
        else:
            columns[name] = pl.lit(None, TEXT)
    columns |= _public_origin(names)
    places = {name: names.place(name) for name in answers["model"].unique()}
    order = answers["model"].replace_strict(places)
    public = renamed(answers.select(**columns), names)
    return public.sort(order, "observer", maintain_order=True)


def _public_origin(names: Names) -> dict[str, pl.Expr]:
    """Returns the columns that say which weights answered, with private ids withheld."""
    checkpoint = pl.col("checkpoint")
    is_public = checkpoint.is_in(names.public)
    keep_checkpoint = is_public | checkpoint.is_null()

    revision = pl.col("revision")
    is_a_commit = revision.str.contains(r"^[0-9a-f]{40}$")
    keep_revision = revision.str.contains(OF_CONTENT) | (is_public & is_a_commit)

    adapter = pl.col("adapter")  # It is written as name@revision.
    adapter_name = adapter.str.extract(r"^(.*)@")
    keep_adapter = adapter_name.is_in(adapter_names(names.public)) | adapter.is_null()
    weights = adapter.str.extract(r"@([^@]*)$")
    weights = pl.when(weights.str.contains(OF_CONTENT)).then(weights).otherwise(pl.lit("withheld"))
    return {
        "checkpoint": pl.when(keep_checkpoint).then(checkpoint).otherwise(pl.lit(WITHHELD)),
        "revision": pl.when(keep_revision).then(revision),
        "served_as": pl.when(pl.col("served_as").is_in(names.public)).then("served_as"),
        "adapter": pl.when(keep_adapter).then(adapter).otherwise(f"({WITHHELD})@" + weights),
    }


def _grouped_by(study: StudyResults) -> list[str]:
    """Returns the columns that `scoring.group_by` names."""
    return list(map(column_name, study.config.get("scoring", {}).get("group_by") or []))


def _only(table: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
    return table.select(name for name in dict.fromkeys(columns) if name in table)


def _require_no_place(table: pl.DataFrame, source: Path) -> None:
    """Refuses a table that has a path or a URL in any cell.

    The numbers rest on these cells, so the export can neither drop nor change them.
    """
    for column in table.select(pl.col(TEXT)):
        if (places := column.filter(column.str.contains(A_PLACE))).len():
            raise UserError(
                f"{source} has the path or address {places[0]!r} in {column.name!r}, which the "
                "export needs. Name images from `dataset.root` down, give labels plain names, "
                "and run the study again."
            )
