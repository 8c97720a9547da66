"""From pairs to a model's answers: find what the store lacks, run the worker, read the store."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.ownership import Removal, files_named, or_partial
from faceprobe.environments import workers
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import finetunes
from faceprobe.probes.questions import read_wording
from faceprobe.stages.conditions import edited_pictures, settings_of, transplants_of
from faceprobe.stages.engines import require_loadable, with_engine
from faceprobe.stages.rounds import Job, announce, fill_store, in_rounds
from faceprobe.stages.stores import Kept, Store
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.tables.chunks import CHUNK_NAME


class AnswerStore(Store[pl.DataFrame]):
    kind = "answers"

    def __init__(self, job: Job, study: Study) -> None:
        self.job, self.study = job, study
        self._whole: pl.DataFrame | None = None  # The answers, once all are known to be stored.

    def so_far(self) -> tuple[pl.DataFrame, int]:
        """Returns the answers that the store holds, and a count of the missing ones."""
        return in_rounds(self.job, self.job.lookup().find)

    def missing(self) -> int:
        return self.so_far()[1]

    def compute(self) -> None:
        """Installs the model's environment only if some answer is missing."""
        model, (answers, missing) = self.job.model, self.so_far()
        if not missing:
            announce(model, 0, answers.height)
            self._whole = answers
            return
        if not model.server:
            require_loadable(model, self.study)
        workers.run(model_environment(model, self.study), partial(fill_store, self.job))

    def read(self) -> pl.DataFrame:
        if self._whole is not None:
            return self._whole
        job = self.job
        answers, missing = in_rounds(job, partial(job.lookup().find, with_failed=True))
        if missing:
            raise UserError(
                f"{job.store} lacks {missing:,} answers of {job.model.name}. An image, the "
                "checkpoint or the store has changed since it was asked. Run again."
            )
        return answers

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        jobs = or_partial(r"\d{20}-[0-9a-f]{16}\.json")
        return files_named(work, "store", f"[^/]+/(?:(failed/)?{CHUNK_NAME}|jobs/{jobs})")

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        """Keeps every answer. They cost the most, and hold no image and no image's name."""
        return iter(())


def ask(
    name: str,
    pairs: pl.DataFrame,
    image_root: Path,
    study: Study,
    store: Path | None = None,
    edits: pl.DataFrame = NO_EDITS,
) -> pl.DataFrame:
    model = with_engine(study.model(name), study.work)
    answers = AnswerStore(job_of(model, pairs, image_root, study, store, edits), study)
    answers.compute()
    return answers.read()


def job_of(
    model: Model,
    pairs: pl.DataFrame,
    image_root: Path,
    study: Study,
    store: Path | None = None,
    edits: pl.DataFrame = NO_EDITS,
) -> Job:
    return Job(
        model,
        finetunes.of_model(model, study.work),
        model_environment(model, study).pins(),
        store or study.store,
        image_root,
        pairs.select("pair_id", "image_a", "image_b").rows(),
        read_wording(study.probes, model.layout),
        study.controls,
        settings_of(model, study, pairs, edits),
        transplants_of(pairs, edits, study),
        edited_pictures(edits, study),
    )
