"""The built wheel, installed and run under paths with spaces, away from the checkout."""

import os
import subprocess
import sys

import pytest
import yaml

from faceprobe.core.digests import stat_digest
from faceprobe.core.packages import run_uv
from support.locations import CACHE, REPOSITORY
from support.study import QUESTIONS, QUICK, jobs


@pytest.mark.wheel
def test_the_installed_wheel_runs_the_demo_and_lays_out_a_study(tmp_path, pack):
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
    (elsewhere / "q.csv").write_text(QUESTIONS)
    small = {"embedding": {"pack": str(pack)}, "probes": {"questions": "q.csv"}, "models": [QUICK]}
    small["pairs"] = {"per_setup": 1, "ordinary": 1}
    (elsewhere / "small.yaml").write_text(yaml.safe_dump(small))
    stages, ending = run("faceprobe", "demo", "--configfile", "small.yaml").split("\nScorecard\n")
    assert "quick: 32 done in" in stages
    assert "Looking inside quick: 8 done in" in stages
    assert len(stages.splitlines()) < 20
    assert "Table 4. Bias analysis" in ending
    assert "results/demo/report.html" in ending.splitlines()[-1]
    assert "Pair explorer" in (elsewhere / "results/demo/report.html").read_text()

    version = "import faceprobe, importlib.metadata as m; print(m.version('faceprobe'))"
    assert run("faceprobe", "--version") == f"faceprobe {run('python', '-c', version)}"
    assert (package / "py.typed").exists()

    manual = package.resolve() / "_workflow" / "docs"
    assert str(manual) in run("faceprobe", "init", "a study")
    assert (manual / "data.md").is_file()
    arguments = "--dry-run", "--profile", "slurm"
    output = run(
        "snakemake", *arguments, "--configfile", "studies/demo.yaml", cwd=elsewhere / "a study"
    )
    assert jobs(output).keys() >= {"embed", "ask", "look", "report"}
    assert stat_digest(package) == installed


def test_init_overwrites_nothing(faceprobe, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert "already has config.yaml" in faceprobe("init", ".", fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["config.yaml"]
