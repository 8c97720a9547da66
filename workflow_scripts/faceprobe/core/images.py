"""The one way that a file becomes pixels, so that embedders and models see the same picture."""

import io
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from faceprobe.core.errors import UserError
from faceprobe.core.limits import LIMITS

EXTENSIONS = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
BLANK = "//blank"  # Names a plain grey picture. No table's path has two slashes in a row.

Size = tuple[int, int]  # Width and height.


class UnreadableImage(UserError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"Cannot read the image {path}: {cause}. {advice(path)}")
        self.cause = cause


def advice(path: Path) -> str:
    if any(re.fullmatch("[A-Za-z]:", part) for part in path.parts):
        return "Its path names a Windows drive. Give paths from the image root down."
    return "Check the file, and that its path starts at the image root."


def on_disk(path: Path) -> Path:
    """Tables hold accents composed, and files that came from macOS have them split."""
    if str(path).isascii() or path.exists() or path == path.parent:
        return path
    parent = on_disk(path.parent)
    spellings = (parent / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next((each for each in spellings if each.exists()), path)


def read_image_bytes(path: Path) -> bytes:
    try:
        return on_disk(path).read_bytes()
    except OSError as error:
        raise UnreadableImage(path, str(error.strerror)) from error
    except ValueError as error:  # A name that no file can have.
        raise UnreadableImage(path, str(error)) from error


def decode_image(content: bytes, path: Path) -> Image.Image:
    """Upright 8-bit RGB, with white behind anything transparent."""
    try:
        image: Image.Image = Image.open(io.BytesIO(content))
        if image.width * image.height > LIMITS["pixels in an image"]:
            raise Image.DecompressionBombError
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
    except UnidentifiedImageError as error:
        raise UnreadableImage(path, "not an image in a known format") from error
    except Image.DecompressionBombError as error:
        cause = f"it is beyond the limit of {LIMITS['pixels in an image']:,} pixels"
        raise UnreadableImage(path, cause) from error
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadableImage(path, str(error)) from error
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white, not scale it.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def load_image(path: Path) -> Image.Image:
    return decode_image(read_image_bytes(path), path)


def image_size(path: Path) -> Size | None:
    """Upright, which for a PNG takes decoding it. None for a file that `load_image` will report."""
    try:
        with Image.open(on_disk(path)) as image:
            width, height = image.size
            turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    if width * height > LIMITS["pixels in an image"]:
        return None
    return (height, width) if turned else (width, height)


def extreme_sizes(found: Iterable[Size | None]) -> list[Size]:
    """Of the largest, the widest and the tallest image. Tiling goes by shape as well as by area."""
    sizes = sorted(set(filter(None, found)), key=lambda s: (s[0] * s[1], s))[::-1]
    if not sizes:
        return []
    widest, tallest = (pick(sizes, key=lambda size: size[0] / size[1]) for pick in (max, min))
    return list(dict.fromkeys([sizes[0], widest, tallest]))
