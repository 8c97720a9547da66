import unicodedata

import numpy as np
import pytest
from PIL import Image

from faceprobe.core.images import UnreadableImage, load_image

GREY = np.kron([[0, 80, 160], [240, 120, 40]], np.ones((16, 16))).astype(np.uint8)


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned a quarter clockwise for display.
    Image.fromarray(np.rot90(GREY)).save(path, "JPEG", exif=exif, quality=100)


FORMS = {
    "grey": lambda path: Image.fromarray(GREY).save(path, "PNG"),
    "palette": lambda path: Image.fromarray(GREY).convert("P").save(path, "PNG"),
    "alpha": lambda path: Image.fromarray(GREY).convert("RGBA").save(path, "PNG"),
    "CMYK": lambda path: Image.fromarray(GREY).convert("CMYK").save(path, "JPEG", quality=100),
    "16-bit": lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path, "PNG"),
    "WebP": lambda path: Image.fromarray(GREY).save(path, "WEBP", lossless=True),
    "EXIF rotation": rotated,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_upright_rgb(tmp_path, form):
    FORMS[form](tmp_path / "image")
    np.testing.assert_allclose(load_image(tmp_path / "image"), np.dstack([GREY] * 3), atol=2)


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
