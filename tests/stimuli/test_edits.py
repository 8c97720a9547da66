"""Edits of real faces, by the real pack's landmarks."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter

from faceprobe.config.edits import Edit
from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.core.images import load_image
from faceprobe.embedding.arcface import Outliner
from faceprobe.inference.pictures import Pictures
from faceprobe.stages import edited_images
from faceprobe.stimuli.edits import CannotEdit, Face, apply_edit
from faceprobe.stimuli.store import store_image
from faceprobe.stimuli.table import edited_file, shown_pairs
from faceprobe.tables.chunks import rewrite


@pytest.fixture(scope="module")
def portrait(orl, pack):
    image = load_image(orl / "s1" / "1.pgm").resize((368, 448))
    points = Outliner(pack, outlines=True).points(image)
    pixels = np.asarray(image) * np.array([1, 0.8, 0.6])
    return pixels.astype(np.uint8), Face(*(np.reshape(each, (-1, 2)) for each in points.values()))


@pytest.mark.parametrize(
    ("part", "covered"),
    [("eyes", [0, 1]), ("brows", []), ("nose", [2]), ("mouth", [3, 4]), ("face", [0, 1, 2, 3, 4])],
)
def test_a_hidden_part_covers_the_detectors_own_points_on_it_and_no_others(portrait, part, covered):
    pixels, face = portrait
    hidden, _ = apply_edit(pixels, face, Edit(hide=[part]))
    changed = (hidden != pixels).any(2)
    x, y = face.landmarks.round().astype(int).T
    assert np.flatnonzero(changed[y, x]).tolist() == covered
    assert (hidden[changed] == 128).all()
    assert not changed[:40].any()
    if part == "brows":
        assert y[0] - 50 < np.nonzero(changed)[0].mean() < y[0]


DOTS = """
def dots(image, landmarks):
    for point in landmarks.round().astype(int):
        image.putpixel(tuple(point), (0, 0, 255))
    return image

def optional(image, angle=180):
    return image.rotate(angle)
