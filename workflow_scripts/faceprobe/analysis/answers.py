"""Reading tables of answers part by part, so that only their readings are ever all held."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

import polars as pl

from faceprobe.analysis.coverage import check_answers, scored, unrelated
from faceprobe.analysis.readings import read_out
from faceprobe.analysis.settling import Settling, open_cases, text_tables
from faceprobe.core.errors import UserError
from faceprobe.probes.reading import with_readings
from faceprobe.tables.columns import TEXT
from faceprobe.tables.reader import Source, read_batches
from faceprobe.tables.schemas import ANSWERS, ORIGIN

KEY = [name for name in ANSWERS.key if name != "model"]
READ = [*KEY, "text", "finish_reason", "p_yes", "log_odds", "yes_no_mass", "tied"]


@dataclass(frozen=True)
class Answers:
    readings: dict[str, pl.DataFrame]  # By model, of the answers that are scored.
    origins: pl.DataFrame  # What gave each model's answers.
    aside: int  # The count of the others.
    texts: dict[str, pl.DataFrame]  # The tables `unclear` and `settled`.
    notes: list[str]  # On what was settled.

    def digests(self) -> dict[str, str]:
        """By model, of what it said. A file's format, its order and the parser do not enter."""
        return {model: _digest(each) for model, each in self.readings.items()}


def read_answers(
    sources: Sequence[Source],
    pairs: pl.DataFrame,
    readings: Source | None = None,
    texts: bool = False,
) -> Answers:
    """`readings` is the user's word on unclear answers."""
    if not sources:
        raise UserError("There is no table of answers to read. Give at least one.")
    parts: dict[str, list[pl.DataFrame]] = {}
    origins, aside, wanted = [], 0, scored(pairs)
    settling, cases = Settling(readings), []
    for source in sources:
        used = 0
        for batch in read_batches(source, ANSWERS, skip=["prompt"]):
            check_answers(batch, str(source))
            origins.append(batch.group_by("model", *ORIGIN, maintain_order=True).len("answers"))
            for (model,), part in batch.partition_by("model", as_dict=True).items():
                rows = settling.applied(with_readings(part.select(READ).filter(wanted)))
                cases.append(open_cases(rows))
                found = read_out(rows).hstack([rows["text"]] if texts else [])
                parts.setdefault(model, []).append(found)
                used, aside = used + rows.height, aside + part.height - rows.height
        if not used:
            raise unrelated(pairs, batch, str(source))
    summed = pl.concat(origins).group_by("model", *ORIGIN, maintain_order=True).sum()
    joined, tables = {m: _joined(m, each) for m, each in parts.items()}, text_tables(cases)
    return Answers(joined, summed, aside, tables, settling.notes(joined))


def _joined(model: str, parts: list[pl.DataFrame]) -> pl.DataFrame:
    readings = pl.concat(parts)
    if len(parts) > 1 and (twice := readings.filter(pl.struct(KEY).is_duplicated())).height:
        raise UserError(
            f"Two of the --answers files, or two rows of one, hold the answer of {model} on "
            f"{twice['item'][0]}. Leave one out, or give its model another name."
        )
    return readings


def _digest(readings: pl.DataFrame) -> str:
    rows = readings.select(pl.col(KEY).cast(TEXT), "checksum").sort(KEY)
    return sha256(rows.write_csv().encode()).hexdigest()
