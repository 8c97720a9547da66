"""A small study in a folder of its own, run with the real `snakemake` and `faceprobe`."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import chdir
from copy import deepcopy
from pathlib import Path

import polars as pl
import yaml
from filelock import FileLock

from faceprobe.commands.init import init
from faceprobe.config.model_entries import catalogue
from faceprobe.core.digests import digest, file_digest, source_digest, visible_files
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.studies import load_study
from faceprobe.workflow.usage import note_usage
from support.locations import CACHE, REPOSITORY
from support.steps import run_step, stale_steps

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
VARIABLES = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

KNOWN_MODELS = [
    {"name": name, "trust_remote_code": entry.get("trust_remote_code", False)}
    for name, entry in catalogue().items()
]

QUESTIONS = """\
id,region,question
nose,nose,Does this person have a big nose?
jaw,jaw,Is the jaw square?
"""


# The real SmolVLM on 128 px images and one token, for tests of the machinery around it.
QUICK = {
    "name": "quick",
    "checkpoint": SMOLVLM,
    "device": "cpu",
    "max_tokens": 1,
    "processor": {
        "do_image_splitting": False,
        "size": {"longest_edge": 128},
        "max_image_size": {"longest_edge": 128},
        "image_seq_len": 4,
    },
    "resources": {"cpus": 1, "memory_gb": 4},
}


def made_once(name, make, *depends_on):
    """A folder in the cache that `make` fills, for all workers and all later runs of pytest."""
    folder = CACHE / "made" / name / digest(*depends_on)[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder.parent}.lock"):
        if not (folder / ".made").exists():
            shutil.rmtree(folder.parent)
            folder.mkdir(parents=True)
            make(folder)
            (folder / ".made").touch()
    return folder


def workflow_digest():
    """Of all that a study of the tests is run by."""
    folders = [REPOSITORY / name for name in ("rules", "profiles", "envs", "tests/support")]
    files = [top / name for top in folders for name in visible_files(top) if "pycache" not in name]
    files += [REPOSITORY / name for name in ("Snakefile", "requirements.txt", "tests/conftest.py")]
    return digest(source_digest(), [file_digest(file) for file in files])


class StudyFolder:
    """Six people, one pair a setup and two questions, in a copy of the workflow."""

    def __init__(self, path, orl, pack):
        self.path = path
        for person in range(1, 7):
            (path / "faces" / f"s{person}").mkdir(parents=True)
            for photo in range(1, 4):
                shutil.copy(orl / f"s{person}" / f"{photo}.pgm", path / "faces" / f"s{person}")
        for name in "rules", "profiles", "envs", "workflow_scripts":
            shutil.copytree(REPOSITORY / name, path / name)
        shutil.copy(REPOSITORY / "Snakefile", path)
        (path / "slurm").symlink_to((REPOSITORY / "slurm").readlink())
        (path / "work").mkdir()
        (CACHE / "envs").mkdir(parents=True, exist_ok=True)
        (path / "work" / "envs").symlink_to(CACHE / "envs")
        (path / "questions.csv").write_text(QUESTIONS)
        self.config = {
            "study": "small",
            "dataset": {"kind": "folders", "root": "faces"},
            "embedding": {
                "pack": str(pack),
                "device": "cpu",
                "resources": {"cpus": 1, "memory_gb": 2},
            },
            "pairs": {"per_setup": 1},
            "probes": {"questions": "questions.csv"},
            "models": [dict(QUICK)],
        }

    @property
    def results(self):
        return self.path / "results" / "small"

    def copy(self, path):
        """With its files' times, so that Snakemake finds the copy as up to date as this one."""
        shutil.copytree(self.path, path, symlinks=True)
        other = deepcopy(self)
        other.path = path
        return other

    def run_once(self, name):
        """A copy of it as it is after a first run, with what that printed as its `output`."""

        def run(folder):
            study = self.copy(folder / "a study")
            (folder / "output.txt").write_text(study.snakemake())

        folder = made_once(name, run, workflow_digest())
        other = deepcopy(self)
        other.path, other.output = folder / "a study", (folder / "output.txt").read_text()
        return other

    def as_laid_out_by_init(self):
        """With only what `faceprobe init` writes, beside the study's own data."""
        for name in "rules", "profiles", "envs", "workflow_scripts":
            shutil.rmtree(self.path / name)
        for name in "Snakefile", "slurm":
            (self.path / name).unlink()
        init(self.path)

    def write_config(self):
        (self.path / "config.yaml").write_text(yaml.safe_dump(self.config))

    def start(self, *command):
        self.write_config()
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.path,
            env=os.environ | VARIABLES | {"PYTHONPATH": str(self.path / "workflow_scripts")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, fails=False):
        process = self.start(*command)
        output, _ = process.communicate(timeout=1500)
        assert bool(process.returncode) == fails, output
        return output

    def snakemake(self, *arguments, fails=False):
        return self.run("snakemake", *arguments, "--cores", "1", fails=fails)

    def ask(self, *models):
        """The workflow as far as these models' answers."""
        names = models or ["quick"]
        return self.snakemake(*(f"results/small/answers/{name}.parquet" for name in names))

    def launch(self):
        self.write_config()
        with chdir(self.path):
            return Launch.of(load_study([]))

    def stale(self):
        with chdir(self.path):
            return stale_steps(self.launch())

    def run_here(self, until=None):
        """Without Snakemake, and in this process. Gives the steps that were stale."""
        with chdir(self.path):
            steps = stale_steps(launch := self.launch())
            launch.register(launch.save())
            note_usage(launch, is_scored="scores" not in steps)
            for step in steps:
                run_step(launch, step)
                if step == until:
                    break
        return steps

    def answers(self, model):
        return pl.read_parquet(self.results / "answers" / f"{model}.parquet")


def full_log(output):
    """Snakemake's own log of a run that printed this. A dry run prints all, and keeps none."""
    if named := re.search(r"^Complete log\(s\): (.*)$", output, re.M):
        return Path(named[1]).read_text()
    assert "Nothing to be done" in output or "This was a dry-run" in output, output
    return output


def jobs(output):
    """How many jobs of each rule a run of Snakemake planned."""
    table = full_log(output).partition("Job stats:")[2].partition("\ntotal")[0]
    return Counter({rule: int(n) for rule, n in re.findall(r"^(\w+) +(\d+)$", table, re.M)})


def ran(output):
    """How many jobs of each rule it finished. After the pairs, it may add some to its plan."""
    return Counter(re.findall(r"^Finished jobid: \d+ \(Rule: (\w+)\)", full_log(output), re.M))


def wait_for(condition, process, seconds=300):
    """Poll until the condition holds, and fail if the process ends first."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result
