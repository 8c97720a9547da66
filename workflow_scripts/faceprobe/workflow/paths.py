"""Where a study's files go, and which of them each step reads and writes."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.datasets.layout import image_root
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.tables.schemas import RESULTS
from faceprobe.workflow.records import Step

VECTOR_FILES = {"ranking": "embeddings.npy", "audit": "audit_embeddings.npy"}


class Paths:
    def __init__(self, study: Study) -> None:
        self.results = results = RESULTS_FOLDER / study.study
        self.logs, self.benchmarks = results / "logs", results / "benchmarks"
        self.scratch = study.work / "studies" / study.study
        self.images = image_root(study)
        self.downloads = [self.images / ".ready"] if study.dataset.kind == "orl" else []

        self.manifest_file, self.left_out = results / "manifest.parquet", results / "left_out.csv"
        self.vector_files = {role: results / VECTOR_FILES[role] for role in study.embeddings}
        self.pairs_file = results / "pairs.parquet"
        self.answer_files = [self.answers_file(model.name) for model in study.models]

        embedded = [self.manifest_file, *self.vector_files.values(), self.left_out]
        self.vectors = self._step("vectors", embedded, [])
        self.pairs = self._step("pairs", [self.pairs_file], [self.vectors])
        self.edits_file, self.not_edited = results / "edits.parquet", results / "not_edited.csv"
        self.cosines_file = results / "edited_cosines.parquet"
        self.edits = self._step(
            "edits", [self.edits_file, self.not_edited], [self.vectors, self.pairs]
        )
        self.cosines = self._step("cosines", [self.cosines_file], [self.vectors, self.edits])
        # Those that the study has: what the models are shown, and what the embedder makes of it.
        self.shown = [self.pairs, *[self.edits] * study.edits_images]
        self.references = [self.cosines] * (study.edits_images and not study.embedding.vectors)
        answers = [self.answers(model.name) for model in study.models]
        self.scores = self._step(
            "scores",
            score_files(results),
            [self.vectors, *self.shown, *self.references, *answers],
            guarded=True,
        )
        drawn = [results / "report.html", results / "figures"]
        self.report = self._step("report", drawn, [self.scores], guarded=True)
        self.contact_sheet = self._step("contact_sheet", [results / "pairs.html"], self.shown)

    def read_edits(self) -> pl.DataFrame:
        return pl.read_parquet(self.edits_file) if self.edits in self.shown else NO_EDITS

    def answers_file(self, model: str) -> Path:
        return self.results / "answers" / f"{model}.parquet"

    def answers(self, model: str) -> Step:
        return self._step(f"answers/{model}", [self.answers_file(model)], self.shown)

    def trial(self, model: str) -> Step:
        return self._step(f"trial/{model}", [self.results / "trial" / f"{model}.json"], [])

    def rehearsal(self, model: str) -> Step:
        """It shows something of this machine alone, so it is not kept with the results."""
        return Step(f"rehearsal/{model}", self.scratch / "rehearsals" / f"{model}.json")

    def log(self, rule: str, model: str) -> Path:
        return self.logs / rule / f"{model}.log"

    def ask_log(self, model: str, shard: str, shards: str) -> Path:
        return self.logs / "ask" / model / f"{shard}-of-{shards}.log"

    def _step(
        self, name: str, files: Sequence[Path], after: Sequence[Step], guarded: bool = False
    ) -> Step:
        return Step(name, self.results / "made_from" / f"{name}.json", files, after, guarded)


def score_files(folder: Path) -> list[Path]:
    names = [*(f"{name}.csv" for name in RESULTS), "provenance.json", "tables"]
    return [folder / name for name in names]
