from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import faceprobe as api
from faceprobe.core.images import load_image
from faceprobe.core.locations import WORKFLOW
from faceprobe.embedding.arcface import ArcFace
from faceprobe.pairs.copies import shared_detail, thumbnail
from faceprobe.pairs.similarity import best_threshold
from support.edits import EDITS
from support.minds import dataset
from support.planted import Faces, Planted


def test_faults_planted_in_real_faces_are_found_and_verified_avoids_them(orl, pack, tmp_path):
    faces = Faces(orl, ArcFace(pack, gpu=False), tmp_path)
    for seed in 101, 102:  # The thresholds were not chosen on these.
        planted = Planted(faces, seed)
        for flag, found in planted.found().items():
            assert np.mean(found) >= 0.95, flag
        assert np.mean(planted.false_alarms()) <= 0.02
        assert planted.faulty_pairs("extremes") >= 30
        assert planted.faulty_pairs("verified") == 0


@pytest.mark.parametrize("edit", EDITS)
def test_each_edit_leaves_more_detail_than_another_person_shares(orl, edit):
    photo, other = load_image(orl / "s3/1.pgm"), thumbnail(load_image(orl / "s4/1.pgm"))
    copy = thumbnail(edit(photo, np.random.default_rng(7)))
    assert shared_detail(thumbnail(photo), copy) == shared_detail(copy, thumbnail(photo)) > 0.75
    assert shared_detail(other, copy) < 0.5


def test_blank_pictures_are_no_copies_of_anything(orl):
    black, white = (thumbnail(Image.new("L", (1, 1), level)) for level in (0, 255))
    assert shared_detail(black, white) == 0
    assert shared_detail(black, thumbnail(load_image(orl / "s1/1.pgm"))) == 0


PEOPLE = {"ann": "AAAB", "bo": "BBB", "bob": "BBB", "cy": "CCC", "di": "DD"}
PAIRS = [("ann0", "ann1"), ("ann0", "ann3"), ("bo0", "bob0"), ("cy0", "di0"), ("ann3", "di0")]
COMMAND = ("pairs", "--manifest", "m.csv", "--embeddings", "e.npy", "--out", "out.csv")
LABELS = "misfit;split_identity;merged_identity;few_images"


@pytest.fixture
def audit(faceprobe):
    """Letters are the true people: ann3 is misfiled, bo and bob are one, and di has two images."""
    rows = [(f"{name}{i}", name) for name, faces in PEOPLE.items() for i in range(len(faces))]
    pl.DataFrame(rows, ["image", "identity"], orient="row").write_csv("m.csv")
    np.save("e.npy", np.eye(4)[["ABCD".index(face) for face in "".join(PEOPLE.values())]])
    lines = [f"{a},{b},{a[:-1] == b[:-1]}" for a, b in PAIRS]
    Path("p.csv").write_text("\n".join(["image_a,image_b,same_identity", *lines]))

    def run(*options):
        output = faceprobe(*COMMAND, "--ready-made", "p.csv", *options)
        return pl.read_csv("out.csv"), output

    return run


def test_each_fault_raises_its_own_flag(audit):
    pairs, output = audit()
    assert pairs.select("checks", "flags").rows() == [
        (LABELS, None),
        (LABELS, "misfit;merged_identity"),
        (LABELS, "split_identity"),
        ("split_identity;few_images", "few_images"),
        ("misfit;split_identity;few_images", "misfit;few_images"),
    ]
    assert "4 of 5 pairs are flagged: 3 as a likely label error or copy, and 1 for" in output
    assert "Checks not made, of 5 pairs: copy on 5, misfit on 1, merged_identity on 2." in output


def test_pixels_are_checked_only_where_both_images_are_there(audit, faceprobe, orl):
    for name in "ann0", "ann1", "bo0":
        Path(name).write_bytes((orl / "s1/1.pgm").read_bytes())
    pairs, _ = audit("--image-root", ".")
    assert pairs["checks"].str.contains("copy").to_list() == [True] + [False] * 4
    assert pairs["flags"][0] == "copy"
    Path("ann3").write_text("not a picture")
    failure = faceprobe(*COMMAND, "--ready-made", "p.csv", "--image-root", ".", fails=True)
    assert "Cannot read the image ann3" in failure


