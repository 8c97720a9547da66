"""`faceprobe forget` removes all that faceprobe derived from an image, or says what is left."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from faceprobe.core.digests import file_digest
from faceprobe.embedding.store import edited_key
from support.removing import TURNED, a_shown_image, files_in, fill_stores, listed_in, naming, stored
from support.study import ran


@pytest.mark.reruns
def test_nothing_is_left_of_a_forgotten_image(
    finished, orl, faceprobe, monkeypatch, workers_in_this_process
):
    monkeypatch.chdir(finished.path)
    for person in range(1, 13):
        shutil.copytree(orl / f"s{person}", f"faces/s{person}", dirs_exist_ok=True)
    finished.config["pairs"] |= {"ordinary": 4}
    finished.config["probes"] |= {"question_count": 1}
    finished.config["conditions"] = {"once": {"image": {"rotate": 90}, "attributes": False}}
    finished.run_here(until="cosines")
    earlier = pl.read_parquet(finished.results / "edits.parquet")
    finished.config["conditions"] = {}
    finished.config["controls"] = dict.fromkeys(["face_only", "inside", "transplant"], True)
    finished.snakemake("all", "contact_sheet")

    edits = pl.read_parquet(finished.results / "edits.parquet")
    manifest = pl.read_parquet(finished.results / "manifest.parquet")
    vectors = dict(
        zip(manifest["image"], np.load(finished.results / "embeddings.npy"), strict=True)
    )
    shown = pl.read_parquet(finished.results / "pairs.parquet").filter(setup="OrdinarySame")
    names = [shown["image_b"][0], edits.drop_nulls("source")["source"][0]]
    digests = {file_digest(Path("faces", name)) for name in names}
    theirs = pl.concat([earlier, edits]).drop_nulls("file")
    theirs = theirs.filter(pl.col("image").is_in(names) | pl.col("source").is_in(names))
    keys = digests | {edited_key(*row) for row in theirs["file", "landmarks"].rows()}
    digests |= set(theirs["file"])
    assert keys <= set(stored("vectors"))
    assert digests & set(stored("features", "images").explode())

    Path("faces", names[0]).unlink()
    before, arguments = files_in("work", "results"), (names[0], f"faces/{names[1]}")
    assert "Nothing was deleted" in faceprobe("forget", *arguments)
    assert files_in("work", "results") == before
    assert "no study in work has used it" in faceprobe("forget", "s1/0.pgm", "--yes", fails=True)
    assert "not complete" not in faceprobe("forget", *arguments, "--yes")

    after = files_in("work", "results")
    for path, content in after.items():
        if path.suffix == ".parquet":
            content = str(pl.read_parquet(path).rows()).encode()
        assert not any(name.encode() in content for name in names), path
        assert not any(vectors[name].tobytes() in content for name in names), path
        assert path.stem not in digests
        assert path.suffix != ".html"
    assert not keys & {*stored("vectors"), *stored("landmarks")}
    assert not digests & set(stored("features", "images").explode())
    assert all(after[path] == content for path, content in before.items() if "store" in path.parts)

    Path("faces", names[1]).unlink()
    assert "embed" not in ran(finished.snakemake("pairs"))


def test_it_lists_the_users_own_files_and_leaves_them(faceprobe, wired):
    Path("work/datasets").mkdir()
    shutil.move("faces", "work/datasets/ours")
    wired.config["dataset"]["root"] = "work/datasets/ours"
    pairs = "pair_id,image_a,image_b,same_identity\n1,s1/1.pgm,s1/2.pgm,1\n2,s2/1.pgm,s3/1.pgm,0"
    Path("results/small/my-pairs.csv").write_text(pairs)
    Path("results/small/analysis.ipynb").write_text('{"cells": ["look at s1/2.pgm"]}')
    wired.config["pairs"] = {"ready_made": "results/small/my-pairs.csv"}
    wired.run_here(until="scores")
    photo = Path("work/datasets/ours/s1/2.pgm")
    mine = [photo, Path("results/small/my-pairs.csv"), Path("results/small/analysis.ipynb")]
    before = [path.read_bytes() for path in mine]

    output = faceprobe("forget", photo.absolute(), "--yes").partition("These are deleted.")[2]
    assert [path.read_bytes() for path in mine] == before
    assert all(listed_in(output, path) for path in mine)
    assert "not complete" in output
    assert naming("s1/2.pgm", "work", "results") == set(mine[1:])
    assert set(wired.answers("eye")["item"]) == {"2", "s1/1.pgm", "s2/1.pgm", "s3/1.pgm"}


def test_a_result_that_another_study_reads_is_left_and_listed(faceprobe, wired):
    image, pairs = a_shown_image(wired), Path("results/small/pairs.parquet")
    wired.config |= {"study": "again", "pairs": {"ready_made": str(pairs)}}
    wired.run_here(until="pairs")
    wired.config |= {"study": "small", "pairs": {}}
    wired.write_config()
    output = faceprobe("forget", image, "--yes")
    assert naming(image, "work", "results") == {pairs}
    assert f"since a config names them:\n  {pairs}\n" in output


def test_a_name_with_underscores_and_its_copies_are_gone_after_a_move(
    faceprobe, wired, monkeypatch
):
    """One copy is in a study of another folder, which has moved along with the work folder."""
    image, name, copy = a_shown_image(wired), "Ann_Lee/Ann_Lee_1.pgm", "s1/a_copy.pgm"
    Path("faces/Ann_Lee").mkdir()
    Path("faces", image).rename(Path("faces", name))
    Path("images.csv").write_text(Path("images.csv").read_text().replace(image, name))
    wired.config["conditions"] = TURNED
    wired.run_here()
    other = wired.copy(wired.path.parent / "another")
    for folder in "work", "results", ".snakemake":
        shutil.rmtree(other.path / folder)
    (other.path / "faces" / name).rename(other.path / "faces" / copy)
    (other.path / "images.csv").write_text(Path("images.csv").read_text().replace(name, copy))
    other.config |= {"work": "../a study/work", "study": "other"}
    other.run_here(until="pairs")

    (log := Path(".snakemake/slurm_logs/rule_ask/eye_0_1/7.log")).parent.mkdir(parents=True)
    log.write_text(f"Error: Cannot read {name}.")
    Path("faces", name).unlink()
    Path("../moved").mkdir()
    for study in other, wired:
        study.path = Path(shutil.move(study.path, study.path.parent / "moved"))
    monkeypatch.chdir(wired.path)
    places = "work", "results", ".snakemake", "../another/results"
    assert naming(name, "results")
    assert naming(copy, "../another/results")
    output = faceprobe("forget", name, "--yes")
    assert naming(name, *places) == naming(copy, *places) == set()
    assert not [*wired.results.glob("tables/*"), *wired.results.glob("*.html")]
    assert f"Still in your dataset:\n  ../another/faces/{copy}\n" in output
    assert "not complete" not in output


def test_it_says_which_studies_it_could_not_reach(faceprobe, wired):
    other = wired.copy(wired.path.parent / "another")
    other.config["work"] = str(wired.path / "work")
    other.run_here(until="vectors")
    other.path.rename(other.path.with_name("nobody knows where"))
    Path("second.yaml").write_text("{study: second, work: work2}")
    first, wired.config = wired.config, wired.config | {"study": "second", "work": "work2"}
    wired.run_here(until="vectors")
    wired.config = first
    wired.write_config()
    output = faceprobe("forget", "s1/1.pgm", "--yes")
    assert f"{other.results} is gone. If it was moved" in output
    assert "results/second has these images, and uses work2." in output
    assert "not complete" in output
    faceprobe("forget", "s1/1.pgm", "--yes", "--configfile", "second.yaml")
    assert naming("s1/1.pgm", "work", "work2", "results") == set()


@pytest.mark.parametrize("work", ["work", "work2"])
def test_another_persons_image_of_the_same_name_stays(faceprobe, wired, work):
    shutil.copytree("faces", "others")
    for photo in Path("others").glob("*/*"):
        photo.write_bytes(photo.read_bytes()[:-2] + b"!!")
    first = wired.config
    wired.config = first | {"study": "second", "work": work}
    wired.config["dataset"] = first["dataset"] | {"root": "others"}
    wired.run_here(until="pairs")
    wired.config = first
    wired.write_config()
    before = files_in("results/second")
    assert "not complete" not in faceprobe("forget", a_shown_image(wired), "--yes")
    assert files_in("results/second") == before


def test_one_image_after_another_is_forgotten_with_the_answers_of_a_removed_model(faceprobe, wired):
    """Both have already left the dataset, and an earlier release has made the study."""
    shutil.rmtree(wired.results / "made_from/study")
    faceprobe("forget", "s6/3.pgm", "--yes")
    answers = wired.answers("eye")
    images = answers.filter(probe="attribute")["item"].unique(maintain_order=True)[:2]
    wired.config["models"] = [wired.served("ear")]
    fill_stores()
    wired.run_here(until="scores")
    for image in images:
        Path("faces", image).unlink()
    for image in images:
        faceprobe("forget", image, "--yes")
        assert naming(image, "work", "results") == set()
    former = pl.read_parquet("work/studies/small/former_answers/eye.parquet")
    others = answers.filter(~pl.col("item").is_in(images.implode()), probe="attribute")
    assert former.filter(probe="attribute").equals(others)
    assert stored("vectors").len() == 16
