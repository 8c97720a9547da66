"""Transplants among the ORL faces, by the real pack."""

import numpy as np
import polars as pl
import pytest

import faceprobe
from faceprobe.config.study import validate
from faceprobe.core.images import load_image
from faceprobe.embedding.arcface import ArcFace
from faceprobe.environments import workers
from faceprobe.stages.transplants import TransplantStore
from faceprobe.stimuli.table import edited_file, transplant_notes, transplants_in
from faceprobe.stimuli.transplants import Compositor
from support.seams import detector_auc, seam_features
from support.weights import embed_images

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def made(orl, pack, tmp_path_factory):
    """Of 36 people with 4 photographs each, in two groups. A last one has only a pair."""
    images = [f"s{person}/{n}.pgm" for person in range(1, 38) for n in (1, 3, 5, 6)][:-2]
    arcface = ArcFace(pack, gpu=False)
    embedded = embed_images(arcface, orl, images, 1)
    manifest = embedded.select("image", "embedder", identity=pl.col("image").str.extract(r"(\d+)"))
    manifest = manifest.with_columns(group=(pl.col("identity").cast(int) % 2).cast(str))
    vectors, work = np.array(embedded["vector"].to_list()), tmp_path_factory.mktemp("work")
    sides = {"image_a": images[::4], "image_b": images[1::4], "same_identity": True}
    pl.DataFrame(sides).write_csv(work / "p.csv")
    pairs = faceprobe.select_pairs(manifest, vectors, ready_made=work / "p.csv", image_root=orl)
    pairs = pairs.with_columns(matched_group=pl.lit("some"))
    config = {"work": work, "embedding": {"pack": str(pack)}, "controls": {"transplant": True}}
    study = validate(config, "")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "run", lambda _, call: call())
        transplants = TransplantStore(pairs, manifest, vectors, orl, study)
        assert transplants.missing() == set(pairs["pair_id"])
        table = transplants.read()
        patch.delattr(Compositor, "composite")  # The second time, the store has them all.
        again = TransplantStore(pairs, manifest, vectors, orl, study)
        assert again.missing() == set()
        assert again.read().equals(table)
    rows = transplants_in(table).join(pairs, on="pair_id", maintain_order="left")
    pictures = [load_image(edited_file(study.stimuli, file)) for file in rows["file"]]
    return table, rows, pictures, arcface, dict(zip(images, vectors, strict=True))


def test_a_sham_is_a_third_photograph_and_a_donor_a_stranger_of_the_same_group(made):
    table, rows, *_ = made
    person = pl.col("source").str.extract(r"(\d+)")
    is_sham = pl.col("condition").str.ends_with("sham")
    assert rows.height > 40
    assert rows.filter(is_sham != (person == pl.col("identity_b"))).is_empty()
    assert rows.filter((person.cast(int) - pl.col("identity_b").cast(int)) % 2 == 1).is_empty()
    assert rows.filter(pl.col("source").is_in(pl.concat_list("image_a", "image_b"))).is_empty()
    assert rows["flags"].is_null().all()
    assert "37" not in rows["identity_b"]
    donor, sham = rows["seam"].to_numpy().reshape(-1, 2).T
    assert np.abs(np.log(donor / sham)).max() < 0.11
    eyes = rows.filter(condition="eyes:sham").height
    assert f"eyes was made in {eyes} of 37 pairs of one person" in transplant_notes(table)[0]


def test_arcface_sees_the_donor_and_a_detector_of_seams_does_not(made, orl):
    _, rows, pictures, arcface, vectors = made
    crops = [
        arcface.aligned(*each).pixels
        for each in zip(pictures, rows["landmarks"].to_list(), strict=True)
    ]
    edited = arcface.embed(crops)
    cosines = [
        v @ vectors[a] / np.linalg.norm(v) for v, a in zip(edited, rows["image_a"], strict=True)
    ]
    donor, sham = np.reshape(cosines, (-1, 2)).T
    assert np.mean(donor < sham) > 0.85

    originals = (np.asarray(load_image(orl / image), float) for image in rows["image"])
    features = list(map(seam_features, originals, (np.asarray(p, float) for p in pictures)))
    is_donor = rows["condition"].str.ends_with("donor").to_numpy()
    assert detector_auc(features, is_donor, rows["identity_b"].to_numpy()) < 0.62
