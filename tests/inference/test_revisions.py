"""What a checkpoint is known by, and so what makes its answers be asked again."""

import json
import os
from hashlib import sha256

import pytest

from faceprobe.core.digests import digest
from faceprobe.inference import checkpoints


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "tuned").mkdir()
    for name in "config.json", "model.safetensors", "merges.txt", "modeling.py":
        (folder / name).write_text("{}")
    return folder


def revision(folder):
    return checkpoints.resolve(str(folder), "main", folder.parent / "work").revision


@pytest.mark.parametrize("name", ["model.safetensors", "merges.txt", "modeling.py"])
def test_a_file_that_changes_with_its_size_and_time_kept_is_a_new_revision(folder, name):
    before, stat = revision(folder), (folder / name).stat()
    (folder / name).write_text("[]")
    os.utime(folder / name, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert revision(folder) != before
    (folder / name).write_text("{}")
    assert revision(folder) == before


@pytest.mark.parametrize(
    "name",
    [
        *("README.md", "LICENSE", "notes.txt", "loss.png", "trainer_state.json", "optimizer.pt"),
        *("__pycache__/modeling.cpython-311.pyc", "checkpoint-500/model.safetensors"),
    ],
)
def test_a_file_that_no_engine_reads_is_no_new_revision(folder, name):
    before = revision(folder)
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("Trained for three epochs.")
    assert revision(folder) == before


def test_a_folder_keeps_the_revision_that_a_release_stored_its_answers_under(folder):
    (folder / "README.md").write_text("Trained for three epochs.")
    released = digest({p.name: sha256(p.read_bytes()).hexdigest() for p in folder.iterdir()})
    (records := folder.parent / "work/revisions").mkdir(parents=True)
    record = {"format": 1, "checkpoint": str(folder), "revision": released}
    (records / "tuned-0123456789abcdef.json").write_text(json.dumps(record))
    assert revision(folder) == released
    (folder / "README.md").write_text("Trained for four.")
    assert revision(folder) == released
    (folder / "model.safetensors").write_text("[]")
    assert revision(folder) != released


def test_emptied_records_are_made_again(folder, monkeypatch):
    monkeypatch.setattr(checkpoints, "hub_commit", lambda *_: "a" * 40)
    work = folder.parent / "work"

    def resolved():
        found = (checkpoints.resolve(source, "main", work) for source in ("acme/eye", str(folder)))
        return [*found, checkpoints.read_config(str(folder), "main", work)]

    before = resolved()
    for path in work.rglob("*.json"):
        path.write_bytes(b"")
    assert resolved() == before
