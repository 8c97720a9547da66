"""The edits of one image, in their order: hide, crop, greyscale, blur, resize, rotate."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from faceprobe.config.conditions import Edit
from faceprobe.embedding.vectors import Floats
from faceprobe.stimuli.outlines import patches

Pixels = NDArray[Any]  # RGB, or grey.

GREY = (128, 128, 128)
RIGHT_ANGLES = {
    90: cv2.ROTATE_90_COUNTERCLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_CLOCKWISE,
}
SMALLEST_FACE = 16  # pixels a side
WIDEST_KERNEL = 4  # As a standard deviation in pixels. A wider blur is made on a smaller copy.


class CannotEdit(Exception):
    """It says why."""


class Face(NamedTuple):
    landmarks: Floats | None  # ArcFace's five, the eyes first.
    outline: Floats | None  # The 106.


def edited(pixels: Pixels, face: Face, edit: Edit) -> tuple[Pixels, Floats | None]:
    """With the landmarks that align it as before: they move with the face, but do not turn."""
    landmarks = face.landmarks
    if edit.needs_outlines:
        if face.outline is None or landmarks is None:
            raise CannotEdit("no face found")
        pixels = pixels.copy()
        for polygon in (each for part in edit.hide for each in patches(face.outline, part)):
            cv2.fillConvexPoly(pixels, polygon.round().astype(np.int32), GREY)
        if edit.crop:
            pixels, corner = _cropped(pixels, patches(face.outline, "face")[0])
            landmarks = landmarks - corner
    if edit.greyscale:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if isinstance(edit.blur, float):
        pixels = _blurred(pixels, edit.blur / 100 * pixels.shape[1])
    if isinstance(edit.resize, int):
        pixels = _coarsened(pixels, edit.resize)
    if isinstance(edit.rotate, float):
        pixels, turn = _rotated(pixels, edit.rotate)
        if landmarks is not None:
            between_the_eyes = landmarks[:2].mean(0)
            landmarks = landmarks + turn @ [*between_the_eyes, 1] - between_the_eyes
    return pixels, landmarks


def _cropped(pixels: Pixels, polygon: Floats) -> tuple[Pixels, Floats]:
    size = pixels.shape[1::-1]
    (left, top), (right, bottom) = np.clip([polygon.min(0), polygon.max(0)], 0, size).astype(int)
    if min(right - left, bottom - top) < SMALLEST_FACE:
        raise CannotEdit(f"its face is under {SMALLEST_FACE} px")
    return pixels[top:bottom, left:right], np.array([left, top], float)


def _blurred(pixels: Pixels, sigma: float) -> Pixels:
    height, width = pixels.shape[:2]
    if (scale := WIDEST_KERNEL / sigma) >= 1:
        return cv2.GaussianBlur(pixels, (0, 0), sigma)
    size = round(width * scale), max(1, round(height * scale))
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(small, (0, 0), sigma * size[0] / width)
    return cv2.resize(blurred, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)


def _coarsened(pixels: Pixels, width: int) -> Pixels:
    """It gets its size back, so that a model has as many tokens as for the plain image."""
    image = Image.fromarray(pixels)
    if width >= image.width:
        raise CannotEdit(f"it is only {image.width} px wide")
    size = width, max(1, round(image.height * width / image.width))
    small = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
    return np.asarray(small.resize(image.size, Image.Resampling.BICUBIC))


def _rotated(pixels: Pixels, degrees: float) -> tuple[Pixels, Floats]:
    """With the matrix that moves a point. Right angles lose nothing, and others the corners."""
    size = np.array(pixels.shape[1::-1])
    turn = np.asarray(cv2.getRotationMatrix2D((size - 1) / 2, degrees, 1), float)
    if degrees % 90:
        frame = int(size[0]), int(size[1])
        return cv2.warpAffine(pixels, turn, frame, flags=cv2.INTER_CUBIC, borderValue=GREY), turn
    turned = cv2.rotate(pixels, RIGHT_ANGLES[int(degrees % 360)])
    turn[:, 2] += (turned.shape[1::-1] - size) / 2
    return turned, turn
