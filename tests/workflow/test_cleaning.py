"""`faceprobe clean` frees what faceprobe made and no study uses."""

import io
import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

from faceprobe.datasets.formats.archives import unpacked
from faceprobe.environments.pinned import Environment
from support.removing import TURNED, files_in, fill_stores, listed_in, stored


def test_it_frees_what_no_study_uses_and_lists_all_of_that_first(faceprobe, wired):
    wired.config["conditions"] = TURNED | {"soft": {"image": {"blur": 9}, "attributes": False}}
    wired.run_here(until="edits")
    both = pl.read_parquet(wired.results / "edits.parquet")
    wired.config["conditions"] = TURNED
    wired.run_here(until="scores")
    fill_stores()
    for shade in range(12):
        Image.new("L", (4, 4), shade).save(picture := io.BytesIO(), "PNG")
        unpacked(picture.getvalue(), Path("work/datasets/unpacked"), "the test")
    Path("work/datasets/unpacked/mine-0123456789abcdef.png").write_text("not by its digest")
    (merged := Path(f"work/finetunes/merged-{'0' * 32}")).mkdir(parents=True)
    (merged / "model.safetensors").write_text("of a job that was killed")

    before = files_in("work", "results")
    output = faceprobe("clean")
    assert files_in("work", "results") == before
    faceprobe("clean", "--yes")
    after = files_in("work", "results")
    gone = [path for path, content in before.items() if after.get(path) != content]
    assert [path for path in gone if not listed_in(output, path)] == []
    assert {path.parts[1] for path in gone} == {
        *("datasets", "features", "finetunes", "launches", "stimuli", "vectors")
    }
    assert [path.name[:4] for path in Path("work/datasets").glob("*/*")] == ["mine"]
    kept = {path.stem for path in Path("work/stimuli").glob("??/*")}
    assert kept == set(both.filter(condition="turned")["file"])
    assert "nothing to delete" in faceprobe("clean")
    assert wired.stale() == ["report"]


def test_of_an_unused_environment_only_what_the_user_added_is_left(faceprobe, wired):
    built = Environment("openai", Path("work")).folder.resolve()
    Path("work/envs").unlink()
    used = shutil.copytree(built, f"work/envs/{built.name}", True, copy_function=os.link)
    older = Path(f"work/envs/openai-py3.9-{'0' * 12}")
    shutil.copytree(built, older, True, copy_function=os.link)
    (script := older / "bin/mine.sh").write_text("echo mine")
    (conda := Path("work/envs/mine/conda-meta/history")).parent.mkdir(parents=True)
    conda.write_text("conda create")
    before = files_in(used)
    faceprobe("clean", "--yes")
    assert files_in("work/envs").keys() - before.keys() == {script, conda}
    assert files_in(used) == before


def test_it_spares_what_a_config_names_and_what_lies_behind_a_link(faceprobe, wired):
    fill_stores()
    shutil.move("vectors.npy", "work/vectors/mine.npy")
    wired.config["embedding"]["vectors"] = "work/vectors/mine.npy"
    (lora := Path("work/finetunes/lora")).mkdir(parents=True)
    (lora / "adapter_model.safetensors").write_text("days of training")
    shutil.move("work/features", "scratch")
    Path("work/features").symlink_to("../scratch")
    [copy] = Path("work/launches").glob("*/questions.csv")
    Path("questions.csv").write_text("id,region,question\nchin,chin,Is the chin long?\n")
    wired.run_here(until="scores")
    Path("first.yaml").write_text(f"{{study: first, probes: {{questions: {copy}}}}}")

    before = files_in("scratch", lora)
    faceprobe("clean", "--yes", "--configfile", "first.yaml")
    assert files_in("scratch", lora) == before
    assert list(Path("work/vectors").iterdir()) == [Path("work/vectors/mine.npy")]
    assert copy.exists()


@pytest.mark.reruns
def test_neither_a_dry_run_nor_an_unfinished_run_takes_a_studys_vectors(
    finished, faceprobe, monkeypatch
):
    monkeypatch.chdir(finished.path)
    before = stored("vectors")
    Path("other.yaml").write_text("{dataset: {root: others}, embedding: {aligned: true}}")
    for person in "s1", "s2":
        shutil.copytree(f"faces/{person}", f"others/{person}")
    finished.snakemake("--dry-run", "--configfile", "other.yaml")
    faceprobe("clean", "--yes")
    assert stored("vectors").equals(before)

    finished.config["dataset"]["root"] = "others"
    finished.run_here(until="vectors")
    faceprobe("clean", "--yes")
    assert stored("vectors").equals(before)


def test_a_second_work_folder_and_an_export_do_not_stop_it(faceprobe, wired):
    shutil.copytree(wired.results, "results/published", ignore=lambda *_: ["made_from"])
    wired.config |= {"study": "second", "work": "work2"}
    wired.run_here(until="pairs")
    assert "what these use: second." in faceprobe("clean", "--yes")
    wired.config |= {"study": "small", "work": "work"}
    wired.write_config()
    assert "what these use: small." in faceprobe("clean", "--yes")


def test_an_earlier_releases_study_is_known_by_its_launches_or_else_stops_it(faceprobe, wired):
    shutil.rmtree(wired.results / "made_from/study")
    fill_stores()
    faceprobe("clean", "--yes")
    assert stored("landmarks").len() == 18
    shutil.rmtree("work/launches")
    assert "not known what results/small uses" in faceprobe("clean", "--yes", fails=True)
    wired.run_here()
    assert "what these use: small." in faceprobe("clean", "--yes")
