"""The function of each edit that config/edits.py declares.

As a guide to their strength, `w600k_mbf` has these AUCs on 100 ordinary CelebA-HQ pairs at 256 px:
1.00 unedited or with the eyes and brows hidden, 1.00, 0.97 and 0.76 at a blur of 1, 2 and 4, 0.97
at a width of 32 px, 0.77 with the face hidden, and 0.63 upside down.
"""

import io
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from faceprobe.config.edits import KINDS, Edit, Part
from faceprobe.config.sections import Function
from faceprobe.core.errors import UserError
from faceprobe.core.images import in_rgb
from faceprobe.core.user_code import load_function
from faceprobe.embedding.vectors import Floats
from faceprobe.stimuli.outlines import part_polygons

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
    """An image cannot be given an edit. The message says why."""


class Face(NamedTuple):
    landmarks: Floats | None  # ArcFace's five, the eyes first.
    outline: Floats | None  # The 106 landmarks that outline the parts of the face.
    turned: Floats | None = None  # Where the five really lie after a rotation.


# What an edit returns. The landmarks move with the face but do not turn, so that ArcFace's
# alignment does not undo a rotation.
Edited = tuple[Pixels, Face]


def apply_edit(pixels: Pixels, face: Face, edit: Edit) -> tuple[Pixels, Floats | None]:
    """Makes each step of an edit in turn, and returns the pixels and the face's five landmarks."""
    for name, value in edit.steps.items():
        edit_function = globals()[KINDS[name].function]
        pixels, face = edit_function(pixels, face, value)
    return pixels, face.landmarks


def hidden(pixels: Pixels, face: Face, parts: list[Part]) -> Edited:
    """Paints these parts of the face grey."""
    pixels = pixels.copy()
    for part in parts:
        for polygon in _polygons_of(face, part):
            cv2.fillConvexPoly(pixels, polygon.round().astype(np.int32), GREY)
    return pixels, face


def kept(pixels: Pixels, face: Face, part: Part) -> Edited:
    """Paints everything outside this part of the face grey."""
    inside = np.zeros(pixels.shape[:2], np.uint8)
    cv2.fillConvexPoly(inside, _polygons_of(face, part)[0].round().astype(np.int32), 1)
    return np.where(inside[..., None], pixels, np.array(GREY, np.uint8)), face


def cropped(pixels: Pixels, face: Face, part: Part) -> Edited:
    polygon = _polygons_of(face, part)[0]
    size = pixels.shape[1::-1]  # The width and the height.
    (left, top), (right, bottom) = np.clip([polygon.min(0), polygon.max(0)], 0, size).astype(int)
    if min(right - left, bottom - top) < SMALLEST_FACE:
        raise CannotEdit(f"its face is under {SMALLEST_FACE} px")
    return pixels[top:bottom, left:right], _shift_face(face, np.array([-left, -top], float))


def in_greyscale(pixels: Pixels, face: Face, _: bool) -> Edited:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), face


def inverted(pixels: Pixels, face: Face, _: bool) -> Edited:
    return 255 - pixels, face


def blurred(pixels: Pixels, face: Face, percent: float) -> Edited:
    """Blurs by a Gaussian whose standard deviation is this percentage of the image's width.

    A wide blur is made on a smaller copy, for speed.
    """
    height, width = pixels.shape[:2]
    sigma = percent / 100 * width
    scale = WIDEST_KERNEL / sigma
    if scale >= 1:
        return cv2.GaussianBlur(pixels, (0, 0), sigma), face
    size = round(width * scale), max(1, round(height * scale))
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), sigma * size[0] / width)
    return cv2.resize(small, (width, height), interpolation=cv2.INTER_LINEAR_EXACT), face


def coarsened(pixels: Pixels, face: Face, width: int) -> Edited:
    """Shrinks the image to this width, and enlarges it again.

    It gets its size back so that a model has as many tokens as for the unedited image.
    """
    image = Image.fromarray(pixels)
    if width >= image.width:
        raise CannotEdit(f"it is only {image.width} px wide")
    size = width, max(1, round(image.height * width / image.width))
    small = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
    return np.asarray(small.resize(image.size, Image.Resampling.BICUBIC)), face


def rotated(pixels: Pixels, face: Face, degrees: float) -> Edited:
    """Rotates the image anticlockwise. Any angle but a right angle loses the corners.

    The face's landmarks are shifted to where the eyes now are, but are not turned. Their true
    places are kept in `turned`.
    """
    size = np.array(pixels.shape[1::-1])
    matrix = np.asarray(cv2.getRotationMatrix2D((size - 1) / 2, degrees, 1), float)
    if degrees % 90:
        frame = int(size[0]), int(size[1])
        rotated_pixels = cv2.warpAffine(
            pixels, matrix, frame, flags=cv2.INTER_CUBIC, borderValue=GREY
        )
    else:
        rotated_pixels = cv2.rotate(pixels, RIGHT_ANGLES[int(degrees % 360)])
        # A quarter turn swaps the width and the height, which moves the centre.
        matrix[:, 2] += (rotated_pixels.shape[1::-1] - size) / 2
    if face.landmarks is None:
        return rotated_pixels, face
    between_the_eyes = face.landmarks[:2].mean(0)
    moved = _shift_face(face, matrix @ [*between_the_eyes, 1] - between_the_eyes)
    return rotated_pixels, moved._replace(turned=face.landmarks @ matrix[:, :2].T + matrix[:, 2])


def compressed(pixels: Pixels, face: Face, quality: int) -> Edited:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file)), face


def by_the_user(pixels: Pixels, face: Face, function: Function) -> Edited:
    """Applies a user's own edit function.

    That function may move the face anywhere, so the landmarks are dropped, and the embedder seeks
    the face anew.
    """
    arguments: list[object] = [Image.fromarray(pixels).convert("RGB")]
    if function.takes_landmarks:
        if face.landmarks is None:
            raise CannotEdit("no face found")
        arguments.append(np.array(face.landmarks if face.turned is None else face.turned, float))
    image = _load_cached(function, function.digest)(*arguments)
    if not isinstance(image, Image.Image) or not (image.width and image.height):
        raise UserError(f"The edit {function} must return a PIL image, and gave {image!r:.60}.")
    return np.asarray(in_rgb(image)), Face(None, None)


@cache
def _load_cached(function: Function, _digest: str) -> Callable[..., object]:
    """Loads a user's function. The unused digest makes the cache miss when the file changes."""
    return load_function(function.file, function.name)


def _polygons_of(face: Face, part: Part) -> list[Floats]:
    if face.outline is None or face.landmarks is None:
        raise CannotEdit("no face found")
    return part_polygons(face.outline, part)


def _shift_face(face: Face, shift: Floats) -> Face:
    return Face(*(None if points is None else points + shift for points in face))
