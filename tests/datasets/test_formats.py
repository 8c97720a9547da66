"""The benchmarks' layouts. The samples have placeholder names, and coloured squares for images."""

import io
import os
import pickle
import shutil
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl
import pytest
from PIL import Image

from faceprobe.config.data import Format
from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.datasets.dataset import read_dataset
from faceprobe.datasets.pair_lists import read_ready_made
from faceprobe.workflow.studies import load_study
from support.locations import REPOSITORY

SAMPLES = Path(__file__).with_name("samples")
LFW = "Person_A/Person_A_0001.jpg", "Person_A/Person_A_0002.jpg"
AGEDB = "1_PersonA_10_A_20.jpg", "1_PersonA_11_A_50.jpg"
HUB_PAIRS = "hf-parquet/pairs-test-00000-of-00001.parquet"
HUB_PEOPLE = "hf-parquet/train-00000-of-00001.parquet"

# By sample: its layout, its labels, its folds, how many people it names, and its first pair.
EXPECTED = {
    "lfw-devtest/pairsDevTest.txt": ("lfw", "11110000", "", 4, LFW),
    "lfw-devtest/pairsDevTest_no_header.txt": ("lfw", "11110000", "", 4, LFW),
    "lfw-kaggle/pairs.csv": ("lfw-kaggle", "11001100", "11112222", 4, LFW),
    "lfw-kaggle/matchpairsDevTest.csv": ("lfw-kaggle", "11110000", "", 4, LFW),
    "lfw-kaggle/mismatchpairsDevTest.csv": ("lfw-kaggle", "11110000", "", 4, LFW),
    "paths-label-last/lfw_test_pair.txt": ("label-last", "11110000", "", 4, LFW),
    "calfw/pairs_CALFW.txt": ("calfw", "11110000", "1122----", 4, [p[9:] for p in LFW]),
    "cplfw/pairs_CPLFW.txt": ("cplfw", "11110000", "", 4, ["Person_A_1.jpg", "Person_A_2.jpg"]),
    "cfp": ("cfp-fp", "11001100", "11112222", 4, ["001/frontal/01.jpg", "001/profile/01.jpg"]),
    "cfp/Protocol": ("cfp-ff", "1100", "1111", 2, ["001/frontal/01.jpg", "001/frontal/02.jpg"]),
    "rfw": (
        "rfw",
        "1100" * 4,
        "1" * 16,
        8,
        [f"African/m.0zqa_k/m.0zqa_k_000{i}.jpg" for i in "12"],
    ),
    "bfw/bfw-v0.1.5-datatable.csv": (
        *("bfw", "110110", "111222", 4),
        [f"asian_females/n900000/000{i}_01.jpg" for i in "12"],
    ),
    "agedb/agedb_comparison.csv": ("label-last", "11001", "", 0, AGEDB),
    "agedb/agedb_30_pair.txt": ("label-last", "1100", "", 0, AGEDB),
    "insightface-ann/val/agedb_30_ann.txt": (
        *("label-first", "1100", "", 0),
        [f"agedb_30_112x112/{i}.bmp" for i in "01"],
    ),
    "insightface-bin/agedb_30.bin": ("insightface-bin", "1100", "", 0, None),
    "deepface/master.csv": ("deepface", "1100", "", 0, ["img1.jpg", "img2.jpg"]),
    HUB_PAIRS: ("huggingface", "1100", "", 4, None),
}


def folds(pairs):
    return "".join(pairs["fold"].fill_null("-")) if "fold" in pairs else ""


def png(grey):
    Image.new("L", (4, 4), grey).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize("sample", EXPECTED)
