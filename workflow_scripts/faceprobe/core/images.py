"""The one way that a file becomes pixels, so that embedders and models see the same picture."""

import io
import re
import unicodedata
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.limits import LIMITS

EXTENSIONS = {
    *(".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".pjpeg"),
    *(".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
}
# A file does not say how many of its 16 or 32 bits the camera used.
DEPTHS = (8, 10, 12, 14, 16)
BLANK = "//blank"  # Names a plain grey picture. No table's path has two slashes in a row.

Size = tuple[int, int]  # Width and height.


class UnreadableImage(UserError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"Cannot read the image {path}: {cause}. {advice(path)}")
        self.cause = cause


def advice(path: Path) -> str:
    """Returns a sentence on what to check about an image that cannot be read."""
    if any(re.fullmatch("[A-Za-z]:", part) for part in path.parts):
        return "Its path names a Windows drive. Give paths from the image root down."
    return "Check the file, and that its path starts at the image root."


def on_disk(path: Path) -> Path:
    """Returns the path with its accents encoded as the file system has them.

    Tables hold accents composed, and files that came from macOS have them split.
    """
    if str(path).isascii() or path.exists() or path == path.parent:
        return path
    parent = on_disk(path.parent)
    spellings = (parent / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next((spelling for spelling in spellings if spelling.exists()), path)


def read_image_bytes(path: Path) -> bytes:
    try:
        return on_disk(path).read_bytes()
    except OSError as error:
        raise UnreadableImage(path, str(error.strerror)) from error
    except ValueError as error:  # A name that no file can have.
        raise UnreadableImage(path, str(error)) from error


def opened(file: Path | IO[bytes]) -> Image.Image:
    """Opens an image from its header alone, and refuses one that is too large to decode."""
    image = Image.open(file)
    if image.width * image.height > LIMITS["pixels in an image"]:
        image.close()
        raise Image.DecompressionBombError
    return image


def decode_image(content: bytes, path: Path, side: int | None = None) -> Image.Image:
    """Decodes an image into upright 8-bit RGB, with white behind anything transparent.

    With `side`, a JPEG is decoded at a fraction of its size, which is enough for a thumbnail of
    that many pixels. `path` only serves error messages.
    """
    try:
        image = opened(io.BytesIO(content))
        if side:
            image.draft(None, (side, side))
        deep_colour = image.mode == "RGB" and ";16" in str(getattr(image, "tile", ""))
        image.load()
        _turn_upright(image)
        if deep_colour and 0 < np.asarray(image).max() < 16:
            raise ValueError("it has 12 bits of colour in 16, and decodes as black. Save it in 8")
        return in_rgb(image)
    except UnidentifiedImageError as error:
        raise UnreadableImage(path, "not an image in a known format") from error
    except Image.DecompressionBombError as error:
        cause = f"it is beyond the limit of {LIMITS['pixels in an image']:,} pixels"
        raise UnreadableImage(path, cause) from error
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders share no class of error.
        raise UnreadableImage(path, str(error)) from error


def in_rgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":  # Pillow would clip such grey, not scale it.
        image = Image.fromarray(_in_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _turn_upright(image: Image.Image) -> None:
    """Rotates the image in place, as its EXIF tags say.

    The raw tags are dropped first. Pillow would otherwise write them back, which fails on the tags
    that some cameras leave.
    """
    image.getexif()
    for name in "exif", "Raw profile type exif":
        image.info.pop(name, None)
    ImageOps.exif_transpose(image, in_place=True)


def _in_8_bits(grey: NDArray[Any]) -> NDArray[np.uint8]:
    """Scales deep or floating-point grey to 8 bits.

    White is 1 for floats that stay under 2, and else the top of the least depth that holds them.
    """
    darkest, brightest = float(grey.min()), float(grey.max())
    if not -0.1 * brightest <= darkest <= brightest < 2**16:
        raise ValueError(f"its values run from {darkest:g} to {brightest:g}. Save it in 8 bits")
    if grey.dtype.kind == "f" and brightest < 2:
        return np.asarray((grey.clip(0, 1) * 255).round(), np.uint8)
    depth = next(depth for depth in DEPTHS if brightest < 2**depth)
    return np.asarray(grey.clip(0) // 2 ** (depth - 8), np.uint8)


def pixel_digest(pixels: NDArray[Any]) -> str:
    """Returns the digest of an array of pixels. It names edited images, so it must never change."""
    return digest(pixels.shape, sha256(np.ascontiguousarray(pixels).data).hexdigest())


def stored_pixels(path: Path) -> NDArray[Any]:
    """Returns an edited image's pixels. Grey stays one channel, so its digest names its file."""
    content = read_image_bytes(path)
    pixels = np.asarray(decode_image(content, path))
    return pixels[..., 0] if Image.open(io.BytesIO(content)).mode == "L" else pixels


def load_image(path: Path, side: int | None = None) -> Image.Image:
    return decode_image(read_image_bytes(path), path, side)


def load_hashed_image(path: Path, sha: str) -> Image.Image:
    """Loads a file whose SHA-256 is known, for work that is stored under that digest.

    Only content that cannot be decoded raises UnreadableImage. A read that fails, or that gives
    other content, says nothing about the image, and so must stop the work.
    """
    try:
        content = read_image_bytes(path)
    except UnreadableImage as error:
        raise UserError(f"Cannot read {path} just now: {error.cause}. Run again.") from error
    if sha256(content).hexdigest() != sha:
        raise UserError(f"{path} has changed, or was not read whole. Run again.")
    return decode_image(content, path)


def image_size(path: Path) -> Size | None:
    """Returns an image's upright size, or None for a file that `load_image` will report.

    Only the header is read, except that a PNG must be decoded to find its orientation.
    """
    try:
        with opened(on_disk(path)) as image:
            width, height = image.size
            turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    except Exception:
        return None
    return (height, width) if turned else (width, height)


def extreme_sizes(sizes: Iterable[Size | None]) -> list[Size]:
    """Returns the largest, the widest and the tallest of the sizes, without repeats.

    A model's tiling of an image goes by its shape as well as by its area.
    """
    distinct = {size for size in sizes if size}
    if not distinct:
        return []
    largest_first = sorted(distinct, key=lambda size: (size[0] * size[1], size), reverse=True)
    widest = max(largest_first, key=lambda size: size[0] / size[1])
    tallest = min(largest_first, key=lambda size: size[0] / size[1])
    return list(dict.fromkeys([largest_first[0], widest, tallest]))
