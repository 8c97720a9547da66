"""The record that declares a step, and the job that its functions are handed."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.datasets.manifests import IMAGES
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.embedding.store import Weights
from faceprobe.embedding.vectors import Floats, read_vectors
from faceprobe.stages import embedding, model_answers
from faceprobe.stages.rounds import AskingTask
from faceprobe.stages.shards import split_pairs, without_repeats
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.tables.reader import read_table
from faceprobe.workflow.paths import Paths

if TYPE_CHECKING:
    from faceprobe.workflow.launch import Launch

ImageDigests = dict[str, str | None]  # By an image's name. An unreadable image has None.
Contents = dict[str, str | None]  # Digests, by what they are of. One not yet known is None.
# The cluster jobs that fill a store, such as ask/Molmo-7B-O/0-of-2. Each has a function that
# returns what the store lacks of its share.
StoreJobs = Mapping[str, Callable[[], object]]

IMAGE_ROOT = ("dataset.kind", "dataset.root", "pairs.format")  # The settings that decide it.


@dataclass(frozen=True)
class Inputs:
    """What a launch knows when it computes the keys."""

    study: Study  # It has the user's own paths.
    dataset: str  # The digest of the manifest and of its images.
    examples: list[str | None]  # The digests of the worked examples' images.


@dataclass(frozen=True)
class Step:
    """Declares one kind of step. The graph, the keys, tidying and dispatch follow from this."""

    name: str
    # The function that writes its results. The step's rule has the same name.
    run: Callable[["Job"], None]
    # The config keys that it may read. Its key covers them, and reading any other raises an error.
    settings: Collection[str]
    # The steps whose files it reads, where the study has them. It may be a function of the study.
    after: Collection[str] | Callable[[Study], Collection[str]] = ()
    # Its files under the results. `{model}` is its model's name, and `*` is any word.
    outputs: Collection[str] = ()
    # Whether a study has this step.
    applies: Callable[[Study], bool] = lambda _: True
    # For a step that there is one of for each model, the names of those models.
    models: Callable[[Study], Iterable[str]] | None = None
    # Cuts the study down to what concerns the step and its model, so that its key changes less.
    narrowed: Callable[[Study, str], Study] = lambda study, _: study
    # The digests of what its settings only name, such as weights. A job checks them again.
    contents: Callable[[Study, ImageDigests], Contents] = lambda _, __: {}
    # Anything else that its key must cover, for a model.
    other_inputs: Callable[[Inputs, str], object] = lambda _, __: None
    # Which of the dataset's images it opens. It refuses any that has changed since the launch.
    opens_images: Literal["all", "pairs"] | None = None
    # Whether it opens edited images. Those that were deleted are then made again first.
    opens_edits: Callable[[Study, Paths], bool] = lambda _, __: False
    # The jobs that fill the store that it reads, and what the terminal says that they do.
    store_jobs: Callable[["Job"], StoreJobs] | None = None
    store_work: str = ""
    # The functions of its other rules, which download or fill a store and leave no stamp.
    helpers: Collection[Callable[..., None]] = ()
    # A pattern for its logs, if they are not only the one that is named after its rule.
    logs: str | None = None
    is_target: bool = False  # Whether the rule `all` asks for it.


@dataclass(frozen=True)
class KeyedStep:
    """One step of one launch, with the key that digests all that its results can depend on."""

    name: str  # Its kind, followed by any model: answers/Molmo-7B-O.
    after: list[str]
    contents: Contents
    key: str


def step_name(kind: str, model: str = "") -> str:
    return f"{kind}/{model}" if model else kind


def kind_and_model(name: str) -> tuple[str, str]:
    kind, _, model = name.partition("/")
    return kind, model


def weights_label(role: str) -> str:
    return f"the {role} embedder's weights"


def lacks_anything(missing: Callable[[], object]) -> bool:
    """An error counts as a lack, so that the job itself reports it and stops no other model."""
    try:
        return bool(missing())
    except UserError:
        return True


@dataclass(frozen=True)
class Job:
    """What a step's functions are handed. Its `study` has only the settings that its key covers."""

    step: KeyedStep
    study: Study
    paths: Paths
    has_edits: bool
    launch: "Launch"

    @classmethod
    def of(cls, step: str, launch: "Launch") -> "Job":
        has_edits = "edits" in launch.steps
        return cls(launch.steps[step], launch.settings_of(step), launch.paths, has_edits, launch)

    @property
    def model_name(self) -> str:
        return kind_and_model(self.step.name)[1]

    @property
    def model(self) -> Model:
        return self.study.model(self.model_name)

    @cached_property
    def dataset(self) -> pl.DataFrame:
        """The dataset's manifest at launch, which includes any images that cannot be embedded."""
        return read_table(Path(self.launch.manifest_file), IMAGES)

    @property
    def images(self) -> ImageDigests:
        return {name: self.launch.images[name] for name in self.dataset["image"]}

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
        """Returns the embedder's weights that this step's key was computed with."""
        digest = str(self.step.contents[weights_label(role)])
        return embedding.weights_of(self.study.embeddings[role], digest)

    def answer_store(self) -> model_answers.AnswerStore:
        return model_answers.AnswerStore(self._asking_task(self.pairs), self.study)

    def answer_shards(self, shards: int) -> list[model_answers.AnswerStore]:
        """Returns each shard's part of the model's answers."""
        tasks = [self._asking_task(pairs) for pairs in split_pairs(self.pairs, shards)]
        return [model_answers.AnswerStore(task, self.study) for task in without_repeats(tasks)]

    def _asking_task(self, pairs: pl.DataFrame) -> AskingTask:
        return model_answers.asking_task(
            self.model, pairs, self.paths.images, self.study, edits=self.edits
        )