def test_each_sample_gives_its_pairs_labels_folds_and_people(faceprobe, sample):
    layout, labels, its_folds, people, first = EXPECTED[sample]
    faceprobe("pairs", "--ready-made", SAMPLES / sample, "--format", layout, "--out", "p.csv")
    pairs = pl.read_csv("p.csv", infer_schema=False)
    assert "".join(pairs["same_identity"].replace({"true": "1", "false": "0"})) == labels
    assert folds(pairs) == its_folds
    assert len({*pairs["identity_a"], *pairs["identity_b"]} - {None}) == people
    if first:
        assert pairs["image_a", "image_b"].row(0) == tuple(first)
    else:
        assert all(Image.open(f"work/datasets/unpacked/{name}").size for name in pairs["image_b"])


def test_every_layout_has_a_sample_and_every_benchmark_a_study():
    assert {layout for layout, *_ in EXPECTED.values()} == set(get_args(Format))
    for name in "lfw", "calfw", "cplfw", "cfp-fp", "agedb-30", "rfw", "bfw":
        study = load_study([REPOSITORY / "studies" / f"{name}.yaml"])
        assert study.pairs.format
        assert not study.probes.attributes
        assert not study.edits


@pytest.mark.parametrize("sample", [s for s in EXPECTED if "devtest/pairsDevTest.txt" not in s])
def test_a_list_without_its_name_gets_the_names(sample):
    with pytest.raises(UserError, match=r"is no table with .* lfw-kaggle, calfw.*huggingface\.$"):
        read_ready_made(SAMPLES / sample)


@pytest.mark.parametrize(
    ("sample", "file", "old", "new", "row"),
    [
        ("lfw-devtest/pairsDevTest_no_header.txt", "", "Person_A\t1\t2", "Person_A\t1", 1),
        ("lfw-kaggle/pairs.csv", "", "Person_D,1,2,", "Person_D,1,Person_A,", 7),
        ("lfw-kaggle/matchpairsDevTest.csv", "", "B,1,2", "B,1,Person_A,2", 3),
        ("calfw/pairs_CALFW.txt", "", "Person_A_0002.jpg 1\n", "", 2),
        ("calfw/pairs_CALFW.txt", "", "D_0002.jpg 2", "D_0002.jpg 11", 8),
        ("cplfw/pairs_CPLFW.txt", "", "Person_A_2.jpg 0\n", "", 15),
        ("cfp", "Protocol/Split/FP/02/diff.txt", "8,3", "8,9", 2),
        ("cfp", "Protocol/Split/FP/01/same.txt", "3,2", "3,1", 2),
        ("cfp", "Protocol/Pair_list_P.txt", "3 ../", "2 ../", 3),
        ("rfw", "test/txts/Asian/Asian_pairs.txt", "m.0zxd_k\t1\t2", "m.0zxd_k\t1\tx", 6),
        ("bfw/bfw-v0.1.5-datatable.csv", "", "jpg,0,2,3", "jpg,2,2,3", 7),
        ("agedb/agedb_30_pair.txt", "", "40_A_20.jpg -1", "40_A_20.jpg 0", 4),
        ("agedb/agedb_comparison.csv", "", ",4_PersonD_41_A_50.jpg", "", 4),
        ("insightface-ann/val/agedb_30_ann.txt", "", "1 agedb_30_112x112/0", "2 a/0", 1),
        ("deepface/master.csv", "", "img4.jpg,No", "img4.jpg,Maybe", 5),
    ],
)
def test_a_damaged_list_is_refused_with_its_line(tmp_path, sample, file, old, new, row):
    top = sample.partition("/")[0]
    shutil.copytree(SAMPLES / top, tmp_path / top)
    damaged = tmp_path / sample / file
    damaged.write_text(damaged.read_text().replace(old, new))
    with pytest.raises(UserError, match=f"{damaged.name}, row {row}:"):
        read_ready_made(tmp_path / sample, EXPECTED[sample][0])


