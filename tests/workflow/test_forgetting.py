"""`faceprobe clean` and `faceprobe forget`, on a study that has one of everything."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from faceprobe.core.digests import file_digest
from faceprobe.stages.edited_vectors import edited_key
from support.stub_server import completion
from support.study import ran
from support.wired import replies


def files_in(*folders):
    found = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in found}


def stored(kind, column="key"):
    chunks = Path("work", kind).rglob("*.parquet")
    return pl.concat(pl.read_parquet(path) for path in chunks)[column]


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
    faceprobe("forget", *arguments, "--yes")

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
    others = pl.read_parquet(finished.results / "manifest.parquet")["image"]
    assert np.array_equal(
        np.load(finished.results / "embeddings.npy"), [vectors[n] for n in others]
    )

    Path("faces", names[1]).unlink()
    assert "embed" not in ran(finished.snakemake("pairs"))


def test_forgetting_spares_the_users_own_tables_and_numbers_that_look_like_an_id(faceprobe, wired):
    pairs = "pair_id,image_a,image_b,same_identity\n1,s1/1.pgm,s1/2.pgm,1\n2,s2/1.pgm,s3/1.pgm,0"
    (own := wired.results / "my-pairs.csv").write_text(pairs)
    wired.config["pairs"] = {"ready_made": str(own)}
    wired.run_here(until="scores")
    metrics = (wired.results / "metrics.csv").read_bytes()
    faceprobe("forget", Path("faces/s1/2.pgm").absolute(), "--yes")
    assert (own.read_text(), (wired.results / "metrics.csv").read_bytes()) == (pairs, metrics)
    assert pl.read_csv(wired.results / "per_pair.csv")["pair_id"].to_list() == [2]
    assert set(wired.answers("eye")["item"]) == {"2", "s1/1.pgm", "s2/1.pgm", "s3/1.pgm"}


def test_clean_frees_what_no_study_uses_and_never_an_answer(faceprobe, wired, server):
    wired.config["conditions"] = {name: {"image": {name: 9}} for name in ("rotate", "blur")}
    wired.run_here(until="answers/eye")
    both = pl.read_parquet(wired.results / "edits.parquet")
    del wired.config["conditions"]["blur"]
    wired.snakemake()
    for junk in "vectors/arcface-0/1-2.parquet", "features/0/1-2.parquet", "finetunes/merged-x/w":
        Path("work", junk).parent.mkdir(parents=True)
        Path("work", junk).write_text("of no study")
    Path("work/envs").unlink()
    Path("work/envs/vllm-py3.9-0").mkdir(parents=True)

    before = files_in("work", "results")
    assert "work/envs/vllm-py3.9-0" in faceprobe("clean")
    assert files_in("work", "results") == before
    faceprobe("clean", "--yes")
    kept = {path.stem for path in Path("work/stimuli").glob("??/*")}
    assert kept == set(both.filter(condition="rotate")["file"])
    assert not [*Path("work").glob("[vf]*/*"), *Path("work/envs").iterdir()]
    after = files_in("work", "results")
    assert all(after[p] == c for p, c in before.items() if {"store", "results"} & {*p.parts})
    assert "nothing to delete" in faceprobe("clean")
    assert wired.stale() == []

    Path("results/older/made_from").mkdir(parents=True)
    assert "not known what" in faceprobe("clean", "--yes", fails=True)


@pytest.mark.reruns
def test_the_next_run_tries_a_failed_request_again_and_a_dry_run_does_not(wired, server):
    def all_but_one(number, request):
        is_the_first = request == next((r for r in server.requests if r["model"] == "other"), None)
        return completion("") if is_the_first else replies(number, request)

    server.reply = all_but_one
    wired.config["models"].append(wired.served("other"))
    assert "its server failed on 1 requests" in wired.snakemake()
    server.reply = replies
    wired.snakemake("--dry-run")
    assert wired.stale() == []
    assert ran(output := wired.snakemake())["ask_server"] == 1
    assert "failed on" not in output
    assert not ran(wired.snakemake())
