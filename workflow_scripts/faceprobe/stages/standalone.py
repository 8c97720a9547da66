"""Asks a model outside the workflow, where no earlier step has prepared its conditions."""

from pathlib import Path

import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.embedding.packs import falls_back
from faceprobe.probes.examples import check_examples
from faceprobe.stages.edited_images import EditStore
from faceprobe.stages.engines import with_engine
from faceprobe.stages.model_answers import AnswerStore, asking_task


def ask(
    name: str, pairs: pl.DataFrame, root: Path, study: Study, store: Path | None
) -> pl.DataFrame:
    """Returns the answers of the model called `name`, and asks for those that are not stored."""
    if study.transplants:
        raise UserError(
            "`controls.transplant` takes its donors from the whole dataset, so only the workflow "
            "can ask it. Run Snakemake, or turn it off."
        )
    check_examples(study, root, None, pairs)
    if study.edits and falls_back(study.embedding, study.work):
        study = study.without_the_pack()
    edits = EditStore(pairs, root, study).read()
    model = with_engine(study.model(name), study.work)
    answers = AnswerStore(asking_task(model, pairs, root, study, store, edits), study)
    answers.compute()
    return answers.read()