"""


@pytest.mark.parametrize(
    "first", [{}, {"crop": "face"}, {"rotate": 180}, {"crop": "face", "rotate": 90}, {"rotate": 25}]
)
def test_a_users_edit_gets_the_landmarks_where_the_edits_before_it_left_them(
    portrait, tmp_path, first
):
    (tmp_path / "mine.py").write_text(DOTS)
    pixels, face = portrait
    marked = pixels.copy()
    for x, y in face.landmarks.round().astype(int):
        marked[y - 3 : y + 4, x - 3 : x + 4] = 0, 255, 0
    edit = Edit(custom=f"{tmp_path}/mine.py:dots", **first)
    result, _ = apply_edit(marked, face, edit)
    dots = np.argwhere((result == (0, 0, 255)).all(2))
    assert [result[y, x + 1].tolist() for y, x in dots] == [[0, 255, 0]] * 5
    with pytest.raises(CannotEdit, match="no face found"):
        apply_edit(pixels, Face(None, None), edit)


def test_a_second_parameter_with_a_default_is_not_for_the_landmarks(portrait, tmp_path):
    (tmp_path / "mine.py").write_text(DOTS)
    edit = Edit(custom=f"{tmp_path}/mine.py:optional")
    assert not edit.needs_outlines
    assert np.array_equal(apply_edit(*portrait, edit)[0], portrait[0][::-1, ::-1])


def test_keeping_the_face_greys_just_what_hiding_it_leaves(portrait):
    pixels = portrait[0]
    kept, hidden = (
        apply_edit(*portrait, each)[0] for each in (Edit(keep="face"), Edit(hide="face"))
    )
    assert np.array_equal(kept.astype(int) + hidden - 128, pixels)
    assert (kept[:40] == 128).all()


@pytest.mark.parametrize("percent", [0.5, 4])
def test_a_blur_is_scipys_gaussian(portrait, percent):
    sigma = percent / 100 * 368
    expected = gaussian_filter(portrait[0].astype(float), (sigma, sigma, 0), mode="mirror")
    assert np.abs(apply_edit(*portrait, Edit(blur=percent))[0] - expected).mean() < 1


@pytest.mark.parametrize("degrees", [180, 90, -90, 30])
def test_the_landmarks_follow_a_cropped_and_rotated_face_without_turning(portrait, degrees):
    pixels, face = portrait[0].copy(), portrait[1]
    x, y = face.landmarks[:2].mean(0).round().astype(int)
    pixels[y - 2 : y + 3, x - 2 : x + 3] = 0, 0, 255
    turned, moved = apply_edit(pixels, face, Edit(crop="face", rotate=degrees))
    spot = np.argwhere(turned[..., 2] > 230).mean(0)[::-1]
    assert moved[:2].mean(0) == pytest.approx(spot, abs=1.5)
    assert moved - moved[0] == pytest.approx(face.landmarks - face.landmarks[0])
    assert turned.size < pixels.size


def test_edits_combine_in_the_stated_order_whatever_the_configs(portrait):
    pixels, face = portrait
    for step in {"hide": "eyes"}, {"greyscale": True}, {"resize": 32}:
        pixels, _ = apply_edit(pixels, face, Edit(**step))
    together = Edit(rotate=90, resize=32, greyscale=True, hide="eyes")
    expected = Image.fromarray(pixels).rotate(90, expand=True)
    assert np.array_equal(apply_edit(*portrait, together)[0], expected)
    assert expected.size == (448, 368)


def test_a_negative_is_pillows_and_a_lower_quality_of_jpeg_loses_more(portrait):
    pixels = portrait[0]
    negative, landmarks = apply_edit(*portrait, Edit(negative=True))
    assert np.array_equal(negative, ImageOps.invert(Image.fromarray(pixels)))
    assert np.array_equal(landmarks, portrait[1].landmarks)
    losses = [
        np.abs(apply_edit(*portrait, Edit(jpeg=quality))[0] - pixels.astype(int)).mean()
        for quality in (5, 30, 95)
    ]
    assert losses[0] > 2 * losses[1] > 4 * losses[2] > 0


def test_after_a_users_edit_the_embedder_seeks_the_face_anew(portrait, tmp_path):
    (tmp_path / "mine.py").write_text("def faded(image):\n  image.putalpha(0)\n  return image")
    before = portrait[0].copy()
    pixels, landmarks = apply_edit(*portrait, Edit(custom=f"{tmp_path}/mine.py:faded"))
    assert (pixels == 255).all()
    assert landmarks is None
    assert np.array_equal(portrait[0], before)


@pytest.mark.parametrize("greyscale", [False, True])
def test_a_stored_edit_decodes_to_its_pixels(portrait, greyscale, tmp_path):
    pixels, _ = apply_edit(*portrait, Edit(crop="face", greyscale=greyscale))
    with Image.open(edited_file(tmp_path, store_image(pixels, None, tmp_path)["file"])) as image:
        assert np.array_equal(image, pixels)


@pytest.fixture
def edit(tmp_path, orl, pack, workers_in_this_process):
    for name in "123":
        shutil.copy(orl / "s1" / f"{name}.pgm", tmp_path)
    Image.new("RGB", (92, 112), "blue").save(tmp_path / "wall.png")
    sides = {"image_a": ["1.pgm", "wall.png"], "image_b": ["2.pgm", "3.pgm"]}
    pairs = pl.DataFrame({"pair_id": ["faces", "wall"], **sides})

    def run(pack=pack, **edits):
        conditions = {name: {"image": each} for name, each in edits.items()}
        config = {"work": tmp_path / "work", "embedding": {"pack": str(pack)}}
        study = validate(config | {"conditions": conditions}, "")
        table = edited_images.EditStore(pairs, tmp_path, study).read()
        return table, shown_pairs(pairs, table, study)["condition", "pair_id"].rows()

    return run


def test_an_image_without_a_face_is_listed_and_its_pair_leaves_only_where_it_must(edit):
    table, shown = edit(a={"hide": "eyes"}, b={"blur": 1}, c={"hide": "eyes", "apply_to": "second"})
    problems = table.drop_nulls("problem")["condition", "image", "problem"].rows()
    assert problems == [("a", "wall.png", "no face found")]
    assert shown == [("a", "faces"), *((c, pair) for c in "bc" for pair in ("faces", "wall"))]


def test_an_edit_is_made_once_and_a_lost_one_comes_back_the_same(edit, tmp_path, capsys):
    table, _ = edit(a={"hide": ["eyes", "nose"]})
    capsys.readouterr()
    assert edit(renamed={"hide": ["nose", "eyes"]})[0]["file"].equals(table["file"])
    assert "Editing" not in capsys.readouterr().err
    edited_file(tmp_path / "work" / "stimuli", table["file"][0]).unlink()
    assert edit(a={"hide": ["eyes", "nose"]})[0].equals(table)
    assert "Editing: 1 done" in capsys.readouterr().err


def test_an_edit_that_is_altered_while_a_job_waits_is_not_shown(edit, tmp_path):
    file, *size = edit(a={"greyscale": True})[0]["file", "width", "height"].row(0)
    path = edited_file(tmp_path / "work" / "stimuli", file)
    known = {str(path): (file, tuple(size))}
    assert Pictures(tmp_path, known).shown([str(path)])[0].pixels == load_image(path)
    ImageOps.mirror(Image.open(path)).save(path)
    with pytest.raises(UserError, match="is damaged"):
        Pictures(tmp_path, known).shown([str(path)])


def test_a_condition_that_no_pair_can_have_is_an_error(edit, pack, tmp_path):
    with pytest.raises(UserError, match=r"condition big\. Of 1\.pgm: it is only 92 px wide"):
        edit(big={"resize": 128})
    bare = shutil.copytree(pack, tmp_path / "bare", ignore=shutil.ignore_patterns("2d106*"))
    assert edit(bare, a={"blur": 1})[0]["file"].count() == 4
    with pytest.raises(UserError, match="model of 106 landmarks"):
        edit(bare, a={"crop": "face"})


@pytest.mark.parametrize("kind", [{"hide": "eyes"}, {"blur": 1}])
@pytest.mark.parametrize("fault", ["an error", "half of the file"])
@pytest.mark.parametrize("failing_read", [1, 2], ids=["for the landmarks", "for the edit"])
def test_a_read_that_fails_once_is_not_stored(edit, monkeypatch, kind, fault, failing_read):
    read, reads = Path.read_bytes, []

    def flaky(path):
        reads.append(path.name)
        if path.name != "2.pgm" or reads.count("2.pgm") != failing_read:
            return read(path)
        if fault == "an error":
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return read(path)[:5000]

    monkeypatch.setattr(Path, "read_bytes", flaky)
    with pytest.raises(UserError, match=r"2\.pgm.* [Rr]un again"):
        edit(a=kind)
    [row] = edit(a=kind)[0].filter(image="2.pgm").to_dicts()
    assert row["file"]
    assert row["landmarks"]


def test_read_errors_that_a_release_stored_are_tried_again(edit, tmp_path):
    def as_released(pattern, **columns):
        for chunk in list(tmp_path.glob(pattern)):
            rewrite(chunk, pl.read_parquet(chunk).select("key", **columns))

    sound, _ = edit(a={"hide": "eyes"})
    as_released("work/landmarks/*/*.parquet")
    as_released("work/stimuli/index/*.parquet", problem=pl.lit("unreadable: Input/output error"))
    assert edit(a={"hide": "eyes"})[0].equals(sound)
    chunks = list(tmp_path.glob("work/**/*.parquet"))
    edit(a={"hide": "eyes"})
    assert list(tmp_path.glob("work/**/*.parquet")) == chunks
