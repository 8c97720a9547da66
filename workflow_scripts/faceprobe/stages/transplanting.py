"""From the pairs of one person to their transplants, as rows of the table of edits."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.atomic import read_json
from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest
from faceprobe.core.images import load_image
from faceprobe.core.ownership import Removal, files_named, or_partial
from faceprobe.core.progress import Progress
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.audit import Auditor
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.stages.editing import undamaged
from faceprobe.stages.landmarks import LandmarkStore, threads
from faceprobe.stages.stores import Kept, Store
from faceprobe.stimuli.edits import CannotEdit, Face
from faceprobe.stimuli.grafts import Photo
from faceprobe.stimuli.store import RECIPE, recalled, remembered, stored
from faceprobe.stimuli.table import EDITS, PARTS, VERSIONS, transplant_name
from faceprobe.stimuli.transplants import DONORS_TRIED, Look, Surgeon
from faceprobe.tables.schemas import MATCHED

DONORS = 400  # Drawn from each combination of the matched columns, or all that it has.
THIRDS = 12  # Likewise, of each person's photographs.


class Operation(NamedTuple):
    key: str  # In the store.
    target: str
    sham: str
    donors: list[str]


class TransplantStore(Store[pl.DataFrame]):
    """It holds a record of each operation. The pictures are in the store of edits."""

    kind = "transplants"

    def __init__(
        self, pairs: pl.DataFrame, manifest: pl.DataFrame, vectors: Floats, root: Path, study: Study
    ) -> None:
        """`vectors` are those that the pairs were audited by."""
        kept = read_exclusions(study.pairs.exclude).kept_images(manifest)
        manifest, vectors = manifest.filter(kept), vectors[kept.to_numpy()]
        self.root, self.study = root, study
        self.auditor = Auditor(manifest, vectors, pairs["audit_embedder"][0], root, study.audit)
        matched = [name for name in manifest.columns if MATCHED + name in pairs.columns]
        clean = manifest.filter(~self.auditor.suspect_images).drop_nulls("identity")
        lots = [digest(study.pairs.seed, image) for image in clean["image"]]
        clean = clean[pl.Series(lots, dtype=pl.String).arg_sort()].with_columns(
            stratum=pl.struct(pl.lit(0), *matched).rank("dense")
        )
        self.people, self.strata = (dict(clean["image", n].rows()) for n in ("identity", "stratum"))
        self.thirds = dict(clean.group_by("identity").agg(pl.col("image").head(THIRDS)).rows())
        self.donors = dict(clean.group_by("stratum").agg(pl.col("image").head(DONORS)).rows())

        self.same = pairs.filter("same_identity")["pair_id", "image_a", "image_b", "flags"].rows()
        targets = [b for _, _, b, flags in self.same if b in self.people and not flags]
        pools = ([b, *self.thirds[self.people[b]], *self.donors[self.strata[b]]] for b in targets)
        self.digests = content_digests(root, sorted(set(chain(*pools))), study.work)
        self.landmarks = LandmarkStore(self.digests, root, study)

    def missing(self) -> set[str]:
        """Returns the ids of the pairs whose transplants may not be in the store."""
        if self.landmarks.missing():
            return {pair_id for pair_id, *_ in self.same}
        found = set()
        for pair_id, *pair in self.same:
            with suppress(CannotEdit):
                if not recalled(self._operation(*pair).key, self.study.stimuli):
                    found.add(pair_id)
        return found

    def compute(self) -> None:
        self._table()

    def read(self) -> pl.DataFrame:
        """Returns rows of the table of edits. Any that are missing or damaged are made first."""
        return undamaged(self._table, self.study)

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        return files_named(work, "stimuli/transplants", or_partial(r"[0-9a-f]{64}\.json"))

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        for record in cls.own_files(work):
            files = {row["file"] for row in read_json(record).get("rows", []) if "file" in row}
            if not files or not files <= kept.edited:
                yield Removal(cls.kind, record)

    def _table(self) -> pl.DataFrame:
        surgeon, folder = self._surgeon, self.study.stimuli

        def operated(pair: tuple[Any, ...]) -> list[dict[str, Any]]:
            try:
                operation = self._operation(*pair[1:])
            except CannotEdit as error:
                return [row for part in PARTS for row in _failed(part, error)]
            face = self._faces[operation.target]
            return remembered(
                operation.key, partial(_operated, surgeon, operation, face, folder), folder
            )

        rows, progress = [], Progress("Transplanting", len(self.same))
        with ThreadPoolExecutor(threads()) as pool:
            for pair, made in zip(self.same, pool.map(operated, self.same), strict=True):
                rows += [row | {"pair_id": pair[0], "image": pair[2]} for row in made]
                progress.advance(1)
        return pl.DataFrame(rows, EDITS)

    def _operation(self, a: str, b: str, flags: str | None) -> Operation:
        def unflagged(image: str) -> bool:
            return image not in (a, b) and not any(self.auditor.flags_any(image, n) for n in (a, b))

        if flags or b not in self.people:
            raise CannotEdit("the pair is flagged" if flags else "the person is not known")
        surgeon, person = self._surgeon, self.people[b]
        sham = surgeon.sham_source(b, self.thirds[person], unflagged)
        strangers = (n for n in self.donors[self.strata[b]] if self.people[n] != person)
        tried = surgeon.donors(b, sham, strangers, unflagged)
        photos = [[n, self.digests[n], surgeon.looks[n].pose.tolist()] for n in (b, sham, *tried)]
        return Operation(digest(RECIPE, photos), b, sham, tried)

    @cached_property
    def _faces(self) -> dict[str, Face]:
        found = self.landmarks.read()
        return {image: found[key] for image, key in self.digests.items() if key in found}

    @cached_property
    def _surgeon(self) -> Surgeon:
        return _surgeon(self._faces, self.root)


def _operated(
    surgeon: Surgeon, operation: Operation, face: Face, folder: Path
) -> Iterator[dict[str, Any]]:
    _, target, sham, donors = operation
    for part in PARTS:
        try:
            for version, (source, graft) in surgeon.operate(target, sham, donors, part).items():
                about = {"condition": transplant_name(part, version), "source": source}
                yield stored(graft.pixels, face.landmarks, folder) | about | {"seam": graft.seam}
        except CannotEdit as error:
            yield from _failed(part, error)


def _failed(part: str, error: CannotEdit) -> list[dict[str, str]]:
    return [{"condition": transplant_name(part, each), "problem": str(error)} for each in VERSIONS]


def _surgeon(faces: Mapping[str, Face], root: Path) -> Surgeon:
    outlines = {image: face.outline for image, face in faces.items() if face.outline is not None}

    @lru_cache(maxsize=threads() * (DONORS_TRIED + 2))
    def photo(image: str) -> Photo:
        return Photo(np.asarray(load_image(root / image)), outlines[image])

    with ThreadPoolExecutor(threads()) as pool:
        looks = pool.map(lambda image: Look.of(photo(image)), outlines)
    return Surgeon(dict(zip(outlines, looks, strict=True)), photo)
