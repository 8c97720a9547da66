"""Where the parts of a face are, from the 106 landmarks of InsightFace's 2d106det."""

import cv2
import numpy as np

from faceprobe.config.edits import Part
from faceprobe.embedding.vectors import Floats

EYES = slice(33, 43), slice(87, 97)
BROWS = slice(43, 52), slice(97, 106)
NOSE, MOUTH, CHIN = slice(72, 87), slice(52, 72), 0
JAW, INNER, NOSE_TIP = slice(0, 33), slice(33, 106), 86
# Each patch's landmarks, and its margin as a share of the face's height from eyes to chin.
PATCHES: dict[Part, tuple[tuple[slice, ...], float]] = {
    "eyes": (EYES, 0.07),
    "brows": (BROWS, 0.03),
    "nose": ((NOSE,), 0.05),
    "mouth": ((MOUTH,), 0.06),
}
FOREHEAD = 0.33  # Its height above the brows, in the same measure. No landmark is on it.
FACE_MARGIN = 0.02


def patches(points: Floats, part: Part) -> list[Floats]:
    """Convex polygons that cover a part."""
    if part == "face":
        return [widened(_with_forehead(points), FACE_MARGIN * face_height(points))]
    groups, margin = PATCHES[part]
    return [widened(points[group], margin * face_height(points)) for group in groups]


def _upward(points: Floats) -> Floats:
    """From the chin to between the eyes. Unlike a width, it holds when the head turns."""
    return np.asarray(np.mean([points[eye] for eye in EYES], axis=(0, 1)) - points[CHIN])


def face_height(points: Floats) -> float:
    return float(np.linalg.norm(_upward(points)))


def _with_forehead(points: Floats) -> Floats:
    """The brows are raised, and drawn in a little, as a hairline is."""
    brows = np.vstack([points[brow] for brow in BROWS])
    raised = 0.85 * brows + 0.15 * brows.mean(0) + FOREHEAD * _upward(points)
    return np.vstack([points, raised])


def widened(points: Floats, margin: float) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    circle = margin * np.column_stack([np.cos(angles), np.sin(angles)])
    around = (points[:, None] + circle).reshape(-1, 2).astype(np.float32)
    return np.asarray(cv2.convexHull(around), float).reshape(-1, 2)
