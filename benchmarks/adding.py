"""From a 21st model's answers to the new report, against scoring and reporting 20 from scratch."""

import sys
from contextlib import chdir, redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from benchmarks.inputs import copies
from benchmarks.timing import measured
from faceprobe.config.probes import Probes
from faceprobe.core.locations import WORKFLOW
from faceprobe.probes.questions import read_questions
from faceprobe.tables.schemas import ORDINARY_SETUPS, PAPERS_SETUPS
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.studies import load_study
from support.steps import run_step, stale_steps

MODELS, PAIRS, PER_SETUP = 20, 2000, 50
SNAKEMAKE = Path(sys.executable).with_name("snakemake"), "--cores", "all"


def write_pairs(random: np.random.Generator) -> pl.DataFrame:
    """As in the default study: the paper's setups, ordinary pairs, and three matched columns."""
    ordinary = np.repeat(ORDINARY_SETUPS, PAIRS // 2 - 2 * PER_SETUP)
    setups = np.concatenate([np.repeat(PAPERS_SETUPS, PER_SETUP), ordinary])
    same, first = (
        np.isin(setups, ["SameDiff", "SameSim", "OrdinarySame"]),
        random.integers(3 * PAIRS, size=PAIRS),
    )
    people = np.append(first, np.where(same, first, random.integers(3 * PAIRS, 6 * PAIRS, PAIRS)))
    labels = {
        name: np.tile(random.integers(2, size=PAIRS), 2) for name in ("male", "young", "pale")
    }
    images = copies(Path(), 2 * PAIRS)
    pl.DataFrame({"image": images, "identity": people, **labels}).write_csv("images.csv")
    noise = random.normal(size=(2, 6 * PAIRS, 64))
    np.save("vectors.npy", noise[0, people] + noise[1, : 2 * PAIRS])
    pairs = pl.DataFrame({"pair_id": np.arange(PAIRS).astype(str), "setup": setups})
    pairs = pairs.with_columns(same_identity=same, image_a=pl.Series(images[:PAIRS]))
    (pairs := pairs.with_columns(image_b=pl.Series(images[PAIRS:]))).write_csv("pairs.csv")
    return pairs


def write_answers(pairs: pl.DataFrame, random: np.random.Generator) -> None:
    images = pl.concat([pairs["image_a"], pairs["image_b"]]).to_frame("item")
    attributes = images.join(read_questions(Probes()).select(question="id"), how="cross")
    identity = pairs.select(item="pair_id", probe=pl.lit("identity"))
    face_only = identity.with_columns(condition=pl.lit("face_only"))
    parts = [attributes.with_columns(probe=pl.lit("attribute")), identity, face_only]
    asked = pl.concat(parts, how="diagonal")
    for model in range(MODELS + 1):
        said = pl.when(pl.col("log_odds") > 0).then(pl.lit("Yes.")).otherwise(pl.lit("No."))
        answers = asked.with_columns(log_odds=random.normal(size=asked.height))
        answers.with_columns(text=said).write_parquet(f"model-{model}.parquet")


def scored_and_reported(models: int) -> float:
    """Seconds, once every step up to the answers is done."""
    config = {
        "dataset": {"kind": "manifest", "manifest": "images.csv", "root": "."},
        "embedding": {"vectors": "vectors.npy"},
        "audit": {"copy_above": 1},
        "pairs": {"ready_made": "pairs.csv"},
        "scoring": {"group_by": ["male", "young", "pale"]},
        "models": [{"answers": f"model-{model}.parquet"} for model in range(models)],
    }
    Path("config.yaml").write_text(yaml.safe_dump(config))
    with redirect_stderr(StringIO()):
        for step in stale_steps(launch := Launch.of(load_study([]))):
            if not step.startswith(("model_scores", "scores", "report")):
                run_step(launch, step)
    return measured(*SNAKEMAKE, "--snakefile", WORKFLOW / "Snakefile")[0]


def main() -> None:
    random = np.random.default_rng(0)
    write_answers(write_pairs(random), random)
    whole, added = scored_and_reported(MODELS), scored_and_reported(MODELS + 1)
    print(
        f"  {MODELS} models from scratch take {whole:.0f} s. One more takes {added:.0f} s, "
        f"which is {added / whole:.2f} of that."
    )


if __name__ == "__main__":
    with chdir(sys.argv[1]):
        main()
