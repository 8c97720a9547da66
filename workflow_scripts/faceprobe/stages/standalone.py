"""Asking a model outside the workflow, where no earlier step has prepared its conditions."""

from pathlib import Path

import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.embedding.packs import falls_back
from faceprobe.probes.examples import check_examples
from faceprobe.stages import asking, editing


def ask(
    name: str, pairs: pl.DataFrame, root: Path, study: Study, store: Path | None
) -> pl.DataFrame:
    if study.transplants:
        raise UserError(
            "`controls.transplant` takes its donors from the whole dataset, so only the workflow "
            "can ask it. Run Snakemake, or turn it off."
        )
    check_examples(study, root, None, pairs)
    if study.edits and falls_back(study.embedding, study.work):
        study = study.without_the_pack()
    return asking.ask(name, pairs, root, study, store, editing.EditStore(pairs, root, study).read())
