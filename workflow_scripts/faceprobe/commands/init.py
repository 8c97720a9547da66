"""`faceprobe init`, which lays out a study outside the checkout."""

import os
import shutil
from pathlib import Path

from faceprobe.core.errors import UserError
from faceprobe.core.locations import MANUAL, WORKFLOW

SNAKEFILE = """\
# The installed faceprobe's workflow. It reads config.yaml, and then each --configfile.
import faceprobe


include: faceprobe.snakefile()


# Snakemake takes no default target from an included file.
rule study:
    default_target: True
    input:
        rules.all.input,
"""
NEXT_STEPS = """\
{folder} is ready. Its config.yaml describes the paper's study, which needs CelebAMask-HQ and GPUs.
For a study of your own, write only what differs in a new file there, such as first.yaml, and run:

  faceprobe check --configfile first.yaml
  snakemake --cores 2 --configfile first.yaml

The tutorial shows how: {tutorial}"""
COPIED_FROM_WORKFLOW = ("config.yaml", "profiles", "studies")


def init(folder: Path) -> None:
    """Writes a new study's config, profiles and Snakefile to the folder. It overwrites nothing."""
    names = [*COPIED_FROM_WORKFLOW, "Snakefile", "slurm"]
    taken = [name for name in names if os.path.lexists(folder / name)]
    if taken:
        raise UserError(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    for name in COPIED_FROM_WORKFLOW:
        source = WORKFLOW / name
        files = [*source.rglob("*.yaml"), *source.rglob("*.csv")] if source.is_dir() else [source]
        for file in files:
            target = folder / file.relative_to(WORKFLOW)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)  # Without its permissions: an install may be read-only.
    (folder / "Snakefile").write_text(SNAKEFILE)
    (folder / "slurm").symlink_to("profiles/slurm")  # `--profile slurm` does not look in profiles/.
    print(NEXT_STEPS.format(folder=folder, tutorial=MANUAL / "tutorial.md"))
