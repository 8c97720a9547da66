import pytest

from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import read_pairs, read_ready_made

LFW = "2\t1\nAnn_Li\t1\t12\nAnn_Li\t1\tBo\t3\nBo\t3\t4\nBo\t4\tCy\t1\n"
TABLE = "image_a,image_b,same_identity,identity_a,identity_b\n1.jpg,2.jpg,yes,ann,ann\n"


@pytest.mark.parametrize(
    "content", [LFW.encode(), LFW.replace("\n", "\r\n").replace("\t", " ").encode("utf-16")]
)
def test_lfws_list_names_its_images_and_folds(tmp_path, content):
    (tmp_path / "pairs.txt").write_bytes(content)
    pairs = read_pairs(tmp_path / "pairs.txt")
    assert pairs.select("setup", "image_a", "image_b", "same_identity", "fold").rows() == [
        ("Same", "Ann_Li/Ann_Li_0001.jpg", "Ann_Li/Ann_Li_0012.jpg", True, "1"),
        ("Different", "Ann_Li/Ann_Li_0001.jpg", "Bo/Bo_0003.jpg", False, "1"),
        ("Same", "Bo/Bo_0003.jpg", "Bo/Bo_0004.jpg", True, "2"),
        ("Different", "Bo/Bo_0004.jpg", "Cy/Cy_0001.jpg", False, "2"),
    ]


def test_a_table_keeps_its_own_names_and_loses_its_old_findings(tmp_path):
    (tmp_path / "p.csv").write_text(
        "pair_id,setup,image_a,image_b,same_identity,flags,pose\n"
        "01,twins,1.jpg,2.jpg,no,copy,left\n1,aged,1.jpg,3.jpg,yes,,right\n"
    )
    assert read_ready_made(tmp_path / "p.csv").select(
        "pair_id", "setup", "flags", "pose"
    ).rows() == [
        ("01", "twins", None, "left"),
        ("1", "aged", None, "right"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LFW.replace("2\t1", "3\t1", 1), "lists 4 pairs, but its first line announces 6"),
        (LFW.replace("3\t4", "3\tfour"), "row 4: expected `name 1 2`"),
        (LFW.replace("\tCy", "\tBo"), "row 5: expected"),
        (TABLE + "2.jpg,1.jpg,yes,ann,ann\n", "1.jpg and 2.jpg is there twice"),
        (TABLE + "1.jpg,3.jpg,yes,ann,bo\n", "1.jpg and 3.jpg has a `same_identity` that"),
        ("image_a,image_b,same_identity,setup\n1,2,1,x\n1,3,0,\n", "has no `setup`"),
    ],
)
def test_a_list_that_contradicts_itself_is_refused(tmp_path, content, message):
    (tmp_path / "pairs.txt").write_text(content)
    with pytest.raises(UserError, match=message):
        read_ready_made(tmp_path / "pairs.txt")
