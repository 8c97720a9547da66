"""`faceprobe demo` and `faceprobe init`: running the workflow outside its checkout."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from faceprobe.base.config_files import IGNORE_LOCAL_CONFIG
from faceprobe.base.errors import UserError
from faceprobe.base.locations import MANUAL, WORKFLOW
from faceprobe.commands.options import Configfiles

SNAKEFILE = """\
# The installed faceprobe's workflow. This study's settings are in config.yaml.
import faceprobe


include: faceprobe.snakefile()


# Snakemake takes no default target from an included file.
rule study:
    default_target: True
    input:
        rules.all.input,
"""
COPIED = ("config.yaml", "profiles", "studies")


def demo(configfiles: Configfiles = None) -> None:
    """Run a small study on the CPU, into work/ and results/demo/ in this folder."""
    command = [
        *(sys.executable, "-P", "-m", "snakemake", "--snakefile", WORKFLOW / "Snakefile"),
        *("--cores", "all", "--workflow-profile", WORKFLOW / "profiles" / "default"),
        *("--quiet", "rules", "host", "--configfile", WORKFLOW / "studies" / "demo.yaml"),
        *(configfiles or []),
    ]
    os.execve(sys.executable, list(map(str, command)), os.environ | {IGNORE_LOCAL_CONFIG: "1"})


def init(folder: Annotated[Path, Argument(help="Where the study is to be.")]) -> None:
    """Lay out a study: a config, the SLURM profile, and a Snakefile that uses this workflow."""
    names = [*COPIED, "Snakefile", "slurm"]
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise UserError(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    for name in COPIED:
        source = WORKFLOW / name
        for file in source.rglob("*.yaml") if source.is_dir() else [source]:
            target = folder / file.relative_to(WORKFLOW)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)  # Without its permissions: an install may be read-only.
    (folder / "Snakefile").write_text(SNAKEFILE)
    (folder / "slurm").symlink_to("profiles/slurm")  # `--profile slurm` does not look in profiles/.
    print(f"Edit {folder / 'config.yaml'}. In {folder}, run `faceprobe check`, then")
    print(f"`snakemake --profile slurm`. The manual is in {MANUAL}.")
