"""A rerun of the paper's study with nothing to do, against an empty Snakefile."""

import sys
from pathlib import Path
from statistics import median

from benchmarks.timing import measured
from faceprobe.base.locations import WORKFLOW
from faceprobe.datasets import layout

SNAKEMAKE = Path(sys.executable).with_name("snakemake"), "--cores", "1", "--snakefile"
ROUNDS = 5


def main(scratch: Path) -> None:
    """Such a run reads no image and no result, so empty files stand in for both."""
    root = scratch / "data" / "CelebAMask-HQ"
    (root / layout.CELEBA_IMAGES).mkdir(parents=True)
    images = [f"{layout.CELEBA_IMAGES}/{number}.jpg" for number in range(30_000)]
    for name in *images, layout.CELEBA_MAPPING, layout.CELEBA_ATTRIBUTES, "identity_CelebA.txt":
        (root / name).touch()
    study = *SNAKEMAKE, WORKFLOW / "Snakefile"
    for line in measured(*study, "--summary", cwd=scratch)[2].splitlines():
        if line.startswith(("work/", "results/")):
            output = scratch / line.partition("\t")[0]
            output.parent.mkdir(parents=True, exist_ok=True)
            output.touch() if output.suffix or output.name == "ready" else output.mkdir()
    measured(*study, "--touch", "--forceall", cwd=scratch)
    (scratch / "empty.smk").write_text("rule all:\n    input: 'empty.smk'\n")

    def idle(*command: str | Path) -> float:
        seconds, _, printed = measured(*command, cwd=scratch)
        if "Nothing to be done" not in printed:
            raise SystemExit(printed)
        return seconds

    times = [(idle(*study), idle(*SNAKEMAKE, "empty.smk")) for _ in range(ROUNDS)]
    ours, empty = zip(*times, strict=True)
    print(
        f"  {median(ours):.1f} s against {median(empty):.1f} s: "
        f"{median(ours) - median(empty):.1f} s more."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
