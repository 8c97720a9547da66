"""A run keeps to the config and the files that it started with. A stub server sets its pace."""

import json
import threading

import polars as pl
import pytest

from support.stub_server import completion
from support.study import QUICK, jobs, wait_for

pytestmark = pytest.mark.long

RUN = "snakemake", "--cores", "1"


def served(name, server):
    return {"checkpoint": name, "server": {"url": server.url}}


def held(server):
    """It replies only once the event is set."""
    go_on = threading.Event()
    server.reply = lambda *_: go_on.wait(300) and completion()
    return go_on


def tau_same(folder):
    return json.loads((folder / "provenance.json").read_text())["config"]["scoring"]["tau_same"]


def test_partial_tables_of_another_config_leave_a_running_study_alone(finished, server):
    finished.config["models"] = [QUICK, served("slow", server)]
    (finished.path / "other.yaml").write_text("scoring: {tau_same: 0.1}")
    go_on, run = held(server), finished.start(*RUN, "score")
    wait_for(lambda: server.requests, run)
    finished.run(*RUN, "partial", "--configfile", "other.yaml")
    go_on.set()
    output, _ = run.communicate(timeout=300)
    assert run.returncode == 0, output
    assert (tau_same(finished.results), tau_same(finished.results / "partial")) == (0.8, 0.1)
    assert "of 0.8 or more" in (finished.results / "tables/coherence.md").read_text()
    other = finished.snakemake("score", "--dry-run", "--configfile", "other.yaml")
    assert jobs(other) == {"score": 1}


def test_edits_during_a_run_reach_only_the_next_one(finished, server):
    finished.config["models"] = [served("first", server), served("second", server)]
    go_on, run = held(server), finished.start(*RUN, "score")
    wait_for(lambda: server.requests, run)
    questions = finished.path / "questions.csv"
    questions.write_text(questions.read_text().replace("square", "round"))
    (finished.path / "config.yaml").write_text("scoring: {half: typed")
    go_on.set()
    output, _ = run.communicate(timeout=300)
    assert run.returncode == 0, output
    answers = pl.read_parquet(finished.results / "answers/*.parquet").filter(question="jaw")
    assert set(answers["model"]) == {"first", "second"}
    assert set(answers["prompt"]) == {"Is the jaw square? Answer yes or no."}
    assert jobs(finished.snakemake("--dry-run"))["ask_server"] == 2


def test_an_error_names_the_users_file_and_not_its_frozen_copy(finished):
    (finished.path / "x.csv").write_text("image_a\ns1/1.pgm\n")
    finished.config["pairs"]["exclude"] = "x.csv"
    assert "Error: x.csv names s1/1.pgm as half of a pair" in finished.snakemake(fails=True)
    assert pl.read_parquet(finished.results / "pairs.parquet").height == 4
