"""Runs that are stopped, disturbed or copied, with the real Snakemake."""

import os
import shutil
import signal
import threading
from base64 import urlsafe_b64encode
from copy import deepcopy
from pathlib import Path

import polars as pl
import pytest

from faceprobe.commands.clean import clean
from faceprobe.core.errors import UserError
from faceprobe.workflow.studies import load_study
from support.stub_server import completion
from support.study import jobs, ran, wait_for
from support.wired import replies, results_of

pytestmark = pytest.mark.reruns

RUN = "snakemake", "--cores", "1"
WEBP = "UklGR"  # How a thumbnail begins, in base64.


def held(server):
    """It replies only once the event is set."""
    go_on = threading.Event()
    server.reply = lambda *request: go_on.wait(300) and replies(*request)
    return go_on


def append(study, module, text):
    with (study.path / "workflow_scripts/faceprobe" / module).open("a") as file:
        file.write(text)


def test_a_rescore_that_is_interrupted_keeps_the_last_tables_and_is_finished_later(wired):
    before, log = results_of(wired), wired.results / "logs/score.log"
    log.unlink()
    wired.config["scoring"] = {"tau_same": 0, "tau_different": 1}
    run = wired.start(*RUN, "score")
    wait_for(log.exists, run)
    os.killpg(run.pid, signal.SIGINT)
    run.communicate(timeout=60)
    assert results_of(wired) == before
    assert ran(wired.snakemake("score")) == {"score": 1}
    assert pl.read_csv(wired.results / "per_pair.csv")["coherent"].all()


def test_an_image_that_changes_while_a_job_waits_never_reaches_the_results(wired, server):
    image = Path("faces", pl.read_parquet(wired.results / "pairs.parquet")["image_a"][0])
    content, said = image.read_bytes(), wired.answers("eye")["text"]
    wired.config["models"] = [wired.served("eye") | {"name": "again", "max_tokens": 9}]
    run = wired.start(*RUN, "results/small/answers/again.parquet")
    wait_for((wired.results / "logs/fetch_model/again.log").exists, run)
    image.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    output, _ = run.communicate(timeout=300)
    image.write_bytes(content)
    wired.ask("again")
    assert wired.answers("again")["text"].equals(said)
    assert f"the image {image.relative_to('faces')} has changed" in output


def test_edits_during_a_run_reach_only_the_next_one_and_partial_runs_beside_it(wired, server):
    wired.config["models"].append(wired.served("slow"))
    Path("other.yaml").write_text("scoring: {tau_same: 0.1}")
    go_on, run = held(server), wired.start(*RUN, "score")
    wait_for(lambda: server.requests, run)
    output = wired.run(*RUN, "partial", "--configfile", "other.yaml")
    assert "Missing from these tables, with no answers yet: slow." in output
    questions = Path("questions.csv")
    questions.write_text(questions.read_text().replace("square", "round"))
    Path("config.yaml").write_text("scoring: {half: typed")
    go_on.set()
    output, _ = run.communicate(timeout=300)
    assert run.returncode == 0, output

    assert "of 80% or more" in (wired.results / "tables/coherence.md").read_text()
    assert "of 10% or more" in (wired.results / "partial/tables/coherence.md").read_text()
    assert set(wired.answers("slow").filter(question="jaw")["prompt"]) == {
        "Is the jaw square? Answer yes or no."
    }
    assert jobs(wired.snakemake("--dry-run"))["ask_server"] == 2


def test_a_study_has_one_run_at_a_time_and_a_killed_run_leaves_no_lock(wired, server):
    wired.config["models"].append(wired.served("slow"))
    Path("other.yaml").write_text(
        str({"scoring": {"tau_same": 0.1}, "models": [wired.served("eye")]})
    )
    go_on, run = held(server), wired.start(*RUN, "score")
    wait_for(lambda: server.requests, run)
    second = wired.run(*RUN, "score", "--configfile", "other.yaml", fails=True)
    assert "results/small is in use by a run" in second
    with pytest.raises(UserError, match="is in use by a run"):
        clean(load_study([]), yes=True)
    os.killpg(run.pid, signal.SIGKILL)
    run.communicate(timeout=60)
    go_on.set()
    assert ran(wired.snakemake("results/small/answers/slow.parquet"))["ask_server"] == 1


