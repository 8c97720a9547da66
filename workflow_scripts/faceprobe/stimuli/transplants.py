"""Choosing a sham and a donor for each part of a face, so that their seams give nothing away."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from faceprobe.embedding.vectors import Floats
from faceprobe.stimuli.edits import CannotEdit
from faceprobe.stimuli.grafts import Graft, Photo, grafted
from faceprobe.stimuli.outlines import CHIN, EYES, INNER, JAW, MOUTH, NOSE_TIP, face_height

DONORS_TRIED = 24
WORST_SEAM = 22  # grey levels
FURTHEST_POSE = 0.22
# How far a donor's graft may be from the sham's: in the logarithm of the seam, in grain, in light.
SEAM, GRAIN, LIGHT = 0.1, 0.25, 0.15
USUAL_DISTANCES = np.array([0.1, 0.2])  # Of pose and of light, to weigh one against the other.


class Look(NamedTuple):
    pose: Floats  # The turn and the tilt of the head, and how far the mouth is open.
    light: Floats  # The logarithm of the colour, on a coarse grid over the face.

    @classmethod
    def of(cls, photo: Photo) -> "Look":
        points = photo.outline
        eyes = np.mean([points[eye] for eye in EYES], axis=(0, 1))
        down = (points[CHIN] - eyes) / face_height(points)
        across, below = (
            (points - eyes) / face_height(points) @ [[down[1], down[0]], [-down[0], down[1]]]
        ).T
        turn = across[NOSE_TIP] - (across[JAW].min() + across[JAW].max()) / 2
        pose = np.array([turn / np.ptp(across[JAW]), below[NOSE_TIP], np.ptp(below[MOUTH]) / 2])
        ends = points[INNER].min(0), points[INNER].max(0) + 1
        (left, top), (right, bottom) = np.clip(ends, 0, photo.pixels.shape[1::-1]).astype(int)
        face = photo.pixels[min(top, bottom - 1) : bottom, min(left, right - 1) : right]
        grid = cv2.resize(face, (3, 3), interpolation=cv2.INTER_AREA)
        return cls(pose, np.log(grid.ravel() + 20.0))

    def distances(self, other: "Look") -> Floats:
        light = np.sqrt(np.mean((self.light - other.light) ** 2))
        return np.array([np.linalg.norm(self.pose - other.pose), light])


class Chosen(NamedTuple):
    source: str
    graft: Graft


class Surgeon:
    def __init__(self, looks: Mapping[str, Look], photo: Callable[[str], Photo]) -> None:
        self.looks, self.photo = looks, photo

    def sham_source(
        self, target: str, thirds: Iterable[str], allowed: Callable[[str], bool]
    ) -> str:
        """The person's other photograph that is nearest in pose and light."""
        if target not in self.looks:
            raise CannotEdit("no face was found")
        if not (source := next(filter(allowed, self._nearest(target, thirds, 0)), None)):
            raise CannotEdit("the person has no third clean photograph")
        if self.looks[target].distances(self.looks[source])[0] > FURTHEST_POSE:
            raise CannotEdit("the person has no third photograph in a like pose")
        return source

    def donors(
        self, target: str, sham: str, others: Iterable[str], allowed: Callable[[str], bool]
    ) -> list[str]:
        """Those that are about as far from the target as the sham's source is."""
        wanted = self.looks[target].distances(self.looks[sham])
        return list(islice(filter(allowed, self._nearest(target, others, wanted)), DONORS_TRIED))

    def operate(self, target: str, sham: str, donors: list[str], part: str) -> dict[str, Chosen]:
        """By version, with the donor whose seam is most like the sham's."""
        face = self.photo(target)
        own = grafted(face, self.photo(sham), part)
        if own.seam > WORST_SEAM:
            raise CannotEdit("even the sham leaves a plain seam")
        best, least = None, np.nextafter(1, 2)
        for donor in donors:
            graft = grafted(face, self.photo(donor), part)
            if (found := mismatch(graft, own, least)) < least:
                best, least = Chosen(donor, graft), found
        if not best:
            raise CannotEdit("no donor matches the sham's seam")
        return {"donor": best, "sham": Chosen(sham, own)}

    def _nearest(self, target: str, images: Iterable[str], wanted: Floats | int) -> Iterator[str]:
        def off(image: str) -> float:
            found = self.looks[target].distances(self.looks[image])
            return float(np.linalg.norm((found - wanted) / USUAL_DISTANCES))

        return iter(sorted((image for image in images if image in self.looks), key=off))


def mismatch(donor: Graft, sham: Graft, enough: float = np.inf) -> float:
    """Up to 1 where every measure is within its tolerance. It stops once that is `enough`."""
    seam = abs(np.log((donor.seam + 0.1) / (sham.seam + 0.1))) / SEAM
    if (found := float(max(seam, abs(donor.relit - sham.relit) / LIGHT))) >= enough:
        return found
    return max(found, abs(donor.grain - sham.grain) / GRAIN)
