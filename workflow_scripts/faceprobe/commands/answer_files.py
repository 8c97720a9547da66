"""Reading files of answers one model at a time, so that only their readings are ever all held."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from faceprobe.analysis.coverage import check_answers, scored, unrelated
from faceprobe.analysis.readings import read_out
from faceprobe.base.errors import UserError
from faceprobe.base.schemas import ANSWERS, ORIGIN, PAPERS_PROBES
from faceprobe.base.tables import read_parts

KEY = [name for name in ANSWERS.key if name != "model"]


@dataclass(frozen=True)
class Answers:
    readings: dict[str, pl.DataFrame]  # By model, of the answers that are scored.
    origins: pl.DataFrame  # What gave each model's answers.
    aside: int  # The count of the others.


def read_answers(paths: Sequence[Path], pairs: pl.DataFrame) -> Answers:
    readings: dict[str, pl.DataFrame] = {}
    origins, aside, wanted = [], 0, scored(pairs)
    for path in paths:
        used = 0
        for part in read_parts(path, ANSWERS, by="model", skip=["prompt"]):
            check_answers(part, str(path))
            origins.append(part.group_by("model", *ORIGIN, maintain_order=True).len("answers"))
            model, found = part["model"][0], read_out(part.filter(wanted))
            used, aside = used + found.height, aside + part.height - found.height
            if model in readings:
                found = pl.concat([readings[model], found])
                for item in found.filter(pl.struct(KEY).is_duplicated())["item"]:
                    raise UserError(
                        f"Two of the --answers files hold the answer of {model} on {item}. "
                        "Leave one out, or give its model another name."
                    )
            readings[model] = found
        if not used:
            raise unrelated(pairs, part, str(path))
    return Answers(readings, pl.concat(origins), aside)


def read_texts(paths: Sequence[Path]) -> dict[str, pl.DataFrame]:
    """By model, the readings of its answers to the paper's probes, with their texts."""
    plain = pl.col("probe").is_in(PAPERS_PROBES) & pl.col("variant").is_null()
    said: dict[str, list[pl.DataFrame]] = {}
    for path in paths:
        for part in read_parts(path, ANSWERS, by="model", skip=["prompt"]):
            rows = part.filter(plain)
            said.setdefault(part["model"][0], []).append(read_out(rows).with_columns(rows["text"]))
    return {model: pl.concat(parts) for model, parts in said.items()}
