"""From pairs to their edited images, through the store of edits."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import polars as pl

from faceprobe.config.edits import Edit
from faceprobe.config.study import Study
from faceprobe.core.contents import content_digests
from faceprobe.core.errors import UserError
from faceprobe.core.ownership import Removal, files_named, or_partial
from faceprobe.stages.embedding import Images
from faceprobe.stages.landmarks import LandmarkStore, threads
from faceprobe.stages.stores import Kept, Store, is_among, keeping_rows
from faceprobe.stages.user_functions import sampled_edits
from faceprobe.stimuli.edits import Face
from faceprobe.stimuli.store import Source, edit_images, look_up
from faceprobe.stimuli.table import NO_EDITS, discard_damaged, shown_pairs
from faceprobe.tables.chunks import CHUNK_NAME

PICTURE_NAME = or_partial(r"[0-9a-f]{64}\.png")


class EditStore(Store[pl.DataFrame]):
    kind = "edits"

    def __init__(
        self,
        pairs: pl.DataFrame,
        root: Path,
        study: Study,
        shard: int | None = None,
        dataset: Images | None = None,
    ) -> None:
        """A user's own edit is tried on a sample of the `dataset`, or else of the pairs' images."""
        self.pairs, self.root, self.study = pairs, root, study
        self.wanted = _wanted(pairs, study, shard)
        self.images = content_digests(root, sorted(set(self.wanted["image"])), study.work)
        self.dataset = dataset or self.images
        self.landmarks = LandmarkStore(self.images, root, study)

    def missing(self) -> dict[str, str] | dict[str, dict[str, Edit]]:
        """An edit's key has the landmarks in it, so those are missing first."""
        if landmarks := self.landmarks.missing():
            return landmarks
        return look_up(self._edits, self._sources, self.study.stimuli).lacking

    def compute(self) -> None:
        self._made()

    def read(self) -> pl.DataFrame:
        """Returns the table of edits. Any that are missing or damaged are made first."""
        return undamaged(self._table, self.study) if self.study.edits else NO_EDITS

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        return files_named(work, "stimuli", f"index/{CHUNK_NAME}|[0-9a-f]{{2}}/{PICTURE_NAME}")

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        wanted = is_among(pl.col("file"), kept.edited)
        for path in cls.own_files(work):
            if path.parent.name == "index":
                yield from keeping_rows(cls.kind, path, wanted)
            elif path.stem not in kept.edited:
                yield Removal(cls.kind, path)

    @cached_property
    def _edits(self) -> list[tuple[str, Edit]]:
        edits = sampled_edits(self.study, self.root, self.dataset)
        return [(image, edits[condition]) for condition, image in self.wanted.rows()]

    @cached_property
    def _sources(self) -> dict[str, Source]:
        faces = self.landmarks.read()
        return {
            image: Source(self.root / image, key, faces.get(key, Face(None, None)))
            for image, key in self.images.items()
        }

    def _made(self) -> pl.DataFrame:
        return edit_images(self._edits, self._sources, self.study.stimuli, threads())

    def _table(self) -> pl.DataFrame:
        table = pl.concat([NO_EDITS, self.wanted.hstack(self._made())], how="diagonal")
        left = shown_pairs(self.pairs, table, self.study)["condition"]
        if emptied := [name for name in self.study.edits if name not in left]:
            failed = table.filter(pl.col("file").is_null(), condition=emptied[0])
            image, problem = failed["image", "problem"].row(0)
            raise UserError(
                f"No pair can be edited for the condition {emptied[0]}. Of {image}: {problem}. "
                "Change that condition, or turn it off."
            )
        return table


def undamaged(make: Callable[[], pl.DataFrame], study: Study) -> pl.DataFrame:
    """`make` takes any file that it finds in the store, and makes those that it does not."""
    started = time.time()
    table = make()
    return make() if discard_damaged(table, study, made_since=started) else table


def _wanted(pairs: pl.DataFrame, study: Study, shard: int | None) -> pl.DataFrame:
    """Returns each `condition` with each `image` of the shard that it edits."""
    sides = {"both": pl.concat(pairs["image_a", "image_b"]), "second": pairs["image_b"]}
    images = sides["both"].unique(maintain_order=True)
    own = set(images if shard is None else images[shard :: study.editing.shards])
    rows = [
        (name, image)
        for name, edit in study.edits.items()
        for image in sides[edit.apply_to].unique(maintain_order=True)
        if image in own
    ]
    return pl.DataFrame(rows, NO_EDITS["condition", "image"].schema, orient="row")
