"""From the pairs of one person to their transplants, as rows of the table of edits."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest
from faceprobe.core.files import Removal, files_named, or_partial, read_json
from faceprobe.core.images import load_image
from faceprobe.core.progress import Progress
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.audit import Auditor
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.stages.edited_images import LandmarkStore, remake_if_damaged, thread_count
from faceprobe.stages.stores import Kept, Store
from faceprobe.stimuli.edits import CannotEdit, Face
from faceprobe.stimuli.grafts import Photo
from faceprobe.stimuli.store import RECIPE, load_or_make_transplant, load_transplant, store_image
from faceprobe.stimuli.table import EDITS, PARTS, VERSIONS, transplant_name
from faceprobe.stimuli.transplants import DONORS_TRIED, Appearance, Compositor
from faceprobe.tables.schemas import MATCHED

DONOR_CANDIDATES = 400  # The most that are drawn from each combination of the matched columns.
SHAM_CANDIDATES = 12  # The most that are drawn from each person's photographs.


class TargetPair(NamedTuple):
    """A pair of one person. Its second image is the target of the transplants."""

    pair_id: str
    image_a: str
    image_b: str
    flags: str | None


class TransplantPlan(NamedTuple):
    """The photographs that one pair's transplants are made from."""

    key: str  # The key of the transplants in the store.
    target: str
    sham: str
    donors: list[str]


class TransplantStore(Store[pl.DataFrame]):
    """The store with a record of each pair's transplants. The store of edits has the pictures."""

    kind = "transplants"

    def __init__(
        self, pairs: pl.DataFrame, manifest: pl.DataFrame, vectors: Floats, root: Path, study: Study
    ) -> None:
        """Draws the candidates for shams and donors from the manifest's unsuspicious images.

        `vectors` are those that the pairs were audited by, with a row for each of the manifest's.
        """
        self.root = root
        self.study = study
        kept = read_exclusions(study.pairs.exclude).kept_images(manifest)
        manifest, vectors = manifest.filter(kept), vectors[kept.to_numpy()]
        self.auditor = Auditor(manifest, vectors, pairs["audit_embedder"][0], root, study.audit)

        clean = manifest.filter(~self.auditor.suspect_images).drop_nulls("identity")
        clean = _shuffle(clean, study.pairs.seed)
        # A stratum is a combination of the columns that the pairs were matched on.
        matched = [name for name in manifest.columns if MATCHED + name in pairs.columns]
        clean = clean.with_columns(stratum=pl.struct(pl.lit(0), *matched).rank("dense"))
        self.person_of = dict(clean["image", "identity"].rows())
        self.stratum_of = dict(clean["image", "stratum"].rows())
        self.shams_by_person = _first_images_by(clean, "identity", SHAM_CANDIDATES)
        self.donors_by_stratum = _first_images_by(clean, "stratum", DONOR_CANDIDATES)

        self.pairs = [
            TargetPair(*row)
            for row in pairs.filter("same_identity").select(TargetPair._fields).rows()
        ]
        self.digests = content_digests(root, self._usable_images(), study.work)
        self.landmarks = LandmarkStore(self.digests, root, study)

    def missing(self) -> set[str]:
        """Returns the ids of the pairs whose transplants may not be in the store.

        While any landmarks are missing, no key can be computed, and so that is every pair.
        """
        if self.landmarks.missing():
            return {pair.pair_id for pair in self.pairs}
        pair_ids = set()
        for pair in self.pairs:
            with suppress(CannotEdit):
                if not load_transplant(self._plan(pair).key, self.study.stimuli):
                    pair_ids.add(pair.pair_id)
        return pair_ids

    def compute(self) -> None:
        self._table()

    def read(self) -> pl.DataFrame:
        """Returns rows of the table of edits. Any that are missing or damaged are made first."""
        return remake_if_damaged(self._table, self.study)

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        return files_named(work, "stimuli/transplants", or_partial(r"[0-9a-f]{64}\.json"))

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        """Yields the removal of each record that names no picture, or one that is not kept."""
        for record in cls.own_files(work):
            files = {row["file"] for row in read_json(record).get("rows", []) if "file" in row}
            if not files or not files <= kept.edited:
                yield Removal(cls.kind, record)

    def _usable_images(self) -> list[str]:
        """Returns every image that may be the target, the sham or a donor of some pair."""
        images = set()
        for pair in self.pairs:
            target = pair.image_b
            if target in self.person_of and not pair.flags:
                images.add(target)
                images.update(self.shams_by_person[self.person_of[target]])
                images.update(self.donors_by_stratum[self.stratum_of[target]])
        return sorted(images)

    def _table(self) -> pl.DataFrame:
        """Makes the transplants that the store lacks, and returns the rows of every pair."""
        compositor = self._compositor  # It is built here, before the threads share it.
        folder = self.study.stimuli

        def rows_of(pair: TargetPair) -> list[dict[str, Any]]:
            try:
                plan = self._plan(pair)
            except CannotEdit as error:
                return [row for part in PARTS for row in _failure_rows(part, error)]
            make = partial(_make_transplants, compositor, plan, self._faces[plan.target], folder)
            return load_or_make_transplant(plan.key, make, folder)

        rows = []
        progress = Progress("Transplanting", len(self.pairs))
        with ThreadPoolExecutor(thread_count()) as pool:
            for pair, pair_rows in zip(self.pairs, pool.map(rows_of, self.pairs), strict=True):
                rows += [
                    row | {"pair_id": pair.pair_id, "image": pair.image_b} for row in pair_rows
                ]
                progress.advance(1)
        return pl.DataFrame(rows, EDITS)

    def _plan(self, pair: TargetPair) -> TransplantPlan:
        """Chooses the sham and the donors for a pair's second image, or raises CannotEdit."""
        target = pair.image_b
        if pair.flags:
            raise CannotEdit("the pair is flagged")
        if target not in self.person_of:
            raise CannotEdit("the person is not known")
        pair_images = pair.image_a, pair.image_b

        def is_allowed(image: str) -> bool:
            if image in pair_images:
                return False
            return not any(self.auditor.flags_any(image, other) for other in pair_images)

        compositor = self._compositor
        person = self.person_of[target]
        sham = compositor.sham_source(target, self.shams_by_person[person], is_allowed)
        same_stratum = self.donors_by_stratum[self.stratum_of[target]]
        strangers = [image for image in same_stratum if self.person_of[image] != person]
        donors = compositor.donors(target, sham, strangers, is_allowed)
        photos = [
            [image, self.digests[image], compositor.appearances[image].pose.tolist()]
            for image in (target, sham, *donors)
        ]
        return TransplantPlan(digest(RECIPE, photos), target, sham, donors)

    @cached_property
    def _faces(self) -> dict[str, Face]:
        faces_by_digest = self.landmarks.read()
        return {
            image: faces_by_digest[key]
            for image, key in self.digests.items()
            if key in faces_by_digest
        }

    @cached_property
    def _compositor(self) -> Compositor:
        return _build_compositor(self._faces, self.root)


