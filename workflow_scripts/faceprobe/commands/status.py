"""`faceprobe status`, which shows each model's progress, failures and logs."""

from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.config.study import Study
from faceprobe.inference.finetunes import of_model_offline
from faceprobe.probes.catalogue import switched_on
from faceprobe.stages.model_answers import AnswerStore
from faceprobe.tables.schemas import PLAIN
from faceprobe.workflow import slurm
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.paths import shard_name
from faceprobe.workflow.steps.step import Job

SIGNS_OF_FAILURE = ("Error: ", "Traceback (most recent call last)", "Stopped by SIG")


def status(study: Study) -> None:
    """Prints how far each of the study's models has come, with its jobs and their failures."""
    launch = Launch.of(study, online=False)
    finished_steps = launch.stamps.current()
    queue = slurm.queued_jobs()
    for model in launch.study.models:
        name = model.name
        is_finished = f"answers/{name}" in finished_steps
        heading = f"{name}: {'finished' if is_finished else 'unfinished'}"
        if name in study.answered:
            print(f"{heading}, from {study.answered[name].answers}")
            continue
        job = Job.of(f"answers/{name}", launch)
        print(f"{heading}, {_describe_progress(job, finished_steps)}")
        if not is_finished:
            _print_failed_preparations(name, launch)
        _print_shards(job, is_finished, queue)
        if name in launch.study.looked_inside:
            _print_probing(name, launch, f"inside/{name}" in finished_steps, queue)


def _print_failed_preparations(model_name: str, launch: Launch) -> None:
    """Prints the error and the log of the model's rehearsal, download and trial, if they failed."""
    paths = launch.paths
    logs = {
        "rehearsal": paths.log("rehearse", model_name, launch.steps[f"rehearsal/{model_name}"].key),
        "download": paths.log("fetch_model", model_name),
        "trial": paths.log("trial", model_name, launch.steps[f"trial/{model_name}"].key),
    }
    for preparation, log in logs.items():
        error = _last_error(log)
        if error:
            print(f"  {preparation} failed: {error}\n  log: {log}")


def _print_probing(
    model_name: str, launch: Launch, is_finished: bool, queue: dict[str, str]
) -> None:
    """Prints the state of the job that probes the model's layers, and any error in its logs."""
    if is_finished:
        print("  looking inside: finished")
        return
    print(f"  looking inside: {slurm.state_of('look', [model_name], queue) or 'unfinished'}")
    for rule in ("fetch_for_looking", "look"):
        log = launch.paths.log(rule, model_name)
        error = _last_error(log)
        if error:
            print(f"  failed: {error}\n  log: {log}")


def _print_shards(job: Job, is_finished: bool, queue: dict[str, str]) -> None:
    """Prints, for each shard that asks the model, its state in SLURM or its error, and its log."""
    shard_count = job.model.shards
    for shard in range(shard_count):
        wildcards = [job.model_name, str(shard), str(shard_count)]
        log = job.paths.log("ask", job.model_name, shard_name(shard, shard_count))
        slurm_state = slurm.state_of("ask", wildcards, queue)
        if slurm_state:
            print(f"  {slurm_state}")
        elif not is_finished and (error := _last_error(log)):
            print(f"  failed: {error}")
        causes = [cause for cause in slurm.failure_causes("ask", wildcards) if cause]
        if causes:
            print(f"  ended by SLURM before: {', '.join(reversed(causes))}")
        if log.exists():
            print(f"  log: {log}")


def _describe_progress(job: Job, finished_steps: set[str]) -> str:
    """Says what the job's model is waiting for, or else how many of its answers are stored."""
    if not of_model_offline(job.model, job.study.work):
        return "not downloaded yet"
    if "pairs" not in finished_steps:
        return "waiting for the pairs"
    if not finished_steps.issuperset(job.step.after):
        return "waiting for the edited images"
    return _describe_stored_answers(job.answer_store(), job.study)


def _describe_stored_answers(store: AnswerStore, study: Study) -> str:
    """Says how many answers are stored, in all and by condition, and how the last job went."""
    answers, missing_count = store.so_far()
    text = f"{answers.height:,} of {answers.height + missing_count:,} answers stored"
    verdicts = answers.filter(~PLAIN, probe="identity")  # These are the ones under a condition.
    conditions = store.job.settings

    # The requests of a second round depend on the first answers, so they cannot be counted early.
    second_round_probes = [
        probe.name for probe in switched_on(study.controls) if probe.second_round
    ]
    second_round_conditions = [
        resolved.name for resolved in conditions if resolved.condition.reason_first
    ]
    has_second_round = bool(second_round_probes or second_round_conditions)
    second_round_has_begun = (
        answers["probe"].is_in(second_round_probes).any()
        or verdicts["condition"].is_in(second_round_conditions).any()
    )
    if missing_count and has_second_round and not second_round_has_begun:
        text += ", and more may follow in a second round"

    if conditions:
        counts = _count_by_condition(verdicts, [resolved.name for resolved in conditions])
        text += f"\n  verdicts under its conditions: {counts}"
    lookup = store.job.lookup()
    last_job = lookup.store.last_job(lookup.key)
    if last_job:
        text += f"\n  last job: {_describe_job(last_job)}"
    return text


def _count_by_condition(verdicts: pl.DataFrame, condition_names: list[str]) -> str:
    """Lists each condition with its number of verdicts, as in "blur 40, negative 12"."""
    counts = [f"{name} {(verdicts['condition'] == name).sum():,}" for name in condition_names]
    return ", ".join(counts)


def _describe_job(record: dict[str, Any]) -> str:
    """Says in one line how a past job's self-test went, how fast it was, and its use of memory.

    The record of a job that asked a server has no inference path and no memory.
    """
    self_test = record["self_test"]
    parts = [f"self-test {self_test['result']}"]
    if self_test.get("path"):
        parts.append(f"{self_test['path']} path")
    parts.append(f"loaded in {record['load_seconds']:.0f} s")
    if record["answers_per_second"]:
        parts.append(f"{record['answers_per_second']:g} answers a second")
    if record.get("peak_memory_gb"):
        parts.append(f"{record['peak_memory_gb']:.1f} GB of memory")
    if record.get("gpu_memory_gb"):
        parts.append(f"{record['gpu_memory_gb']:.1f} GB on {record['device']}")
    return ", ".join(parts)


def _last_error(log: Path) -> str | None:
    """Returns the last error in a job's log, or None if it has none or does not exist.

    The error is faceprobe's own message, or the log's last line if a traceback came last.
    """
    if not log.exists():
        return None
    lines = log.read_text(errors="replace").strip().splitlines()
    for line in reversed(lines):
        if line.startswith(SIGNS_OF_FAILURE):
            return lines[-1] if line.startswith("Traceback") else line.removeprefix("Error: ")
    return None
