"""A graft: one part of a face blended into another photograph, with measures of its seam."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from faceprobe.embedding.vectors import Floats
from faceprobe.stimuli.edits import Pixels
from faceprobe.stimuli.outlines import BROWS, EYES, INNER, MOUTH, NOSE, face_height, padded_hull

# The landmarks of each part's patches. The first of a patch's groups places it.
GROUPS: dict[str, list[tuple[slice, ...]]] = {
    "eyes": list(zip(EYES, BROWS, strict=True)),
    "nose": [(NOSE,)],
    "mouth": [(MOUTH,)],
}
# These four lengths are shares of the face's height from eyes to chin.
MARGIN = 0.07  # The room around a part's landmarks.
FEATHER = 0.025  # The blur of a patch's edge.
MEMBRANE = 0.08  # The blur of the correction of a patch's light.
GRAIN = 0.012  # The blur that tells fine detail from coarse.
ODD_RATIO = 0.25  # A log ratio of colours this far from the rim's median counts as an outlier.
DARK = 20  # Added to each value before its logarithm, so that black has a ratio to anything.


class Photo(NamedTuple):
    pixels: Pixels
    outline: Floats


class Patch(NamedTuple):
    """The measures of one blended patch, such as one eye. `Graft` explains them."""

    seam: float
    relit: float
    grain: Callable[[], float]  # Grain is slow to measure, and most donors fail before it.


OUTSIDE = Patch(np.inf, 0, lambda: 0)  # The measures of a part that is not in the picture.


@dataclass(frozen=True)
class Graft:
    pixels: Pixels
    patches: list[Patch]

    @property
    def seam(self) -> float:
        """Measures how far the two photographs differ where they are blended, in grey levels."""
        return float(np.mean([patch.seam for patch in self.patches]))

    @property
    def relit(self) -> float:
        """Measures how much the part's light was changed to fit, as a mean logarithm."""
        return float(np.mean([patch.relit for patch in self.patches]))

    @cached_property
    def grain(self) -> float:
        """The log ratio of the two photographs' fine detail where they are blended."""
        return float(np.mean([patch.grain() for patch in self.patches]))


def graft_part(target: Photo, source: Photo, part: str) -> Graft:
    """Returns the target photograph with this part of the source's face blended into it.

    One affine map fits the source's face as a whole to the target's, so the part keeps its own
    shape. Each patch of the part is then shifted onto the target's landmarks.
    """
    homogeneous = np.column_stack([source.outline, np.ones(len(source.outline))])
    affine = np.linalg.lstsq(homogeneous[INNER], target.outline[INNER])[0].T
    fitted_outline = homogeneous @ affine.T
    pixels = target.pixels.copy()
    patches = []
    for groups in GROUPS[part]:
        shift = (target.outline[groups[0]] - fitted_outline[groups[0]]).mean(0)
        placement = np.column_stack([affine[:, :2], affine[:, 2] + shift])
        outlines = target.outline, fitted_outline + shift
        patches.append(_blend(pixels, source.pixels, placement, outlines, part, groups))
    return Graft(pixels, patches)


def _blend(
    pixels: Pixels,
    source: Pixels,
    placement: Floats,
    outlines: tuple[Floats, Floats],
    part: str,
    groups: tuple[slice, ...],
) -> Patch:
    """Blends one patch of the source into `pixels`, in place, and returns measures of its seam.

    `placement` is the affine map from the source to `pixels`. `outlines` are the landmarks of the
    target and of the placed source, and `groups` picks those of this patch.
    """
    unit = face_height(outlines[0])
    landmarks = np.vstack([outline[group] for outline in outlines for group in groups])
    polygon = padded_hull(landmarks, MARGIN * unit)

    # All that follows is done within a box around the patch and its feathered edge.
    reach = 4 * FEATHER * unit
    box = np.clip([polygon.min(0) - reach, polygon.max(0) + reach], 0, pixels.shape[1::-1])
    (left, top), (right, bottom) = box.astype(int).tolist()
    size = right - left, bottom - top
    if min(size) < 2:
        return OUTSIDE
    corner = np.array([left, top])
    mask = _patch_mask(polygon - corner, [outline - corner for outline in outlines], part, size)
    alpha = cv2.GaussianBlur(mask, (0, 0), FEATHER * unit)
    rim = alpha * (1 - alpha)  # This is largest where the two photographs are mixed evenly.
    if not rim.any():
        return OUTSIDE

    old = pixels[top:bottom, left:right].astype(np.float32)
    new = _warped(source, placement - np.column_stack([np.zeros((2, 2)), corner]), size)
    log_gain = _lighting_correction(old, new, rim, MEMBRANE * unit)
    new = ((new + DARK) * np.exp(log_gain) - DARK).clip(0, 255)
    change = new - old
    pixels[top:bottom, left:right] = (old + cv2.merge([alpha] * 3) * change).round()

    def mean_on_the_rim(values: Floats) -> float:
        return float(np.average(_mean_magnitude(values), weights=rim))

    def fine_detail(image: Floats) -> float:
        return mean_on_the_rim(image - cv2.GaussianBlur(image, (0, 0), GRAIN * unit))

    def grain() -> float:
        return float(np.log((fine_detail(new) + 0.1) / (fine_detail(old) + 0.1)))

    return Patch(seam=mean_on_the_rim(change), relit=mean_on_the_rim(log_gain), grain=grain)


