"""`faceprobe compare`: studies side by side. It reads their scores, and changes none of them."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from faceprobe.core.errors import UserError
from faceprobe.report.comparison.folders import PAGE_FILE, read_studies, write_comparison


def compare(results: Sequence[Path], out: Path) -> None:
    """Writes the comparison of several studies' results to `out`, and prints its summary."""
    if len(results) < 2:
        raise UserError("Name at least two folders of results, such as results/lfw results/mine.")
    studies = read_studies(results)
    for first, second in combinations(results, 2):
        if first.samefile(second):
            raise UserError(f"{first} and {second} are the same folder. Name each study once.")
    if (out / "metrics.csv").exists():
        raise UserError(f"{out} holds a study's results. Give --out a folder of its own.")
    print(write_comparison(studies, out))
    print(f"Open {out / PAGE_FILE} for the scorecards and every difference.")
