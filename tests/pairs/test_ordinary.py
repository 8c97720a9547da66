"""Ordinary pairs, equal groups, and bands that are spread or skip flagged pairs."""

import numpy as np
import polars as pl
import pytest
import yaml
from PIL import Image

import faceprobe

UNMATCHED = {"match": [], "ordinary": 0}


@pytest.fixture
def draw(tmp_path):
    """Of 200 people with 6 images each, a fifth of them male, and every tenth image misfiled."""
    random, person = np.random.default_rng(0), np.arange(1200) // 6
    vectors = random.normal(size=(200, 64))[person]
    vectors += random.normal(size=vectors.shape) * random.uniform(0.2, 1.1, (1200, 1))
    vectors[::10] = random.normal(size=(120, 64))
    manifest = pl.DataFrame({"image": np.arange(1200), "identity": person, "male": person < 40})

    def pairs(**settings):
        (tmp_path / "s.yaml").write_text(yaml.safe_dump({"pairs": UNMATCHED | settings}))
        return faceprobe.select_pairs(manifest, vectors, configfile=tmp_path / "s.yaml")

    return pairs


def males(pairs):
    return dict(pairs.group_by("setup").agg(pl.col("matched_male").eq("1").sum()).rows())


def test_they_are_unflagged_balanced_and_apart_from_the_setups_which_stay_as_they_were(draw):
    before, pairs = (draw(per_setup=10, balance=["male"], ordinary=count) for count in (0, 50))
    assert pairs[:40].equals(before)
    assert pairs[40:]["flags"].is_null().all()
    assert pl.concat([pairs["image_a"], pairs["image_b"]]).n_unique() == 2 * 40 + 100
    assert males(pairs[30:]) == {"DiffDiff": 2, "OrdinarySame": 10, "OrdinaryDifferent": 10}
    assert pairs[40:]["same_identity"].to_list() == [True, True, False, False] * 25
    other = draw(per_setup=10, balance=["male"], ordinary=50, seed=1)
    assert len(set(other[40:]["pair_id"]) & set(pairs["pair_id"])) < 15


def test_every_image_is_once_in_a_pair_of_each_kind_on_the_same_side(draw):
    pairs = draw(per_setup=10, match=["male"], ordinary=199)[40:]
    same, different = (pairs.filter(same_identity=truth) for truth in (True, False))
    assert set(same["setup"]) == {"OrdinarySame"}
    assert pl.concat(same["image_a", "image_b"]).n_unique() == 400
    for side in "image_a", "image_b":
        assert sorted(same[side]) == sorted(different[side])
    assert all((int(a) < 40) == (int(b) < 40) for a, b in pairs["identity_a", "identity_b"].rows())


def test_a_larger_study_keeps_the_quartets_of_a_smaller_one(draw):
    small, large = (draw(per_setup=10, balance=["male"], ordinary=count) for count in (30, 120))
    assert large.head(small.height).equals(small)


def test_people_are_drawn_evenly_however_many_photographs_they_have():
    random = np.random.default_rng(0)
    person = np.arange(400).repeat([3, 30] * 200)
    vectors = random.normal(size=(400, 64))[person] + random.normal(size=(len(person), 64)) / 2
    manifest = pl.DataFrame({"image": np.arange(len(person)), "identity": person})
    pairs = faceprobe.select_pairs(manifest, vectors, per_setup=1, ordinary=200)
    people = pairs.filter(setup="OrdinarySame")["identity_a"].cast(int)
    assert people.n_unique() == 200
    assert (people % 2).mean() == pytest.approx(0.5, abs=0.08)


def test_a_quartet_counts_once_against_a_persons_cap(draw):
    pairs = draw(per_setup=10, ordinary=999, max_per_identity=1)
    people = pairs.filter(setup="OrdinarySame")["identity_a"]
    assert 120 < len(people) == people.n_unique()
    assert not set(people) & set(pl.concat(pairs[:40]["identity_a", "identity_b"]))


