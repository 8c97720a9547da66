"""`snakemake --profile slurm` on a real SLURM, whose node cannot reach the network."""

import asyncio
import json
import re
import signal
import sys
from types import SimpleNamespace

import polars as pl
import pytest
import snakemake.api  # noqa: F401 - without it, the imports of `patches` run in a circle
import snakemake_executor_plugin_slurm as plugin

from faceprobe.config.cluster import Cluster, Resources
from faceprobe.core.locations import PACKAGE
from faceprobe.workflow import patches, slurm
from support.cluster import running_cluster
from support.study import QUICK, VARIABLES, wait_for

SNAKEMAKE = ("snakemake", "--profile", "slurm")
ONE_GPU = {"gpus": 1, "cpus": 1}


@pytest.fixture
def cluster(tmp_path_factory, study, request):
    kind = getattr(request, "param", None)
    if kind == "init":
        study.as_laid_out_by_init()
    study.config["cluster"] = {"partition": "gpus", "gpu_type": "dummy-80gb"}
    profile = study.path / "profiles/slurm/config.yaml"
    profile.write_text(profile.read_text().replace("status-checks: 30", "status-checks: 2"))
    with running_cluster(
        tmp_path_factory.mktemp("slurm"), 2 if kind == "forgetful" else 3600
    ) as cluster:
        yield cluster


def asks(cluster):
    return [job for job in cluster.jobs() if job["Comment"].startswith("rule_ask")]


@pytest.mark.slurm
def test_a_cancelled_job_is_retried_and_a_new_model_is_one_more_job(study, cluster, tmp_path):
    login_node = cluster.inside(study.path)
    resources = ONE_GPU | {"minutes": 120, "memory_gb": 6}
    study.config["models"] = [QUICK | {"resources": resources}]
    questions = pl.read_csv(PACKAGE / "probes/questions.csv")  # Enough for several batches.
    questions.write_csv(study.path / "questions.csv")
    study.config["embedding"]["resources"]["gpus"] = 1
    undisturbed = study.copy(tmp_path / "undisturbed")
    undisturbed.ask()
    study.snakemake("fetch")

    run = study.start(*login_node, *SNAKEMAKE)
    wait_for(lambda: list(study.path.glob("work/store/*/*.parquet")), run)
    [first] = asks(cluster)
    cluster.output("scancel", first["JobId"])
    wait_for(lambda: len(asks(cluster)) == 2, run)
    status = study.run(*login_node, "faceprobe", "status")
    output, _ = run.communicate(timeout=600)
    assert run.returncode == 0, output

    assert f"as job {asks(cluster)[1]['JobId']}\n  ended by SLURM before: cancelled" in status
    assert [job["JobState"] for job in cluster.jobs()] == ["COMPLETED", "CANCELLED", "COMPLETED"]
    for job in cluster.jobs():
        assert (job["TresPerJob"], job["Partition"]) == ("gres:gpu:dummy-80gb:1", "gpus")
    assert {(job["TimeLimit"], job["MinMemoryNode"]) for job in asks(cluster)} == {
        ("02:00:00", "6G")
    }
    answers, expected = study.answers("quick"), undisturbed.answers("quick")
    assert answers["item", "question", "text"].equals(expected["item", "question", "text"])
    assert answers["p_yes"].to_list() == pytest.approx(expected["p_yes"].to_list(), abs=1e-4)
    assert pl.read_parquet(study.path / "work/store/*/*.parquet").height == answers.height == 404
    assert " 404 of 404 answers" not in (study.results / "logs/ask/quick/0-of-1.log").read_text()

    larger = {"name": "larger", "max_tokens": 2, "resources": resources | {"gpus": 2, "cpus": 3}}
    study.config["models"].append(QUICK | larger)
    study.config["probes"] = {"attributes": False}
    study.snakemake("fetch")
    output = study.run(*login_node, *SNAKEMAKE)
    [added] = cluster.jobs()[3:]
    assert added["Comment"] == "rule_ask_wildcards_larger_0_1"
    assert (added["TresPerJob"], added["NumNodes"], added["NumCPUs"]) == (
        "gres:gpu:dummy-80gb:2",
        "1",
        "3",
    )
    assert "larger" in output.partition("Table 1")[2]


