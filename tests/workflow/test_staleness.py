"""A study knows what is stale from its own files, and keeps nothing that is."""

import json
import shutil
import socket
from copy import deepcopy
from hashlib import sha256

import polars as pl
import pytest

import faceprobe
from support.study import QUICK, jobs, ran

pytestmark = pytest.mark.reruns

SUMMARIES = {"score": 1, "report": 1, "all": 1}


def append(study, module, text):
    with (study.path / "workflow_scripts/faceprobe" / module).open("a") as file:
        file.write(text)


def test_a_bare_copy_knows_what_is_stale_and_needs_only_the_stores(
    finished, pack, tmp_path, monkeypatch
):
    """Without .snakemake/, the files' times, the environments, any weights or the network."""
    shutil.copytree(pack, finished.path / "pack")
    finished.config["embedding"]["pack"] = "pack"
    assert "embed" not in ran(finished.snakemake())
    copy = deepcopy(finished)
    copy.path = tmp_path / "elsewhere"
    left_behind = shutil.ignore_patterns(".snakemake", "pack", "studies", "launches", "digests")
    shutil.copytree(finished.path, copy.path, True, left_behind, shutil.copyfile)
    (copy.path / "work/envs").unlink()
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no weights"))
    for variable in "HF_HUB_OFFLINE", "UV_OFFLINE":
        monkeypatch.setenv(variable, "1")
    assert "Nothing to be done" in copy.snakemake()

    copy.config["scoring"] = {"tau_same": 0, "tau_different": 1}
    assert jobs(copy.snakemake("--dry-run")) == SUMMARIES
    pairs = pl.read_parquet(copy.results / "pairs.parquet")
    pairs[1:].write_csv(copy.path / "three.csv")
    copy.config["pairs"] = {"ready_made": "three.csv"}
    assert ran(copy.snakemake("score")) == {"pairs": 1, "gather_answers": 1, "score": 1}
    assert pl.read_csv(copy.results / "per_pair.csv")["coherent"].to_list() == [True] * 3
    assert not (copy.path / "work/envs").exists()


def test_files_that_are_not_the_datasets_rerun_nothing(finished):
    """The root is the study's own folder, which fills with figures and logs."""
    for person in (finished.path / "faces").iterdir():
        person.rename(finished.path / person.name)
    finished.config["dataset"]["root"] = "."
    assert ran(finished.snakemake()).keys().isdisjoint(["embed", "ask"])
    for name in "Thumbs.db", "s1/Thumbs.db", "s1/1.pgm":
        (finished.path / name).touch()
    assert "Nothing to be done" in finished.snakemake()


def test_a_second_study_embeds_nothing_and_a_new_image_embeds_one(finished, orl):
    finished.config["study"] = "second"
    append(finished, "tables/schemas.py", "# An edit.\n")
    assert ran(finished.snakemake("gather_vectors")) == {"manifest": 1, "gather_vectors": 1}
    first, second = (finished.path / f"results/{n}/embeddings.npy" for n in ("small", "second"))
    assert first.read_bytes() == second.read_bytes()
    shutil.copy(orl / "s1/4.pgm", finished.path / "faces/s1")
    finished.snakemake("gather_vectors")
    chunks = [pl.read_parquet(path) for path in sorted(finished.path.glob("work/vectors/*/*"))]
    assert [chunk.height for chunk in chunks] == [19, 1]
    assert chunks[1]["key"].item() == sha256((orl / "s1/4.pgm").read_bytes()).hexdigest()
    assert len(chunks[1]["landmarks"].item()) == 10


def test_the_pack_takes_over_from_the_fallback_once_it_is_in_place(finished, pack):
    """The tests' pack stands for the official one, at a port of ours where nothing listens."""
    checksums = {path.name: sha256(path.read_bytes()).hexdigest() for path in pack.iterdir()}
    finished.config["embedding"] |= {"pack": "buffalo_l", "fallback": "dinov2"}
    shutil.rmtree(finished.path / "work/vectors")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/pack.zip"
        append(finished, "embedding/packs.py", f"URL, CHECKSUMS = {url!r}, {checksums!r}\n")
        assert "Using DINOv2" in finished.snakemake("pairs")
        assert "Nothing to be done" in finished.snakemake("pairs")
        shutil.copytree(pack, finished.path / "work/packs/buffalo_l")
        finished.snakemake("gather_vectors")
        assert ran(finished.snakemake("pairs")) == {"pairs": 1}
    embedders = set(pl.read_parquet(finished.results / "pairs.parquet")["embedder"])
    assert embedders == {"ArcFace (w600k_mbf)"}


def test_a_failed_score_leaves_the_last_good_tables_and_is_tried_again(finished):
    def files():
        kept = [*finished.results.glob("*.*"), *finished.results.glob("tables/[!.]*")]
        return {path: path.read_bytes() for path in kept}

    before = files()
    append(finished, "analysis/results.py", "\nanalyse = None\n")
    assert "not callable" in finished.snakemake("results/small/figures", fails=True)
    assert files() == before
    assert jobs(finished.snakemake("--dry-run")) == SUMMARIES


def test_a_model_and_a_control_that_are_gone_leave_nothing_behind(finished, server):
    finished.config["models"] = [{"checkpoint": "eye", "server": {"url": server.url}}]
    finished.config["controls"] = {"swapped": True}
    (finished.results / "tables/mine.tex").write_text("A user's own.")
    finished.snakemake("score")
    assert [path.name for path in (finished.results / "answers").iterdir()] == ["eye.parquet"]
    assert len(list(finished.results.glob("tables/controls.*"))) == 3
    finished.config |= {"models": [QUICK], "controls": {}}
    assert ran(finished.snakemake("score")) == {"gather_answers": 1, "score": 1}
    assert not list(finished.results.glob("tables/controls.*"))
    assert (finished.results / "tables/mine.tex").exists()


def test_a_mistyped_column_to_group_by_stops_a_run_before_any_model_is_asked(finished, server):
    finished.config["models"] = [{"checkpoint": "eye", "server": {"url": server.url}}]
    finished.config["scoring"] = {"group_by": ["yuong"]}
    assert "Cannot group by 'yuong'" in finished.snakemake(fails=True)
    finished.config["pairs"]["per_setup"] = 2
    assert "Cannot group by 'yuong'" in finished.snakemake(fails=True)
    assert not server.requests


def test_a_result_that_was_changed_or_deleted_is_followed_up(finished):
    answers = finished.results / "answers/quick.parquet"
    pl.read_parquet(answers).with_columns(text=pl.lit("Hm")).write_parquet(answers)
    assert jobs(finished.snakemake("--dry-run")) == SUMMARIES
    with pytest.raises(faceprobe.UserError, match="scores of other answers of quick"):
        _ = faceprobe.load(finished.results).answers
    (finished.results / "pairs.parquet").unlink()
    assert ran(finished.snakemake("score")) == {"pairs": 1, "gather_answers": 1, "score": 1}
    assert json.loads((finished.results / "provenance.json").read_text())["models"]
    assert "Hm" not in faceprobe.load(finished.results).answers["text"]


def test_a_users_own_rule_still_reruns_as_snakemake_has_it(finished):
    def with_rule(source):
        rule = f'rule mine:\n  input: "{source}"\n  output: "mine"\n  shell: "cp {{input}} mine"\n'
        (finished.path / "Mine.smk").write_text(f'include: "Snakefile"\n{rule}')
        return ran(finished.snakemake("mine", "--snakefile", "Mine.smk"))

    assert with_rule("results/small/metrics.csv") == {"mine": 1}
    assert with_rule("results/small/per_pair.csv") == {"mine": 1}
