"""What a job is handed: one step of a launch, with only the settings that its key covers."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.datasets.manifests import IMAGES
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.embedding.store import Weights
from faceprobe.embedding.vectors import Floats, read_vectors
from faceprobe.stages import asking, embedding
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.tables.reader import read_table
from faceprobe.workflow.keys import Step, weights_label
from faceprobe.workflow.launch import Images, Launch
from faceprobe.workflow.paths import Paths
from faceprobe.workflow.settings import settings_of

if TYPE_CHECKING:
    from faceprobe.stages.editing import EditStore
    from faceprobe.stages.looking import FeatureStore
    from faceprobe.stages.transplanting import TransplantStore


@dataclass(frozen=True)
class Job:
    step: Step
    study: Study
    paths: Paths
    has_edits: bool
    _launch: Launch

    @classmethod
    def of(cls, step: str, launch: Launch) -> "Job":
        study = settings_of(step, launch.study)
        return cls(launch.steps[step], study, launch.paths, "edits" in launch.steps, launch)

    @property
    def model_name(self) -> str:
        return self.step.name.partition("/")[2]

    @property
    def model(self) -> Model:
        return self.study.model(self.model_name)

    @cached_property
    def dataset(self) -> pl.DataFrame:
        """Its manifest at launch, with any images that cannot be embedded."""
        return read_table(Path(self._launch.manifest_file), IMAGES)

    @property
    def dataset_notes(self) -> list[str]:
        return self._launch.dataset_notes

    @property
    def images(self) -> Images:
        return {name: self._launch.images[name] for name in self.dataset["image"]}

    @cached_property
    def manifest(self) -> pl.DataFrame:
        return read_table(self.paths.manifest, IMAGES)

    @cached_property
    def pairs(self) -> pl.DataFrame:
        return read_pairs(self.paths.pairs)

    @cached_property
    def edits(self) -> pl.DataFrame:
        return pl.read_parquet(self.paths.edits) if self.has_edits else NO_EDITS

    def vectors(self, role: str) -> Floats:
        return read_vectors(self.paths.vectors[role], self.manifest)

    def weights(self, role: str) -> Weights:
        digest = str(self.step.contents[weights_label(role)])
        return embedding.weights_of(self.study.embeddings[role], digest)

    def vector_store(self, role: str, weights: Weights, shard: int) -> embedding.VectorStore:
        return embedding.VectorStore(self.images, role, weights, self.study, shard)

    def answer_store(self, shard: int = 0, shards: int = 1) -> asking.AnswerStore:
        pairs = self.pairs[shard::shards]
        job = asking.job_of(self.model, pairs, self.paths.images, self.study, edits=self.edits)
        return asking.AnswerStore(job, self.study)

    def edit_store(self, shard: int | None = None) -> "EditStore":
        from faceprobe.stages.editing import EditStore  # It imports OpenCV.

        return EditStore(self.pairs, self.paths.images, self.study, shard, self._launch.images)

    def to_transplant(self, shard: int) -> pl.DataFrame:
        return self.pairs.filter("same_identity")[shard :: self.study.editing.shards]

    def transplant_store(self, pairs: pl.DataFrame) -> "TransplantStore":
        from faceprobe.stages.transplanting import TransplantStore  # It imports OpenCV.

        audited_by = self.vectors([*self.paths.vectors][-1])
        return TransplantStore(pairs, self.manifest, audited_by, self.paths.images, self.study)

    def feature_store(self) -> "FeatureStore":
        from faceprobe.stages.looking import FeatureStore  # It imports scipy.

        return FeatureStore(self.model, self.pairs, self.edits, self.paths.images, self.study)
