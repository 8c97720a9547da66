"""`faceprobe status`."""

from pathlib import Path
from typing import Any

from faceprobe.config.study import Study
from faceprobe.inference.finetunes import of_model_offline
from faceprobe.probes.catalogue import switched_on
from faceprobe.tables.schemas import PLAIN
from faceprobe.workflow import slurm
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.paths import shard_name

SIGNS_OF_FAILURE = ("Error: ", "Traceback (most recent call last)", "Stopped by SIG")


def status(study: Study) -> None:
    launch = Launch.of(study, online=False)
    current, queue = launch.stamps.current(), slurm.queued_jobs()
    for entry in launch.study.models:
        name, finished = entry.name, f"answers/{entry.name}" in current
        state = f"{name}: {'finished' if finished else 'unfinished'}"
        if name in study.answered:
            print(f"{state}, from {study.answered[name].answers}")
            continue
        job = Job.of(f"answers/{name}", launch)
        print(f"{state}, {_stored(job, current)}")
        if not finished:
            _show_preparations(name, launch)
        _show_shards(job, finished, queue)
        if name in launch.study.looked_inside:
            _show_look(name, launch, f"inside/{name}" in current, queue)


def _show_preparations(name: str, launch: Launch) -> None:
    paths, steps = launch.paths, launch.steps
    for what, log in (
        ("rehearsal", paths.log("rehearse", name, steps[f"rehearsal/{name}"].key)),
        ("download", paths.log("fetch_model", name)),
        ("trial", paths.log("trial", name, steps[f"trial/{name}"].key)),
    ):
        if failure := _failure(log):
            print(f"  {what} failed: {failure}\n  log: {log}")


def _show_look(name: str, launch: Launch, finished: bool, queue: dict[str, str]) -> None:
    state = "finished" if finished else slurm.state_of("look", [name], queue) or "unfinished"
    print(f"  looking inside: {state}")
    for log in (launch.paths.log(rule, name) for rule in ("fetch_for_looking", "look")):
        if not finished and (failure := _failure(log)):
            print(f"  failed: {failure}\n  log: {log}")


def _show_shards(job: Job, finished: bool, queue: dict[str, str]) -> None:
    name, shards = job.model_name, job.model.shards
    for shard in range(shards):
        wildcards = [name, str(shard), str(shards)]
        log = job.paths.log("ask", name, shard_name(shard, shards))
        if state := slurm.state_of("ask", wildcards, queue):
            print(f"  {state}")
        elif not finished and (failure := _failure(log)):
            print(f"  failed: {failure}")
        if causes := list(filter(None, slurm.failure_causes("ask", wildcards))):
            print(f"  ended by SLURM before: {', '.join(reversed(causes))}")
        if log.exists():
            print(f"  log: {log}")


def _stored(step: Job, current: set[str]) -> str:
    study, model = step.study, step.model
    if not of_model_offline(model, study.work):
        return "not downloaded yet"
    if "pairs" not in current:
        return "waiting for the pairs"
    if not current.issuperset(step.step.after):
        return "waiting for the edited images"
    store = step.answer_store()
    job, (answers, missing) = store.job, store.so_far()
    lookup = job.lookup()
    later = [probe.name for probe in switched_on(study.controls) if probe.second_round]
    reasoned = [each.name for each in job.settings if each.condition.reason_first]
    verdicts = answers.filter(~PLAIN, probe="identity")["condition"]
    begun = answers["probe"].is_in(later).any() or verdicts.is_in(reasoned).any()
    uncounted = (later or reasoned) and missing and not begun
    stored = f"{answers.height:,} of {answers.height + missing:,} answers stored"
    stored += ", and more may follow in a second round" if uncounted else ""
    if job.settings:
        counts = (f"{each.name} {(verdicts == each.name).sum():,}" for each in job.settings)
        stored += f"\n  verdicts under its conditions: {', '.join(counts)}"
    last = lookup.store.last_job(lookup.key)
    return f"{stored}\n  last job: {_measured(last)}" if last else stored


def _measured(job: dict[str, Any]) -> str:
    """A server's has no path and no memory."""
    test, pace = job["self_test"], job["answers_per_second"]
    memory, gpu = job.get("peak_memory_gb"), job.get("gpu_memory_gb")
    parts = [
        f"self-test {test['result']}",
        test.get("path") and f"{test['path']} path",
        f"loaded in {job['load_seconds']:.0f} s",
        pace and f"{pace:g} answers a second",
        memory and f"{memory:.1f} GB of memory",
        gpu and f"{gpu:.1f} GB on {job['device']}",
    ]
    return ", ".join(filter(None, parts))


def _failure(log: Path) -> str | None:
    """faceprobe's own message, or else the last line of a traceback."""
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    for line in reversed(lines):
        if line.startswith(SIGNS_OF_FAILURE):
            return lines[-1] if line.startswith("Traceback") else line.removeprefix("Error: ")
    return None
