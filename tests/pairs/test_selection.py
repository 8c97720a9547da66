import itertools
import tracemalloc
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import chisquare

from faceprobe.config.data import Audit, Pairs
from faceprobe.core.errors import UserError
from faceprobe.pairs import selection, walk
from faceprobe.pairs.audit import Auditor
from faceprobe.pairs.pool import Pool
from faceprobe.pairs.setups import setups_of
from faceprobe.pairs.similarity import with_similarity

# Thresholds that flag some of the images and identities among random vectors.
AUDIT = Audit(misfit_below=-0.5, split_above=0.7, merged_below=-0.2)


def select_pairs(manifest, vectors, settings):
    auditor = Auditor(manifest, vectors, None, None, AUDIT)
    pairs = selection.select_pairs(manifest, vectors, settings, auditor)
    return with_similarity(pairs, manifest, vectors, None)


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


def flagged(manifest, vectors):
    """For each two rows, whether the audit's definitions flag their pair."""
    identity = manifest["identity"].to_numpy()
    same = identity[:, None] == identity
    units = vectors / np.linalg.norm(vectors.astype(float), axis=1)[:, None]
    sums = same @ units
    fit = 1 - cdist(units, sums - units, "cosine").diagonal()
    suspect = (same.sum(1) < AUDIT.min_images) | (fit < AUDIT.misfit_below)
    split = ~same & (1 - cdist(sums, sums, "cosine") > AUDIT.split_above)
    cosine, merged = units @ units.T, np.zeros_like(same)
    for i, j in np.argwhere(np.triu(same, 1)):
        nearer = same[i] & (cosine[i] > cosine[j])
        nearer[[i, j]] = True, False
        merged[i, j] = cosine[nearer][:, same[i] & ~nearer].mean() < AUDIT.merged_below
    return merged | split | suspect | suspect[:, None]


def brute_force(manifest, vectors, per_setup, verified=False, cap=None):
    """The definition, word for word, on the full matrix. A name if that setup cannot be filled."""
    cosine = (1 - cdist(vectors, vectors, "cosine")).round(12)
    image, identity, group = (manifest[name].to_list() for name in manifest.columns)
    used, picked, shown = set(), [], Counter()
    barred = flagged(manifest, vectors) & verified
    usable = {
        name for name, is_barred in zip(identity, barred.diagonal(), strict=True) if not is_barred
    }
    for setup, same, highest in [
        ("SameDiff", True, False),
        ("SameSim", True, True),
        ("DiffSim", False, True),
        ("DiffDiff", False, False),
    ]:
        eligible = [
            (i, j)
            for i, j in itertools.combinations(range(len(image)), 2)
            if group[i] == group[j] and (identity[i] == identity[j]) == same and not barred[i, j]
        ]
        goal, in_setup = len(picked) + per_setup, Counter()
        eligible.sort(key=lambda pair: -cosine[pair] if highest else cosine[pair])
        few = np.ceil(4 * per_setup * (2 - same) / max(1, len(usable))) if verified else np.inf
        for most, (i, j) in itertools.product([few, np.inf], eligible):
            people = {identity[i], identity[j]}
            if (
                len(picked) < goal
                and not used & {i, j}
                and cap not in map(shown.__getitem__, people)
                and all(in_setup[each] < most for each in people)
            ):
                used |= {i, j}
                shown.update(people)
                in_setup.update(people)
                picked.append((setup, image[i], image[j], same, pytest.approx(cosine[i, j])))
        if len(picked) < goal:
            return setup
    return picked


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(
    seed=st.integers(0, 10**6),
    images=st.integers(20, 90),
    people=st.integers(2, 15),
    strata=st.integers(1, 3),
    ties=st.booleans(),
    per_setup=st.integers(1, 6),
    tile=st.sampled_from([5, 16, 1024]),
    shortlist=st.sampled_from([1, 3, 100]),
    verified=st.booleans(),
    cap=st.sampled_from([None, None, 2, 5]),
)
def test_selection_equals_brute_force(
    seed, images, people, strata, ties, per_setup, tile, shortlist, verified, cap
):
    manifest, vectors = dataset(seed, images, people, strata, ties and not verified)
    expected = brute_force(manifest, vectors, per_setup, verified, cap)
    strategy = "verified" if verified else "extremes"
    wanted = Pairs(strategy=strategy, per_setup=per_setup, match=["group"], max_per_identity=cap)
    tiles = {True: tile, False: tile}
    with patch.object(walk, "TILE", tiles), patch.object(walk, "SHORTLIST_PER_PAIR", shortlist):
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
    with patch.object(walk, "SHORTLIST_PER_PAIR", 1):
        pairs = select_pairs(manifest, vectors, Pairs(strategy="extremes", per_setup=5))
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


