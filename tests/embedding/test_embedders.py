import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from insightface.app import FaceAnalysis
from PIL import Image
from transformers import pipeline

from faceprobe.core.devices import wants_gpu
from faceprobe.core.errors import UserError
from faceprobe.core.images import load_image
from faceprobe.embedding.arcface import ArcFace
from faceprobe.embedding.dinov2 import Dinov2
from faceprobe.embedding.embedder import Prepared
from faceprobe.embedding.vectors import join_embeddings
from faceprobe.inference.pictures import Pictures
from support.weights import embed_images

IMAGES = [f"s{person}/{photo}.pgm" for person in range(1, 9) for photo in range(1, 5)]


@pytest.fixture(scope="module")
def arcface(pack):
    return ArcFace(pack, gpu=False)


def vectors(embedder, root, images):
    return np.array(embed_images(embedder, root, images, workers=2)["vector"].to_list())


def test_arcface_tells_people_apart(arcface, orl):
    found = vectors(arcface, orl, IMAGES)
    person = np.arange(len(IMAGES)) // 4
    same = person[:, None] == person
    assert (found @ found.T)[same].min() > (found @ found.T)[~same].max()


def test_arcface_equals_insightfaces_own_pipeline_in_colour(arcface, pack, orl, tmp_path):
    tinted = (np.asarray(load_image(orl / IMAGES[0])) * [1, 0.8, 0.6]).astype(np.uint8)
    Image.fromarray(tinted).save(tmp_path / "tinted.png")
    reference = FaceAnalysis(str(pack), allowed_modules=["detection", "recognition"])
    reference.prepare(ctx_id=-1, det_size=(256, 256))
    [face] = reference.get(tinted[:, :, ::-1].copy())
    [row] = embed_images(arcface, tmp_path, ["tinted.png"], workers=1).to_dicts()
    assert row["vector"] @ face.normed_embedding > 0.9999
    assert row["landmarks"] == pytest.approx(face.kps.ravel(), abs=0.01)


def test_of_two_faces_the_large_one_is_embedded_and_both_are_counted(arcface, orl, tmp_path):
    canvas = Image.new("RGB", (400, 300), "grey")
    canvas.paste(load_image(orl / "s1/1.pgm"), (0, 0))
    canvas.paste(load_image(orl / "s2/1.pgm").resize((184, 224)), (130, 40))
    canvas.save(tmp_path / "two.png")
    small, large = vectors(arcface, orl, ["s1/1.pgm", "s2/1.pgm"])
    [found] = vectors(arcface, tmp_path, ["two.png"])
    assert found @ large > 0.8 > found @ small
    rows = embed_images(arcface, tmp_path, ["two.png", str(orl / "s1/1.pgm")], workers=1)
    assert join_embeddings(rows.select("image"), {"ranking": rows}).manifest[
        "faces_found"
    ].to_list() == [
        2,
        1,
    ]


class Recorder:
    """Keeps the pixels that it is given, and has a zero vector for each."""

    name = "recorder"

    def prepare(self, image):
        self.pixels = np.asarray(image)
        return Prepared(self.pixels)

    def embed(self, inputs):
        return np.zeros((len(inputs), 4))


def test_the_embedder_and_the_model_see_the_same_upright_picture(orl, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = load_image(orl / IMAGES[0])
    upright.transpose(Image.Transpose.ROTATE_90).convert("LA").save(tmp_path / "a.png", exif=exif)
    embed_images(recorder := Recorder(), tmp_path, ["a.png"], workers=1)
    [shown] = Pictures(tmp_path).shown(["a.png"])
    np.testing.assert_array_equal(recorder.pixels, upright)
    np.testing.assert_array_equal(shown.pixels, upright)


def test_a_zero_vector_is_a_problem_and_no_embedding(orl):
    [row] = embed_images(Recorder(), orl, IMAGES[:1], workers=1).to_dicts()
    assert (row["vector"], row["problem"]) == (None, "its vector is zero or not finite")


def test_an_unreadable_or_faceless_image_is_listed_and_shifts_no_other(arcface, orl, tmp_path):
    (tmp_path / "broken.jpg").write_text("not a picture")
    Image.new("RGB", (100, 100), "blue").save(tmp_path / "sky.png")
    shutil.copy(orl / IMAGES[0], tmp_path / "face.pgm")
    table = embed_images(arcface, tmp_path, ["broken.jpg", "sky.png", "face.pgm"], workers=1)
    assert table["problem"].to_list() == [
        "unreadable: not an image in a known format",
        "no face found",
        None,
    ]
    np.testing.assert_allclose(table["vector"][2], vectors(arcface, orl, IMAGES[:1])[0], atol=1e-5)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_job_that_asked_for_a_gpu_does_not_use_the_cpu(pack):
    with pytest.raises(UserError, match="could not start CUDA"):
        ArcFace(pack, gpu=True)


def test_auto_means_the_gpu_that_slurm_granted(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    assert not wants_gpu("auto")
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    assert wants_gpu("auto")
    assert not wants_gpu("cpu")


def test_a_pack_without_a_recogniser_is_refused(pack, tmp_path):
    shutil.copy(pack / "scrfd_500m_bnkps.onnx", tmp_path)
    with pytest.raises(UserError, match="exactly one ArcFace model; found: none"):
        ArcFace(tmp_path, gpu=False)


def test_dinov2_equals_the_transformers_pipeline(orl):
    folder = snapshot_download("facebook/dinov2-small")
    found = vectors(Dinov2(Path(folder), "small", gpu=False), orl, IMAGES[:2])
    extract = pipeline("image-feature-extraction", folder, pool=True, device="cpu")
    expected = np.array([extract(str(orl / image))[0] for image in IMAGES[:2]])
    np.testing.assert_allclose(
        found, expected / np.linalg.norm(expected, axis=1)[:, None], atol=1e-4
    )