def test_an_embedder_of_appearance_checks_identities_only_with_thresholds_given(audit):
    np.save("e.npy", np.load("e.npy") + 1)
    pairs, output = audit()
    assert set(pairs["checks"]) == {"few_images"}
    assert "do not behave like ArcFace's" in output
    Path("s.yaml").write_text("audit: {misfit_below: 0.9, min_images: 2}")
    pairs, _ = audit("--configfile", "s.yaml")
    assert set(pairs["checks"]) == {"misfit;few_images"}
    assert pairs["flags"].to_list() == [None, "misfit", None, None, "misfit"]


def test_one_embedder_ranks_and_another_audits(audit):
    expected, _ = audit()
    np.save("arcface.npy", np.load("e.npy"))
    np.save("e.npy", np.load("e.npy") + 1)
    pairs, _ = audit("--audit-embeddings", "arcface.npy")
    assert pairs["flags"].equals(expected["flags"])
    assert pairs["cosine"][1] == pytest.approx(6 / 7)


def test_pairs_that_the_manifest_contradicts_are_refused(audit, faceprobe):
    Path("p.csv").write_text("image_a,image_b,same_identity\nbo0,bob0,yes\n")
    assert "bo0 and bob0 as one person" in faceprobe(*COMMAND, "--ready-made", "p.csv", fails=True)


def test_the_embedders_threshold_weighs_both_errors_alike():
    assert best_threshold(np.array([0.5, 0.9]), np.array([0.1, 0.3])) == pytest.approx(0.4)
    many = np.array([0.0] * 97 + [0.6] * 3)
    assert best_threshold(np.array([0.4, 0.9]), many) == pytest.approx(0.2)
    assert best_threshold(np.array([0.5, 0.9]), np.array([])) is None


def test_a_pair_with_a_photograph_of_several_faces_is_flagged(audit):
    faces = pl.col("image").replace_strict({"ann1": 3, "bo0": None}, default=1)
    pl.read_csv("m.csv").with_columns(faces_found=faces).write_csv("m.csv")
    pairs, output = audit()
    assert pairs["flags"][0] == "several_faces"
    assert pairs["checks"].str.contains("several").to_list() == [True, True, False, True, True]
    assert "1 for a photograph with several faces" in output


def test_a_mistyped_id_of_a_ready_made_pair_is_named(audit):
    Path("x.csv").write_text(f"pair_id\n{audit()[0]['pair_id'][0]}\np7")
    pairs, output = audit("--exclude", "x.csv")
    assert pairs.height == len(PAIRS) - 1
    assert "no such pair came up: ['p7']" in output


@pytest.mark.parametrize("embedder", ["ArcFace (w600k_r50)", None])
def test_labels_that_are_shifted_against_the_faces_stop_the_study(embedder):
    random = np.random.default_rng(0)
    people = random.permutation(np.arange(800) // 4)
    vectors = random.normal(size=(200, 128))[people] + 0.8 * random.normal(size=(800, 128))
    manifest = pl.DataFrame({"image": [f"{n}.jpg" for n in range(800)], "identity": people})
    manifest = manifest.with_columns(embedder=pl.lit(embedder, pl.String))
    assert api.select_pairs(manifest, vectors, per_setup=2).height == 8
    with pytest.raises(api.UserError, match="labels and the faces do not go together"):
        api.select_pairs(manifest, np.roll(vectors, 1, 0), per_setup=2, strategy="extremes")


@pytest.mark.samples
def test_two_people_under_one_label_of_celeba_hq_are_flagged_and_not_drawn(faceprobe):
    """That 8518 and 4836 each hold two people is model-labelled."""
    manifest, vectors = dataset()
    hardest = api.select_pairs(manifest, vectors, configfile=WORKFLOW / "config.yaml", ordinary=0)
    Path("unchecked.yaml").write_text("audit: {merged_below: -1}")
    unchecked = api.select_pairs(
        manifest, vectors, configfile=[WORKFLOW / "config.yaml", "unchecked.yaml"], ordinary=0
    )
    unchecked.filter(pl.col("identity_a").is_in(["8518", "4836"]), setup="SameDiff").write_csv(
        "p.csv"
    )
    flags = api.select_pairs(manifest, vectors, ready_made="p.csv")["flags"]
    assert flags.to_list() == ["merged_identity"] * 2
    people = hardest.filter(setup="SameDiff")["identity_a"]
    assert people.n_unique() == 50
    assert not {"8518", "4836"} & set(people)
