"""Finding 132 answers among a million, against reading every chunk, and among a tenth as many."""

import sys
from pathlib import Path

import polars as pl

from benchmarks.timing import measured, timed
from faceprobe.core.digests import digest
from faceprobe.inference.store import CHUNK, Store

WANTED, PER_CHUNK = 132, 500
SIZES = 100_000, 1_000_000


def fill(store: Store, size: int) -> None:
    answer = {
        "text": " Yes.",
        "finish_reason": "stop",
        "tokens": [" Yes", "."],
        "log_yes": [-0.1, -9.0],
        "log_no": [-2.4, -9.0],
        "prompt": "<|im_start|>User:<image>Is the jaw square? Answer yes or no.<end_of_utterance>",
    }
    rows = pl.DataFrame([answer] * PER_CHUNK, schema=CHUNK)
    for start in range(0, size, PER_CHUNK):
        store.add(rows.with_columns(key=pl.Series(map(digest, range(start, start + PER_CHUNK)))))


def search(root: Path, way: str) -> None:
    """For answers that each lie in a chunk of their own, which is the worst case."""
    store = Store(root, "model")
    keys = pl.Series([digest(number * PER_CHUNK) for number in range(WANTED)])

    def whole() -> pl.DataFrame:
        chunks = pl.concat(pl.read_parquet(store.folder / name) for name in store.names())
        return chunks.filter(pl.col("key").is_in(keys.implode()))

    if way != "nothing":
        seconds, found = timed(whole if way == "whole" else lambda: store.find(keys))
        assert found.height == WANTED
        print(seconds)


def main(scratch: Path) -> None:
    command = sys.executable, "-m", "benchmarks.store"
    _, idle, _ = measured(*command, scratch, "nothing")
    for size in SIZES:
        measured(*command, root := scratch / str(size), "fill", str(size))
        for name, way in [
            ("reading every chunk", "whole"),
            ("the store's search", "search"),
        ]:
            _, memory, seconds = measured(*command, root, way)
            print(f"  {size:,} answers, {name}: {float(seconds):.2f} s, {memory - idle:,.0f} MB.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [scratch]:
            main(Path(scratch))
        case [root, "fill", size]:
            fill(Store(Path(root), "model"), int(size))
        case [root, way]:
            search(Path(root), way)
