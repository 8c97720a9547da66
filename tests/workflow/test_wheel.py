import os
import subprocess
import sys

import pytest

from faceprobe.base.packages import run_uv
from support.study import REPOSITORY, jobs


@pytest.mark.wheel
def test_the_installed_wheel_plans_the_demo_from_another_folder(tmp_path):
    venv, elsewhere = tmp_path / "venv", tmp_path / "elsewhere"
    run_uv("build", "--wheel", "--out-dir", tmp_path, REPOSITORY, purpose="build")
    run_uv("venv", "--python", os.path.realpath(sys.executable), venv, purpose="make a venv")
    run_uv(
        *("pip", "install", "--python", venv, *tmp_path.glob("*.whl")),
        *("--directory", REPOSITORY, "--constraints", "requirements.txt"),
        purpose="install",
    )
    [workflow] = venv.glob("lib/*/site-packages/faceprobe/_workflow")
    elsewhere.mkdir()

    def run(command, *arguments):
        demo = ["--configfile", workflow / "studies" / "demo.yaml"]
        line = [venv / "bin" / command, *arguments, *demo]
        return subprocess.check_output(line, cwd=elsewhere, text=True, stderr=subprocess.STDOUT)

    planned = jobs(run("snakemake", "--dry-run", "--snakefile", workflow / "Snakefile"))
    assert planned.keys() >= {"fetch_environment", "embed", "pairs", "ask", "score"}
    assert "smolvlm-256m: unfinished" in run("faceprobe", "status")