@pytest.mark.parametrize("sample", ["agedb/agedb_comparison.csv", "lfw-kaggle/pairs.csv"])
def test_a_list_as_a_spreadsheet_saves_it_reads_alike(tmp_path, sample):
    rows = [line.split(",") for line in (SAMPLES / sample).read_text().splitlines()]
    saved = ["Pairs;;", "", *(";".join(f'"{c}"' if c else "" for c in row) for row in rows), ";;"]
    (tmp_path / "pairs.csv").write_text("\r\n".join(saved), "utf-16")
    layout = EXPECTED[sample][0]
    clean = read_ready_made(SAMPLES / sample, layout)
    assert read_ready_made(tmp_path / "pairs.csv", layout).equals(clean)


def test_a_repeated_pair_counts_again_and_is_shown_in_its_first_order():
    first, again, *_ = read_ready_made(SAMPLES / "cfp", "cfp-ff").to_dicts()
    assert again == first | {"pair_id": first["pair_id"] + "-2"}


def test_a_pair_with_both_labels_is_refused(tmp_path):
    (tmp_path / "p.txt").write_text("a.jpg b.jpg 1\nb.jpg a.jpg 0\n")
    with pytest.raises(UserError, match="both as one person and as two"):
        read_ready_made(tmp_path / "p.txt", "label-last")


def test_groups_become_columns(tmp_path):
    assert read_ready_made(SAMPLES / "rfw", "rfw")["group"].to_list()[7:9] == ["African", "Asian"]
    text = (SAMPLES / "bfw/bfw-v0.1.5-datatable.csv").read_text()
    (tmp_path / "b.csv").write_text(text.replace("2,3,white_males", "2,3,white_females"))
    assert read_ready_made(tmp_path / "b.csv", "bfw")["group", "ethnicity", "gender"].rows()[
        2::3
    ] == [
        ("asian_females", "asian", "females"),
        ("(mixed)", "white", "(mixed)"),
    ]


