"""The paper's probes on the benchmarks' portraits, asked as `faceprobe ask` asks them."""

from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.running import WORK
from benchmarks.timing import timed
from faceprobe.base import checkpoints, downloads
from faceprobe.base.config import Controls, Probes, validate
from faceprobe.inference.asking import Asker
from faceprobe.inference.loading import load_engine
from faceprobe.probes.requests import first_round
from faceprobe.probes.wording import Wording


def loaded(scratch: Path, **settings: Any) -> Asker:
    """SmolVLM-256M, loaded without the self-test, with an empty store."""
    [model] = validate({"models": [{"name": "smolvlm-256m"} | settings]}, "").models
    checkpoint = checkpoints.resolve(model.checkpoint, model.revision, WORK)
    asker = Asker(model, checkpoint, {}, scratch / "store", scratch)
    asker.engine = load_engine(model, downloads.files(checkpoint, model.engine))
    return asker


def requests_of(pairs: range) -> pl.DataFrame:
    """101 prompts for each of these pairs, which share no image."""
    rows = [(f"p{pair}", f"{2 * pair}.jpg", f"{2 * pair + 1}.jpg") for pair in pairs]
    table = pl.DataFrame(rows, ["pair_id", "image_a", "image_b"], orient="row")
    return first_round(table, Wording.read(Probes()), Controls())


def asked(asker: Asker, requests: pl.DataFrame) -> tuple[float, pl.DataFrame]:
    """From the files to the table of answers, with hashing, decoding and storing."""
    return timed(lambda: asker.ask(requests, lambda _: None))
