"""Selecting pairs, against the bare matrix products that any exact method needs."""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import measured, timed
from faceprobe.config.study import Audit, Pairs
from faceprobe.embedding.vectors import Floats, unit
from faceprobe.pairs.audit import Auditor
from faceprobe.pairs.pool import Indices
from faceprobe.pairs.selection import select_pairs

# CelebAMask-HQ's images by male, young and pale skin, and its people.
STRATA, PEOPLE = [15596, 6405, 4352, 2114, 1118, 249, 115, 51], 6217
TILE = 2048


def write_inputs(scratch: Path, scale: int) -> None:
    random = np.random.default_rng(0)
    stratum = np.repeat(np.arange(len(STRATA)), np.array(STRATA) * scale)
    identity = np.sort(random.integers(PEOPLE * scale, size=len(stratum)))
    order = random.permutation(len(stratum))
    vectors = random.standard_normal((PEOPLE * scale, 512), np.float32)[identity[order]]
    vectors += 0.9 * random.standard_normal(vectors.shape, np.float32)
    np.save(scratch / "e.npy", unit(vectors))
    columns = {"image": order, "identity": identity[order], "stratum": stratum[order]}
    pl.DataFrame(columns).cast(pl.String).write_parquet(scratch / "m.parquet")


def tiles(manifest: pl.DataFrame, vectors: Floats) -> Iterator[tuple[Floats, Indices, Indices]]:
    for part in manifest.with_row_index().partition_by("stratum"):
        blocks = np.array_split(part["index"].to_numpy(), range(TILE, part.height, TILE))
        gathered = [vectors[block] for block in blocks]
        for i, rows in enumerate(blocks):
            for j in range(i, len(blocks)):
                yield gathered[i] @ gathered[j].T, rows, blocks[j]


def ratio(scratch: Path) -> str:
    manifest, vectors = pl.read_parquet(scratch / "m.parquet"), np.load(scratch / "e.npy")

    def select() -> pl.DataFrame:
        auditor = Auditor(manifest, vectors, None, None, Audit())
        return select_pairs(manifest, vectors, Pairs(match=["stratum"]), auditor)

    times = [
        (timed(select)[0], timed(lambda: sum(1 for _ in tiles(manifest, vectors)))[0])
        for _ in range(5)
    ]
    ours, bare = np.median(times, axis=0)
    return f"{ours:.2f} s against {bare:.2f} s for the products: {ours / bare:.2f} times."


def passed_over(scratch: Path) -> int:
    """The pairs, of images that were never used, more extreme than one that their setup took."""
    manifest, vectors = pl.read_parquet(scratch / "m.parquet"), np.load(scratch / "e.npy")
    pairs = pl.read_parquet(scratch / "p.parquet")
    last = dict(pairs.group_by("setup").agg(pl.col("cosine").last()).rows())
    free = ~manifest["image"].is_in([*pairs["image_a"], *pairs["image_b"]]).to_numpy()
    manifest, vectors = manifest.filter(free), vectors[free]
    identity = manifest["identity"].cast(pl.Int32).to_numpy()
    count, slack = 0, 1e-6
    for tile, rows, columns in tiles(manifest, vectors):
        same = identity[rows, None] == identity[columns]
        own = tile[same & (rows[:, None] != columns)]
        tile[same] = 0
        count += int(((own < last["SameDiff"] - slack) | (own > last["SameSim"] + slack)).sum())
        count += np.sum((tile < last["DiffDiff"] - slack) | (tile > last["DiffSim"] + slack))
    return count


def main(scratch: Path) -> None:
    files = "--manifest", "m.parquet", "--embeddings", "e.npy", "--out", "p.parquet"
    # The arrays stay out of this process, whose size would count toward the command's.
    with ProcessPoolExecutor(1, get_context("spawn")) as other:
        for scale in 1, 10:
            other.submit(partial(write_inputs, scratch, scale)).result()
            seconds, memory, _ = measured(
                sys.executable, "-m", "faceprobe", "pairs", *files, "--match=stratum", cwd=scratch
            )
            print(
                f"  {sum(STRATA) * scale:,} images: the whole command takes {seconds:.1f} s and "
                f"{memory:.0f} MB, and passed over {other.submit(passed_over, scratch).result()} "
                "more extreme pairs."
            )
            if scale == 1:
                print(f"    Selection and label checks: {other.submit(ratio, scratch).result()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
