"""Stores a model's activations on the pairs, and scores the pairs by linear probes on them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.inside.readouts import LinearProbes
from faceprobe.analysis.scorecard.card import select_scorecard_pairs
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import Removal, files_named
from faceprobe.environments import workers
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import downloads, finetunes
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.keys import answer_key, model_key
from faceprobe.inference.pictures import Pictures
from faceprobe.inside import worker
from faceprobe.inside.models import for_hooks
from faceprobe.inside.store import RECIPE, feature_store, layers_in, unpacked
from faceprobe.inside.worker import RecordingTask, View
from faceprobe.probes.questions import read_wording
from faceprobe.stages.conditions import edited_pictures, resolve_conditions
from faceprobe.stages.stores import Kept, Store, is_among, keeping_rows
from faceprobe.tables.chunks import CHUNK_NAME
from faceprobe.tables.columns import TEXT

# At most this many same-person pairs are probed, and as many others. A readout's cost grows with
# the cube of their number.
MAX_PAIRS = 1000

ImagesByPair = dict[str, tuple[str, str]]


def fetch(model: Model, study: Study) -> None:
    """Downloads the weights for looking inside a model, unless transformers cannot run it."""
    model = for_hooks(model)
    checkpoint = finetunes.of_model(model, study.work)
    try:
        call = partial(worker.rehearse, model, finetunes.files(checkpoint, weights=False))
        workers.run(model_environment(model, study), call)
    except UserError as error:
        raise UserError(
            f"Cannot look inside {model.name} with transformers: {str(error).rstrip('.')}. "
            "To study it without that, give it `look_inside: false`."
        ) from error
    downloads.require_weights(finetunes.files(checkpoint), model.engine)


def features_key(hooked: Model, checkpoint: Checkpoint, study: Study) -> str:
    """Returns the key of a model's stored features. `hooked` is its entry from `for_hooks`."""
    return digest(RECIPE, model_key(hooked, checkpoint, model_environment(hooked, study).pins()))


class FeatureStore(Store[pl.DataFrame]):
    """One model's pooled activations on the scorecard's pairs, and on each of their images."""

    kind = "features"

    def __init__(
        self, model: Model, pairs: pl.DataFrame, edits: pl.DataFrame, root: Path, study: Study
    ) -> None:
        self.model = for_hooks(model)
        self.root = root
        self.study = study
        self.checkpoint = finetunes.of_model(self.model, study.work)
        self.environment = model_environment(self.model, study)
        self.key = features_key(self.model, self.checkpoint, study)
        self.chunks = feature_store(study.work, self.key)
        self.pictures = Pictures(root, edited_pictures(edits, study))
        self.prompts = {
            layout: read_wording(study.probes, layout).identity
            for layout in (model.layout, "stitched")
        }
        self.pairs = _pairs_to_probe(pairs)
        rows = self.pairs.table["pair_id", "image_a", "image_b"].rows()
        baseline = {pair_id: (a, b) for pair_id, a, b in rows}
        # The key is the name of a condition, or None for the baseline.
        self.shown: dict[str | None, ImagesByPair] = {None: baseline}
        for resolved in resolve_conditions(model, study, pairs, edits):
            edited = {id_: resolved.edited[id_] for id_ in baseline if id_ in resolved.edited}
            if resolved.name == FACE_ONLY and edited:
                self.shown[FACE_ONLY] = edited

    def missing(self) -> list[View]:
        """Returns the images and pairs whose features are not stored, in the order to record them.

        A pair follows its two images, so that what the tower made of them is still at hand.
        """
        views: dict[str, View] = {}
        for images_by_pair in self.shown.values():
            for a, b in images_by_pair.values():
                for view in self._view(a), self._view(b), self._view(a, b):
                    views[view.key] = view
        stored_keys = set(self.chunks.find(pl.Series(list(views), dtype=TEXT), ["key"])["key"])
        return [view for view in views.values() if view.key not in stored_keys]

    def compute(self) -> None:
        """Records the missing features, by a worker in the model's environment."""
        views = self.missing()
        if not views:
            return
        task = RecordingTask(
            model=self.model,
            weights=finetunes.files(self.checkpoint),
            image_root=self.root,
            edited=self.pictures.known,
            prompts=self.prompts,
            store=self.chunks.folder,
            views=views,
        )
        workers.run(self.environment, partial(worker.record_activations, task))

    def read(self) -> pl.DataFrame:
        """Returns each pair's score by each readout. Unlike the features, scores show no face."""
        return pl.concat(
            self._scores(shown).with_columns(condition=pl.lit(condition, TEXT))
            for condition, shown in self.shown.items()
        )

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        return files_named(work, "features", f"[0-9a-f]{{16}}/{CHUNK_NAME}")

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        """Yields the removal of each unkept model's features, and of rows with an unkept image."""
        is_kept = is_among(pl.element(), kept.images | kept.edited)
        all_are_kept = pl.col("images").list.eval(is_kept).list.all()
        for chunk in cls.own_files(work):
            if kept.has_folder(chunk.parent):
                yield from keeping_rows(cls.kind, chunk, all_are_kept)
            else:
                yield Removal(cls.kind, chunk)

    def _scores(self, shown: ImagesByPair) -> pl.DataFrame:
        """Returns the readouts' scores of these pairs, at every stage and layer of the model."""
        pairs = self.pairs.where(self.pairs.table["pair_id"].is_in(list(shown)).to_numpy())
        images, image_indices = np.unique(list(shown.values()), return_inverse=True)
        reader = LinearProbes(pairs, (image_indices[:, 0], image_indices[:, 1]))
        image_views = [self._view(image) for image in images.tolist()]
        pair_views = [self._view(a, b) for a, b in shown.values()]
        tables = []
        for views in image_views, pair_views:
            rows = self._stored(views)
            stages = dict.fromkeys(stage for stage, _ in layers_in(rows))
            tables += [reader.scores(stage, _layers_of(stage, rows)) for stage in stages]
        return pl.concat(tables)

    def _stored(self, views: list[View]) -> pl.DataFrame:
        """Returns the store's row for each view, in order, or raises if one has gone."""
        keys = pl.Series("key", [view.key for view in views], TEXT)
        rows = keys.to_frame().join(self.chunks.find(keys), on="key", maintain_order="left")
        if rows.height < len(views):
            raise UserError(f"{self.chunks.folder} has changed since this run began. Run again.")
        return rows

    def _view(self, *images: str) -> View:
        """Returns one image or a pair with its key. Only a pair's key depends on the prompts."""
        prompt = "\n".join(self.prompts.values()) if len(images) > 1 else ""
        digests = list(map(self.pictures.digest, images))
        return View(answer_key(self.key, self.model.layout, digests, prompt), images)


def _pairs_to_probe(pairs: pl.DataFrame) -> PairSet:
    """Returns the scorecard's first MAX_PAIRS same-person pairs, and as many of its others."""
    candidates = select_scorecard_pairs(PairSet(pairs))[0]
    rank = candidates.table.select(pl.int_range(pl.len()).over("same_identity")).to_series()
    return candidates.where((rank < MAX_PAIRS).to_numpy())


def _layers_of(stage: str, rows: pl.DataFrame) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Yields the number and the features of each layer of a stage, unpacked one at a time."""
    for index, (layer_stage, number) in enumerate(layers_in(rows)):
        if layer_stage == stage:
            yield number, unpacked(rows, index)
