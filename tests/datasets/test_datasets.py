from pathlib import Path

import pytest
import yaml

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.datasets.dataset import read_dataset
from faceprobe.datasets.manifests import read_folders


@pytest.fixture
def celeba(tmp_path):
    """Made-up rows in the real layout, with the image 1.jpg absent."""
    root = tmp_path / "data" / "CelebAMask-HQ"
    (root / "CelebA-HQ-img").mkdir(parents=True)
    for name in "0.jpg", "2.jpg":
        (root / "CelebA-HQ-img" / name).touch()
    (root / "CelebA-HQ-to-CelebA-mapping.txt").write_text(
        "idx   orig_idx   orig_file\n0   2   000003.jpg\n1   0   000001.jpg\n2   1   000002.jpg\n"
    )
    (root / "CelebAMask-HQ-attribute-anno.txt").write_text(
        "3\nMale Pale_Skin Young\n0.jpg  1 -1 -1\n1.jpg  1 1 1\n2.jpg  -1 -1 1\n"
    )
    (root / "identity_CelebA.txt").write_bytes(
        b"000001.jpg 10\r\n000002.jpg 20\r\n000003.jpg 30\r\n"
    )
    return root


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(config="{}"):
    """The manifest, and what was said of it."""
    said = []
    return read_dataset(validate(yaml.safe_load(config), ""), said.append), " ".join(said)


def refusal(config="{}"):
    with pytest.raises(UserError) as error:
        read(config)
    return str(error.value)


def test_a_partial_celebamask_hq_is_joined_through_the_original_file_names(celeba):
    manifest, said = read()
    assert "1 of 3 images are missing" in said
    assert manifest.to_dicts() == [
        {"image": "0.jpg", "identity": "30", "male": "1", "pale_skin": "0", "young": "0"},
        {"image": "2.jpg", "identity": "20", "male": "0", "pale_skin": "0", "young": "1"},
    ]


@pytest.mark.parametrize(
    ("identities", "message"),
    [
        (None, "are missing: data/CelebAMask-HQ/identity_CelebA.txt"),
        ("000001.jpg 10\n", "has no row for 000003.jpg"),
        ("000001.jpg 10\n000002.jpg\n", "row 2: expected 2 values"),
    ],
)
def test_absent_or_broken_identities_are_named(celeba, identities, message):
    path = celeba / "identity_CelebA.txt"
    path.write_text(identities) if identities else path.unlink()
    assert message in refusal()


def test_the_attributes_may_be_a_csv_as_on_kaggle(celeba):
    before, _ = read()
    (celeba / "CelebAMask-HQ-attribute-anno.txt").write_text(
        "image_id,Male,Pale_Skin,Young\r\n0.jpg,1,-1,-1\r\n2.jpg,-1,-1,1\r\n"
    )
    assert read()[0].equals(before)


def test_celebas_kaggle_csv_takes_its_identities_from_their_own_file(celeba):
    Path("attr.csv").write_text(
        "image_id,5_o_Clock_Shadow,Male\n000001.jpg,-1,1\n000003.jpg,1,-1\n"
    )
    Path("000001.jpg").touch()
    config = "dataset:\n  kind: manifest\n  root: .\n  manifest: attr.csv\n"
    assert "has no column 'identity'" in refusal(config)
    assert read(f"{config}  identities: {celeba}/identity_CelebA.txt")[0].rows() == [
        ("000001.jpg", "10", "0", "1"),
        ("000003.jpg", "30", "1", "0"),
    ]


def test_paths_from_a_windows_drive_are_explained():
    Path("f.csv").write_text("image,identity\nC:\\faces\\1.jpg,ann\n")
    config = "dataset: {kind: manifest, root: ., manifest: f.csv}"
    assert "names a Windows drive" in refusal(config)


def test_ready_made_pairs_need_no_identities_but_all_their_images():
    Path("p.csv").write_text("image_a,image_b,same_identity\n1.jpg,2.jpg,1\n1.jpg,3.jpg,0\n")
    config = "dataset: {kind: pairs, root: .}\npairs: {ready_made: p.csv}"
    Path("1.jpg").touch()
    Path("2.jpg").touch()
    assert "1 images of p.csv are not in . " in refusal(config)
    Path("3.jpg").touch()
    assert read(config)[0].rows() == [("1.jpg", None), ("2.jpg", None), ("3.jpg", None)]


def test_a_person_with_no_image_is_named():
    for name in "faces/ann/1.jpg", "faces/bo/1.jpg", "faces/cy/.DS_Store":
        Path(name).parent.mkdir(parents=True)
        Path(name).touch()
    _, output = read("dataset: {kind: folders, root: faces}")
    assert "1 folders with no image: cy." in output


def test_each_subfolder_is_a_person(tmp_path):
    images = ["007/a.JPG", "7/2020/b c.png", "Zoë/d.webp"]
    for name in [*images, "7/._e.jpg", "7/notes.txt", ".DS_Store", "loose.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    manifest, others = read_folders(tmp_path)
    assert manifest.rows() == list(zip(images, ["007", "7", "Zoë"], strict=True))
    assert others == ["7/notes.txt", "loose.jpg"]


def test_orl_is_repaired_and_the_two_lost_images_are_dropped(orl):
    manifest, _ = read_folders(orl)
    everything = {f"s{person}/{photo}.pgm" for person in range(1, 41) for photo in range(1, 11)}
    assert everything - set(manifest["image"]) == {"s8/10.pgm", "s9/8.pgm"}
    assert {(orl / image).read_bytes()[:14] for image in manifest["image"]} == {
        b"P5\n92 112\n255\n"
    }


def test_padded_names_get_their_own_labels_and_unused_files_are_counted(celeba):
    folder = celeba / "CelebA-HQ-img"
    (folder / "0.jpg").rename(folder / "00000.png")
    (folder / "face_1.jpg").touch()
    manifest, said = read()
    assert manifest["image", "identity"].rows() == [("00000.png", "30"), ("2.jpg", "20")]
    assert "Left out 1 files that are named by no number, such as face_1.jpg" in said
    assert "partial copy" not in said
    (folder / "00003.jpg").touch()
    assert "numbered in another way" in refusal()
    (folder / "00003.jpg").rename(folder / "02.jpg")
    assert "both 02.jpg and 2.jpg" in refusal()
