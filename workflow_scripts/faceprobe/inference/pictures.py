"""From image files to the pictures that a model is shown."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

from faceprobe.config.models import Layout
from faceprobe.core.digests import digest, stat_digest
from faceprobe.core.errors import UserError
from faceprobe.core.images import (
    BLANK,
    Size,
    decode_image,
    extreme_sizes,
    image_size,
    on_disk,
    pixel_digest,
    read_image_bytes,
    stored_pixels,
)
from faceprobe.core.limits import LIMITS
from faceprobe.inference.engine import Picture
from faceprobe.migrations.keys import image_key_suffix

GAP = 16  # White pixels between stitched images.
BLANK_SIZE, BLANK_COLOUR = (512, 512), (128, 128, 128)

# By each edited image's path, this holds its `pixel_digest` and its size.
EditedImageDigests = Mapping[str, tuple[str, Size]]


class Pictures:
    """Hashes and decodes the images under one folder, and notices a file that changes meanwhile."""

    def __init__(self, root: Path, known: EditedImageDigests | None = None) -> None:
        self.root, self.known = root, known or {}
        self.digests = {BLANK: digest("blank", BLANK_SIZE, BLANK_COLOUR)}
        self.stamps: dict[str, str] = {}  # Each file's size and time when it was hashed.
        self._picture = lru_cache(maxsize=4)(self._load)
        self._size = cache(self._measure)

    def digest(self, image: str) -> str:
        if image in self.known:
            return self.known[image][0]
        if image not in self.digests:
            self.stamps[image] = stat_digest(on_disk(self.root / image))
            content = read_image_bytes(self.root / image)
            self.digests[image] = sha256(content + image_key_suffix(content)).hexdigest()
        return self.digests[image]

    def shown(self, images: Sequence[str], layout: Layout = "separate") -> list[Picture]:
        """Returns the pictures that a model gets for these images, in this layout."""
        return laid_out([self._picture(image) for image in images], layout)

    def sizes(self) -> list[Size]:
        """Returns the sizes that may take the most tokens, among the images hashed so far."""
        return extreme_sizes(map(self._size, [*self.stamps, *self.known])) or [BLANK_SIZE]

    def bytes_of(self, images: Iterable[str]) -> int:
        """Returns about how many bytes the images take once decoded. Pillow keeps four a pixel."""
        sizes = [self._size(image) for image in images]
        return sum(4 * size[0] * size[1] for size in sizes if size)

    def _measure(self, image: str) -> Size | None:
        if image in self.known:
            return self.known[image][1]
        return BLANK_SIZE if image == BLANK else image_size(self.root / image)

    def _load(self, image: str) -> Picture:
        """Decodes an image. Raises if it is no longer the one that was hashed."""
        if image == BLANK:
            return Picture(
                self.digest(BLANK), Image.new("RGB", BLANK_SIZE, BLANK_COLOUR), "a blank"
            )
        path = self.root / image
        image_digest = self.digest(image)
        if image in self.known:
            pixels = stored_pixels(path)
            if pixel_digest(pixels) != image_digest:
                raise UserError(f"{path} is damaged. Run again, and it is made anew.")
            return Picture(image_digest, Image.fromarray(pixels).convert("RGB"), image)
        content = read_image_bytes(path)
        if stat_digest(on_disk(path)) != self.stamps[image]:
            raise UserError(f"{path} changed while the job was running. Run again.")
        return Picture(image_digest, decode_image(content, path), image)


def drawn(colour: str, size: Size) -> Picture:
    """Returns a picture of one flat colour."""
    return Picture(digest("drawn", colour, size), Image.new("RGB", size, colour))


def textured(colour: str, size: Size, seed: int = 0) -> Picture:
    """Returns a picture that is plainly of one colour, but mottled so that no patches are alike."""
    random = np.random.default_rng([seed, *ImageColor.getrgb(colour)])
    coarse, fine = (
        Image.fromarray(random.integers(256, size=(cells, cells, 3), dtype=np.uint8)).resize(size)
        for cells in (8, 64)
    )
    pixels = Image.blend(Image.new("RGB", size, colour), Image.blend(coarse, fine, 0.5), 0.4)
    return Picture(digest("textured", colour, size, seed), pixels)


def noise(size: Size, seed: int) -> Picture:
    """Returns blotches of all colours, each about as large as one patch of a vision tower."""
    random = np.random.default_rng([seed, *size])
    blotches = random.integers(256, size=(16, 16, 3), dtype=np.uint8)
    return Picture(digest("noise", size, seed), Image.fromarray(blotches).resize(size))


def laid_out(pictures: Sequence[Picture], layout: Layout) -> list[Picture]:
    """Returns the pictures as they are or, in the stitched layout, with each two joined in one."""
    if layout == "separate" or len(pictures) < 2:
        return list(pictures)
    return [stitched(pictures[start : start + 2]) for start in range(0, len(pictures), 2)]


def data_url(picture: Picture, image_format: str) -> str:
    """Encodes a picture's pixels as a data URL, so that none of its file's metadata is sent."""
    bare = picture.pixels.copy()
    bare.info = {}
    file = io.BytesIO()
    bare.save(file, image_format, quality=95, compress_level=3)
    return f"data:image/{image_format};base64,{base64.b64encode(file.getvalue()).decode()}"


def stitched_sizes(sizes: Sequence[Size], name: str) -> tuple[list[int], int]:
    """Returns each image's width once all are scaled to the tallest, and that common height."""
    height = max(own_height for _, own_height in sizes)
    widths = [round(width * height / own_height) for width, own_height in sizes]
    if sum(widths) * height > LIMITS["pixels in an image"]:
        raise UserError(
            f"Stitched at one height, {name} would be {sum(widths):,} by {height:,} pixels, beyond "
            f"the limit of {LIMITS['pixels in an image']:,}. Crop them, or exclude that pair."
        )
    return widths, height


def stitched(pictures: Sequence[Picture]) -> Picture:
    """Joins pictures side by side, left to right, each scaled to the height of the tallest."""
    name = " beside ".join(picture.name for picture in pictures)
    widths, height = stitched_sizes([picture.pixels.size for picture in pictures], name)
    parts = [
        picture.pixels.resize((width, height), Image.Resampling.LANCZOS)
        for picture, width in zip(pictures, widths, strict=True)
    ]
    canvas = Image.new("RGB", (sum(part.width + GAP for part in parts) - GAP, height), "white")
    left = 0
    for part in parts:
        canvas.paste(part, (left, 0))
        left += part.width + GAP
    return Picture(digest("stitched", [picture.digest for picture in pictures]), canvas, name)