def _lighting_correction(old: Floats, new: Floats, rim: Floats, sigma: float) -> Floats:
    """Returns a smooth log gain for each pixel, which makes `new` as bright as `old` on the rim."""
    log_ratios = np.log((old + DARK) / (new + DARK))
    # Hair or lashes in one photograph say nothing of its light, and would leave a glare. So a
    # ratio counts for less the further it is from the usual one.
    usual_ratio = np.median(log_ratios[rim >= rim.max() / 2], axis=0)
    oddness = _mean_magnitude(log_ratios - usual_ratio) / ODD_RATIO
    return _weighted_blur(log_ratios, rim / (1 + oddness**2) ** 2, sigma)


def _mean_magnitude(values: Floats) -> Floats:
    """Returns each pixel's mean absolute value over its three colours.

    NumPy's own mean is slow over so short an axis.
    """
    red, green, blue = np.abs(values).transpose(2, 0, 1)
    return np.asarray((red + green + blue) / 3)


def _patch_mask(patch: Floats, outlines: list[Floats], part: str, size: tuple[int, int]) -> Floats:
    """Returns a mask that is 1 where the patch lies on both faces, and off their other parts."""
    unit = face_height(outlines[0])

    def filled(polygon: Floats) -> Floats:
        canvas = np.zeros(size[::-1], np.float32)
        cv2.fillConvexPoly(canvas, polygon.round().astype(np.int32), [1])
        return canvas

    mask = filled(patch)
    other_parts = [groups[0] for name in GROUPS if name != part for groups in GROUPS[name]]
    for outline in outlines:
        brows = [padded_hull(outline[brow], MARGIN * unit) for brow in BROWS]
        mask *= filled(padded_hull(np.vstack([outline, *brows]), 0))
        for other in other_parts:
            mask *= 1 - filled(padded_hull(outline[other], FEATHER * unit))
    return mask


def _warped(source: Pixels, matrix: Floats, size: tuple[int, int]) -> Floats:
    """Returns the source under an affine map, as floats, in a picture of this width and height."""
    scale = abs(np.linalg.det(matrix[:, :2])) ** 0.5
    if scale < 0.7:  # Shrinking would alias.
        source = cv2.GaussianBlur(source, (0, 0), 0.4 / scale)
    flags, border = cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
    return cv2.warpAffine(source, matrix, size, flags=flags, borderMode=border).astype(np.float32)


def _weighted_blur(values: Floats, weights: Floats, sigma: float) -> Floats:
    """Returns a smooth field of colours that follows the values where they have weight.

    It is a weighted Gaussian blur, made on a small copy for speed.
    """
    height, width = weights.shape
    scale = min(1, 3 / sigma)
    small = max(1, round(width * scale)), max(1, round(height * scale))
    weighted = cv2.merge([*(channel * weights for channel in cv2.split(values)), weights])
    weighted = cv2.resize(weighted, small, interpolation=cv2.INTER_AREA)
    near = cv2.GaussianBlur(weighted, (0, 0), sigma * scale)
    far = cv2.GaussianBlur(weighted, (0, 0), 3 * sigma * scale)
    # The last channel holds the blurred weights, by which the three colours are divided.
    field = near + 0.05 * far + 1e-9
    return cv2.resize(field[..., :3] / field[..., 3:], (width, height)).astype(np.float32)