def _shuffle(manifest: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Returns the rows in a random order, by sorting on a digest of the seed and the image."""
    digests = pl.Series([digest(seed, image) for image in manifest["image"]], dtype=pl.String)
    return manifest[digests.arg_sort()]


def _first_images_by(manifest: pl.DataFrame, column: str, count: int) -> dict[Any, list[str]]:
    """Returns the first `count` images that have each value of the column."""
    return dict(manifest.group_by(column).agg(pl.col("image").head(count)).rows())


def _make_transplants(
    compositor: Compositor, plan: TransplantPlan, face: Face, folder: Path
) -> Iterator[dict[str, Any]]:
    """Grafts each part into the target, stores both versions, and yields a row for each."""
    for part in PARTS:
        try:
            versions = compositor.composite(plan.target, plan.sham, plan.donors, part)
        except CannotEdit as error:
            yield from _failure_rows(part, error)
            continue
        for version, (source, graft) in versions.items():
            row = store_image(graft.pixels, face.landmarks, folder)
            condition = transplant_name(part, version)
            yield row | {"condition": condition, "source": source, "seam": graft.seam}


def _failure_rows(part: str, error: CannotEdit) -> list[dict[str, str]]:
    """Returns a row for the donor and one for the sham, which say why a part was not grafted."""
    return [
        {"condition": transplant_name(part, version), "problem": str(error)} for version in VERSIONS
    ]


def _build_compositor(faces: Mapping[str, Face], root: Path) -> Compositor:
    """Measures the pose and light of each image with an outline, and returns their compositor."""
    outlines = {image: face.outline for image, face in faces.items() if face.outline is not None}

    @lru_cache(
        maxsize=thread_count() * (DONORS_TRIED + 2)
    )  # A target, a sham and donors per thread.
    def load_photo(image: str) -> Photo:
        return Photo(np.asarray(load_image(root / image)), outlines[image])

    with ThreadPoolExecutor(thread_count()) as pool:
        appearances = pool.map(lambda image: Appearance.of(load_photo(image)), outlines)
    return Compositor(dict(zip(outlines, appearances, strict=True)), load_photo)
