"""What each rule runs: `faceprobe step LAUNCH RULE STEP ARGUMENTS`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from faceprobe.core.contents import content_digests
from faceprobe.core.errors import UserError, suggestion
from faceprobe.core.files import noting_writes, write_json
from faceprobe.core.progress import note_stage, say
from faceprobe.datasets.pair_lists import images_of
from faceprobe.probes.examples import example_images
from faceprobe.workflow.launch import Launch, naming_the_originals
from faceprobe.workflow.records import note_written
from faceprobe.workflow.staleness import remove_leftovers
from faceprobe.workflow.steps.catalogue import STEPS, contents_of, missing_jobs
from faceprobe.workflow.steps.step import Job
from faceprobe.workflow.usage import note_usage


def list_missing(job: Job, output: str) -> None:
    """Writes which jobs a step's store still needs, for the checkpoint of the same name."""
    jobs = missing_jobs(job)
    work = job.launch.records[job.step.name].store_work
    if jobs and work:
        count = "one job" if len(jobs) == 1 else f"{len(jobs)} jobs"
        say(f"{work.format(model=job.model_name)} in {count}.")
    write_json(Path(output), {"jobs": jobs})


FUNCTIONS: dict[str, Callable[..., None]] = {
    function.__name__: function for step in STEPS for function in (step.run, *step.helpers)
}
FUNCTIONS["list_missing"] = list_missing
# The demo shows these for the slow rules that count no progress of their own.
STAGES = {"fetch_model": "Fetching {}", "score": "Scoring", "report": "Drawing the report"}


def run(launch: Launch, rule: str, step: str, *arguments: str) -> None:
    """Calls a rule's function on a step. If that is the step's own function, it is stamped."""
    for name, known in (rule, list(FUNCTIONS)), (step, list(launch.steps)):
        if name not in known:
            raise UserError(f"This launch has no {name!r}. {suggestion(name, known)}")
    job = Job.of(step, launch)
    work = partial(FUNCTIONS[rule], job, *arguments)
    stage = STAGES.get(rule, "").format(job.model_name)
    if stage:
        note_stage(stage, "started")
    with naming_the_originals(launch.copies):
        if rule == launch.records[step].run.__name__:
            _run_and_stamp(job, work)
        else:
            _run_and_note(job.paths.results, work)
    if stage:
        note_stage(stage, "done", done=True)


def _run_and_stamp(job: Job, work: Callable[[], None]) -> None:
    """Does a step's work, and stamps it unless what it read has changed meanwhile.

    The stamp has the digests of what the step wrote, and not of what it then finds on the disk.
    """
    step, launch = job.step.name, job.launch
    read = _current_inputs(job)
    _require_as_launched(job)
    launch.stamps.clear(step)
    wrote = _run_and_note(job.paths.results, work)
    if step == "scores":  # From now on, the results are those of this launch.
        remove_leftovers(launch)
        note_usage(launch, is_scored=True)
    _require_as_launched(job)
    if _current_inputs(job) != read:
        raise _changed(f"a file in {job.paths.results}")
    launch.stamps.write(step, read, wrote)


def _run_and_note(results: Path, work: Callable[[], None]) -> dict[str, str]:
    """Does the work, and returns the digests of the results that it wrote.

    The ledger gets those digests even if the work fails.
    """
    digests = {}
    with noting_writes() as written:
        try:
            work()
        finally:
            for path, digest in sorted(written.items()):
                if path.is_relative_to(results) and path.exists():
                    digests[path.relative_to(results).as_posix()] = digest
            if digests:
                note_written(results, digests)
    return digests


def _current_inputs(job: Job) -> dict[str, str]:
    """Returns the digests of the files that a step reads. It refuses if any of them is stale."""
    stamps = job.launch.stamps
    if job.step.after and not stamps.current().issuperset(job.step.after):
        raise _changed(f"a file in {job.paths.results}")
    return stamps.inputs(job.step.name)


def _require_as_launched(job: Job) -> None:
    """Refuses if a file, a checkpoint or an image is no longer what the step's key says."""
    launch = job.launch
    step = launch.records[job.step.name]
    now = contents_of(step, job.study, launch.images)
    for what, at_launch in job.step.contents.items():
        if at_launch not in (None, now[what]):
            raise _changed(what)
    if step.opens_images is None:
        return
    if step.opens_images == "all":
        names = list(launch.images)
    else:
        names = [*images_of(job.pairs)["image"], *example_images(job.study)]
    for name, digest in content_digests(job.paths.images, names, job.study.work).items():
        if digest != launch.images.get(name, digest):
            raise _changed(f"the image {name}")


def _changed(what: str) -> UserError:
    return UserError(
        f"Since this run began, {what} has changed. Run again. Nothing that is stored is lost."
    )
