"""What each kind of change reruns, with real ArcFace weights and the real SmolVLM."""

import json
import re
import shutil
from hashlib import sha256
from pathlib import Path

import polars as pl
import pytest

from faceprobe.core.digests import digest
from support.stub_server import completion
from support.study import QUICK, SMOLVLM, jobs, ran

pytestmark = pytest.mark.reruns

FETCHING = {"rehearse": 1, "fetch_model": 1}
SUMMARIES = {"score": 1, "report": 1, "all": 1}
ASKING = {"ask": 1, "gather_answers": 1}
ONE_MODEL = ASKING | SUMMARIES


def planned(study):
    return jobs(study.snakemake("--dry-run"))


def status(study):
    return study.run("faceprobe", "status")


def append(path, text):
    path.write_text(path.read_text() + text)


def test_a_first_run_goes_from_images_to_tables(first_run):
    assert "Table 4. Bias analysis" in first_run.output
    assert "chosen with ArcFace (w600k_mbf), by `pairs.strategy: verified`." in first_run.output
    assert pl.read_csv(first_run.results / "left_out.csv")["image"].to_list() == ["s1/broken.jpg"]
    assert pl.read_csv(first_run.results / "per_pair.csv")["compared"].to_list() == [2] * 4
    assert (
        pl.read_csv(first_run.results / "benchmarks/ask/quick/0-of-1.tsv", separator="\t")["s"][0]
        > 0
    )
    for table in "accuracy", "agreement", "coherence", "bias", "pairs", "baseline":
        assert len(list((first_run.results / "tables").glob(f"{table}.*"))) == 3


def test_results_carry_their_provenance(first_run, pack):
    provenance = json.loads((first_run.results / "provenance.json").read_text())
    [model] = provenance["models"]
    assert (model["checkpoint"], len(model["revision"]), model["device"]) == (SMOLVLM, 40, "cpu")
    assert "transformers 5." in model["packages"]
    assert provenance["config"]["scoring"]["tau_different"] == 0.88
    digests = provenance["digests"]
    networks = {path.name: sha256(path.read_bytes()).hexdigest() for path in pack.iterdir()}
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


def test_a_second_run_has_nothing_to_do_whatever_the_resources(finished):
    finished.config["models"][0]["resources"] = {"minutes": 5}
    finished.config["cluster"] = {"partition": "long"}
    (finished.path / "workflow_scripts/faceprobe/inference/asking.py").touch()
    assert "Nothing to be done" in finished.snakemake()


def test_a_new_model_runs_that_model_and_the_summaries(finished):
    finished.config["models"].append(QUICK | {"name": "joined", "layout": "stitched"})
    output = finished.snakemake("score")
    assert jobs(output) == FETCHING | ASKING | {"score": 1}
    assert "joined: 4 of 20 answers to ask for" in output
    assert "joined saw each pair as one image" in (finished.results / "tables/bias.tex").read_text()
    prompt = finished.answers("joined").filter(probe="identity")["prompt"][0]
    assert "User:<image>This image shows two photographs side by side." in prompt


def test_a_new_threshold_only_rescores(finished):
    finished.config["scoring"] = {"tau_same": 0, "tau_different": 1}
    assert jobs(finished.snakemake()) == SUMMARIES
    assert pl.read_csv(finished.results / "per_pair.csv")["coherent"].all()


def test_an_edit_to_the_users_readings_only_rescores(finished):
    finished.config["scoring"] = {"readings": "readings.csv"}
    (finished.path / "readings.csv").write_text("text,reading\nHm,no")
    assert ran(finished.snakemake("score")) == {"score": 1}
    append(finished.path / "readings.csv", "\nWell,yes")
    assert jobs(finished.snakemake("--dry-run")) == SUMMARIES


def test_an_edit_to_the_parser_asks_nothing(finished):
    append(
        finished.path / "workflow_scripts/faceprobe/probes/reading.py",
        "\n\ndef read_answer(*_, **__):\n    return Read('refusal')\n",
    )
    assert ran(finished.snakemake("score")) == {"gather_answers": 1, "score": 1}
    assert set(pl.read_csv(finished.results / "per_pair.csv")["verdict"]) == {"refusal"}


