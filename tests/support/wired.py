"""A study with given vectors and a stub server, which takes seconds from start to end."""

from contextlib import chdir

import numpy as np

from faceprobe.core.digests import digest
from faceprobe.workflow import running
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.missing import missing_jobs
from faceprobe.workflow.staleness import current_steps
from faceprobe.workflow.studies import load_study
from support.stub_server import completion
from support.study import StudyFolder

RULES = {
    "vectors": "gather_vectors",
    "checks": "check_pairs",
    "edits": "edit",
    "cosines": "gather_cosines",
    "answers": "gather_answers",
    "model_scores": "score_model",
    "scores": "score",
}
ONLY_ON_REQUEST = ("rehearsal", "trial", "contact_sheet")


def replies(_, request):
    """They depend on the model, the pixels and the words, and on nothing else."""
    mark = digest(request["model"], request["messages"])
    return completion(f"{'Yes' if int(mark, 16) % 2 else 'No'}, they look like {mark[:8]}.")


class WiredStudy(StudyFolder):
    def __init__(self, path, orl, pack):
        super().__init__(path, orl, pack)
        images = [f"s{person}/{photo}.pgm" for person in range(1, 7) for photo in range(1, 4)]
        rows = "".join(f"{image},{image[:2]},{int(image[1]) % 2}\n" for image in images)
        (path / "images.csv").write_text(f"image,identity,odd\n{rows}")
        random = np.random.default_rng(0)
        people = random.normal(size=(6, 16)).repeat(3, axis=0)
        np.save(path / "vectors.npy", people + 0.3 * random.normal(size=people.shape))
        self.pack = pack
        self.config |= {
            "dataset": {"kind": "manifest", "manifest": "images.csv", "root": "faces"},
            "embedding": {"vectors": "vectors.npy"},
            "audit": {"copy_above": 1},
        }

    def ask_at(self, server):
        """The store knows the server by its name, and so at any port."""
        self.url = server.url
        self.config["models"] = [self.served("eye")]

    def served(self, name):
        return {"checkpoint": name, "server": {"url": self.url, "name": "stub"}}

    def launch(self):
        self.write_config()
        with chdir(self.path):
            return Launch.of(load_study([]))

    def stale(self):
        """The steps that a run of `all` would do."""
        launch = self.launch()
        with chdir(self.path):
            return [s for s in _of_all(launch) if s not in current_steps(launch)]

    def run_here(self, until=None):
        """Each job as its rule would run it, in this process. It needs the workers here too."""
        launch, steps = self.launch(), self.stale()
        with chdir(self.path):
            launch.stamps.remove_all_but(current_steps(launch))
            for step in steps:
                run_step(launch, step)
                if step == until:
                    break
        return steps


def run_step(launch, step):
    kind, _, model = step.partition("/")
    if model in launch.study.answered and kind == "answers":
        return running.run(launch, "import_answers", step)
    if kind in ("vectors", "cosines", "answers"):
        for job in missing_jobs(Job.of(step, launch)):
            rule, *wildcards = job.replace("-of-", "/").split("/")
            running.run(launch, rule, step, *(wildcards[1:] if rule == "ask" else wildcards[:2]))
    return running.run(launch, RULES.get(kind, kind), step)


def _of_all(launch):
    return [step for step in launch.steps if step.partition("/")[0] not in ONLY_ON_REQUEST]


def results_of(study):
    """The content of every file that a reader would take from it."""
    files = (path for path in study.results.rglob("[!.]*") if path.is_file())
    named = {path.relative_to(study.results).as_posix(): path for path in files}
    of_the_run = ("logs/", "benchmarks/", "made_from/")
    return {
        name: path.read_bytes() for name, path in named.items() if not name.startswith(of_the_run)
    }