def test_a_band_holds_only_matched_pairs_in_its_range_however_the_manifest_is_ordered():
    manifest, vectors = dataset(2, images=300, people=20, strata=2)
    bands = {"DiffSim": (0.3, 0.4), "SameDiff": (-0.2, 0)}
    wanted = Pairs(strategy="band", bands=bands, per_setup=20, match=["group"])
    pairs = select_pairs(manifest, vectors, wanted)
    group = dict(manifest.select("image", "group").rows())
    assert Counter(pairs["setup"]) == {"SameDiff": 20, "DiffSim": 20}
    for pair in pairs.to_dicts():
        low, high = bands[pair["setup"]]
        assert low <= pair["cosine"] <= high
        assert pair["same_identity"] == (pair["setup"] == "SameDiff")
        assert group[pair["image_a"]] == group[pair["image_b"]]
    with patch.object(walk, "SHORTLIST_PER_PAIR", 1):
        backwards = select_pairs(manifest.reverse(), vectors[::-1], wanted)
    assert backwards["pair_id"].equals(pairs["pair_id"])


def test_over_many_seeds_every_pair_is_drawn_equally_often():
    manifest, vectors = dataset(3, images=9, people=3, strata=1)
    pool = Pool.of(manifest, vectors)
    drawn = Counter()
    for seed in range(1500):
        settings = Pairs(strategy="band", bands={"Different": (-1, 1)}, seed=seed)
        [shortlist] = walk.scan(pool, np.arange(9), setups_of(settings, manifest["image"]), 1)
        drawn[tuple(int(rows[0]) for rows in shortlist.ranked()[:2])] += 1
    assert len(drawn) == sum(a != b for a, b in itertools.combinations(manifest["identity"], 2))
    assert chisquare(list(drawn.values())).pvalue > 0.01


def test_with_no_bands_all_matched_pairs_are_sampled():
    pairs = select_pairs(*dataset(4, 60, 5, 1), Pairs(strategy="band", per_setup=3))
    assert Counter(pairs["setup", "same_identity"].rows()) == {
        ("Same", True): 3,
        ("Different", False): 3,
    }


def mixes(groups, identities, per_setup):
    manifest, vectors = dataset(5, images=len(groups), people=1, strata=1)
    manifest = manifest.with_columns(group=pl.Series(groups), identity=pl.Series(identities))
    settings = Pairs(strategy="extremes", per_setup=per_setup, balance=["group"])
    pairs = select_pairs(manifest, vectors, settings)
    return [Counter(part["matched_group"]) for part in pairs.partition_by("setup")]


