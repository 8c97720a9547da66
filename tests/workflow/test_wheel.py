"""The built wheel, installed and run under paths with spaces, away from the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import polars as pl
import pytest
import yaml

from faceprobe.core.digests import stat_digest
from faceprobe.core.packages import run_uv
from support.locations import CACHE, REPOSITORY
from support.manual import page, steps_of
from support.study import QUICK, jobs

# The words of SLURM 22.05. With this in its place, no cluster of the machine's own is consulted.
SBATCH_WITHOUT_A_CLUSTER = """\
#!/bin/sh
echo "sbatch: fatal: Could not establish a configuration source" >&2
exit 1
"""
FEW_PAIRS = {"per_setup": 1, "ordinary": 2}


@pytest.mark.wheel
def test_the_installed_wheel_runs_the_tutorial_and_the_demo(tmp_path, orl, pack, monkeypatch):
    (CACHE / "envs").mkdir(parents=True, exist_ok=True)
    venv, elsewhere = tmp_path / "a venv", tmp_path / "a folder"
    run_uv("build", "--wheel", "--out-dir", tmp_path, REPOSITORY, purpose="build")
    run_uv("venv", "--python", os.path.realpath(sys.executable), venv, purpose="make a venv")
    run_uv(
        *("pip", "install", "--compile-bytecode", "--python", venv, *tmp_path.glob("*.whl")),
        *("--directory", REPOSITORY, "--constraints", "requirements.txt"),
        purpose="install",
    )
    [package] = venv.glob("lib/*/site-packages/faceprobe")
    installed = stat_digest(package)

    def run(command, *arguments, cwd=elsewhere):
        line = [venv / "bin" / command, *arguments]
        result = subprocess.run(
            line, cwd=cwd, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert result.returncode == 0, result.stdout
        return result.stdout

    (elsewhere / "work").mkdir(parents=True)
    (elsewhere / "work" / "envs").symlink_to(CACHE / "envs")
    (elsewhere / "config.yaml").write_text("of: another program")
    (sbatch := tmp_path / "sbatch").write_text(SBATCH_WITHOUT_A_CLUSTER)
    sbatch.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    study, printed = follow_the_tutorial(run, elsewhere, orl, pack)
    manual = package.resolve() / "_workflow" / "docs"
    assert str(manual) in printed["faceprobe init my-study"]
    assert (manual / "tutorial.md").is_file()
    assert_what_the_tutorial_promises(study, printed)

    small = {"embedding": {"pack": str(pack)}}
    (study / "unstarted.yaml").write_text(yaml.safe_dump(small | {"work": "unused"}))
    overlays = "--configfile", "studies/demo.yaml", "unstarted.yaml"
    output = run("snakemake", "--dry-run", "--profile", "slurm", *overlays, cwd=study)
    assert jobs(output).keys() >= {"embed", "ask", "report"}

    # With the tutorial's pairs and questions, so that the demo finds its answers stored.
    small |= {"probes": {"questions": str(study / "questions.csv")}, "models": [QUICK]}
    small["pairs"] = FEW_PAIRS | {"ready_made": None, "match": []}
    (elsewhere / "small.yaml").write_text(yaml.safe_dump(small))
    stages, ending = run("faceprobe", "demo", "--configfile", "small.yaml").split("\nScorecard\n")
    assert not (elsewhere / "results/demo/logs/ask").exists()
    assert "Auditing pairs: 8 done in" in stages
    assert len(stages.splitlines()) < 20
    assert len(ending.splitlines()) < 24
    assert "\n  Biased: " in ending
    assert "Sees is undecided for quick." in " ".join(ending.split("\n\n")[-2].split())
    assert "results/demo/report.html" in ending.splitlines()[-1]
    assert "Pair explorer" in (elsewhere / "results/demo/report.html").read_text()

    version = "import faceprobe, importlib.metadata as m; print(m.version('faceprobe'))"
    assert run("faceprobe", "--version") == f"faceprobe {run('python', '-c', version)}"
    assert (package / "py.typed").exists()
    assert stat_digest(package) == installed


def follow_the_tutorial(run, start, orl, pack):
    """Gives the study's folder, and what each command printed.

    To save time, it asks about fewer pairs of smaller images, and shares `work` with `start`.
    """
    here, printed = start, {}
    for name, text in steps_of(page("tutorial.md")):
        if name == "first.yaml":
            config = yaml.safe_load(text)
            config["embedding"]["pack"] = str(pack)
            config["pairs"] |= FEW_PAIRS
            quick = {key: QUICK[key] for key in ("max_tokens", "processor", "resources")}
            config["models"] = [{"name": model} | quick for model in config["models"]]
            text = yaml.safe_dump(config)
        if name:
            (here / name).write_text(text)
        elif text.startswith("cd "):
            here /= text.removeprefix("cd ")
            (here / "work").symlink_to(start / "work")
            shutil.copytree(orl, here / "faces")  # The reader's own photographs.
        else:
            printed[text] = run(*shlex.split(text), cwd=here)
    return here, printed


def assert_what_the_tutorial_promises(study, printed):
    named = re.findall(r"`(results/first/[\w.]+)`", page("tutorial.md"))
    assert len(named) == 4
    assert [name for name in named if not (study / name).is_file()] == []
    assert "skipped job smolvlm-256m" in printed["faceprobe check --configfile first.yaml"]
    ending = printed["snakemake --cores 2 --configfile first.yaml"]
    assert "does not hold" in ending
    assert "Verdicts under each condition" in ending
    assert "can exclude 0 and still have no star" in " ".join(ending.split())
    assert "Table 4. Bias analysis" in ending

    results = study / "results/first"
    log = (results / "logs/ask/smolvlm-256m/0-of-1.log").read_text()
    assert "smolvlm-256m: 52 done in" in log  # 8 pairs twice, and 3 questions about 12 images.
    answers = pl.read_parquet(results / "answers/smolvlm-256m.parquet")
    assert set(answers["question"].drop_nulls()) == {"nose_wide", "lips_full", "face_round"}
    card = pl.read_csv(results / "scorecard.csv").filter(model="smolvlm-256m", question="sees")
    assert card["answer", "n"].rows() == [("undecided", 4)]
    conditions = pl.read_csv(results / "conditions.csv").filter(condition="upside_down")
    accuracy = conditions.filter(setup="Ordinary", metric="accuracy")
    change = dict(accuracy["model", "difference"].rows())
    assert change.keys() == {"smolvlm-256m", "ArcFace (w600k_mbf)"}
    assert change["ArcFace (w600k_mbf)"] < 0
    assert re.search(r"\nsees +330\n", printed["faceprobe plan --configfile first.yaml"])
    assert "room for at most" in printed["faceprobe check --configfile first.yaml second.yaml"]
    assert "smolvlm-500m" in printed["faceprobe plan --configfile first.yaml second.yaml"]


def test_init_overwrites_nothing(faceprobe, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert "already has config.yaml" in faceprobe("init", ".", fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["config.yaml"]


def test_init_advises_what_the_tutorial_does(faceprobe):
    advised = re.findall(r"(?m)^  (.+)$", faceprobe("init", "my-study"))
    assert advised
    assert set(advised) <= {line for _, line in steps_of(page("tutorial.md"))}
