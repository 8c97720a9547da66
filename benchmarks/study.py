"""The paper's probes on the benchmarks' portraits, asked as `faceprobe ask` asks them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.running import WORK
from benchmarks.timing import timed
from faceprobe.config.probes import Probes
from faceprobe.config.study import validate
from faceprobe.core.locations import PACKAGE
from faceprobe.inference import checkpoints, downloads
from faceprobe.inference.asker import Asker
from faceprobe.inference.engine import load_engine
from faceprobe.inference.store import Lookup
from faceprobe.probes.prompts import Wording
from faceprobe.probes.requests import first_round


def loaded(scratch: Path, folder: Path | None = None, **settings: Any) -> Asker:
    """SmolVLM-256M, or the model in a folder, loaded without the self-test, with an empty store."""
    entry = {"name": "smolvlm-256m"} | ({"checkpoint": str(folder)} if folder else {}) | settings
    [model] = validate({"models": [entry]}, "").asked
    checkpoint = checkpoints.resolve(model.checkpoint, model.revision, WORK)
    engine = load_engine(model, downloads.files(checkpoint, model.engine))
    return Asker(Lookup(model, checkpoint, {}, scratch / "store", scratch), engine)


def requests_of(pairs: range) -> pl.DataFrame:
    """101 prompts for each of these pairs, which share no image."""
    rows = [(f"p{pair}", f"{2 * pair}.jpg", f"{2 * pair + 1}.jpg") for pair in pairs]
    table = pl.DataFrame(rows, ["pair_id", "image_a", "image_b"], orient="row")
    return first_round(table, wording(), {})


def default_mix(quartets: range) -> pl.DataFrame:
    """As most of the default study: 4 images, in 4 pairs that are also asked with the faces alone.

    Other portraits stand in for the edited ones, so each quartet takes 8.
    """
    rows = [
        (f"p{quartet}-{shift}-{a}{b}", *(f"{8 * quartet + shift + n}.jpg" for n in (a, b)), shift)
        for quartet in quartets
        for shift in (0, 4)
        for a, b in ((0, 1), (2, 3), (0, 3), (2, 1))
    ]
    table = pl.DataFrame(rows, ["pair_id", "image_a", "image_b", "shift"], orient="row")
    plain, edited = table.filter(shift=0), table.filter(shift=4)
    return pl.concat([first_round(plain, wording(), {}), first_round(edited, wording(0), {})])


def wording(count: int | None = None) -> Wording:
    questions = pl.read_csv(PACKAGE / "probes" / "questions.csv")["id", "question"]
    return Wording(Probes(), "separate", dict(questions.rows()[:count]))


def asked(
    asker: Asker, requests: pl.DataFrame, watch: Callable[[object], None] = lambda _: None
) -> tuple[float, pl.DataFrame]:
    """From the files to the table of answers, with hashing, decoding and storing."""

    def ask() -> pl.DataFrame:
        asker.ask(asker.lookup.find(requests)[1], watch)
        return asker.lookup.find(requests)[0]

    return timed(ask)
