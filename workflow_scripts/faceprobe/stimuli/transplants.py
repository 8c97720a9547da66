"""The choice of a sham and a donor for a transplant, so that their seams give nothing away.

The sham's part comes from a third photograph of the same person, and the donor's from a stranger.

On 152 pairs among 1,043 CelebA-HQ images at 256 px, 55 were kept for the eyes, 62 for the nose and
67 for the mouth. The detector in tests/support/seams.py told donor from sham with AUCs of 0.59,
0.56 and 0.52. The donors' seams were about 1% stronger, which only the measure `link` holds fixed.
With `w600k_mbf`, a donor's part lowered the cosine by 0.14, 0.12 and 0.04 more than a sham's.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from faceprobe.embedding.vectors import Floats
from faceprobe.stimuli.edits import CannotEdit
from faceprobe.stimuli.grafts import Graft, Photo, graft_part
from faceprobe.stimuli.outlines import CHIN, EYES, INNER, JAW, MOUTH, NOSE_TIP, face_height

DONORS_TRIED = 24
WORST_SEAM = 22  # grey levels
FURTHEST_POSE = 0.22
# How far a donor's graft may be from the sham's: in the logarithm of the seam, in grain, in light.
SEAM_TOLERANCE, GRAIN_TOLERANCE, LIGHT_TOLERANCE = 0.1, 0.25, 0.15
USUAL_DISTANCES = np.array([0.1, 0.2])  # These put distances in pose and in light on one scale.


class Appearance(NamedTuple):
    pose: Floats  # The turn and the tilt of the head, and how far the mouth is open.
    light: Floats  # The logarithm of the colour, on a coarse grid over the face.

    @classmethod
    def of(cls, photo: Photo) -> "Appearance":
        return cls(_pose(photo.outline), _light(photo))

    def distances(self, other: "Appearance") -> Floats:
        """Returns the distance to another photograph in pose, and the distance in light."""
        light = np.sqrt(np.mean((self.light - other.light) ** 2))
        return np.array([np.linalg.norm(self.pose - other.pose), light])


def _pose(outline: Floats) -> Floats:
    """Returns the turn and the tilt of a head, and how far its mouth is open."""
    eyes = np.mean([outline[eye] for eye in EYES], axis=(0, 1))
    down = (outline[CHIN] - eyes) / face_height(outline)
    # Each landmark is measured from between the eyes, along the face's own axes, in face heights.
    rotation = [[down[1], down[0]], [-down[0], down[1]]]
    across, below = ((outline - eyes) / face_height(outline) @ rotation).T
    nose_offset = across[NOSE_TIP] - (across[JAW].min() + across[JAW].max()) / 2
    return np.array([nose_offset / np.ptp(across[JAW]), below[NOSE_TIP], np.ptp(below[MOUTH]) / 2])


def _light(photo: Photo) -> Floats:
    """Returns the logarithms of the mean colours on a grid of 3 x 3 cells over the inner face."""
    box = photo.outline[INNER].min(0), photo.outline[INNER].max(0) + 1
    (left, top), (right, bottom) = np.clip(box, 0, photo.pixels.shape[1::-1]).astype(int)
    face = photo.pixels[min(top, bottom - 1) : bottom, min(left, right - 1) : right]
    grid = cv2.resize(face, (3, 3), interpolation=cv2.INTER_AREA)
    return np.asarray(np.log(grid.ravel() + 20.0))


class ChosenGraft(NamedTuple):
    source: str
    graft: Graft


class Compositor:
    """Chooses the photographs that a transplant takes its parts from, and grafts those parts."""

    def __init__(
        self, appearances: Mapping[str, Appearance], load_photo: Callable[[str], Photo]
    ) -> None:
        self.appearances = appearances
        self.load_photo = load_photo

    def sham_source(
        self, target: str, candidates: Iterable[str], allowed: Callable[[str], bool]
    ) -> str:
        """Returns the allowed photograph of the target's person that is nearest in pose and light.

        It raises CannotEdit if there is none, or if that photograph's pose is too different.
        """
        if target not in self.appearances:
            raise CannotEdit("no face was found")
        nearest_first = self._rank_by_distance(target, candidates, wanted=0)
        source = next((image for image in nearest_first if allowed(image)), None)
        if not source:
            raise CannotEdit("the person has no third clean photograph")
        pose_distance, _ = self.appearances[target].distances(self.appearances[source])
        if pose_distance > FURTHEST_POSE:
            raise CannotEdit("the person has no third photograph in a like pose")
        return source

    def donors(
        self, target: str, sham: str, strangers: Iterable[str], allowed: Callable[[str], bool]
    ) -> list[str]:
        """Returns the allowed strangers whose distance from the target is most like the sham's.

        The distance is in pose and in light. At most DONORS_TRIED are returned, the best first.
        """
        sham_distances = self.appearances[target].distances(self.appearances[sham])
        ranked = self._rank_by_distance(target, strangers, wanted=sham_distances)
        return list(islice((image for image in ranked if allowed(image)), DONORS_TRIED))

    def composite(
        self, target: str, sham: str, donors: list[str], part: str
    ) -> dict[str, ChosenGraft]:
        """Grafts a part into the target, and returns the versions `donor` and `sham`.

        The donor is the one whose graft is most like the sham's, and must be within tolerance.
        """
        target_photo = self.load_photo(target)
        sham_graft = graft_part(target_photo, self.load_photo(sham), part)
        if sham_graft.seam > WORST_SEAM:
            raise CannotEdit("even the sham leaves a plain seam")
        best = None
        least_mismatch = np.nextafter(1, 2)  # A mismatch of exactly 1 is still within tolerance.
        for donor in donors:
            graft = graft_part(target_photo, self.load_photo(donor), part)
            donor_mismatch = mismatch(graft, sham_graft, least_mismatch)
            if donor_mismatch < least_mismatch:
                best = ChosenGraft(donor, graft)
                least_mismatch = donor_mismatch
        if not best:
            raise CannotEdit("no donor matches the sham's seam")
        return {"donor": best, "sham": ChosenGraft(sham, sham_graft)}

    def _rank_by_distance(
        self, target: str, images: Iterable[str], wanted: Floats | int
    ) -> list[str]:
        """Sorts images with a face by how near their distance from the target is to `wanted`."""

        def deviation(image: str) -> float:
            distances = self.appearances[target].distances(self.appearances[image])
            return float(np.linalg.norm((distances - wanted) / USUAL_DISTANCES))

        return sorted((image for image in images if image in self.appearances), key=deviation)


def mismatch(donor: Graft, sham: Graft, enough: float = np.inf) -> float:
    """Returns the two grafts' largest difference in seam, light or grain, over its tolerance.

    So it is at most 1 if all three are within tolerance. Grain is slow to measure, and is skipped
    if the other two already reach `enough`.
    """
    seam = abs(np.log((donor.seam + 0.1) / (sham.seam + 0.1))) / SEAM_TOLERANCE
    light = abs(donor.relit - sham.relit) / LIGHT_TOLERANCE
    largest = float(max(seam, light))
    if largest >= enough:
        return largest
    return max(largest, abs(donor.grain - sham.grain) / GRAIN_TOLERANCE)
