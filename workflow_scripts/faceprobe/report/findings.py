"""What the numbers say about each model, in sentences. A claim needs its whole interval."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from faceprobe.analysis.paper import UNINFORMATIVE
from faceprobe.report.cells import with_interval
from faceprobe.tables.schemas import ALL

FEW_PAIRS = 30


class Numbers:
    def __init__(self, metrics: pl.DataFrame) -> None:
        self.rows: Mapping[str, Any] = metrics.rows_by_key("metric", named=True, unique=True)

    def side(self, metric: str, chance: float) -> int | None:
        """1 or -1 where the interval lies above or below chance, 0 where it holds it."""
        if (row := self.rows.get(metric)) is None or row["ci_low"] is None:
            return None
        return int(row["ci_low"] > chance) - int(row["ci_high"] < chance)

    def constant(self, metric: str) -> bool:
        return self.rows[metric]["reason"] in UNINFORMATIVE

    def shown(self, metric: str, percent: bool = False) -> str:
        text = with_interval(self.rows[metric], percent)
        return text.replace(" [", "% [") if percent else text


def findings(metrics: pl.DataFrame) -> dict[str, list[str]]:
    models = metrics.filter(setup=ALL).partition_by("model", as_dict=True)
    return {
        model: [*_verdicts(Numbers(rows)), *_attributes(Numbers(rows))]
        for (model,), rows in models.items()
    }


def _verdicts(numbers: Numbers) -> Iterator[str]:
    if not numbers.rows["answered"]["value"]:
        yield "It gave no verdict on any pair."
        return
    yield f"It is right on {numbers.shown('accuracy', percent=True)} of the pairs."
    sees = numbers.side("d_prime", 0)
    if numbers.constant("d_prime"):
        word = "same" if numbers.rows["hit_rate"]["value"] else "different"
        yield f'It says "{word}" every time.'
    elif sees is not None:
        how = {1: "are better than", 0: "cannot be told from", -1: "are worse than"}[sees]
        yield f"Its verdicts {how} chance: d′ is {numbers.shown('d_prime')}."
        if leaning := numbers.side("criterion", 0):
            word = "different" if leaning > 0 else "same"
            yield f'It leans to "{word}": c is {numbers.shown("criterion")}.'
    if (ranks := numbers.side("auc", 0.5)) == 1 and sees != 1:
        yield f"Yet its odds rank the pairs, so it is not blind: the AUC is {numbers.shown('auc')}."
    elif ranks is not None:
        verb = "rank" if ranks else "are not shown to rank"
        how = "worse" if ranks < 0 else "better"
        yield f"Its odds {verb} the pairs {how} than chance: the AUC is {numbers.shown('auc')}."


def _attributes(numbers: Numbers) -> Iterator[str]:
    if numbers.constant("agreement"):
        yield "It gives every face the same attributes."
        return
    if (real := numbers.side("kappa", 0)) is not None:
        how = "agree" if real == 1 else "are not shown to agree"
        yield f"A pair's attributes {how} beyond chance: kappa is {numbers.shown('kappa')}."
    if gap := numbers.side("gap", 0):
        how = "better" if gap > 0 else "worse"
        yield f"They tell people apart {how} than its verdicts: the gap is {numbers.shown('gap')}."
    if (p := numbers.rows["coherence_p_value"]["value"]) is not None:
        how = "is above" if p < 0.05 else "is not shown to be above"
        coherence = numbers.shown("coherence", percent=True)
        yield f"Its coherence of {coherence} {how} that of shuffled verdicts."
    if (moved := numbers.side("slope_beyond_irrelevant", 0)) is not None:
        how = "moves" if moved else "is not shown to move"
        yield (
            f"Agreement shown in the prompt {how} its odds {'less' if moved < 0 else 'more'} than "
            f"irrelevant facts do: the slopes differ by {numbers.shown('slope_beyond_irrelevant')}."
        )


def cautions(results: Mapping[str, pl.DataFrame], pairs: pl.DataFrame) -> Iterator[str]:
    """What bears on the findings, beyond the warnings under every table."""
    if (fewest := min(pairs["setup"].value_counts()["count"])) < FEW_PAIRS:
        yield f"Too few pairs for firm conclusions: the smallest setup has {fewest}."
    pooled = results["metrics"].filter(pl.col("reason").is_in(UNINFORMATIVE), setup=ALL)
    for metric, spoiled in (
        ("d_prime", "d′, c and coherence"),
        ("agreement", "agreement and coherence"),
    ):
        for model, reason in pooled.filter(metric=metric)["model", "reason"].rows():
            yield f"{model}: its {spoiled} are {reason.replace(':', ', since')}."
    for model, count in (
        results["readings"]
        .group_by("model", maintain_order=True)
        .agg(pl.col("cut_off").sum())
        .rows()
    ):
        if count:
            yield f"{model}: the token limit cut off {count:,} answers."
