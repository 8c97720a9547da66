"""Which folder of an image's path is the person."""

import os
from pathlib import Path

import pytest

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.datasets.dataset import read_dataset

SPLITS = ["train/001/a.jpg", "train/002/b.jpg", "test/451/c.jpg"]
VIDEOS = ["ann/clip1/a.jpg", "ann/clip2/a.jpg", "bo/clip1/a.jpg"]


@pytest.fixture
def read(tmp_path):
    def people_and_messages(images, **settings):
        for image in images:
            (tmp_path / image).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / image).touch()
        said, dataset = [], {"kind": "folders", "root": tmp_path} | settings
        manifest = read_dataset(validate({"dataset": dataset}, ""), said.append)
        return manifest["identity"].to_list(), " ".join(said)

    return people_and_messages


@pytest.mark.parametrize(
    ("images", "deeper"),
    [
        (SPLITS, "test/451, train/001, train/002"),
        (["African/m.01/a.jpg", "Asian/m.02/a.jpg"], "African/m.01"),
        (["asian_females/n1/a.jpg", "white_males/n2/a.jpg"], "asian_females/n1"),
        (["Images/001/frontal/1.jpg", "Images/002/profile/1.jpg"], "Images/001/frontal"),
    ],
)
def test_splits_and_groups_are_not_taken_for_people(read, images, deeper):
    with pytest.raises(UserError, match=f"deeper folders: {deeper}.*`dataset.person_level`"):
        read(images)
    people, said = read(images, person_level=2)
    assert people == [Path(image).parts[1] for image in sorted(images)]
    assert "Warning" not in said


def test_a_persons_videos_stay_one_person_with_a_warning_until_the_level_is_said(read):
    people, said = read(VIDEOS)
    assert people == ["ann", "ann", "bo"]
    assert "deeper ones: ann/clip1, ann/clip2, bo/clip1" in said
    assert read(VIDEOS, person_level=1) == (people, "3 images of 2 people.")
    assert "ann/clip1, bo/clip1, are taken for one person" in read(VIDEOS, person_level=2)[1]


def test_every_format_that_the_decoder_reads_is_listed(read):
    assert read(["ann/1.avif", "bo/1.JFIF", "bo/notes.txt", "unknown/1.jpg"])[0] == ["ann", "bo"]


@pytest.mark.parametrize(
    ("folder", "message"),
    [(os.fsdecode(b"Jos\xe9"), r"Jos\\xe9/1.jpg .* is not UTF-8"), ("Ann", "both 'Ann' and 'ann'")],
)
def test_a_folder_that_must_be_renamed_is_named(read, folder, message):
    with pytest.raises(UserError, match=message):
        read(["ann/1.jpg", f"{folder}/1.jpg"])
