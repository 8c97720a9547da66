"""Whether a study can be trusted and why, and what to be warned of about each of its models."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import polars as pl

from faceprobe.analysis.cautions import Caution, by_model
from faceprobe.analysis.metrics.paper import UNINFORMATIVE
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import listed
from faceprobe.report.text.notes import in_words, stitched
from faceprobe.report.text.phrases import sentence
from faceprobe.tables.schemas import ALL, in_all

FEW_PAIRS = 30
TOO_MANY = 0.05  # Of the pairs, to be flagged or to lack a verdict.
AT_THE_MIDPOINT = pl.col("evidence").eq_missing(0) & pl.col("log_odds").is_null()  # Of a scale.
MISSING = ~pl.col("verdict").is_in(["same", "different"]) & ~AT_THE_MIDPOINT


class Trust(NamedTuple):
    holds: bool
    why: str
    of_the_study: list[str]
    of_models: dict[str, list[str]]

    @property
    def answer(self) -> str:
        if self.holds:
            return "This study holds, as far as faceprobe can check."
        return "This study does not hold as it stands."


def trust(scored: Scored) -> Trust:
    pairs, provenance = scored.pairs, scored.provenance
    some = scored.scorecard_pairs
    verdicts = scored["per_pair"].filter(
        pl.col("shown").fill_null(True), pl.col("asked").any().over("model")
    )
    of_the_scorecard = verdicts.filter(pl.col("pair_id").is_in(some["pair_id"].implode()))
    doubts = [
        *_about_pairs(pairs, scored.by_cosine),
        *_about_verdicts([of_the_scorecard, verdicts.filter(in_all(verdicts))]),
        *_about_models(provenance),
    ]
    why = "; ".join(doubts) if doubts else _grounds(pairs, some.height, of_the_scorecard)
    recorded = provenance["warnings_by_model"]
    placed = [(text, model) for model, texts in recorded.items() for text in texts]
    cautions = [Caution(in_words(text, scored), [model]) for text, model in placed]
    return Trust(
        not doubts,
        sentence(why),
        [in_words(text, scored) for text in provenance["warnings"] if text not in dict(placed)],
        by_model([*cautions, *stitched(scored), *_of_the_answers(scored)]),
    )


def _about_pairs(pairs: pl.DataFrame, by_cosine: bool) -> Iterator[str]:
    """The gravest first. A list's pairs are its makers' affair, and pose alone can flag them."""
    ours = "ready-made" not in pairs["strategy"]
    if ours and (flagged := pairs["flags"].count()) > TOO_MANY * pairs.height:
        yield f"the audit suspects {flagged:,} of its {pairs.height:,} pairs, which still count"
    if by_cosine:
        yield "its pairs were chosen by likeness, so they cannot tell sight from bias"
    if pairs["same_identity"].n_unique() < 2:
        yield "its pairs are all of one kind"
    if (fewest := min(pairs["setup"].value_counts()["count"])) < FEW_PAIRS:
        yield f"its smallest setup has only {fewest} pair{'s' * (fewest > 1)}"
    if ours and not pairs["checks"].str.contains("misfit").any():
        yield "its labels were not checked"


def _about_verdicts(parts: Iterable[pl.DataFrame]) -> Iterator[str]:
    """A model may refuse on the scorecard's pairs alone, or on the paper's."""
    short = (each.filter(MISSING.mean().over("model") > TOO_MANY)["model"] for each in parts)
    if names := pl.concat(short).unique(maintain_order=True).to_list():
        yield f"over {TOO_MANY:.0%} of the verdicts are missing for {listed(names, 3)}"


def _about_models(provenance: dict[str, Any]) -> Iterator[str]:
    poor = (each["model"] for each in provenance["models"] if each.get("self_test") == "poor")
    if names := list(dict.fromkeys(poor)):
        yield f"a test with colours was failed by {listed(names, 3)}"
    blurred = (each["model"] for each in provenance["models"] if each.get("may_blur"))
    if names := list(dict.fromkeys(blurred)):
        yield (
            f"the host of {listed(names, 3)} is reported to blur faces before a model sees them "
            "(if yours does not, set `server.blurs_faces: false`)"
        )


def _grounds(pairs: pl.DataFrame, size: int, verdicts: pl.DataFrame) -> str:
    audited, flagged = pairs["checks"].count(), pairs["flags"].count()
    audit = f"the audit suspects {flagged:,} of {audited:,}" if audited else "none was audited"
    lacking = f"{count:,}" if (count := verdicts.filter(MISSING).height) else "none"
    return (
        f"its scorecard rests on {size:,} pairs that it did not choose by likeness, and lacks "
        f"{lacking} of its {verdicts.height:,} verdicts. Of all its pairs {audit}"
    )


def _of_the_answers(scored: Scored) -> Iterator[Caution]:
    pooled = scored["metrics"].filter(pl.col("reason").is_in(UNINFORMATIVE), setup=ALL)
    for metric, spoiled in ("d_prime", "d′ and c"), ("agreement", "agreement and coherence"):
        for model, reason in pooled.filter(metric=metric)["model", "reason"].rows():
            yield Caution(f"Its {spoiled} are {reason.replace(':', ', since')}.", [model])
    cut = scored["readings"].group_by("model", maintain_order=True).agg(pl.col("cut_off").sum())
    for model, count in cut.filter(pl.col("cut_off") > 0).rows():
        yield Caution(f"The token limit cut off {count:,} of its answers.", [model])
