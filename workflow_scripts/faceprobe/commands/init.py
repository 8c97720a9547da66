"""`faceprobe init`: laying out a study outside the checkout."""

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
COPIED = ("config.yaml", "profiles", "studies")


def init(folder: Path) -> None:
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
