"""What each rule runs: `faceprobe step LAUNCH RULE STEP ARGUMENTS`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from faceprobe.core.atomic import noting_writes
from faceprobe.core.contents import content_digests
from faceprobe.core.errors import UserError, suggestion
from faceprobe.core.progress import note_stage
from faceprobe.datasets.pair_lists import images_of
from faceprobe.probes.examples import example_images
from faceprobe.workflow import filling, steps, summaries
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.keys import contents_of
from faceprobe.workflow.launch import Launch, naming_the_originals
from faceprobe.workflow.ledger import note_written
from faceprobe.workflow.paths import RECORDS

STAMPED: dict[str, Callable[..., None]] = {
    function.__name__: function
    for function in (
        *(steps.gather_vectors, steps.pairs, steps.check_pairs),
        *(steps.gather_edits, steps.gather_cosines, steps.read_out),
        *(steps.rehearse, steps.try_model, steps.gather_answers, steps.import_answers),
        *(summaries.score_model, summaries.score, summaries.report, summaries.contact_sheet),
    )
}
UNSTAMPED: dict[str, Callable[..., None]] = {
    function.__name__: function
    for function in (
        *(filling.fetch_embedder, filling.fetch_model, filling.fetch_landmarks),
        *(filling.list_missing, filling.embed, filling.edit, filling.embed_edits, filling.ask),
        *(filling.fetch_for_looking, filling.look),
        *(summaries.partial, summaries.trial_summary),
    )
}
READ_ANY_IMAGE = ("pairs", "gather_edits")
READ_THE_PAIRS_IMAGES = ("gather_answers", "read_out", "report", "contact_sheet")
# The slow ones that count no progress of their own, as the demo names them.
STAGES = {"fetch_model": "Fetching {}", "score": "Scoring", "report": "Drawing the report"}


def run(launch: Launch, rule: str, step: str, *arguments: str) -> None:
    for name, known in (rule, [*STAMPED, *UNSTAMPED]), (step, list(launch.steps)):
        if name not in known:
            raise UserError(f"This launch has no {name!r}. {suggestion(name, known)}")
    job = Job.of(step, launch)
    given = (job, launch) if rule in ("score", "partial") else (job, *arguments)
    if label := STAGES.get(rule, "").format(job.model_name):
        note_stage(label, "started")
    with naming_the_originals(launch.copies):
        if rule in STAMPED:
            _run_and_stamp(rule, job, launch, partial(STAMPED[rule], *given))
        else:
            _run_and_note(job.paths.results, partial(UNSTAMPED[rule], *given))
    if label:
        note_stage(label, "done", done=True)


def _run_and_stamp(rule: str, job: Job, launch: Launch, function: Callable[[], None]) -> None:
    """The stamp has the digests of what the step wrote, and not of what it finds on the disk."""
    step, stamps = job.step.name, launch.stamps
    read = _current_inputs(job, launch)
    _require_as_launched(rule, job, launch)
    stamps.clear(step)
    wrote = _run_and_note(job.paths.results, function)
    _require_as_launched(rule, job, launch)
    if _current_inputs(job, launch) != read:
        raise _changed(f"a file in {job.paths.results}")
    stamps.write(step, read, wrote)


def _run_and_note(results: Path, function: Callable[[], None]) -> dict[str, str]:
    """Returns the digests of the results that it wrote. The ledger gets them even if it fails."""
    with noting_writes() as written:
        try:
            function()
        finally:
            digests = {
                path.relative_to(results).as_posix(): digest
                for path, digest in sorted(written.items())
                if path.is_relative_to(results) and not path.is_relative_to(results / RECORDS)
                if path.exists()
            }
            if digests:
                note_written(results, digests)
    return digests


def _current_inputs(job: Job, launch: Launch) -> dict[str, str]:
    if job.step.after and not launch.stamps.current().issuperset(job.step.after):
        raise _changed(f"a file in {job.paths.results}")
    return launch.stamps.inputs(job.step.name)


def _require_as_launched(rule: str, job: Job, launch: Launch) -> None:
    """Its results would otherwise be stamped with the key of what it did not read."""
    now = contents_of(job.step.name, job.study, launch.images)
    for what, then in job.step.contents.items():
        if then not in (None, now[what]):
            raise _changed(what)
    if rule in READ_ANY_IMAGE:
        names = list(launch.images)
    elif rule in READ_THE_PAIRS_IMAGES:
        names = [*images_of(job.pairs)["image"], *example_images(job.study)]
    else:
        return
    for name, digest in content_digests(job.paths.images, names, job.study.work).items():
        if digest != launch.images.get(name, digest):
            raise _changed(f"the image {name}")


def _changed(what: str) -> UserError:
    return UserError(
        f"Since this run began, {what} has changed. Run again. Nothing that is stored is lost."
    )
