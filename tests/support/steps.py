"""A launch's steps in this process, each as its rules would run it."""

from faceprobe.workflow import runner
from faceprobe.workflow.staleness import remove_stale_stamps
from faceprobe.workflow.steps.catalogue import missing_jobs
from faceprobe.workflow.steps.step import Job

ONLY_ON_REQUEST = ("rehearsal", "trial", "contact_sheet")


def run_step(launch, step):
    record = launch.records[step]
    if record.store_work:
        for job in missing_jobs(Job.of(step, launch)):
            rule, *wildcards = job.replace("-of-", "/").split("/")
            runner.run(launch, rule, step, *(wildcards[1:] if record.models else wildcards[:-1]))
    runner.run(launch, record.run.__name__, step)


def stale_steps(launch):
    """Those that a run of `all` would do."""
    current = remove_stale_stamps(launch)
    wanted = (step for step in launch.steps if step.partition("/")[0] not in ONLY_ON_REQUEST)
    return [step for step in wanted if step not in current]
