import struct
import unicodedata
from hashlib import sha256

import cv2
import numpy as np
import pytest
from PIL import Image

from faceprobe.core.images import UnreadableImage, load_image
from faceprobe.inference.pictures import Pictures

GREY = np.kron([[0, 80, 160], [240, 120, 40]], np.ones((16, 16))).astype(np.uint8)


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned a quarter clockwise for display.
    Image.fromarray(np.rot90(GREY)).save(path, "JPEG", exif=exif, quality=100)


def oddly_tagged(path):
    """With its resolution as text, which Pillow reads but cannot write back."""
    orientation = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0)
    resolution = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution + bytes(4)
    Image.fromarray(np.rot90(GREY)).save(path, "JPEG", exif=exif, quality=100)


FORMS = {
    "grey": lambda path: Image.fromarray(GREY).save(path, "PNG"),
    "palette": lambda path: Image.fromarray(GREY).convert("P").save(path, "PNG"),
    "alpha": lambda path: Image.fromarray(GREY).convert("RGBA").save(path, "PNG"),
    "CMYK": lambda path: Image.fromarray(GREY).convert("CMYK").save(path, "JPEG", quality=100),
    "16-bit": lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path, "PNG"),
    "12-bit": lambda path: Image.fromarray(GREY.astype(np.uint16) * 16).save(path, "PNG"),
    "8 bits in 32": lambda path: Image.fromarray(GREY.astype(np.int32)).save(path, "TIFF"),
    "floats to 1": lambda path: Image.fromarray(GREY / np.float32(255)).save(path, "TIFF"),
    "floats to 255": lambda path: Image.fromarray(GREY.astype(np.float32)).save(path, "TIFF"),
    "AVIF": lambda path: Image.fromarray(GREY).save(path, "AVIF", quality=100),
    "odd EXIF": oddly_tagged,
    "WebP": lambda path: Image.fromarray(GREY).save(path, "WEBP", lossless=True),
    "EXIF rotation": rotated,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_upright_rgb(tmp_path, form):
    FORMS[form](tmp_path / "image")
    np.testing.assert_allclose(load_image(tmp_path / "image"), np.dstack([GREY] * 3), atol=2)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (GREY / np.float32(120) - 1, "its values run from -1 to 1"),
        (GREY * np.float32("nan"), "its values run from nan"),
        (np.dstack([GREY] * 3).astype(np.uint16) * 16, "it has 12 bits of colour"),
    ],
)
def test_pixels_of_no_known_range_are_refused_by_name(tmp_path, pixels, cause):
    cv2.imwrite(str(tmp_path / "deep.tiff"), pixels)
    with pytest.raises(UnreadableImage, match=f"deep.tiff: {cause}"):
        load_image(tmp_path / "deep.tiff")


@pytest.mark.parametrize("form", ["grey", "16-bit", "floats to 255", "12-bit", "floats to 1"])
def test_only_the_answers_about_an_image_that_was_once_black_are_asked_again(tmp_path, form):
    FORMS[form](tmp_path / "image")
    released = sha256((tmp_path / "image").read_bytes()).hexdigest()
    is_new = Pictures(tmp_path).digest("image") != released
    assert is_new == (form in ("12-bit", "floats to 1"))


def test_a_name_is_found_however_its_accents_are_stored(tmp_path):
    folder = tmp_path / unicodedata.normalize("NFD", "Zoë Ng")
    folder.mkdir()
    Image.fromarray(GREY).save(folder / "café 1.PNG")
    assert load_image(tmp_path / "Zoë Ng" / "café 1.PNG").size == (48, 32)


def test_what_is_transparent_becomes_white(tmp_path):
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert load_image(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)


def test_a_cut_off_file_is_unreadable(tmp_path):
    path = tmp_path / "cut.jpg"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UnreadableImage, match=r"cut\.jpg.*truncated"):
        load_image(path)
