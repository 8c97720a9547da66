"""From the pairs of one person to their transplants, as rows of the table of edits."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest
from faceprobe.core.images import load_image
from faceprobe.core.progress import Progress
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.audit import Auditor
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.stages.editing import faces_in, threads
from faceprobe.stimuli.edits import CannotEdit, Face
from faceprobe.stimuli.grafts import Photo
from faceprobe.stimuli.store import RECIPE, remembered, stored
from faceprobe.stimuli.table import EDITS, PARTS, VERSIONS, transplant_name
from faceprobe.stimuli.transplants import DONORS_TRIED, Look, Surgeon
from faceprobe.tables.schemas import MATCHED

DONORS = 400  # Drawn from each combination of the matched columns, or all that it has.
THIRDS = 12  # Likewise, of each person's photographs.


def transplant(
    pairs: pl.DataFrame, manifest: pl.DataFrame, vectors: Floats, root: Path, study: Study
) -> pl.DataFrame:
    """`vectors` are those that the pairs were audited by."""
    kept = ~manifest["image"].is_in(read_exclusions(study.pairs.exclude).images)
    manifest, vectors = manifest.filter(kept), vectors[kept.to_numpy()]
    auditor = Auditor(manifest, vectors, pairs["audit_embedder"][0], root, study.audit)
    matched = [name for name in manifest.columns if MATCHED + name in pairs.columns]
    clean = manifest.filter(~auditor.suspect_images).drop_nulls("identity")
    lots = pl.Series([digest(study.pairs.seed, image) for image in clean["image"]], dtype=pl.String)
    clean = clean[lots.arg_sort()].with_columns(
        stratum=pl.struct(pl.lit(0), *matched).rank("dense")
    )
    people, strata = (dict(clean["image", name].rows()) for name in ("identity", "stratum"))
    thirds = dict(clean.group_by("identity").agg(pl.col("image").head(THIRDS)).rows())
    donors = dict(clean.group_by("stratum").agg(pl.col("image").head(DONORS)).rows())

    same = pairs.filter("same_identity")["pair_id", "image_a", "image_b", "flags"].rows()
    targets = [b for _, _, b, flags in same if b in people and not flags]
    pools = ([b, *thirds[people[b]], *donors[strata[b]]] for b in targets)
    digests = content_digests(root, sorted(set(chain(*pools))), study.work)
    found = faces_in(digests, root, study)
    faces = {image: found[key] for image, key in digests.items() if key in found}
    surgeon = _surgeon(faces, root)

    def operated(pair_id: str, a: str, b: str, flags: str | None) -> Iterator[dict[str, Any]]:
        def unflagged(image: str) -> bool:
            return image not in (a, b) and not any(auditor.flags_any(image, own) for own in (a, b))

        try:
            if flags or b not in people:
                raise CannotEdit("the pair is flagged" if flags else "the person is not known")
            sham = surgeon.sham_source(b, thirds[people[b]], unflagged)
        except CannotEdit as error:
            yield from (row for part in PARTS for row in _failed(part, error))
            return
        strangers = (image for image in donors[strata[b]] if people[image] != people[b])
        tried = surgeon.donors(b, sham, strangers, unflagged)
        photos = [
            [image, digests[image], surgeon.looks[image].pose.tolist()]
            for image in (b, sham, *tried)
        ]
        make = partial(_operated, surgeon, b, sham, tried, faces[b], study.stimuli)
        yield from remembered(digest(RECIPE, photos), make, study.stimuli)

    rows, progress = [], Progress("Transplanting", len(same))
    with ThreadPoolExecutor(threads()) as pool:
        for pair, made in zip(same, pool.map(lambda p: list(operated(*p)), same), strict=True):
            rows += [row | {"pair_id": pair[0], "image": pair[2]} for row in made]
            progress.advance(1)
    return pl.DataFrame(rows, EDITS)


def _operated(
    surgeon: Surgeon, target: str, sham: str, donors: list[str], face: Face, folder: Path
) -> Iterator[dict[str, Any]]:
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
