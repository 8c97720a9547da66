"""`faceprobe status`."""

from pathlib import Path
from typing import Any

from faceprobe.base import checkpoints
from faceprobe.base.config_files import load_study
from faceprobe.base.models import Model
from faceprobe.base.pair_lists import read_pairs
from faceprobe.commands.options import Configfiles
from faceprobe.inference.asking import Asker
from faceprobe.probes.requests import first_round
from faceprobe.probes.wording import Wording
from faceprobe.wiring import slurm
from faceprobe.wiring.plan import Plan

SIGNS_OF_FAILURE = ("Error: ", "Traceback (most recent call last)", "Stopped by SIGTERM")


def status(configfiles: Configfiles = None) -> None:
    """Show each model's progress, failures and log, for the study of config.yaml."""
    plan = Plan(load_study(configfiles or []))
    finished, queue = plan.finished_models(), slurm.queued_jobs()
    for name, model in plan.models.items():
        print(f"{name}: {'finished' if name in finished else 'unfinished'}, {_stored(plan, model)}")
        for step, log in (
            ("rehearsal", plan.rehearsal_log(name)),
            ("download", plan.fetch_log(name)),
            ("trial", plan.trial_log(name)),
        ):
            if name not in finished and (failure := _failure(log)):
                print(f"  {step} failed: {failure}\n  log: {log}")
        for shard in range(model.shards):
            wildcards = [name, str(shard), str(model.shards)]
            log = plan.ask_log(*wildcards)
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
    if not plan.has_pairs():
        return "waiting for the pairs"
    words = Wording.read(study.probes, model.layout)
    requests = first_round(read_pairs(plan.pairs), words, study.controls)
    pins = plan.model_environments[model.name].pins()
    asker = Asker(model, checkpoints.of_model(model, study.work), pins, study.store, plan.images)
    more = ", not counting the intervention's" if study.controls.intervention else ""
    stored = f"{asker.count_stored(requests):,} of {requests.height:,} answers stored{more}"
    job = asker.store.last_job(asker.key)
    return f"{stored}\n  last job: {_measured(job)}" if job else stored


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
