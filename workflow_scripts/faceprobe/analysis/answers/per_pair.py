"""A model's verdict, agreement and coherence on each pair."""

from fractions import Fraction
from functools import cache

import numpy as np
import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.equations import agr, coh
from faceprobe.analysis.statistics.people import Values
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import PER_PAIR, TRIAL

VERDICTS = {"yes": "same", "no": "different"}


@cache
def _coherent(says_same: float, agreed: int, compared: int, tau_s: float, tau_d: float) -> bool:
    return coh(bool(says_same), agr(agreed, compared), Fraction(str(tau_s)), Fraction(str(tau_d)))


def coherent(responses: Responses, verdicts: Values | None = None) -> Values:
    """Eq. 2 on each pair that has a verdict and an agreement. `verdicts` replace the given."""
    settings = responses.settings
    counted = responses.identity.decided & (responses.compared > 0)
    said = responses.identity.yes if verdicts is None else verdicts
    cases = (each[counted].tolist() for each in (said, responses.agreed, responses.compared))
    result = np.full(len(counted), np.nan)
    result[counted] = [
        _coherent(*case, settings.tau_same, settings.tau_different)
        for case in zip(*cases, strict=True)
    ]
    return result


def per_pair_table(responses: Responses, readings: pl.DataFrame, shown: PairSet) -> pl.DataFrame:
    """One row for every pair or trial, whether or not it was answered."""
    pairs, verdicts = responses.pairs, responses.identity
    said = readings.filter(pl.col("probe") == "identity", pl.col("variant").is_null())
    found = pairs.matched(pairs.table["pair_id"], said, [*TRIAL])
    evidence = pl.Series(verdicts.ranks if verdicts.graded else verdicts.evidence, nan_to_null=True)
    table = pairs.table.with_columns(
        *found[[*TRIAL]],
        verdict=found["reading"].cast(TEXT).replace(VERDICTS).fill_null("unclear"),
        agreement=pl.Series(responses.agreement, nan_to_null=True),
        coherent=pl.Series(coherent(responses), nan_to_null=True),
        asked=verdicts.asked,
        shown=np.isin(pairs.places, shown.places),
        agreed=responses.agreed,
        compared=responses.compared,
        log_odds=None if verdicts.graded else evidence,
        evidence=evidence,
    )
    columns = {name: kind for name, kind in PER_PAIR.columns.items() if name != "model"}
    return table.select(pl.col(name).cast(kind) for name, kind in columns.items())
