import itertools
import tracemalloc
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from faceprobe.base.config import Pairs
from faceprobe.base.errors import UserError
from faceprobe.pairs import extremes, scan
from faceprobe.pairs.selection import select_pairs


def dataset(seed, images, people, strata, ties=False, width=4):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(images, width))
    if ties:
        vectors = np.sign(vectors) * random.integers(1, 4, size=(images, 1))
    manifest = pl.DataFrame(
        {
            "image": [f"{row}.jpg" for row in random.permutation(images)],
            "identity": random.integers(people, size=images).astype(str),
            "group": random.integers(strata, size=images).astype(str),
        }
    )
    return manifest, vectors.astype(np.float32)


def brute_force(manifest, vectors, per_setup):
    """The definition, word for word, on the full matrix. A name if that setup cannot be filled."""
    cosine = (1 - cdist(vectors, vectors, "cosine")).round(12)
    image, identity, group = (manifest[name].to_list() for name in manifest.columns)
    used, picked = set(), []
    for setup, same, highest in [
        ("SameDiff", True, False),
        ("SameSim", True, True),
        ("DiffSim", False, True),
        ("DiffDiff", False, False),
    ]:
        eligible = [
            (i, j)
            for i, j in itertools.combinations(range(len(image)), 2)
            if group[i] == group[j] and (identity[i] == identity[j]) == same
        ]
        goal = len(picked) + per_setup
        for i, j in sorted(eligible, key=lambda pair: -cosine[pair] if highest else cosine[pair]):
            if len(picked) < goal and not used & {i, j}:
                used |= {i, j}
                picked.append((setup, image[i], image[j], same, pytest.approx(cosine[i, j])))
        if len(picked) < goal:
            return setup
    return picked


@settings(derandomize=True, database=None, deadline=None, max_examples=250)
@given(
    seed=st.integers(0, 10**6),
    images=st.integers(20, 90),
    people=st.integers(2, 15),
    strata=st.integers(1, 3),
    ties=st.booleans(),
    per_setup=st.integers(1, 6),
    tile=st.sampled_from([5, 16, 1024]),
    shortlist=st.sampled_from([1, 3, 100]),
)
def test_selection_equals_brute_force(
    seed, images, people, strata, ties, per_setup, tile, shortlist
):
    manifest, vectors = dataset(seed, images, people, strata, ties)
    expected = brute_force(manifest, vectors, per_setup)
    wanted = Pairs(per_setup=per_setup, match=["group"])
    with patch.object(scan, "TILE", tile), patch.object(extremes, "SHORTLIST_PER_PAIR", shortlist):
        if isinstance(expected, str):
            with pytest.raises(UserError, match=f"Cannot fill {expected}"):
                select_pairs(manifest, vectors, wanted)
        else:
            pairs = select_pairs(manifest, vectors, wanted)
            columns = "setup", "image_a", "image_b", "same_identity", "cosine"
            assert pairs.select(columns).rows() == expected


def test_cosines_that_float32_cannot_part_are_ranked_exactly():
    manifest, vectors = dataset(0, images=80, people=5, strata=1)
    vectors = 1 + vectors * 1e-3
    with patch.object(extremes, "SHORTLIST_PER_PAIR", 1):
        pairs = select_pairs(manifest, vectors, Pairs(per_setup=5))
    expected = [pair[1:3] for pair in brute_force(manifest, vectors, 5)]
    assert pairs.select("image_a", "image_b").rows() == expected


def test_the_full_matrix_is_never_held():
    manifest, vectors = dataset(0, images=20_000, people=2000, strata=1, width=32)
    tracemalloc.start()
    select_pairs(manifest, vectors, Pairs())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000**2 * 4 / 10


def test_a_pair_id_depends_only_on_its_images():
    manifest, vectors = dataset(1, images=40, people=5, strata=1)
    forwards = select_pairs(manifest, vectors, Pairs(per_setup=2))
    backwards = select_pairs(manifest.reverse(), vectors[::-1], Pairs(per_setup=2))
    assert forwards["image_a"].to_list() == backwards["image_b"].to_list()
    assert forwards["pair_id"].to_list() == backwards["pair_id"].to_list()


COMMAND = ("pairs", "--manifest", "m.csv", "--embeddings", "e.npy", "--out", "p.csv")


@pytest.fixture
def vectors(faceprobe):
    """Twelve images of four people, of whom 007 and 7 are two."""
    rows = [f"{row}.jpg,{['007', '7', 'a', 'b'][row // 3]},{row % 2}" for row in range(12)]
    Path("m.csv").write_text("\n".join(["image,identity,Male", *rows]))
    vectors = np.random.default_rng(0).normal(size=(12, 8)).astype(np.float16)
    np.save("e.npy", vectors)
    return vectors


def test_the_command_matches_and_says_what_it_skipped(vectors, faceprobe):
    output = faceprobe(*COMMAND, "--per-setup", 1, "--match", "Male")
    pairs = pl.read_csv("p.csv", infer_schema=False)
    assert pairs["setup"].to_list() == ["SameDiff", "SameSim", "DiffSim", "DiffDiff"]
    assert all(int(a[:-4]) % 2 == int(b[:-4]) % 2 for a, b in pairs["image_a", "image_b"].rows())
    assert "checks on pixels were skipped" in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "hold 12 eligible same-identity pairs, and only 4 could be taken"),
        (["--match", "male"], "match on fewer columns"),
        (["--match", "mael"], "Did you mean 'male'"),
        (["--per-setup", "0"], "per_setup"),
        (["--strategy", "best"], "'extremes'"),
        (["--per-setup", "1", "--image-root", "nowhere"], "Cannot read the image nowhere/"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(vectors, faceprobe, options, message):
    assert message in faceprobe(*COMMAND, *options, fails=True)
    assert not Path("p.csv").exists()


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_vector_with_no_direction_is_named(vectors, faceprobe, value):
    vectors[4] = value
    np.save("e.npy", vectors)
    assert "row 5: the vector of 4.jpg" in faceprobe(*COMMAND, fails=True)


def test_vectors_must_be_as_many_as_images(vectors, faceprobe):
    np.save("e.npy", vectors[1:])
    assert "each of the manifest's 12 images" in faceprobe(*COMMAND, fails=True)
