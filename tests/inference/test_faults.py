"""`faceprobe ask` with the real model, under real signals and a real limit on file size."""

import re
import signal
import time

import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

from support.study import QUICK, wait_for

pytestmark = pytest.mark.long

ASK = (
    *("faceprobe", "ask", "--model", "quick", "--configfile", "config.yaml"),
    *("--pairs", "results/small/pairs.parquet", "--image-root", "faces", "--out", "a.parquet"),
)
TOTAL = 20  # Four pairs, and two questions for each of their eight images.
MORE = [f"q{number}" for number in range(24)]
TOTAL_WITH_MORE = TOTAL + 8 * len(MORE)
LONG_QUESTION = "Does this person have a wide nose and" + " a round face and" * 6 + " full lips?"


def chunks(study):
    return {path: path.read_bytes() for path in study.path.glob("work/store/*/*.parquet")}


def stored(study):
    return sum(pl.read_parquet(path).height for path in chunks(study))


def assert_a_rerun_completes(study, total=TOTAL):
    missing = total - stored(study)
    assert f" {missing} of {total} answers to ask for" in study.run(*ASK)
    assert stored(study) == total
    columns = ["probe", "item", "question", "text", "p_yes"]
    answers = pl.read_parquet(study.path / "a.parquet").remove(pl.col("question").is_in(MORE))
    assert_frame_equal(answers[columns], study.answers("quick")[columns], abs_tol=1e-4)


def in_the_third_batch(study):
    """The command and its worker, which is held still. More questions make for more batches."""
    with (study.path / "questions.csv").open("a") as file:
        file.writelines(f"\n{name},face,{name}: {LONG_QUESTION}" for name in MORE)
    for path in chunks(study):
        path.unlink()
    job = study.start(*ASK)
    wait_for(lambda: len(chunks(study)) >= 2, job)
    time.sleep(0.05)
    [worker] = psutil.Process(job.pid).children()
    worker.suspend()
    return job, worker


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_a_job_that_is_told_to_stop_stores_the_batch_in_hand(finished, number):
    job, worker = in_the_third_batch(finished)
    before = chunks(finished)
    job.send_signal(number)
    time.sleep(0.2)
    worker.resume()
    output, _ = job.communicate()
    assert job.returncode == 128 + number
    assert "Every answer so far is stored" in output
    assert "Traceback" not in output
    assert len(chunks(finished)) == len(before) + 1
    assert stored(finished) < TOTAL_WITH_MORE
    assert not (finished.path / "a.parquet").exists()


def test_a_second_ctrl_c_stops_at_once(finished, server):
    finished.config["models"] = [
        {"name": "quick", "checkpoint": "eye", "server": {"url": server.url}}
    ]
    server.reply = lambda *_: time.sleep(60)
    job = finished.start(*ASK)
    wait_for(lambda: server.requests, job)
    [worker] = psutil.Process(job.pid).children()
    job.send_signal(signal.SIGINT)
    next(line for line in job.stdout if "Press Ctrl-C again" in line)
    job.send_signal(signal.SIGINT)
    assert job.wait(timeout=30) == 130
    assert not worker.is_running()


def test_a_killed_job_takes_its_worker_along_and_the_next_continues(finished):
    job, worker = in_the_third_batch(finished)
    before = chunks(finished)
    worker.resume()
    job.kill()
    job.communicate()  # The worker holds the same pipe.
    assert before.items() <= chunks(finished).items()
    assert stored(finished) < TOTAL_WITH_MORE
    assert_a_rerun_completes(finished, TOTAL_WITH_MORE)


def test_a_worker_that_dies_is_reported(finished, server):
    finished.config["models"] = [
        {"name": "quick", "checkpoint": "eye", "server": {"url": server.url}}
    ]
    server.reply = lambda *_: psutil.Process(job.pid).children()[0].kill()
    job = finished.start(*ASK)
    assert "ended with status -9. It may have run out of memory." in job.communicate()[0]
    assert job.returncode == 1


def test_a_damaged_chunk_is_reported_and_asked_again(finished):
    path, content = max(chunks(finished).items())
    lost = pl.read_parquet(path).height
    path.write_bytes(content[:50] + bytes([content[50] ^ 1]) + content[51:])
    output = finished.run(*ASK)
    assert f"{path.name} is damaged" in output
    assert f" {lost} of {TOTAL} answers to ask for" in output
    assert_a_rerun_completes(finished)


def test_a_full_disk_is_a_clear_error_and_harms_nothing(finished):
    max(chunks(finished)).unlink()
    before = chunks(finished)
    output = finished.run("bash", "-c", 'ulimit -f 1 && exec "$@"', "-", *ASK, fails=True)
    assert re.search(r"Error: Cannot write work/store/.*Free some space", output)
    assert "Traceback" not in output
    assert not list(finished.path.glob("work/store/**/*.partial"))
    assert chunks(finished) == before


def test_reasoning_that_a_template_opened_and_the_budget_cut_is_no_verdict(finished):
    """SmolVLM says yes or no at once, which here is inside the reasoning."""
    template = (
        "User:{{ '<image>' * (messages[0].content | length - 1) }}"
        "{{ messages[0].content[-1].text }}<end_of_utterance>\nAssistant:<think>"
    )
    finished.config["models"] = [QUICK | {"chat_template": template, "thinking_tokens": 1}]
    pairs = finished.results / "pairs.parquet"
    pl.read_parquet(pairs)[:1].write_parquet(pairs)
    before = chunks(finished)
    finished.run(*ASK)
    answers = pl.read_parquet(finished.path / "a.parquet")
    assert answers["text"].str.starts_with("<think>").all()
    assert answers["p_yes"].is_null().all()
    assert pl.read_parquet(list(chunks(finished).keys() - before))["tokens"].list.len().max() == 2


def test_a_job_stops_early_when_its_answers_are_unreadable(finished):
    finished.config["probes"] = {}
    template = (
        "{{ '<image>' * (messages[0].content | length - 1) }}"
        "{{ messages[0].content[-1].text }} Or rather, the background colour is"
    )
    finished.config["models"] = [QUICK | {"chat_template": template}]
    output = finished.run(*ASK, fails=True)
    assert (
        "attribute probe, 100 of the first 100 answers of quick are neither what was asked"
        in output
    )
    assert "'Does this person have a big nose? Answer yes or no.' -> '" in output
    assert 100 <= stored(finished) - TOTAL < 404
    assert "loading" not in finished.run(*ASK, fails=True)
