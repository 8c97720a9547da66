"""A rerun of the paper's study with nothing to do, against an empty Snakefile."""

import sys
from contextlib import chdir
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.timing import measured
from faceprobe.core.locations import WORKFLOW
from faceprobe.datasets import layout
from faceprobe.inference import checkpoints
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.studies import load_study

SNAKEMAKE = Path(sys.executable).with_name("snakemake"), "--cores", "1", "--snakefile"
ROUNDS = 5
IMAGES, IN_CELEBA = 30_000, 202_599


def write_dataset(root: Path) -> None:
    """With lists of the real length. Such a run opens no image, so empty files stand in."""
    (root / layout.CELEBA_IMAGES).mkdir(parents=True)
    for n in range(IMAGES):
        (root / layout.CELEBA_IMAGES / f"{n}.jpg").touch()
    names = " ".join(["Male", "Young", "Pale_Skin", *(f"Other_{n}" for n in range(37))])
    lists = {
        layout.CELEBA_MAPPING: ["header", *(f"{n} {n} {n:06}.jpg" for n in range(IMAGES))],
        layout.CELEBA_ATTRIBUTES: [names, *(f"{n}.jpg{' 1 -1' * 20}" for n in range(IMAGES))],
        "identity_CelebA.txt": [f"{n:06}.jpg {n % 6000}" for n in range(IN_CELEBA)],
    }
    for name, lines in lists.items():
        (root / name).write_text("\n".join(lines))


def main(scratch: Path) -> None:
    write_dataset(scratch / "data" / "CelebAMask-HQ")
    with chdir(scratch):
        for model in (study := load_study([])).asked:  # A finished study has resolved them.
            with patch.object(checkpoints, "current_commit", return_value="0" * 40):
                checkpoints.resolve(model.checkpoint, model.revision, study.work)
        launch = Launch.of(study)
        for step in launch.steps:
            launch.stamps.write(step, {}, {})
    command = *SNAKEMAKE, WORKFLOW / "Snakefile"
    (scratch / "empty.smk").write_text("rule all:\n    input: 'empty.smk'\n")

    def idle(*command: str | Path) -> float:
        seconds, _, printed = measured(*command, cwd=scratch)
        if "Nothing to be done" not in printed:
            raise SystemExit(printed)
        return seconds

    times = [(idle(*command), idle(*SNAKEMAKE, "empty.smk")) for _ in range(ROUNDS)]
    ours, empty = zip(*times, strict=True)
    print(
        f"  {median(ours):.1f} s against {median(empty):.1f} s: "
        f"{median(ours) - median(empty):.1f} s more."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
