"""Where the parts of a face are, from the 106 landmarks of InsightFace's 2d106det."""

import cv2
import numpy as np

from faceprobe.config.edits import Part
from faceprobe.embedding.vectors import Floats

EYES = slice(33, 43), slice(87, 97)
BROWS = slice(43, 52), slice(97, 106)
NOSE = slice(72, 87)
MOUTH = slice(52, 72)
JAW = slice(0, 33)
INNER = slice(33, 106)  # Every landmark but the jaw's.
CHIN = 0
NOSE_TIP = 86
# Each patch's landmarks, and its margin as a share of the face's height from eyes to chin.
PATCHES: dict[Part, tuple[tuple[slice, ...], float]] = {
    "eyes": (EYES, 0.07),
    "brows": (BROWS, 0.03),
    "nose": ((NOSE,), 0.05),
    "mouth": ((MOUTH,), 0.06),
}
FOREHEAD = 0.33  # The forehead has no landmark. This is its height, as the same kind of share.
FACE_MARGIN = 0.02


def part_polygons(points: Floats, part: Part) -> list[Floats]:
    """Returns the convex polygons that cover a part of a face, given the face's 106 landmarks."""
    if part == "face":
        return [padded_hull(_with_forehead(points), FACE_MARGIN * face_height(points))]
    groups, margin = PATCHES[part]
    return [padded_hull(points[group], margin * face_height(points)) for group in groups]


def _chin_to_eyes(points: Floats) -> Floats:
    """Returns the vector from the chin to between the eyes.

    Unlike the face's width, its length holds when the head turns.
    """
    return np.asarray(np.mean([points[eye] for eye in EYES], axis=(0, 1)) - points[CHIN])


def face_height(points: Floats) -> float:
    return float(np.linalg.norm(_chin_to_eyes(points)))


def _with_forehead(points: Floats) -> Floats:
    """Returns the landmarks with points added for a hairline: the brows, raised and drawn in."""
    brows = np.vstack([points[brow] for brow in BROWS])
    raised = 0.85 * brows + 0.15 * brows.mean(0) + FOREHEAD * _chin_to_eyes(points)
    return np.vstack([points, raised])


def padded_hull(points: Floats, margin: float) -> Floats:
    """Returns the convex hull of the points, grown by a margin on every side."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    circle = margin * np.column_stack([np.cos(angles), np.sin(angles)])
    around = (points[:, None] + circle).reshape(-1, 2).astype(np.float32)
    return np.asarray(cv2.convexHull(around), float).reshape(-1, 2)