@pytest.mark.slurm
@pytest.mark.parametrize("cluster", ["init"], indirect=True)
def test_shards_run_side_by_side_and_one_that_ran_out_of_time_gets_twice_as_much(study, cluster):
    """As laid out by `init`, and with a space in the path of Python."""
    (venv := study.path.parent / "a venv").symlink_to(sys.prefix)
    study.config["models"] = [
        QUICK | {"shards": 2, "resources": ONE_GPU | {"minutes": 30, "memory_gb": 4}}
    ]
    study.snakemake("fetch", "pairs")
    (study.path / "more.yaml").write_text("scoring: {tau_same: 0.7}")
    snakemake = venv / "bin/python", "-m", *SNAKEMAKE, "--configfile", "more.yaml"
    run = study.start(*cluster.inside(study.path), *snakemake)
    wait_for(lambda: [job["JobState"] for job in asks(cluster)] == ["RUNNING"] * 2, run)
    [held] = [job["JobId"] for job in asks(cluster) if job["Comment"].endswith("quick_0_2")]
    # The retry must not care what has become of these.
    (study.path / "config.yaml").write_text("models: [")
    (study.path / "questions.csv").unlink()
    (study.path / "more.yaml").unlink()
    # SLURM looks for jobs past their limit twice a minute, so the job is held until it has.
    wait_for((study.results / "logs/ask/quick/0-of-2.log").exists, run)
    cluster.output("scancel", "--signal=STOP", held)
    cluster.output("scontrol", "update", f"JobId={held}", "EndTime=now+2")
    output, _ = run.communicate(timeout=600)
    assert run.returncode == 0, output
    *first, retry = asks(cluster)
    assert sorted(job["JobState"] for job in first) == ["COMPLETED", "TIMEOUT"]
    assert (retry["TimeLimit"], retry["MinMemoryNode"]) == ("01:00:00", "4G")

    # A failed job's log is kept, and may name an image.
    assert list(study.path.glob(".snakemake/slurm_logs/**/*.log"))
    study.run("faceprobe", "forget", "s1/1.pgm", "--yes")
    assert not list(study.path.glob(".snakemake/*log*/**/*.log"))


@pytest.mark.slurm
def test_check_names_a_job_that_slurm_would_refuse(study, cluster, tmp_path):
    (study.path / "checkpoint").mkdir()
    for name in "config.json", "tokenizer_config.json", "preprocessor_config.json":
        (study.path / "checkpoint" / name).write_text("{}")
    model = {"checkpoint": "checkpoint", "resources": ONE_GPU | {"memory_gb": 4}}
    typo = {"name": "typo", "resources": model["resources"] | {"partition": "gups"}}
    study.config["models"] = [model, model | typo]
    output = study.run(*cluster.inside(study.path), "faceprobe", "check", fails=True)
    assert "ok      job checkpoint" in output
    assert "invalid partition specified: gups" in output
    assert "1 of 9 checks failed" in output
    assert not cluster.jobs()

    # This sbatch takes any account, and the plugin only those that sacctmgr lists.
    (sacctmgr := tmp_path / "sacctmgr").write_text("#!/bin/sh\necho another-lab\n")
    sacctmgr.chmod(0o755)
    study.config["cluster"]["account"] = "lab"
    listed = "env", f"PATH={tmp_path}:{VARIABLES['PATH']}"
    output = study.run(*cluster.inside(study.path), *listed, "faceprobe", "check", fails=True)
    assert "FAILED  job checkpoint: Snakemake's SLURM plugin refuses the account lab" in output


@pytest.mark.slurm
def test_edits_are_jobs_without_a_gpu(study, cluster):
    study.config["conditions"] = {"hidden": {"image": {"hide": "eyes"}}}
    study.config["editing"] = {"shards": 2, "resources": {"cpus": 1, "memory_gb": 2}}
    study.run_here(until="pairs")
    study.run(*cluster.inside(study.path), *SNAKEMAKE, "results/small/edits.parquet")
    jobs = sorted(
        (job["Comment"], job["JobState"], job.get("TresPerJob")) for job in cluster.jobs()
    )
    assert jobs == [(f"rule_edit_wildcards_{shard}_2", "COMPLETED", None) for shard in "01"]
    assert pl.read_parquet(study.results / "edits.parquet")["file"].count() == 8


