"""How far apart two faces are in colour, by which a quartet's people are matched."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from faceprobe.core.errors import UserError
from faceprobe.core.images import load_image, on_disk
from faceprobe.embedding.vectors import Floats
from faceprobe.tables.schemas import LANDMARKS

SIDE = 64  # pixels
MEAN_UNIT = 64  # grey levels. In these, the means differ about as widely as the histograms do.
# The face's box, from the brows to the chin. Around its landmarks it is in units of their spread.
AROUND_LANDMARKS = np.array([-1.35, -1.6, 1.35, 1.6])
OF_A_PORTRAIT = np.array([0.28, 0.3, 0.72, 0.82])


class Colours:
    def __init__(self, manifest: pl.DataFrame, image_root: Path | None) -> None:
        """Images are given by their row."""
        self.manifest, self.image_root = manifest, image_root
        self._described = cache(self._measure)

    def distances(self, first: int, second: int) -> Floats | None:
        """One for each description of colour. None where an image is not at hand."""
        a, b = self._described(first), self._described(second)
        if not (a and b):
            return None
        return np.array([np.linalg.norm(x - y) for x, y in zip(a, b, strict=True)])

    def _measure(self, row: int) -> list[Floats]:
        """Its mean colour, and its histograms of colour, of hue with saturation and of brightness.

        Those are given by their roots, so that the distance between two is Hellinger's.
        """
        about = self.manifest.row(row, named=True)
        if not (self.image_root and on_disk(path := self.image_root / about["image"]).exists()):
            return []
        image = load_image(path)
        face = image.crop(_box(image, about)).resize((SIDE, SIDE), Image.Resampling.NEAREST)
        rgb, hsv, grey = (np.asarray(face.convert(mode), int) for mode in ("RGB", "HSV", "L"))
        bins = [(rgb // 32) @ [64, 8, 1], (hsv // [8, 32, 256]) @ [8, 1, 0], grey // 16]
        shares = (np.bincount(each.ravel(), minlength=512) / SIDE**2 for each in bins)
        return [rgb.mean((0, 1)) / MEAN_UNIT, *map(np.sqrt, shares)]


def _box(image: Image.Image, about: dict[str, str]) -> tuple[float, float, float, float]:
    size = np.tile(image.size, 2)
    box = OF_A_PORTRAIT * size
    if text := about.get(LANDMARKS):
        try:
            points = np.array(text.split(), float).reshape(5, 2)
        except ValueError as error:
            raise UserError(
                f"The manifest's `{LANDMARKS}` is {text!r} for {about['image']}. It must hold x "
                "and y of five points, with spaces between. Correct that column, or rename it."
            ) from error
        box = np.tile(points.mean(0), 2) + AROUND_LANDMARKS * points.var(0).sum() ** 0.5
    left, top, right, bottom = box.clip(0, size).tolist()
    return left, top, right, bottom
