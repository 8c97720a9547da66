"""The answer store: a folder of chunks for each checkpoint, and the records of its jobs."""

import time
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.core.atomic import read_json, write_json
from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import COUNT, FLAG, NUMBER, TEXT

CHUNK: dict[str, pl.DataType] = {
    "key": TEXT,
    "text": TEXT,
    "finish_reason": TEXT,
    "tokens": pl.List(TEXT),
    "log_yes": pl.List(NUMBER),
    "log_no": pl.List(NUMBER),
    "prompt": TEXT,
    "prompt_tokens": COUNT,
    "cached_tokens": COUNT,
    "tied": pl.List(FLAG),
    "log_digits": pl.List(pl.List(NUMBER)),
    "served_as": TEXT,
    "packages": TEXT,
    "device": TEXT,
    "self_test": TEXT,
    "self_test_tolerance": NUMBER,
}


class AnswerChunks(Chunks):
    def __init__(self, root: Path, checkpoint: str) -> None:
        super().__init__(root / Path(checkpoint).name, CHUNK)
        # The keys of requests that a server failed on. An answer to one overrules that.
        self.failed = Chunks(self.folder / "failed", {"key": TEXT})
        self.opened = time.time_ns()

    def note_job(self, model_key: str, record: dict[str, Any]) -> None:
        """Write this job's record, or bring it up to date."""
        write_json(self.folder / "jobs" / f"{self.opened:020}-{model_key[:16]}.json", record)

    def last_job(self, model_key: str) -> dict[str, Any] | None:
        records = sorted(self.folder.glob(f"jobs/*-{model_key[:16]}.json"))
        return next(filter(None, map(read_json, reversed(records))), None)
