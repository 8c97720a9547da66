"""Whether two files hold one photograph, from their pixels.

Aligned portraits all look alike when coarse, and a crop or a mirror ruins a plain correlation or a
perceptual hash. So one picture is first laid onto the other, and then only fine detail is compared:
strands of hair and the background survive an edit, but not a second exposure.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Grey = NDArray[Any]

SIDE = 128  # Pictures are compared at this many pixels a side, whatever their shape.
SEARCH_SIDE = 48
SCALES = np.geomspace(0.7, 1 / 0.7, 13).tolist()
REFINEMENT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)
HOPELESS = 0.5  # Pictures that correlate less at half size are not aligned further.
CERTAIN = 0.95  # Above this, the mirror image is not tried.
EDGE = 4  # Blurs are unreliable this close to a picture's border.


def thumbnail(image: Image.Image) -> Grey:
    return np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.LANCZOS))


def shared_detail(first: Grey, second: Grey) -> float:
    """Aligns two thumbnails, and returns the correlation of their fine detail: 1 for a copy."""
    if np.array_equal(first, second):
        return 1.0
    # They are sorted, so that the result does not depend on which is given first.
    fixed, moving = (picture.astype(np.float32) for picture in sorted((first, second), key=bytes))
    best = 0.0
    for candidate in moving, moving[:, ::-1].copy():
        best = max(best, _correlation(fixed, candidate))
        if best > CERTAIN:
            break
    return best


def _correlation(fixed: Grey, moving: Grey) -> float:
    """Lays `moving` onto `fixed`, and returns the correlation of their fine detail.

    The affine warp is refined at half size and then at full size. The result is 0 if the pictures
    cannot be aligned, or overlap by less than a third.
    """
    warp = _rough_warp(fixed, moving)
    try:
        warp[:, 2] /= 2
        halves = _detail_at_size(fixed, SIDE // 2), _detail_at_size(moving, SIDE // 2)
        fit, warp = cv2.findTransformECC(*halves, warp, cv2.MOTION_AFFINE, REFINEMENT)
        if fit < HOPELESS:
            return 0.0
        warp[:, 2] *= 2
        fixed, moving = _detail(fixed), _detail(moving)
        _, warp = cv2.findTransformECC(fixed, moving, warp, cv2.MOTION_AFFINE, REFINEMENT)
    except cv2.error:  # The alignment did not converge, as is usual for two photographs.
        return 0.0

    def laid_over(picture: Grey) -> Grey:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(picture, warp, (SIDE, SIDE), flags=flags)

    inside = np.pad(np.ones((SIDE - 2 * EDGE,) * 2, np.float32), EDGE)
    overlap = inside * laid_over(inside) > 0.99
    if overlap.mean() < 1 / 3:
        return 0.0
    a, b = fixed[overlap], laid_over(moving)[overlap]
    return float(a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-9))


def _rough_warp(fixed: Grey, moving: Grey) -> Grey:
    """Returns the scale and shift at which the middle of `fixed` best matches part of `moving`."""
    margin = SEARCH_SIDE // 4
    middle = _detail_at_size(fixed, SEARCH_SIDE)[margin:-margin, margin:-margin]
    matches = []
    for side in (round(SEARCH_SIDE * scale) for scale in SCALES):
        scores = cv2.matchTemplate(_detail_at_size(moving, side), middle, cv2.TM_CCOEFF_NORMED)
        _, score, _, corner = cv2.minMaxLoc(scores)
        matches.append((score, side, corner))
    _, side, corner = max(matches)
    scale = SEARCH_SIDE / side
    x, y = ((start - margin) * SIDE / side + (scale - 1) / 2 for start in corner)
    return np.array([[scale, 0, x], [0, scale, y]], np.float32)


def _detail_at_size(picture: Grey, side: int) -> Grey:
    return _detail(cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA))


def _detail(picture: Grey) -> Grey:
    """Returns the detail that is a pixel or two wide.

    Its contrast is evened out, so that faint texture counts as much as edges do.
    """

    def blurred(values: Grey, sigma: float) -> Grey:
        return cv2.GaussianBlur(values, (0, 0), sigma)

    band = blurred(picture, 1) - blurred(picture, 2)
    detail: Grey = band / np.sqrt(blurred(band**2, 3) + 0.25)
    return detail
