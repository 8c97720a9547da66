# The plan decides what is stale, from the records beside the results: see docs/architecture.md.
from faceprobe.core.progress import say

# These keep no record. Each runs whenever a stale step needs it, and skips what is already there.
ERRANDS = ["manifest", "fetch_embedder", "fetch_model", "embed", "ask", "ask_server", "partial"]


def whole_graph():
    return patches.wants_the_whole_graph(workflow)


def if_stale(step, inputs):
    """A step that is up to date has no inputs, so it needs no weights, network or file times.

    `step` and `inputs` may each be a function, of the job's wildcards by name.
    """

    def chosen(wildcards):
        which = step(**wildcards) if callable(step) else step
        if not (plan and (plan.is_stale(which) or whole_graph())):
            return []
        return inputs(**wildcards) if callable(inputs) else inputs

    return chosen


def outputs(step):
    """Its last good files stay if it fails."""
    return [*map(kept, step.files), step.record]


def kept(path):
    output = path if path.suffix else directory(path)
    return update(output) if "{" in str(path) or path.exists() else output


def files_of(*steps):
    return [path for step in steps for path in [*step.files, step.record]]


def show_new_tables():
    """Print the tables if this run made them. Older ones may be of another config."""
    ran = {job.rule.name for job in workflow.dag.finished_jobs}
    for name, folder in ("score", paths.results), ("partial", paths.results / "partial"):
        if name in ran:
            tables = (folder / "tables" / "summary.txt").read_text(encoding="utf-8")
            say(f"\n{tables}\nThe results are in {folder}.")
    if "report" in ran:
        say(f"Open {paths.results / 'report.html'} for the evidence and the pairs.")
