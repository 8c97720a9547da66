"""Which parts of a study can be trusted and why, and what to be warned of about each model."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from faceprobe.analysis.cautions import NOT_SAMPLED, REPEATED_ODDS, Caution, by_model
from faceprobe.analysis.reasons import UNINFORMATIVE, has_reason
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import as_a_clause, listed
from faceprobe.report.text.notes import stitched
from faceprobe.report.text.phrases import sentence
from faceprobe.tables.schemas import ALL, in_all

FEW_PAIRS = 30
TOO_MANY = 0.05  # Of the pairs, to be flagged or to lack a verdict.
AT_THE_MIDPOINT = pl.col("evidence").eq_missing(0) & pl.col("log_odds").is_null()  # Of a scale.
MISSING = ~pl.col("verdict").is_in(["same", "different"]) & ~AT_THE_MIDPOINT
NAMED = 3  # models in a sentence


class Trust(NamedTuple):
    scorecard_holds: bool
    paper_tables_hold: bool
    doubted_models: list[str]
    answer: str
    why: str

    @property
    def holds(self) -> bool:
        return self.scorecard_holds and self.paper_tables_hold and not self.doubted_models

    @property
    def text(self) -> str:
        return f"{self.answer} {self.why}"


def trust(scored: Scored) -> Trust:
    per_pair, some = scored["per_pair"], scored.scorecard_pairs
    verdicts = per_pair.filter(pl.col("shown").fill_null(True), pl.col("asked").any().over("model"))
    on_the_scorecard = verdicts.filter(pl.col("pair_id").is_in(some["pair_id"].implode()))
    of_the_scorecard = list(_faults_of_pairs(some, scored.by_cosine))
    of_the_tables = list(_faults_of_pairs(scored.pairs_of(ALL), by_cosine=False))
    of_models = _faults_of_models(scored, [on_the_scorecard, verdicts.filter(in_all(verdicts))])
    models = list(dict.fromkeys(model for names in of_models.values() for model in names))

    parts = {"the scorecard": of_the_scorecard, "the paper's tables": of_the_tables}
    if of_the_scorecard == of_the_tables:
        parts = {listed(list(parts)): of_the_scorecard}
    clauses = [f"in {part}, {'; '.join(faults)}" for part, faults in parts.items() if faults]
    clauses += [fault.format(listed(names, NAMED)) for fault, names in of_models.items()]
    why = " ".join(map(sentence, clauses or [_grounds(scored, on_the_scorecard)]))

    if (of_the_scorecard and of_the_tables) or set(models) >= set(per_pair["model"]):
        answer = "This study does not hold as it stands."
    elif clauses:
        answer = _holds_in_part([part for part, faults in parts.items() if faults], models)
    else:
        answer = "This study holds, as far as faceprobe can check."
    return Trust(not of_the_scorecard, not of_the_tables, models, answer, why)


def _holds_in_part(parts: list[str], models: list[str]) -> str:
    """`parts` and `models` are those that do not hold."""
    doubted = [*parts, f"the results of {listed(models, NAMED)}"] if models else parts
    is_one = doubted == ["the scorecard"]
    verb = "does not hold as it stands" if is_one else "do not hold as they stand"
    return sentence(f"{listed(doubted)} {verb}") + " The rest holds, as far as faceprobe can check."


def _faults_of_pairs(pairs: pl.DataFrame, by_cosine: bool) -> Iterator[str]:
    """The gravest is first. A list's pairs are its makers' affair, and pose alone can flag them."""
    ours = "ready-made" not in pairs["strategy"]
    if ours and (flagged := pairs["flags"].count()) > TOO_MANY * pairs.height:
        yield f"the audit suspects {flagged:,} of {pairs.height:,} pairs, which still count"
    if by_cosine:
        yield "the pairs were chosen by likeness, so they cannot tell sight from bias"
    if pairs["same_identity"].n_unique() < 2:
        yield "the pairs are all of one kind"
    if (fewest := min(pairs["setup"].value_counts()["count"])) < FEW_PAIRS:
        yield f"the smallest setup has only {fewest} {'pair' if fewest == 1 else 'pairs'}"
    if ours and not pairs["checks"].str.contains("misfit").any():
        yield "the labels were not checked"


def _faults_of_models(scored: Scored, verdicts: list[pl.DataFrame]) -> dict[str, list[str]]:
    """Returns the models that have each fault. One may refuse on only one part of the pairs."""
    short = (each.filter(MISSING.mean().over("model") > TOO_MANY)["model"] for each in verdicts)
    origins = scored.provenance["models"]
    faults = {
        f"over {TOO_MANY:.0%} of the verdicts are missing for {{}}": pl.concat(short).to_list(),
        "a test with colours was failed by {}": [
            each["model"] for each in origins if each["self_test"] == "poor"
        ],
        "the host of {} is reported to blur faces before a model sees them (if yours does not, "
        "set `server.blurs_faces: false`)": [each["model"] for each in origins if each["may_blur"]],
        "different pairs got exactly the same odds from {}, as they would from a cache that "
        "ignores the images": _cautioned(scored, REPEATED_ODDS),
        "the server of {} did not sample as it was asked to": _cautioned(scored, NOT_SAMPLED),
    }
    return {fault: list(dict.fromkeys(names)) for fault, names in faults.items() if names}


def _cautioned(scored: Scored, code: str) -> list[str]:
    return [model for each in scored.cautions if each.code == code for model in each.models]


def _grounds(scored: Scored, verdicts: pl.DataFrame) -> str:
    audited, flagged = scored.pairs["checks"].count(), scored.pairs["flags"].count()
    audit = f"the audit suspects {flagged:,} of {audited:,}" if audited else "none was audited"
    lacking = f"{count:,}" if (count := verdicts.filter(MISSING).height) else "none"
    return (
        f"its scorecard rests on {scored.scorecard_pairs.height:,} pairs that it did not choose by "
        f"likeness, and lacks {lacking} of its {verdicts.height:,} verdicts. "
        f"Of all its pairs {audit}"
    )


def warnings_by_model(scored: Scored) -> dict[str, list[str]]:
    cautions = [*scored.cautions, *stitched(scored), *_of_the_answers(scored)]
    return by_model(cautions, scored.conditions)


def _of_the_answers(scored: Scored) -> Iterator[Caution]:
    pooled = scored["metrics"].filter(has_reason(*UNINFORMATIVE), setup=ALL)
    for metric, spoiled in ("criterion", "d′ and c"), ("agreement", "agreement and coherence"):
        for model, reason in pooled.filter(metric=metric)["model", "reason"].rows():
            yield Caution("uninformative", f"Its {spoiled} are {as_a_clause(reason)}.", [model])
    cut = scored["readings"].group_by("model", maintain_order=True).agg(pl.col("cut_off").sum())
    for model, count in cut.filter(pl.col("cut_off") > 0).rows():
        yield Caution("cut_off", f"The token limit cut off {count:,} of its answers.", [model])
