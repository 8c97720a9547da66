"""The answer store: a folder per model of immutable, checksummed Parquet chunks.

A chunk is named TIME-SHA256.parquet and appears by atomic rename, so jobs can share the folder
over NFS with no lock. Where several chunks hold one key, the first by name decides.
"""

import json
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.base.atomic import write_bytes, write_json
from faceprobe.base.progress import say
from faceprobe.base.schemas import COUNT, FLAG, NUMBER, TEXT, Schema
from faceprobe.base.tables import from_parquet, to_parquet

CHUNK = Schema(
    "stored answers",
    {
        "key": TEXT,
        "text": TEXT,
        "finish_reason": TEXT,
        "tokens": pl.List(TEXT),
        "log_yes": pl.List(NUMBER),
        "log_no": pl.List(NUMBER),
        "prompt": TEXT,
        "prompt_tokens": COUNT,
        "cached_tokens": COUNT,
        "tied": pl.List(FLAG),  # The first release's chunks lack this and `self_test`.
        "packages": TEXT,
        "device": TEXT,
        "self_test": TEXT,
    },
)


class Store:
    def __init__(self, root: Path, checkpoint: str) -> None:
        self.folder = root / Path(checkpoint).name
        self.opened = time.time_ns()

    def note_job(self, model_key: str, record: dict[str, Any]) -> None:
        """Write this job's record, or bring it up to date."""
        write_json(self.folder / "jobs" / f"{self.opened:020}-{model_key[:16]}.json", record)

    def last_job(self, model_key: str) -> dict[str, Any] | None:
        records = sorted(self.folder.glob(f"jobs/*-{model_key[:16]}.json"))
        return json.loads(records[-1].read_bytes()) if records else None

    def add(self, answers: pl.DataFrame) -> None:
        content = to_parquet(answers)
        name = f"{time.time_ns():020}-{sha256(content).hexdigest()}.parquet"
        write_bytes(self.folder / name, content)

    def find(self, keys: pl.Series) -> pl.DataFrame:
        """One row for each of the keys that the store holds."""
        chunks = [pl.DataFrame(schema=CHUNK.columns)]
        for path in sorted(self.folder.glob("[0-9]*.parquet")):
            try:
                content = path.read_bytes()
            except FileNotFoundError:
                continue  # Another job has just set it aside.
            if path.stem.endswith(f"-{sha256(content).hexdigest()}"):
                chunks.append(from_parquet(content, path))
            else:
                say(f"Warning: {path} is damaged. It is set aside, and its answers asked again.")
                with suppress(OSError):
                    path.rename(path.with_suffix(".damaged"))
        wanted = pl.concat(chunks, how="diagonal").filter(pl.col("key").is_in(keys.implode()))
        return wanted.unique("key", keep="first", maintain_order=True)
