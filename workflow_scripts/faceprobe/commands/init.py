"""`faceprobe init`, which lays out a study outside the checkout."""

import os
import shutil
from pathlib import Path

from faceprobe.core.errors import UserError
from faceprobe.core.locations import MANUAL, WORKFLOW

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
COPIED_FROM_WORKFLOW = ("config.yaml", "profiles", "studies")


def init(folder: Path) -> None:
    """Writes a new study's config, profiles and Snakefile to the folder. It overwrites nothing."""
    names = [*COPIED_FROM_WORKFLOW, "Snakefile", "slurm"]
    taken = [name for name in names if os.path.lexists(folder / name)]
    if taken:
        raise UserError(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    for name in COPIED_FROM_WORKFLOW:
        source = WORKFLOW / name
        files = source.rglob("*.yaml") if source.is_dir() else [source]
        for file in files:
            target = folder / file.relative_to(WORKFLOW)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)  # Without its permissions: an install may be read-only.
    (folder / "Snakefile").write_text(SNAKEFILE)
    (folder / "slurm").symlink_to("profiles/slurm")  # `--profile slurm` does not look in profiles/.
    print(f"Edit {folder / 'config.yaml'}. In {folder}, run `faceprobe check`, then")
    print(f"`snakemake --profile slurm`. The manual is in {MANUAL}.")
