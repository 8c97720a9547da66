"""Which of a study's steps are stale, and which jobs the stores leave to be run."""

from functools import cached_property

import polars as pl

from faceprobe.analysis.answers.settling import Settling
from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.datasets.dataset import read_dataset
from faceprobe.datasets.layout import require_files
from faceprobe.datasets.manifests import IMAGES
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.inference.checkpoints import resolve_offline
from faceprobe.inference.store import Store
from faceprobe.pairs.groups import group_labels
from faceprobe.probes.examples import check_examples
from faceprobe.probes.questions import read_questions
from faceprobe.stages import asking, embedding
from faceprobe.stages.engines import with_engine
from faceprobe.stages.rounds import Job
from faceprobe.stimuli.table import NO_EDITS, edited_file
from faceprobe.tables.reader import read_table
from faceprobe.workflow.dependence import expected_weights, facts_by_step
from faceprobe.workflow.launch import Launch, copy_files, naming_the_originals, with_copies
from faceprobe.workflow.paths import Paths
from faceprobe.workflow.records import Step


class Plan:
    """As things stood when it was made. It asks no network."""

    def __init__(self, study: Study) -> None:
        self.study, self.paths = study, Paths(study)
        paths, self.models = self.paths, {model.name: model for model in study.asked}
        # The ORL faces are pinned, and are not there yet on a first run.
        dataset = "orl" if paths.downloads else digest(self._manifest.write_json(), self._images)
        self.facts = facts_by_step(study, paths, dataset)
        self.steps = [paths.vectors, *paths.shown, *paths.references]
        for name in self.models:
            self.steps += [paths.answers(name), paths.rehearsal(name), paths.trial(name)]
        self.steps += [*map(paths.answers, study.answered)]
        self.steps += [paths.scores, paths.report, paths.contact_sheet]
        self.stale: set[str] = set()
        for step in self.steps:
            follows_stale = any(earlier.name in self.stale for earlier in step.after)
            if follows_stale or not step.was_made_from(self.facts[step.name], study.work):
                self.stale.add(step.name)
        if self._needs_lost_edits():  # They come back as they were, so nothing else is stale.
            self.stale.add(paths.edits.name)

    def is_stale(self, step: Step) -> bool:
        return step.name in self.stale

    def _needs_lost_edits(self) -> bool:
        paths = self.paths
        readers = [*paths.references, *map(paths.answers, self.models)]
        if (
            self.is_stale(paths.edits)
            or not self.study.edits_images
            or not any(map(self.is_stale, readers))
        ):
            return False
        files = paths.read_edits()["file"].drop_nulls()
        return not all(edited_file(self.study.stimuli, file).exists() for file in files)

    @property
    def awaits_stimuli(self) -> bool:
        return any(map(self.is_stale, self.paths.shown))

    def job(self, model: Model, pairs: pl.DataFrame, edited: bool = True) -> Job:
        """`edited` is whether the edits have been made."""
        edits = self.paths.read_edits() if edited else NO_EDITS
        return asking.job_of(model, pairs, self.paths.images, self.study, edits=edits)

    def finished_models(self) -> list[str]:
        names = (each.name for each in self.study.models)
        return [name for name in names if not self.is_stale(self.paths.answers(name))]

    def shards_to_embed(self, role: str) -> list[int]:
        settings = self.study.embeddings[role]
        weights = expected_weights(self.facts[self.paths.vectors.name], role, self.study)
        if not weights or not all(path.exists() for path in self.paths.downloads):
            return list(range(settings.shards))
        shards = embedding.lacking_by_shard(self._images, role, weights, self.study)
        if settings.fallback and any(shards):  # The fetch may bring other weights than expected.
            return list(range(settings.shards))
        return [shard for shard, images in enumerate(shards) if images]

    def was_asked(self, name: str) -> bool:
        """Whether the store may hold any of its answers."""
        model = self.models[name]
        known = model.server or resolve_offline(model.checkpoint, model.revision, self.study.work)
        return bool(known and Store(self.study.store, model.checkpoint).names())

    def shards_to_ask(self, name: str) -> list[int]:
        """Once the pairs are made."""
        model, pairs = self.models[name], read_pairs(self.paths.pairs_file)

        def lacks(shard: int) -> bool:
            part = pairs[shard :: model.shards]
            try:
                _, lacking = asking.stored(self.job(model, part))
            except UserError:
                return True  # Its own job says why, and stops no other model.
            return lacking > 0

        return list(filter(lacks, range(model.shards)))

    def require_groups(self) -> None:
        """Where the pairs are stale, their own step does this."""
        if self.study.scoring.group_by and not self.is_stale(self.paths.pairs):
            manifest = read_table(self.paths.manifest_file, IMAGES)
            group_labels(read_pairs(self.paths.pairs_file), manifest, self.study.scoring.group_by)

    def require_examples(self) -> None:
        """Likewise. Faces that are yet to be downloaded cannot be checked."""
        paths = self.paths
        if self.study.examples and all(path.exists() for path in paths.downloads):
            pairs = None if self.is_stale(paths.pairs) else read_pairs(paths.pairs_file)
            check_examples(self.study, paths.images, self._manifest, pairs)

    @cached_property
    def _manifest(self) -> pl.DataFrame:
        return read_dataset(self.study)

    @cached_property
    def _images(self) -> embedding.Images:
        return embedding.image_digests(self._manifest, self.study)


def resolved(study: Study) -> Study:
    """With each model's engine, once it is known that the study can start."""
    if not study.models:
        raise UserError("The config lists no `models`. Add one, such as smolvlm-256m.")
    require_files(study)
    models = [with_engine(m, study.work) if isinstance(m, Model) else m for m in study.models]
    return study.model_copy(update={"models": models})


def launched(study: Study) -> tuple[Launch, Plan]:
    """The files are copied first, so that the plan is about just what the jobs will read."""
    study = resolved(study)
    copies = copy_files(study)
    with naming_the_originals(copies):
        plan = Plan(with_copies(study, copies))
        read_questions(plan.study.probes)
        Settling(plan.study.scoring.readings)
        plan.require_groups()
        plan.require_examples()
    return Launch.freeze(study, copies, plan.facts), plan
