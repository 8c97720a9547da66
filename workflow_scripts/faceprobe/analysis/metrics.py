"""The paper's metrics for each model, in each setup and over all pairs."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import polars as pl

from faceprobe.analysis.equations import coherence, corrected, d_prime_and_c
from faceprobe.analysis.per_pair import VERDICTS
from faceprobe.base.schemas import ALL, COUNT, METRICS

NOT_ASKED = "the answers hold no identity probe for these pairs"


class Measure(NamedTuple):
    metric: str
    value: float | None
    n: int
    reason: str | None = None


def metrics_table(per_pair: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for (model,), pairs in per_pair.partition_by("model", as_dict=True).items():
        setups = {key[0]: part for key, part in pairs.partition_by("setup", as_dict=True).items()}
        for setup, part in (setups | {ALL: pairs}).items():
            measures = [*_accuracy(part), *_consistency(part), *_bias(part)]
            if setup == ALL and len({each.height for each in setups.values()}) > 1:
                measures.append(_mean_accuracy(list(setups.values())))
            rows += [{"model": model, "setup": setup, **measure._asdict()} for measure in measures]
    return pl.DataFrame(rows, schema=METRICS.columns)


def subset_metrics(
    metrics: pl.DataFrame, per_pair: pl.DataFrame, pair_ids: pl.Series, reason: str
) -> pl.DataFrame:
    """The metrics of some pairs alone. A setup with none of them is missing, for that reason."""
    found = metrics_table(per_pair.filter(pl.col("pair_id").is_in(pair_ids.implode())))
    empty = metrics.select(*METRICS.key, n=pl.lit(0, COUNT), reason=pl.lit(reason))
    empty = empty.filter(~pl.col("setup").is_in(found["setup"].implode()))
    return pl.concat([found, empty], how="diagonal")


def _decided(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.filter(pl.col("verdict").is_in(list(VERDICTS.values())))


def _right(pairs: pl.DataFrame) -> int:
    return _decided(pairs).filter((pl.col("verdict") == "same") == pl.col("same_identity")).height


def _accuracy(pairs: pl.DataFrame) -> Iterator[Measure]:
    for metric, count in ("accuracy", _right(pairs)), ("answered", _decided(pairs).height):
        if pairs["asked"].any():
            yield Measure(metric, count / pairs.height, pairs.height)
        else:
            yield Measure(metric, None, 0, NOT_ASKED)


def _mean_accuracy(setups: list[pl.DataFrame]) -> Measure:
    metric = "accuracy_mean_of_setups"
    if not all(setup["asked"].any() for setup in setups):
        return Measure(metric, None, 0, "a setup has no accuracy")
    return Measure(metric, fmean(_right(setup) / setup.height for setup in setups), len(setups))


def _consistency(pairs: pl.DataFrame) -> Iterator[Measure]:
    if agreements := pairs["agreement"].drop_nulls().to_list():
        yield Measure("agreement", fmean(agreements), len(agreements))
    else:
        yield Measure("agreement", None, 0, "no question was answered yes or no for both images")
    if coherent := pairs["coherent"].drop_nulls().to_list():
        yield Measure("coherence", coherence(coherent), len(coherent))
        yield Measure("incoherent", coherent.count(False), len(coherent))
    else:
        for metric in "coherence", "incoherent":
            yield Measure(metric, None, 0, "no pair has both a verdict and an agreement")


def _bias(pairs: pl.DataFrame) -> Iterator[Measure]:
    rates, reason = [], None
    for metric, same, kind in ("hit_rate", True, "same"), ("false_alarm_rate", False, "different"):
        verdicts = _decided(pairs).filter(same_identity=same)["verdict"].to_list()
        if verdicts:
            yield Measure(metric, verdicts.count("same") / len(verdicts), len(verdicts))
            rates.append(corrected(verdicts.count("same"), len(verdicts)))
        else:
            reason = f"no {kind}-identity pair has a verdict"
            yield Measure(metric, None, 0, reason)
    d_prime, c = (None, None) if reason else d_prime_and_c(*rates)
    n = 0 if reason else _decided(pairs).height
    yield Measure("d_prime", d_prime, n, reason)
    yield Measure("criterion", c, n, reason)
