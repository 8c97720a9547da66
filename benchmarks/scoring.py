"""Scoring 50 models on 2,000 pairs, with intervals, against a tenth of that."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import measured
from faceprobe.config.probes import Probes
from faceprobe.probes.questions import read_questions
from faceprobe.tables.schemas import ORIGIN

SIZES = [(50, 2000), (5, 2000), (50, 200)]  # Models and pairs.


def write_inputs(scratch: Path, models: int, size: int) -> list[str]:
    """As the workflow leaves them: a file per model, and some people in several pairs."""
    random, index = np.random.default_rng(0), np.arange(size)
    first, same = random.integers(3 * size, size=size), index < size / 2
    pairs = pl.DataFrame(
        {
            "pair_id": index,
            "setup": np.repeat(["SameDiff", "SameSim", "DiffSim", "DiffDiff"], size // 4),
            "image_a": index,
            "image_b": index + size,
            "same_identity": same,
            "identity_a": first,
            "identity_b": np.where(same, first, random.integers(3 * size, 6 * size, size=size)),
        }
    ).cast(pl.String)
    pairs.write_parquet(scratch / "pairs.parquet")
    images = pl.concat([pairs["image_a"], pairs["image_b"]]).to_frame("item")
    attributes = images.join(read_questions(Probes()).select(question="id"), how="cross")
    identity = pairs.select(item="pair_id", probe=pl.lit("identity"))
    asked = pl.concat(
        [attributes.with_columns(probe=pl.lit("attribute")), identity], how="diagonal"
    )
    for model in range(models):
        asked.with_columns(log_odds=random.normal(size=asked.height)).with_columns(
            *(pl.lit("the same in every row").alias(name) for name in [*ORIGIN, "prompt"]),
            model=pl.lit(str(model)),
            text=pl.when(pl.col("log_odds") > 0).then(pl.lit("Yes.")).otherwise(pl.lit("No.")),
        ).write_parquet(scratch / f"{model}.parquet")
    return [f"--answers={model}.parquet" for model in range(models)]


def main(scratch: Path) -> None:
    command = sys.executable, "-m", "faceprobe", "score", "--pairs=pairs.parquet", "--out=out"
    full = None
    for models, size in SIZES:
        seconds, memory, _ = measured(*command, *write_inputs(scratch, models, size), cwd=scratch)
        line = f"  {models} models, {size:,} pairs: {seconds:.0f} s, {memory:,.0f} MB."
        if full:
            line += (
                f" Ten times that takes {full[0] / seconds:.1f} and {full[1] / memory:.1f} times."
            )
        full = full or (seconds, memory)
        print(line, flush=True)

    models, size = SIZES[0]
    write_inputs(scratch, models, size)
    files = [scratch / f"{model}.parquet" for model in range(models)]
    pl.scan_parquet(files).sink_parquet(scratch / "all.parquet")
    seconds, memory, _ = measured(*command, "--answers=all.parquet", cwd=scratch)
    print(f"  {models} models, {size:,} pairs, in one file: {seconds:.0f} s, {memory:,.0f} MB.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
