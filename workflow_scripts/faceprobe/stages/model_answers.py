"""From pairs to a model's answers: find what the store lacks, run the worker, read the store."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.files import Removal, files_named, or_partial
from faceprobe.environments import workers
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import finetunes
from faceprobe.migrations.tables import with_ties
from faceprobe.probes.odds import with_odds
from faceprobe.probes.questions import read_wording
from faceprobe.stages.conditions import edited_pictures, resolve_conditions, transplants_of
from faceprobe.stages.engines import require_loadable
from faceprobe.stages.rounds import AskingTask, announce, ask_missing, find_in_rounds
from faceprobe.stages.stores import Kept, Store
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.tables.chunks import CHUNK_NAME
from faceprobe.tables.schemas import ANSWERS


class AnswerStore(Store[pl.DataFrame]):
    """One model's answers about some pairs."""

    kind = "answers"

    def __init__(self, job: AskingTask, study: Study) -> None:
        self.job = job
        self.study = study
        self._all_answers: pl.DataFrame | None = None  # It is set once none is found missing.

    def so_far(self) -> tuple[pl.DataFrame, int]:
        """Returns the answers that the store holds, without odds, and a count of the others."""
        return find_in_rounds(self.job, self.job.lookup().find)

    def missing(self) -> int:
        return self.so_far()[1]

    def compute(self) -> None:
        """Asks for the missing answers. With none, the model's environment is not installed."""
        model = self.job.model
        answers, missing = self.so_far()
        if not missing:
            announce(model, 0, answers.height)
            self._all_answers = answers
            return
        if not model.is_remote:
            require_loadable(model, self.study)
        workers.run(model_environment(model, self.study), partial(ask_missing, self.job))

    def read(self) -> pl.DataFrame:
        """Returns every answer, or raises. An answer that a server failed to give is empty."""
        job = self.job
        answers, missing = self._all_answers, 0
        if answers is None:
            answers, missing = find_in_rounds(job, partial(job.lookup().find, with_failed=True))
        if missing:
            raise UserError(
                f"{job.store} lacks {missing:,} answers of {job.model.name}. An image, the "
                "checkpoint or the store has changed since it was asked. Run again."
            )
        answers = with_odds(answers)
        if job.model.dtype == "bfloat16" and not job.model.is_remote:
            answers = with_ties(answers)
        # The result has just the schema's columns, with nulls in any that these answers lack.
        empty = pl.DataFrame(schema=ANSWERS.columns)
        return pl.concat([empty, answers], how="diagonal").select(empty.columns)

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        jobs = or_partial(r"\d{20}-[0-9a-f]{16}\.json")
        return files_named(work, "store", f"[^/]+/(?:(failed/)?{CHUNK_NAME}|jobs/{jobs})")

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        """Keeps every answer. They cost the most, and hold no image and no image's name."""
        return iter(())


def asking_task(
    model: Model,
    pairs: pl.DataFrame,
    image_root: Path,
    study: Study,
    store: Path | None = None,
    edits: pl.DataFrame = NO_EDITS,
) -> AskingTask:
    """Gathers what a worker needs to ask a model about the pairs. `store` overrides the study's."""
    return AskingTask(
        model=model,
        checkpoint=finetunes.of_model(model, study.work),
        pins=model_environment(model, study).pins(),
        store=store or study.store,
        image_root=image_root,
        pairs=pairs.select("pair_id", "image_a", "image_b").rows(),
        words=read_wording(study.probes, model.layout),
        controls=study.controls,
        settings=resolve_conditions(model, study, pairs, edits),
        transplants=transplants_of(pairs, edits, study),
        edited=edited_pictures(edits, study),
    )