def test_an_edit_to_an_engine_only_reads_the_store_again(finished):
    engine = "workflow_scripts/faceprobe/inference/transformers_engine/shared_prefix.py"
    append(finished.path / engine, "# An edit.\n")
    output = finished.ask()
    assert ran(output) == {"gather_answers": 1}
    assert "quick: 0 of 20 answers to ask for" in output
    assert "loading" not in output


def test_a_new_question_and_a_changed_prompt_ask_only_themselves(finished):
    finished.config["probes"]["identity"] = "Is this one person?"
    append(finished.path / "questions.csv", "chin,chin,Is the chin long?\n")
    assert planned(finished) == FETCHING | ONE_MODEL
    assert "16 of 28 answers stored" in status(finished)  # Eight images, and four pairs, are not.


def test_more_pairs_ask_only_what_the_store_lacks(finished):
    before = set(finished.answers("quick").select("item", "question").rows())
    finished.config["pairs"]["per_setup"] = 2
    output = finished.ask()
    after = set(finished.answers("quick").select("item", "question").rows())
    assert ran(output) == {"pairs": 1, "fetch_model": 1} | ASKING
    assert f"quick: {len(after - before)} of 40 answers to ask for" in output
    assert after & before


def test_a_changed_image_is_asked_again_though_the_pairs_stay(finished):
    pairs = pl.read_parquet(finished.results / "pairs.parquet")
    image = finished.path / "faces" / pairs["image_a"][0]
    content = image.read_bytes()
    image.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    output = finished.ask()
    assert ran(output).keys() >= {"embed", "pairs", "ask"}
    assert "\n1 images to embed" in output
    assert "quick: 3 of 20 answers to ask for" in output


def test_a_changed_decoding_setting_is_asked_again_even_after_a_clean_up(finished):
    shutil.rmtree(finished.path / "work" / "studies")
    finished.config["models"][0]["max_tokens"] = 2
    assert planned(finished) == FETCHING | ONE_MODEL
    assert " 0 of 20 answers stored" in status(finished)


def test_a_changed_revision_is_asked_again(finished, smolvlm):
    local = finished.path / "checkpoint"
    local.mkdir()
    for file in Path(smolvlm).iterdir():
        (local / file.name).symlink_to(file)
    finished.config["models"][0]["checkpoint"] = "checkpoint"
    assert "quick: 20 of 20 answers to ask for" in finished.ask()
    (local / "notes.txt").write_text("Trained for one more epoch.")
    assert planned(finished) == FETCHING | ONE_MODEL
    assert "quick: unfinished, 0 of 20 answers stored" in status(finished)


def test_naming_another_hub_revision_fetches_and_asks(finished):
    finished.config["models"][0]["revision"] = "v2"
    assert planned(finished) == FETCHING | ONE_MODEL


def test_shards_run_as_separate_jobs_and_give_the_same_results(finished, server):
    """The server's answer depends on the pixels and the question."""
    server.reply = lambda _, request: completion(f"Yes, {digest(request['messages'])}.")
    finished.config["models"] = [{"checkpoint": "eye", "server": {"url": server.url}}]
    finished.ask("eye")
    before = finished.answers("eye")
    finished.config["embedding"]["shards"] = 2
    finished.config["models"][0]["shards"] = 5  # One more than there are pairs.
    for folder in "results", "work/store", "work/vectors":
        shutil.rmtree(finished.path / folder)
    output = finished.ask("eye")
    assert (ran(output)["embed"], ran(output)["ask_server"]) == (2, 5)
    assert finished.answers("eye").equals(before)
    assert before["text"].n_unique() == 20


@pytest.mark.parametrize("rule", ["ask", "embed"])
def test_jobs_run_offline(finished, rule):
    output = finished.snakemake("--dry-run", "--printshellcmds", "--forcerun", rule)
    assert re.search(rf"HF_HUB_OFFLINE=1 .* -m faceprobe step \S+ {rule} ", output)
