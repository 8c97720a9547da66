"""The scorecard's measures, on the pairs that a model calls familiar and on the rest."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.transplants import Effects
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.scorecard.card import basis, card
from faceprobe.analysis.scorecard.questions import NOT_ASKED
from faceprobe.analysis.statistics.intervals import missing
from faceprobe.probes.catalogue import FAMILIAR
from faceprobe.tables.columns import TEXT


def by_familiarity(
    pairs: PairSet,
    readings: pl.DataFrame,
    plain: Responses,
    face_only: Responses | None,
    transplants: Effects | None,
) -> Iterator[dict[str, Any]]:
    """Recognising one face of a pair is enough to help, so either makes the pair familiar."""
    if (asked := readings.filter(probe=FAMILIAR.name)).is_empty():
        return
    mostly = asked.filter(pl.col("reading").eq("yes").mean().over("item") > 0.5)
    known, some = mostly["item"].cast(TEXT).implode(), basis(pairs)[0]
    either = pl.col("image_a").is_in(known) | pl.col("image_b").is_in(known)
    is_familiar = some.table.select(either).to_series().to_numpy()
    for name, mask in ("familiar", is_familiar), ("other", ~is_familiar):
        if not mask.any():
            yield {"pairs": name, "question": "sees"} | missing(Reason.NO_SUCH_PAIR).row()
            continue
        for row in card(some.where(mask), plain, face_only, transplants):
            if row["answer"] != NOT_ASKED:
                yield row | {"pairs": name}
