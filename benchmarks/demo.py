"""`faceprobe demo` from empty stores, once its downloads are done."""

import sys
from pathlib import Path

from benchmarks.running import WORK
from benchmarks.timing import measured
from faceprobe.commands.demo import write_demo_config
from faceprobe.core.locations import WORKFLOW

SNAKEMAKE = sys.executable, "-m", "snakemake", "--cores=1", f"--snakefile={WORKFLOW / 'Snakefile'}"


def main(scratch: Path) -> None:
    (scratch / "work").mkdir()
    (WORK / "envs").mkdir(parents=True, exist_ok=True)
    (scratch / "work" / "envs").symlink_to(WORK / "envs")
    measured(*SNAKEMAKE, "fetch", "--configfile", write_demo_config(scratch), cwd=scratch)
    seconds, _, printed = measured(sys.executable, "-m", "faceprobe", "demo", cwd=scratch)
    findings = " ".join(printed.split("\n\n")[-2].split())
    print(f"  It takes {seconds / 60:.1f} minutes, and finds: {findings}")
    for path in sorted((scratch / "results" / "demo" / "benchmarks").rglob("*.tsv")):
        if (took := float(path.read_text().splitlines()[1].split()[0])) > seconds / 20:
            print(f"  {took:.0f} s are in {path.relative_to(scratch / 'results/demo/benchmarks')}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