def test_balance_gives_every_setup_the_mix_of_the_dataset():
    groups = ["a"] * 120 + ["b"] * 60 + ["c"] * 20
    assert (
        mixes(groups, [str(row // 5) for row in range(200)], 10) == [{"a": 6, "b": 3, "c": 1}] * 4
    )


def test_a_group_that_one_setup_cannot_fill_gives_way_in_all():
    """Only two people in b have a second image, and each of two setups needs such a pair."""
    identities = [f"a{row // 5}" for row in range(100)] + [f"b{row % 98}" for row in range(100)]
    assert mixes(["a"] * 100 + ["b"] * 100, identities, 8) == [{"a": 7, "b": 1}] * 4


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
        (["--per-setup", "1", "--image-root", "nowhere"], "None of the images is in nowhere"),
        (["--per-setup", "1", "--max-per-identity", "1"], "raise `pairs.max_per_identity`"),
        (["--per-setup", "1", "--strategy", "verified", "--balance", "male"], "balance fewer"),
        (["--ready-made", "m.csv", "--strategy", "verified"], "taken as they are"),
        (["--ready-made", "m.csv", "--max-per-identity", "1"], "taken as they are"),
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


def selected(faceprobe, *options):
    output = faceprobe(*COMMAND, "--per-setup", 1, "--strategy", "extremes", *options)
    return pl.read_csv("p.csv", infer_schema=False), output


@pytest.mark.parametrize("columns", [["pair_id"], ["image_b", "image_a"]])
def test_an_excluded_pair_is_passed_over_in_either_order(vectors, faceprobe, columns):
    before, _ = selected(faceprobe)
    Path("x.csv").write_text(f"{','.join(sorted(columns))}\n{','.join(before[columns].row(0))}")
    after, _ = selected(faceprobe, "--exclude", "x.csv")
    assert before["pair_id"][0] not in after["pair_id"]


def test_an_excluded_image_is_in_no_pair_and_a_mistyped_one_is_named(vectors, faceprobe):
    image = selected(faceprobe)[0]["image_a"][0]
    Path("x.csv").write_text(f"image,why\n{image},blurred\n3.jgp,\n")
    after, output = selected(faceprobe, "--exclude", "x.csv")
    assert image not in [*after["image_a"], *after["image_b"]]
    assert "x.csv names 1 unknown images: ['3.jgp']" in output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1.jpg\n2.jpg\n", "needs a header"),
        ("image_a\n1.jpg\n", "1.jpg as half of a pair"),
        ("image,identity\n1.jpg,7\n", "give it a row of its own"),
    ],
)
def test_exclusions_that_would_exclude_nothing_are_refused(vectors, faceprobe, content, message):
    Path("x.csv").write_text(content)
    assert message in faceprobe(*COMMAND, "--exclude", "x.csv", fails=True)


def test_an_excluded_person_is_in_no_chosen_or_ready_made_pair(vectors, faceprobe):
    before, _ = selected(faceprobe)
    before.write_csv("given.csv")
    person = before["identity_b"][-1]
    Path("x.csv").write_text(f"Identity\n{person}\nnobody\n")
    faceprobe(*COMMAND, "--ready-made", "given.csv", "--exclude", "x.csv")
    kept = before.filter(pl.col("identity_a") != person, pl.col("identity_b") != person)
    assert pl.read_csv("p.csv")["pair_id"].equals(kept["pair_id"])
    after, output = selected(faceprobe, "--exclude", "x.csv")
    assert person not in [*after["identity_a"], *after["identity_b"]]
    assert "x.csv names 1 unknown people: ['nobody']" in output


def test_an_id_that_excludes_nothing_is_named(vectors, faceprobe):
    right = selected(faceprobe)[0]["pair_id"][0]
    Path("x.csv").write_text(f"pair_id\n{right}\n{right[:-1]}x")
    assert (
        f"no such pair came up: ['{right[:-1]}x']" in selected(faceprobe, "--exclude", "x.csv")[1]
    )


def test_a_seed_that_draws_nothing_is_named(vectors, faceprobe):
    assert "--seed) changes nothing" in selected(faceprobe, "--seed", 3)[1]
    assert "--seed" not in selected(faceprobe, "--seed", 3, "--strategy", "band")[1]


def test_na_is_no_label_to_match_on(vectors, faceprobe):
    manifest = pl.read_csv("m.csv")
    manifest.with_columns(sex=pl.Series(["NA"] + ["f"] * (manifest.height - 1))).write_csv("m.csv")
    assert "it is empty or NA for" in faceprobe(*COMMAND, "--match", "sex", fails=True)


def test_labels_that_differ_only_in_case_are_not_guessed_at(vectors, faceprobe):
    Path("m.csv").write_text(
        Path("m.csv").read_text().replace(",0\n", ",f\n").replace(",1\n", ",F\n")
    )
    assert "both 'f' and 'F'" in faceprobe(*COMMAND, "--match", "male", fails=True)


def test_vectors_must_be_as_many_as_images(vectors, faceprobe):
    np.save("e.npy", vectors[1:])
    assert "each of the manifest's 12 images" in faceprobe(*COMMAND, fails=True)
