import polars as pl
import pytest

from faceprobe.core.errors import UserError
from faceprobe.datasets.manifests import read_manifest


def labels(tmp_path, cells):
    rows = [f"{row}.jpg;ann;{cell}" for row, cell in enumerate(cells)]
    (tmp_path / "m.csv").write_text("\n".join(["image;identity;label", *rows]))
    return read_manifest(tmp_path / "m.csv")["label"].to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["yes", "TRUE", "1", "1.0", "1,0", "No", "false", "0"], list("11111000")),
        (["1", "-1"], ["1", "0"]),
        (["1", "0", "-1"], ["1", "0", "-1"]),
        (["2", "2.0", "2,5", "2.5", "02"], ["2", "2", "2.5", "2.5", "02"]),
        (["N", "S", ""], ["N", "S", None]),
        (["1", "NA", "0", "n/a", "#REF!", "NaN"], ["1", None, "0", None, None, None]),
        (["none", "beard", "#DIV/0!", "NULL"], ["none", "beard", None, None]),
    ],
)
def test_labels_that_mean_the_same_are_equal_and_no_others(tmp_path, cells, expected):
    assert labels(tmp_path, cells) == expected


def test_typed_labels_read_as_their_csv_would(tmp_path):
    row = {"image": "1.jpg", "identity": 7, "male": True, "age": 30.0}
    pl.DataFrame([row]).write_parquet(tmp_path / "m.parquet")
    assert read_manifest(tmp_path / "m.parquet").rows() == [("1.jpg", "7", "1", "30")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (r".\a\1.jpg,bo", "rows 2 and 3 both have image 'a/1.jpg'"),
        ("b.jpg,", "row 3: 'identity' is empty"),
        ("b.jpg,nan", "row 3: 'identity' is empty"),
        ("b.jpg,#N/A", "row 3: 'identity' is empty"),
        ("b.jpg,n/a", "row 3: 'identity' is empty, since 'n/a' stands for no value"),
        ("b.jpg,#REF!", "row 3: 'identity' is empty, since '#REF!'"),
        ("b.jpg,Unknown", "row 3: 'identity' is empty"),
    ],
)
def test_a_repeated_image_or_an_empty_identity_is_named(tmp_path, row, message):
    (tmp_path / "m.csv").write_text(f"image,identity\na/1.jpg,ann\n{row}\n")
    with pytest.raises(UserError, match=message):
        read_manifest(tmp_path / "m.csv")


def test_seven_is_one_person_however_it_was_saved_and_nan_is_a_name(tmp_path):
    (tmp_path / "m.csv").write_text("image,identity\na,7\nb,7.0\nc,007\nd,Nan")
    assert read_manifest(tmp_path / "m.csv")["identity"].to_list() == ["7", "7", "007", "Nan"]
