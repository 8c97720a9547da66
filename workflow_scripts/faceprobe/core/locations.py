"""Where faceprobe's own files are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

# The Snakefile, rules, envs, studies and docs: in the package in a wheel, above it in a checkout.
WORKFLOW = PACKAGE / "_workflow" if (PACKAGE / "_workflow").is_dir() else PACKAGE.parents[1]
MANUAL = WORKFLOW / "docs"
RESULTS_FOLDER = Path("results")  # Under the folder where a study is run.
