"""`faceprobe status`."""

from pathlib import Path
from typing import Any

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.inference import checkpoints
from faceprobe.probes.catalogue import switched_on
from faceprobe.stages import asking
from faceprobe.tables.schemas import PLAIN
from faceprobe.workflow import slurm
from faceprobe.workflow.plan import Plan, resolved

SIGNS_OF_FAILURE = ("Error: ", "Traceback (most recent call last)", "Stopped by SIG")


def status(study: Study) -> None:
    plan = Plan(resolved(study))
    finished, queue = plan.finished_models(), slurm.queued_jobs()
    for name, entry in study.answered.items():
        print(f"{name}: {'finished' if name in finished else 'unfinished'}, from {entry.answers}")
    for name, model in plan.models.items():
        print(f"{name}: {'finished' if name in finished else 'unfinished'}, {_stored(plan, model)}")
        for step, log in (
            ("rehearsal", plan.paths.log("rehearse", name)),
            ("download", plan.paths.log("fetch_model", name)),
            ("trial", plan.paths.log("trial", name)),
        ):
            if name not in finished and (failure := _failure(log)):
                print(f"  {step} failed: {failure}\n  log: {log}")
        for shard in range(model.shards):
            wildcards = [name, str(shard), str(model.shards)]
            log = plan.paths.ask_log(*wildcards)
            if state := queue.get(slurm.job_comment("ask", wildcards)):
                print(f"  {state}")
            elif name not in finished and (failure := _failure(log)):
                print(f"  failed: {failure}")
            if causes := list(filter(None, slurm.failure_causes("ask", wildcards))):
                print(f"  ended by SLURM before: {', '.join(reversed(causes))}")
            if log.exists():
                print(f"  log: {log}")


def _stored(plan: Plan, model: Model) -> str:
    study = plan.study
    if not (model.server or checkpoints.recorded(model.checkpoint, model.revision, study.work)):
        return "not downloaded yet"
    if plan.is_stale(plan.paths.pairs):
        return "waiting for the pairs"
    if plan.awaits_stimuli:
        return "waiting for the edited images"
    job = plan.job(model, read_pairs(plan.paths.pairs_file))
    (answers, missing), lookup = asking.stored(job), job.lookup()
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
    test, pace, gpu = job["self_test"], job["answers_per_second"], job["gpu_memory_gb"]
    parts = [
        f"self-test {test['result']}, {test['path']} path",
        f"loaded in {job['load_seconds']:.0f} s",
        pace and f"{pace:g} answers a second",
        f"{job['peak_memory_gb']:.1f} GB of memory",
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
