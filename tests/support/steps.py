"""A launch's steps in this process, each as its rules would run it."""

from faceprobe.workflow import running
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.missing import missing_jobs
from faceprobe.workflow.staleness import remove_stale_stamps

RULES = {
    "vectors": "gather_vectors",
    "checks": "check_pairs",
    "edits": "gather_edits",
    "cosines": "gather_cosines",
    "answers": "gather_answers",
    "inside": "read_out",
    "model_scores": "score_model",
    "scores": "score",
}
ONLY_ON_REQUEST = ("rehearsal", "trial", "contact_sheet")


def run_step(launch, step):
    kind, _, model = step.partition("/")
    if model in launch.study.answered and kind == "answers":
        return running.run(launch, "import_answers", step)
    if kind in ("vectors", "edits", "cosines", "answers", "inside"):
        for job in missing_jobs(Job.of(step, launch)):
            rule, *wildcards = job.replace("-of-", "/").split("/")
            running.run(launch, rule, step, *(wildcards[1:] if model else wildcards[:-1]))
    return running.run(launch, RULES.get(kind, kind), step)


def stale_steps(launch):
    """Those that a run of `all` would do."""
    current = remove_stale_stamps(launch)
    wanted = (step for step in launch.steps if step.partition("/")[0] not in ONLY_ON_REQUEST)
    return [step for step in wanted if step not in current]