@pytest.mark.parametrize(
    ("layout", "same", "people", "expected"),
    [
        ("rfw", lambda i: i % 600 < 300, lambda i: i, lambda i: i // 600 + 1),
        ("lfw", lambda i: i % 600 < 300, lambda i: i % 7, lambda i: i // 600 + 1),
        ("label-last", lambda i: i % 2, lambda i: i % 7, lambda i: i // 600 + 1),
        (
            "label-last",
            lambda i: i < 3000,
            lambda i: i % 3000 // 300,
            lambda i: i % 3000 // 300 + 1,
        ),
        ("label-last", lambda i: i < 3000, lambda i: i % 7, None),
    ],
)
def test_unstated_folds_come_from_the_order_only_where_it_shows_them(
    tmp_path, layout, same, people, expected
):
    lines = []
    for i in range(6000):
        a, b = f"a{people(i)}", f"{'a' if same(i) else 'b'}{people(i)}"
        as_lfw = f"{a} {i} {'' if same(i) else b} {i + 6000}"
        lines.append(f"{a}/{i}.jpg {b}/x.jpg {same(i):d}" if layout == "label-last" else as_lfw)
    (tmp_path / "G_pairs.txt").write_text("\n".join(lines))
    found = folds(read_ready_made(tmp_path / "G_pairs.txt", layout))
    assert found == ("".join(str(expected(i)) for i in range(6000)) if expected else "")


def test_the_image_root_may_be_anywhere_above_the_images(tmp_path):
    (tmp_path / "Data" / "Images").mkdir(parents=True)
    for root, way in ("", "Data/Images/"), ("Data", "Images/"), ("Data/Images", ""):
        pairs = read_ready_made(SAMPLES / "cfp", "cfp-fp", tmp_path / root)
        assert (tmp_path / root / pairs["image_a"][0]).resolve() == (
            tmp_path / root / way / "001/frontal/01.jpg"
        )


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("wrap", [bytes, bytearray, lambda each: np.frombuffer(each, np.uint8)])
def test_a_bin_is_unpacked_however_it_was_pickled(tmp_path, protocol, wrap):
    images, labels = [png(grey % 30) for grey in range(40)], np.arange(20) % 15 < 5
    (tmp_path / "a.bin").write_bytes(pickle.dumps(([*map(wrap, images)], [*labels]), protocol))
    pairs = read_ready_made(tmp_path / "a.bin", "insightface-bin", tmp_path / "out")
    files = [
        tmp_path / "out" / name for pair in pairs["image_a", "image_b"].rows() for name in pair
    ]
    assert [file.read_bytes() for file in files] == images
    assert len(set(files)) == 30
    assert pairs["same_identity"].to_list() == labels.tolist()
    assert folds(pairs) == "1122334455667788991010"


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(([MakesAFolder()], [True])), r"it would run \w+\.mkdir"),
        (pickle.dumps(([png(1), png(2)], [True]))[:-20], "is not InsightFace's list"),
        (pickle.dumps(([png(1)], [True])), "1 images and 1 labels"),
        (pickle.dumps(([png(1), png(2), png(3), b"?"], [True, False])), "pair 2: this is not an"),
        (pickle.dumps(([png(1), png(2)], [7])), "pair 1: its label"),
    ],
    ids=["code", "cut", "counts", "image", "label"],
)
def test_a_bad_bin_is_refused_and_runs_nothing(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    Path("a.bin").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_ready_made(Path("a.bin"), "insightface-bin", Path("out"))
    assert not Path("made").exists()


def test_a_hub_file_of_people_is_a_dataset_with_its_class_names(tmp_path):
    dataset = {"kind": "huggingface", "root": SAMPLES / HUB_PEOPLE}
    study = validate({"dataset": dataset, "work": tmp_path}, "")
    manifest = read_dataset(study)
    assert manifest["identity"][::2].to_list() == [f"Person_{x}" for x in ("A", "B", "de_C", "D")]
    assert all((study.unpacked / image).is_file() for image in manifest["image"])
    with pytest.raises(UserError, match="with `kind: huggingface`"):
        read_ready_made(SAMPLES / HUB_PEOPLE, "huggingface", tmp_path)


def test_a_hub_row_without_its_image_is_refused(tmp_path):
    table = pl.read_parquet(SAMPLES / HUB_PAIRS)
    lost = pl.when(pl.int_range(pl.len()) != 2).then("img_1")
    table.with_columns(lost).write_parquet(tmp_path / "p.parquet")
    with pytest.raises(UserError, match="row 3: it holds no image"):
        read_ready_made(tmp_path / "p.parquet", "huggingface", tmp_path)


@pytest.mark.parametrize(
    ("text", "people"),
    [
        ('a,b,label,box\n1/a.jpg,1/b.jpg,1,"(1, 9)"\n1/a.jpg,2/b.jpg,0,"(2, 8)"', "12"),
        ("1/a.jpg 1/b.jpg 1 0.93\n1/a.jpg 2/b.jpg 0 0.12", "12"),
        ("a,b,label,hard\n1/a.jpg,1/b.jpg,1,0\n1/a.jpg,2/b.jpg,0,1", "12"),
        ("1/front/1.jpg,1/side/1.jpg,1\n1/front/2.jpg,2/side/1.jpg,0", "12"),
        ("a,b,hard,label\n1/a.jpg,1/b.jpg,0,1\n1/a.jpg,2/b.jpg,1,0", None),
        ("1/a.jpg 1/b.jpg 0 1\n1/a.jpg 2/b.jpg 1 0", None),
    ],
)
def test_a_list_may_have_further_columns_and_its_people_two_folders_up(tmp_path, text, people):
    (path := tmp_path / "list.csv").write_text(text)
    if not people:
        with pytest.raises(UserError, match="could be the label too"):
            read_ready_made(path, "label-last")
        return
    table = read_ready_made(path, "label-last")
    assert table["same_identity", "identity_b"].rows() == [(True, "1"), (False, "2")]