@pytest.mark.slurm
@pytest.mark.parametrize("cluster", ["forgetful"], indirect=True)
def test_jobs_that_slurm_forgets_between_two_polls_are_judged_by_their_outputs(study, cluster):
    study.config["conditions"] = {"grey": {"image": {"greyscale": True}}}
    study.config["editing"] = {"shards": 2, "resources": {"cpus": 1}}
    study.run_here(until="pairs")
    target = "--latency-wait=2", "results/small/edits.parquet"
    run = study.start(*cluster.inside(study.path), *SNAKEMAKE, *target)
    wait_for(lambda: len(cluster.jobs()) == 2, run)
    run.send_signal(signal.SIGSTOP)
    cancelled = cluster.jobs()[1]["JobId"]
    cluster.output("scancel", cancelled)
    wait_for(lambda: not cluster.jobs(), run)
    run.send_signal(signal.SIGCONT)
    output, _ = run.communicate(timeout=300)
    assert run.returncode == 0, output
    assert output.count("has been submitted with SLURM jobid") == 3
    assert "guess" not in output
    assert pl.read_parquet(study.results / "edits.parquet")["file"].count() == 8


@pytest.mark.slurm
def test_a_trial_is_one_short_job_a_model_and_keeps_no_answer(study, cluster):
    study.snakemake("fetch")
    in_an_allocation = "env", "SLURM_JOB_ID=999"  # There the plugin clears SLURM's variables.
    output = study.run(*cluster.inside(study.path), *in_an_allocation, *SNAKEMAKE, "trial")
    [job] = cluster.jobs()
    assert f"has been submitted with SLURM jobid {job['JobId']} (log: " in output
    assert job["Comment"].startswith("rule_try_model_wildcards_quick_")
    assert job["TimeLimit"] == "00:20:00"
    assert re.search(r"^quick +poor +fast +cpu", output, re.M)
    assert json.loads((study.results / "trial/quick.json").read_text())["answers"] == 5
    assert not (study.path / "work/store").exists()


def test_the_wait_between_polls_does_not_grow(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    monkeypatch.setattr(plugin.Executor, "sleep", plugin.Executor.sleep)  # To undo the patch.
    patches.poll_steadily()
    executor = object.__new__(plugin.Executor)
    executor.workflow = SimpleNamespace(
        executor_settings=SimpleNamespace(init_seconds_before_status_checks=30)
    )
    executor.next_seconds_between_status_checks = 180  # As after 25 minutes of one job.
    asyncio.run(executor.sleep())
    assert waits == [30]


@pytest.mark.parametrize(
    ("logs", "expected"),
    [
        (["slurmstepd: error: Detected 1 oom_kill event in StepId=7.0."], (60, 2048)),
        (["slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.batch."], (60, 2048)),
        (
            ["*** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO TIME LIMIT ***"] * 2,
            (240, 1024),
        ),
        (["*** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO PREEMPTION ***"], (60, 1024)),
        (["torch.OutOfMemoryError: CUDA out of memory."], (60, 1024)),
    ],
)
def test_a_retry_grows_only_what_ran_out(tmp_path, monkeypatch, logs, expected):
    monkeypatch.setattr(slurm, "LOGS", tmp_path)
    (tmp_path / "rule_ask" / "m").mkdir(parents=True)
    for job, text in enumerate(logs):
        (tmp_path / "rule_ask" / "m" / f"{job}.log").write_text(text)
    first = slurm.Allocation.of(Resources(minutes=60, memory_gb=1), "cuda", Cluster())
    assert first.for_attempt(1, "ask", ["m"]) == first
    retry = first.for_attempt(len(logs) + 1, "ask", ["m"])
    assert (retry.minutes, retry.memory_mb) == expected
