"""Putting one part of a face in the place of another's, and measuring the seam that it leaves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from faceprobe.embedding.vectors import Floats
from faceprobe.stimuli.edits import Pixels
from faceprobe.stimuli.outlines import BROWS, EYES, INNER, MOUTH, NOSE, face_height, widened

# The landmarks of each part's patches. The first of a patch's groups places it.
GROUPS: dict[str, list[tuple[slice, ...]]] = {
    "eyes": list(zip(EYES, BROWS, strict=True)),
    "nose": [(NOSE,)],
    "mouth": [(MOUTH,)],
}
# As shares of the face's height from eyes to chin.
MARGIN, FEATHER, MEMBRANE, GRAIN = 0.07, 0.025, 0.08, 0.012
ODD_RATIO = 0.25  # As a logarithm, from the usual one on the rim.
DARK = 20  # Added to each value before its logarithm, so that black has a ratio to anything.


class Photo(NamedTuple):
    pixels: Pixels
    outline: Floats


class Patch(NamedTuple):
    seam: float
    relit: float
    grain: Callable[[], float]  # It is slow to measure, and most donors fail before it matters.


OUTSIDE = Patch(np.inf, 0, lambda: 0)  # Of a part that is not in the picture.


@dataclass(frozen=True)
class Graft:
    pixels: Pixels
    patches: list[Patch]

    @property
    def seam(self) -> float:
        """How far the two photographs differ where they are blended, in grey levels."""
        return float(np.mean([each.seam for each in self.patches]))

    @property
    def relit(self) -> float:
        """How much the part's light was changed to fit, as a mean logarithm."""
        return float(np.mean([each.relit for each in self.patches]))

    @cached_property
    def grain(self) -> float:
        """The logarithm of the ratio of their fine detail where they are blended."""
        return float(np.mean([each.grain() for each in self.patches]))


def grafted(target: Photo, source: Photo, part: str) -> Graft:
    """The part keeps its own shape. Only the face as a whole is fitted to the target's."""
    inner = np.column_stack([source.outline, np.ones(len(source.outline))])
    fit = np.linalg.lstsq(inner[INNER], target.outline[INNER])[0].T
    pixels, patches = target.pixels.copy(), []
    for groups in GROUPS[part]:
        moved = inner @ fit.T
        shift = (target.outline[groups[0]] - moved[groups[0]]).mean(0)
        placed = np.column_stack([fit[:, :2], fit[:, 2] + shift])
        outlines = target.outline, moved + shift
        patches.append(_blend(pixels, source.pixels, placed, outlines, part, groups))
    return Graft(pixels, patches)


def _blend(
    pixels: Pixels,
    source: Pixels,
    placed: Floats,
    outlines: tuple[Floats, Floats],
    part: str,
    groups: tuple[slice, ...],
) -> Patch:
    """Into `pixels`."""
    unit = face_height(outlines[0])
    patch = widened(np.vstack([each[g] for each in outlines for g in groups]), MARGIN * unit)
    reach = 4 * FEATHER * unit
    ends = np.clip([patch.min(0) - reach, patch.max(0) + reach], 0, pixels.shape[1::-1])
    (left, top), (right, bottom) = ends.astype(int).tolist()
    if min(right - left, bottom - top) < 2:
        return OUTSIDE
    corner, size = np.array([left, top]), (right - left, bottom - top)
    mask = _mask(patch - corner, [each - corner for each in outlines], part, size)
    alpha = cv2.GaussianBlur(mask, (0, 0), FEATHER * unit)
    if not (rim := alpha * (1 - alpha)).any():
        return OUTSIDE
    old = pixels[top:bottom, left:right].astype(np.float32)
    new = _warped(source, placed - np.column_stack([np.zeros((2, 2)), corner]), size)
    ratios = np.log((old + DARK) / (new + DARK))
    # Hair or lashes in one photograph say nothing of its light, and would leave a glare.
    odd = _size(ratios - np.median(ratios[rim >= rim.max() / 2], axis=0)) / ODD_RATIO
    gain = _spread(ratios, rim / (1 + odd**2) ** 2, MEMBRANE * unit)
    new = ((new + DARK) * np.exp(gain) - DARK).clip(0, 255)
    pixels[top:bottom, left:right] = (old + cv2.merge([alpha] * 3) * (change := new - old)).round()

    def on_the_rim(values: Floats) -> float:
        return float(np.average(_size(values), weights=rim))

    def grain() -> float:
        before, after = (
            on_the_rim(x - cv2.GaussianBlur(x, (0, 0), GRAIN * unit)) for x in (old, new)
        )
        return float(np.log((after + 0.1) / (before + 0.1)))

    return Patch(on_the_rim(change), on_the_rim(gain), grain)


def _size(values: Floats) -> Floats:
    """The mean absolute value of the three colours. NumPy's mean is slow over so short an axis."""
    red, green, blue = np.abs(values).transpose(2, 0, 1)
    return np.asarray((red + green + blue) / 3)


def _mask(patch: Floats, outlines: list[Floats], part: str, size: tuple[int, int]) -> Floats:
    """The patch, as far as it is on both faces and off their other parts."""
    unit = face_height(outlines[0])

    def filled(polygon: Floats) -> Floats:
        canvas = np.zeros(size[::-1], np.float32)
        cv2.fillConvexPoly(canvas, polygon.round().astype(np.int32), [1])
        return canvas

    mask = filled(patch)
    others = [groups[0] for name, each in GROUPS.items() if name != part for groups in each]
    for outline in outlines:
        brows = [widened(outline[brow], MARGIN * unit) for brow in BROWS]
        mask *= filled(widened(np.vstack([outline, *brows]), 0))
        for other in others:
            mask *= 1 - filled(widened(outline[other], FEATHER * unit))
    return mask


def _warped(source: Pixels, matrix: Floats, size: tuple[int, int]) -> Floats:
    if (scale := abs(np.linalg.det(matrix[:, :2])) ** 0.5) < 0.7:  # It would alias.
        source = cv2.GaussianBlur(source, (0, 0), 0.4 / scale)
    flags, border = cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
    return cv2.warpAffine(source, matrix, size, flags=flags, borderMode=border).astype(np.float32)


def _spread(values: Floats, weights: Floats, sigma: float) -> Floats:
    """A smooth field that follows the values where they have weight. It is made on a small copy."""
    height, width = weights.shape
    scale = min(1, 3 / sigma)
    small = max(1, round(width * scale)), max(1, round(height * scale))
    weighted = cv2.merge([*(each * weights for each in cv2.split(values)), weights])
    weighted = cv2.resize(weighted, small, interpolation=cv2.INTER_AREA)
    near, far = (cv2.GaussianBlur(weighted, (0, 0), k * sigma * scale) for k in (1, 3))
    field = near + 0.05 * far + 1e-9
    return cv2.resize(field[..., :3] / field[..., 3:], (width, height)).astype(np.float32)