def test_a_kill_just_after_a_stamp_does_not_make_the_next_run_skip_the_later_steps(wired):
    stamp = wired.launch().stamps.path("scores")
    marker = Path(".snakemake/incomplete", urlsafe_b64encode(bytes(stamp)).decode())
    marker.parent.mkdir(exist_ok=True)
    marker.write_text('{"external_jobid": null}')
    (wired.results / "report.html").unlink()
    assert jobs(wired.snakemake("--dry-run")) == {"report": 1, "all": 1}


def test_two_folders_with_one_config_and_one_work_folder_do_not_collide(wired, server, tmp_path):
    """The second runs from start to end while the first is in one of its two shards."""
    wired.config |= {"work": str(wired.path / "work"), "models": [wired.served("ear")]}
    wired.config["models"][0] |= {"shards": 2}
    wired.config["models"][0]["server"]["concurrency"] = 1
    other, go_on = wired.copy(tmp_path / "other"), threading.Event()
    server.reply = lambda n, request: (n != 1 or go_on.wait(300)) and replies(n, request)
    run = wired.start(*RUN, "results/small/answers/ear.parquet")
    wait_for(lambda: server.requests, run)
    other.ask("ear")
    go_on.set()
    output, _ = run.communicate(timeout=300)
    assert run.returncode == 0, output
    assert wired.answers("ear").equals(other.answers("ear"))


def test_a_changed_constant_of_the_config_package_is_followed_up(wired):
    append(wired, "config/conditions.py", "REASONING_TOKENS = 7\n")
    assert jobs(wired.snakemake("--dry-run"))["gather_answers"] == 1


def test_the_contact_sheet_loses_its_faces_with_the_report(wired):
    pages = [wired.results / name for name in ("pairs.html", "report.html")]
    wired.snakemake("contact_sheet")
    assert all(WEBP in page.read_text() for page in pages)
    wired.config["report"] = {"faces": False}
    wired.snakemake()
    assert not any(WEBP in page.read_text() for page in pages)


def test_an_emptied_launch_is_written_anew(wired):
    (wired.results / "pairs.parquet").unlink()
    wired.snakemake("--dry-run")
    for path in Path("work/launches").rglob("*.*"):
        path.write_bytes(b"")
    assert ran(wired.snakemake("pairs")) == {"pairs": 1}


def test_a_failed_score_leaves_the_last_good_tables(wired):
    before = results_of(wired)
    Path("mine.py").write_text("def odd(pairs):\n    return pairs['no such column']\n")
    wired.config["scoring"] = {"metrics": ["mine.py:odd"]}
    assert "Error: mine.py failed in odd, on line 2" in wired.snakemake(fails=True)
    assert results_of(wired) == before


def test_a_mistake_about_the_pairs_stops_a_run_before_any_model_is_asked(wired, server):
    wired.config |= {"models": [wired.served("ear")], "scoring": {"group_by": ["yuong"]}}
    assert "Cannot group by 'yuong'" in wired.snakemake(fails=True)
    assert not server.requests


def test_a_bare_copy_knows_what_is_stale_and_needs_only_the_stores(finished, tmp_path, monkeypatch):
    """Without .snakemake/, the files' times, the environments, any weights or the network."""
    copy = deepcopy(finished)
    copy.path = tmp_path / "elsewhere"
    left_behind = shutil.ignore_patterns(".snakemake", "pack", "studies", "launches", "digests")
    shutil.copytree(finished.path, copy.path, True, left_behind, shutil.copyfile)
    (copy.path / "work/envs").unlink()
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no weights"))
    for variable in "HF_HUB_OFFLINE", "UV_OFFLINE":
        monkeypatch.setenv(variable, "1")
    assert "Nothing to be done" in copy.snakemake()

    pl.read_parquet(copy.results / "pairs.parquet")[1:].write_csv(copy.path / "three.csv")
    copy.config["pairs"] = {"ready_made": "three.csv"}
    (copy.results / "embeddings.npy").unlink()
    assert ran(copy.snakemake("score")) == dict.fromkeys(
        ["gather_vectors", "pairs", "list_missing", "gather_answers", "score_model", "score"], 1
    )
    assert pl.read_csv(copy.results / "per_pair.csv").height == 3
    assert not (copy.path / "work/envs").exists()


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
