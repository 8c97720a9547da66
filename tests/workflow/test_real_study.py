"""A study with real ArcFace weights and the real SmolVLM: its first run, and later ones."""

import json
import re
import shutil
import socket
from hashlib import sha256

import polars as pl
import pytest

from faceprobe.core.digests import digest
from faceprobe.embedding import packs
from faceprobe.inference.startup import ASKED_AGAIN
from support.study import QUICK, SMOLVLM, ran
from support.wired import replies


def test_a_first_run_goes_from_images_to_tables(first_run):
    assert "Table 4. Bias analysis" in first_run.output
    assert "chosen with ArcFace (w600k_mbf), at the extremes" in first_run.output
    assert pl.read_csv(first_run.results / "left_out.csv")["image"].to_list() == ["s1/broken.jpg"]
    assert pl.read_csv(first_run.results / "per_pair.csv")["compared"].to_list() == [2] * 4
    assert (
        pl.read_csv(first_run.results / "benchmarks/ask/quick/0-of-1.tsv", separator="\t")["s"][0]
        > 0
    )
    for table in "accuracy", "agreement", "coherence", "bias", "pairs", "results_setups":
        assert len(list((first_run.results / "tables").glob(f"{table}.*"))) == 3


def test_results_carry_their_provenance(first_run, pack):
    provenance = json.loads((first_run.results / "provenance.json").read_text())
    [model] = provenance["models"]
    assert (model["checkpoint"], len(model["revision"]), model["device"]) == (SMOLVLM, 40, "cpu")
    assert "transformers 5." in model["packages"]
    assert provenance["config"]["scoring"]["tau_different"] == 0.88
    digests = provenance["digests"]
    networks = {path.name: sha256(path.read_bytes()).hexdigest() for path in pack.glob("*.onnx")}
    assert digests["embedder_weights"] == {"ranking": digest(networks)}
    shown = pl.read_parquet(first_run.results / "pairs.parquet")["image_a", "image_b"]
    files = {name: first_run.path / "faces" / name for name in shown.to_numpy().ravel()}
    assert digests["images"] == digest(
        {n: sha256(f.read_bytes()).hexdigest() for n, f in files.items()}
    )
    questions = {"nose": "Does this person have a big nose?", "jaw": "Is the jaw square?"}
    assert digests["questions"] == digest(questions)
    assert provenance["config"]["probes"]["questions"] == "questions.csv"
    assert first_run.answers("quick")["prompt"][1] == (
        "<|im_start|>User:<image>Is the jaw square? Answer yes or no.<end_of_utterance>\nAssistant:"
    )


@pytest.mark.reruns
def test_a_new_model_runs_alone(finished):
    finished.config["models"].append(QUICK | {"name": "joined", "layout": "stitched"})
    output = finished.snakemake("score")
    before = ["rehearse", "check_pairs", "fetch_model"]  # the images must be fit to stitch
    after = ["gather_answers", "score_model", "score"]
    assert ran(output) == dict.fromkeys([*before, "ask", *after], 1)
    assert "joined: 4 of 20 answers to ask for" in output
    assert "joined saw each pair as one image" in (finished.results / "tables/bias.tex").read_text()
    prompt = finished.answers("joined").filter(probe="identity")["prompt"][0]
    assert "User:<image>This image shows two photographs side by side." in prompt


@pytest.fixture
def served(finished, server, workers_in_this_process):
    """Its images and its embedder, with the stub server as the model."""
    server.reply = replies
    finished.config["models"] = [{"checkpoint": "eye", "server": {"url": server.url}}]
    finished.run_here(until="answers/eye")
    server.requests.clear()
    return finished


def test_more_pairs_ask_only_what_the_store_lacks(served, server):
    before = set(served.answers("eye").select("item", "question").rows())
    served.config["pairs"]["per_setup"] = 2
    served.run_here(until="answers/eye")
    after = set(served.answers("eye").select("item", "question").rows())
    assert len(server.requests) - ASKED_AGAIN == len(after - before) < len(after) == 40


def test_a_changed_image_is_embedded_and_asked_again_and_no_other(served, server):
    image = served.path / "faces" / pl.read_parquet(served.results / "pairs.parquet")["image_a"][0]
    image.write_bytes((content := image.read_bytes())[:-1] + bytes([content[-1] ^ 1]))
    served.run_here(until="answers/eye")
    assert len(server.requests) == ASKED_AGAIN + 3
    chunks = [pl.read_parquet(path) for path in sorted(served.path.glob("work/vectors/*/*"))]
    assert [chunk.height for chunk in chunks] == [19, 1]
    assert chunks[1]["key"].item() == sha256(image.read_bytes()).hexdigest()
    assert len(chunks[1]["landmarks"].item()) == 10


def test_a_second_study_embeds_nothing(served):
    served.config["study"] = "second"
    served.run_here(until="vectors")
    first, second = (served.path / f"results/{n}/embeddings.npy" for n in ("small", "second"))
    assert first.read_bytes() == second.read_bytes()
    assert len(list(served.path.glob("work/vectors/*/*"))) == 1


def test_shards_give_the_same_results(served):
    before = served.answers("eye")
    served.config["embedding"]["shards"] = 2
    served.config["models"][0]["shards"] = 5  # One more than there are pairs.
    for folder in "results", "work/store", "work/vectors":
        shutil.rmtree(served.path / folder)
    served.run_here(until="answers/eye")
    assert len(list(served.path.glob("work/vectors/*/*"))) == 2
    assert served.answers("eye").equals(before)
    assert before["text"].n_unique() == 20


def test_files_that_are_not_the_datasets_rerun_nothing(served):
    """The root is the study's own folder, which holds figures and logs."""
    for person in (served.path / "faces").iterdir():
        person.rename(served.path / person.name)
    served.config["dataset"]["root"] = "."
    for name in "Thumbs.db", "s1/Thumbs.db", "s1/1.pgm":
        (served.path / name).touch()
    assert served.stale() == ["model_scores/eye", "scores", "report"]


@pytest.mark.reruns
def test_the_fallback_is_decided_once_and_the_pack_takes_over_when_it_is_in_place(
    served, pack, monkeypatch, capsys
):
    """The tests' pack stands for the official one, at a port of ours where nothing listens."""

    def embedder():
        return pl.read_parquet(served.results / "pairs.parquet")["embedder"][0]

    checksums = {path.name: sha256(path.read_bytes()).hexdigest() for path in pack.glob("*.onnx")}
    monkeypatch.setattr(packs, "CHECKSUMS", checksums)
    served.config["embedding"] |= {"pack": "buffalo_l", "fallback": "dinov2"}
    shutil.rmtree(served.path / "work/vectors")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(packs, "URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/pack.zip")
        served.run_here(until="pairs")
        assert "pairs" not in served.stale()
        assert capsys.readouterr().err.count("Cannot download") == 1
        assert embedder().startswith("DINOv2")
        shutil.copytree(pack, served.path / "work/packs/buffalo_l")
        served.run_here(until="pairs")
    assert embedder() == "ArcFace (w600k_mbf)"


@pytest.mark.reruns
def test_jobs_on_compute_nodes_run_offline(study):
    study.config["conditions"] = {"soft": {"image": {"blur": 1}}}
    output = study.snakemake("--dry-run", "--printshellcmds")
    offline = re.findall(r"HF_HUB_OFFLINE=1 .* -m faceprobe step \S+ (\w+) ", output)
    assert sorted(offline) == ["ask", "edit", "embed", "embed_edits"]
