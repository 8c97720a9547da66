"""What a checkpoint is known by, and so what makes its answers be asked again."""

import json
import os
import shutil
from contextlib import chdir
from hashlib import sha256
from pathlib import Path

import pytest

from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import write_json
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


def tuned_in(study, weights):
    (folder := study / "runs" / "best").mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps({"model_type": weights}))
    (folder / "model.safetensors").write_text(weights)


def known_from(study, work):
    with chdir(study):
        found = checkpoints.resolve_offline("runs/best", "main", Path(work))
        return found and (found.revision, checkpoints.read_config("runs/best", "main", Path(work)))


def test_studies_that_share_work_each_keep_their_own_folder_once_it_is_gone(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    tuned_in(ours, "ours")
    tuned_in(theirs, "theirs")
    own, other = known_from(ours, "work"), known_from(theirs, "../ours/work")
    shutil.rmtree(ours / "runs")
    assert known_from(ours, "work") == own != other
    assert known_from(shutil.copytree(ours, tmp_path / "elsewhere/copy"), "work") == own
    (tmp_path / "third").mkdir()
    assert known_from(tmp_path / "third", "../ours/work") is None


def test_a_study_whose_work_lay_elsewhere_can_be_moved_without_its_weights(tmp_path):
    tuned_in(tmp_path / "home", "ours")
    before = known_from(tmp_path / "home", tmp_path / "scratch")
    shutil.copytree(tmp_path / "scratch", tmp_path / "laptop/work")
    assert known_from(tmp_path / "laptop", "work") == before


@pytest.mark.parametrize(("folders", "is_known"), [(["ours"], True), (["ours", "theirs"], False)])
def test_a_releases_note_of_a_folder_counts_unless_another_study_may_have_written_it(
    tmp_path, folders, is_known
):
    work = tmp_path / "scratch"
    note = {"format": 1, "folder": "runs/best", "contents": "a" * 64}
    write_json(work / f"revisions/folders/best-{digest('runs/best')[:16]}.json", note)
    write_json(work / "launches/1/launch.json", {})
    for name in folders:
        (tmp_path / name).mkdir()
        launched = {"folder": str(tmp_path / name), "launch": "../scratch/launches/1/launch.json"}
        write_json(work / f"studies/paper/latest/{name}.json", launched)
    assert known_from(tmp_path / "ours", "../scratch") == (("a" * 64, {}) if is_known else None)


def test_offline_a_model_that_is_cached_by_its_commit_alone_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def cache(commit):
        write_json(tmp_path / "cache/models--acme--eye/snapshots" / commit / "config.json", {})

    def resolved(work, revision="main"):
        return checkpoints.resolve("acme/eye", revision, tmp_path / work).revision

    cache("a" * 40)
    assert resolved("first") == "a" * 40
    with pytest.raises(UserError, match="not on disk"):
        resolved("second", "v2")
    cache("b" * 40)
    with pytest.raises(UserError, match=f"{'a' * 40}, {'b' * 40}.* `revision`"):
        resolved("second")
    assert resolved("second", "b" * 40) == "b" * 40
