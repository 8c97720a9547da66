"""From pairs to what can be read inside a model: fill the store of features, and read it out."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.inside.readouts import Reader
from faceprobe.analysis.scorecard.card import basis
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.ownership import Removal, files_named
from faceprobe.environments import workers
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import downloads, finetunes
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.keys import answer_key, model_key
from faceprobe.inference.pictures import Pictures
from faceprobe.inside import worker
from faceprobe.inside.models import for_hooks
from faceprobe.inside.store import RECIPE, feature_store, layers_in, unpacked
from faceprobe.inside.worker import View
from faceprobe.probes.questions import read_wording
from faceprobe.stages.conditions import edited_pictures, settings_of
from faceprobe.stages.stores import Kept, Store, is_among, keeping_rows
from faceprobe.tables.chunks import CHUNK_NAME
from faceprobe.tables.columns import TEXT

MOST_PAIRS = 1000  # Of each kind. A readout's cost grows with their cube.


def fetch(model: Model, study: Study) -> None:
    """A model that transformers cannot run is refused before its weights are downloaded."""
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
    return digest(RECIPE, model_key(hooked, checkpoint, model_environment(hooked, study).pins()))


class FeatureStore(Store[pl.DataFrame]):
    kind = "features"

    def __init__(
        self, model: Model, pairs: pl.DataFrame, edits: pl.DataFrame, root: Path, study: Study
    ) -> None:
        self.model, self.root, self.study = for_hooks(model), root, study
        self.checkpoint = finetunes.of_model(self.model, study.work)
        self.environment = model_environment(self.model, study)
        self.key = features_key(self.model, self.checkpoint, study)
        self.chunks = feature_store(study.work, self.key)
        self.pictures = Pictures(root, edited_pictures(edits, study))
        self.prompts = {
            layout: read_wording(study.probes, layout).identity
            for layout in (model.layout, "stitched")
        }
        some = basis(PairSet(pairs))[0]
        place = some.table.select(pl.int_range(pl.len()).over("same_identity")).to_series()
        self.pairs = some.where((place < MOST_PAIRS).to_numpy())
        plain = {
            id_: (a, b) for id_, a, b in self.pairs.table["pair_id", "image_a", "image_b"].rows()
        }
        # By condition and then by pair, the two images that are shown.
        self.shown: dict[str | None, dict[str, tuple[str, str]]] = {None: plain}
        for setting in settings_of(model, study, pairs, edits):
            edited = {id_: setting.edited[id_] for id_ in plain if id_ in setting.edited}
            if setting.name == FACE_ONLY and edited:
                self.shown[FACE_ONLY] = edited

    def missing(self) -> list[View]:
        """A pair follows its two images, so that what the tower made of them is still at hand."""
        pairs = (images for each in self.shown.values() for images in each.values())
        views = dict(self._view(*each) for a, b in pairs for each in ([a], [b], [a, b]))
        held = set(self.chunks.find(pl.Series(list(views), dtype=TEXT), ["key"])["key"])
        return [View(key, images) for key, images in views.items() if key not in held]

    def compute(self) -> None:
        if views := self.missing():
            weights, images = finetunes.files(self.checkpoint), (self.root, self.pictures.known)
            job = worker.Job(self.model, weights, *images, self.prompts, self.chunks.folder, views)
            workers.run(self.environment, partial(worker.fill_store, job))

    def read(self) -> pl.DataFrame:
        """Returns each pair's score by each readout. Unlike the features, they show no face."""
        return pl.concat(
            self._scores(shown).with_columns(condition=pl.lit(condition, TEXT))
            for condition, shown in self.shown.items()
        )

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        return files_named(work, "features", f"[0-9a-f]{{16}}/{CHUNK_NAME}")

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        is_kept = is_among(pl.element(), kept.images | kept.edited)
        wanted = pl.col("images").list.eval(is_kept).list.all()
        for chunk in cls.own_files(work):
            if kept.has_folder(chunk.parent):
                yield from keeping_rows(cls.kind, chunk, wanted)
            else:
                yield Removal(cls.kind, chunk)

    def _scores(self, shown: dict[str, tuple[str, str]]) -> pl.DataFrame:
        pairs = self.pairs.where(self.pairs.table["pair_id"].is_in(list(shown)).to_numpy())
        images, sides = np.unique(list(shown.values()), return_inverse=True)
        reader, parts = Reader(pairs, (sides[:, 0], sides[:, 1])), []
        for views in ([each] for each in images.tolist()), shown.values():
            rows = self._stored([self._view(*each).key for each in views])
            layers = list(enumerate(layers_in(rows)))
            for stage in dict.fromkeys(stage for _, (stage, _) in layers):
                own = ((n, unpacked(rows, index)) for index, (of, n) in layers if of == stage)
                parts.append(reader.scores(stage, own))
        return pl.concat(parts)

    def _stored(self, keys: list[str]) -> pl.DataFrame:
        wanted = pl.Series("key", keys, TEXT)
        rows = wanted.to_frame().join(self.chunks.find(wanted), on="key", maintain_order="left")
        if rows.height < len(keys):
            raise UserError(f"{self.chunks.folder} has changed since this run began. Run again.")
        return rows

    def _view(self, *images: str) -> View:
        prompt = "\n".join(self.prompts.values()) if len(images) > 1 else ""
        digests = list(map(self.pictures.digest, images))
        return View(answer_key(self.key, self.model.layout, digests, prompt), images)