@pytest.mark.parametrize("centred", [True, False])
def test_strangers_are_matched_on_the_colour_of_the_face_wherever_it_is(tmp_path, centred):
    """Each person has one of two skin tones, and each photograph any background."""
    random, person = np.random.default_rng(0), np.arange(180) // 3
    vectors = random.normal(size=(60, 64))[person] + random.normal(size=(180, 64)) / 2
    manifest = pl.DataFrame({"image": [f"{n}.png" for n in range(180)], "identity": person})
    face = slice(16, 54) if centred else slice(0, 16)
    for image, who in manifest.rows():
        pixels = random.integers(200, size=3) + random.integers(56, size=(64, 64, 3))
        tone = [(200, 160, 140), (90, 60, 40)][who % 2]
        pixels[face, face] = tone + random.integers(40, size=pixels[face, face].shape)
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / image)
    if not centred:
        manifest = manifest.with_columns(face_landmarks=pl.lit("5 5 11 5 8 8 5 11 11 11"))

    def share_alike(root):
        pairs = faceprobe.select_pairs(manifest, vectors, per_setup=1, ordinary=40, image_root=root)
        tones = pairs.filter(setup="OrdinaryDifferent")["identity_a", "identity_b"].cast(int) % 2
        return (tones["identity_a"] == tones["identity_b"]).mean()

    assert share_alike(None) < 0.75 < share_alike(tmp_path) == 1
    manifest = manifest.with_columns(face_landmarks=pl.lit("left"))
    with pytest.raises(faceprobe.UserError, match=r"`face_landmarks` is 'left' for \d+.png"):
        share_alike(tmp_path)


def test_as_many_are_drawn_as_there_is_room_for_and_that_is_said(draw, capsys):
    sizes = dict(draw(per_setup=10, balance=["male"], ordinary=999)["setup"].value_counts().rows())
    assert 400 < sizes["OrdinarySame"] == sizes["OrdinaryDifferent"] <= (1080 - 80) / 2
    assert f"only {sizes['OrdinarySame']} ordinary pairs" in capsys.readouterr().err


def test_groups_can_be_equal(draw, capsys):
    assert set(males(draw(per_setup=10, balance=["male"], equal_groups=True)).values()) == {5}
    assert "not equal" not in capsys.readouterr().err
    draw(per_setup=100, balance=["male"], equal_groups=True)
    assert "so they are not equal" in capsys.readouterr().err


def test_a_band_can_skip_flagged_pairs_and_be_spread_evenly(draw):
    band = {"strategy": "band", "per_setup": 60, "bands": {"Same": [0.45, 0.85]}}
    assert draw(strategy="band", per_setup=60)["flags"].count() > 10
    assert draw(strategy="band", per_setup=60, skip_flagged=True)["flags"].count() == 0
    counts, _ = np.histogram(draw(**band, spread=True)["cosine"], 4, (0.45, 0.85))
    assert counts.tolist() == [15] * 4


EVERY_COSINE = [-1, 1]


@pytest.mark.parametrize(
    ("settings", "withheld"),
    [
        ({}, True),
        ({"ordinary": 10}, False),
        ({"strategy": "band"}, False),
        ({"strategy": "band", "spread": True}, True),
        ({"strategy": "band", "bands": {"Same": [0.8, 0.95], "Different": [-0.3, -0.1]}}, True),
        ({"strategy": "band", "bands": {"Same": EVERY_COSINE, "Different": [0.1, 0.4]}}, True),
        ({"strategy": "band", "bands": {"SameSim": EVERY_COSINE, "DiffSim": EVERY_COSINE}}, False),
    ],
)
def test_conclusions_are_withheld_by_how_the_pairs_were_chosen_also_once_they_are_passed_on(
    draw, tmp_path, settings, withheld
):
    pairs = draw(per_setup=10, **settings)
    pairs.write_csv(tmp_path / "sent.csv")
    right = pl.when("same_identity").then(pl.lit("Yes")).otherwise(pl.lit("No"))
    answers = pairs.select(model=pl.lit("m"), item="pair_id", text=right)
    for table in pairs, faceprobe.select_pairs(ready_made=tmp_path / "sent.csv"):
        conclusions = faceprobe.score(table, answers).scorecard.filter(model="m")["conclusion"]
        assert (conclusions == "withheld").to_list() == [withheld] * 7


def test_a_band_that_does_not_say_how_it_was_drawn_is_not_taken_for_a_random_one(draw):
    pairs = draw(strategy="band", per_setup=10).drop("by_cosine")
    answers = pairs.select(model=pl.lit("m"), item="pair_id", text=pl.lit("No"))
    assert set(faceprobe.score(pairs, answers).scorecard["conclusion"]) == {"withheld"}


def test_a_dataset_of_two_images_a_person_is_told_the_key_that_makes_it_run(tmp_path):
    random, person = np.random.default_rng(0), np.arange(80) // 2
    vectors = random.normal(size=(40, 64))[person] + random.normal(size=(80, 64)) / 2
    manifest = pl.DataFrame({"image": np.arange(80), "identity": person})
    with pytest.raises(faceprobe.UserError, match=r"the 0 unflagged .*`audit.min_images: 2`"):
        faceprobe.select_pairs(manifest, vectors, per_setup=5)
    (tmp_path / "s.yaml").write_text("{audit: {min_images: 2}, pairs: {match: []}}")
    pairs = faceprobe.select_pairs(manifest, vectors, per_setup=5, configfile=tmp_path / "s.yaml")
    assert pairs.filter(setup="OrdinarySame").height > 5
