"""The validity checks on a study, and the notes and warnings that go with its results."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from faceprobe.analysis.reasons import (
    NOT_SAMPLED,
    REPEATED_ODDS,
    TRANSPLANTS_LEFT_OUT,
    UNINFORMATIVE,
    Caution,
    by_model,
    has_reason,
)
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import as_a_clause, listed
from faceprobe.report.text.phrases import STRATEGIES, sentence
from faceprobe.tables.schemas import ALL, in_all

FEW_PAIRS = 30
TOO_MANY = 0.05  # The share of pairs that may be flagged, or may lack a verdict.
# A rating at the midpoint of its scale is no verdict, but is not a missing answer.
AT_THE_MIDPOINT = pl.col("evidence").eq_missing(0) & pl.col("log_odds").is_null()
LACKS_A_VERDICT = ~pl.col("verdict").is_in(["same", "different"]) & ~AT_THE_MIDPOINT
NAMED = 3  # A sentence names at most so many models.


class Validity(NamedTuple):
    """Says which parts of a study pass the validity checks. scorecard.json has these fields."""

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


def check_validity(scored: Scored) -> Validity:
    """Checks the scorecard's pairs, the pairs of the paper's tables, and each model."""
    per_pair = scored["per_pair"]
    scorecard_pairs = scored.scorecard_pairs
    verdicts = per_pair.filter(pl.col("shown").fill_null(True), pl.col("asked").any().over("model"))
    on_the_scorecard = verdicts.filter(
        pl.col("pair_id").is_in(scorecard_pairs["pair_id"].implode())
    )
    scorecard_faults = list(_faults_of_pairs(scorecard_pairs, scored.by_cosine))
    table_faults = list(_faults_of_pairs(scored.pairs_of(ALL), by_cosine=False))
    models_by_fault = _faults_of_models(
        scored, [on_the_scorecard, verdicts.filter(in_all(verdicts))]
    )
    doubted_models = list(
        dict.fromkeys(model for names in models_by_fault.values() for model in names)
    )

    parts = {"the scorecard": scorecard_faults, "the paper's tables": table_faults}
    if scorecard_faults == table_faults:
        parts = {listed(list(parts)): scorecard_faults}
    clauses = [f"in {part}, {'; '.join(faults)}" for part, faults in parts.items() if faults]
    clauses += [fault.format(listed(names, NAMED)) for fault, names in models_by_fault.items()]
    why = " ".join(map(sentence, clauses or [_why_it_holds(scored, on_the_scorecard)]))

    if (scorecard_faults and table_faults) or set(doubted_models) >= set(per_pair["model"]):
        answer = "This study does not hold as it stands."
    elif clauses:
        answer = _holds_in_part([part for part, faults in parts.items() if faults], doubted_models)
    else:
        answer = "This study holds, as far as faceprobe can check."
    return Validity(not scorecard_faults, not table_faults, doubted_models, answer, why)


def _holds_in_part(parts: list[str], models: list[str]) -> str:
    """Says that these `parts` of the study and these `models` do not hold, and the rest does."""
    doubted = [*parts, f"the results of {listed(models, NAMED)}"] if models else parts
    is_one = doubted == ["the scorecard"]
    verb = "does not hold as it stands" if is_one else "do not hold as they stand"
    return sentence(f"{listed(doubted)} {verb}") + " The rest holds, as far as faceprobe can check."


def _faults_of_pairs(pairs: pl.DataFrame, by_cosine: bool) -> Iterator[str]:
    """Yields a clause for each validity check that these pairs fail, with the gravest first.

    The audit does not count against a ready-made list. Its labels are its makers' affair, and pose
    alone can flag its pairs.
    """
    chosen_by_us = "ready-made" not in pairs["strategy"]
    flagged = pairs["flags"].count()
    if chosen_by_us and flagged > TOO_MANY * pairs.height:
        yield f"the audit suspects {flagged:,} of {pairs.height:,} pairs, which still count"
    if by_cosine:
        yield "the pairs were chosen by likeness, so they cannot tell sight from bias"
    if pairs["same_identity"].n_unique() < 2:
        yield "the pairs are all of one kind"
    fewest = min(pairs["setup"].value_counts()["count"])
    if fewest < FEW_PAIRS:
        yield f"the smallest setup has only {fewest} {'pair' if fewest == 1 else 'pairs'}"
    if chosen_by_us and not pairs["checks"].str.contains("misfit").any():
        yield "the labels were not checked"


def _faults_of_models(scored: Scored, verdicts: list[pl.DataFrame]) -> dict[str, list[str]]:
    """Maps each fault, as a clause with {} for the names, to the models that have it.

    `verdicts` has a table for each part of the pairs, since a model may refuse on only one part.
    """
    lacks_too_many = LACKS_A_VERDICT.mean().over("model") > TOO_MANY
    short = [part.filter(lacks_too_many)["model"] for part in verdicts]
    origins = scored.provenance["models"]
    faults = {
        f"over {TOO_MANY:.0%} of the verdicts are missing for {{}}": pl.concat(short).to_list(),
        "a test with colours was failed by {}": [
            origin["model"] for origin in origins if origin["self_test"] == "poor"
        ],
        "the host of {} is reported to blur faces before a model sees them (if yours does not, "
        "set `server.blurs_faces: false`)": [
            origin["model"] for origin in origins if origin["may_blur"]
        ],
        "different pairs got exactly the same odds from {}, as they would from a cache that "
        "ignores the images": _cautioned(scored, REPEATED_ODDS),
        "the server of {} did not sample as it was asked to": _cautioned(scored, NOT_SAMPLED),
    }
    return {fault: list(dict.fromkeys(names)) for fault, names in faults.items() if names}


def _cautioned(scored: Scored, code: str) -> list[str]:
    """Returns the models that have a caution with this code."""
    return [
        model for caution in scored.cautions if caution.code == code for model in caution.models
    ]


def _why_it_holds(scored: Scored, verdicts: pl.DataFrame) -> str:
    """Returns the clause on why a study that fails no check holds."""
    audited = scored.pairs["checks"].count()
    flagged = scored.pairs["flags"].count()
    audit = f"the audit suspects {flagged:,} of {audited:,}" if audited else "none was audited"
    count = verdicts.filter(LACKS_A_VERDICT).height
    lacking = f"{count:,}" if count else "none"
    return (
        f"its scorecard rests on {scored.scorecard_pairs.height:,} pairs that it did not choose by "
        f"likeness, and lacks {lacking} of its {verdicts.height:,} verdicts. "
        f"Of all its pairs {audit}"
    )


def warnings_by_model(scored: Scored) -> dict[str, list[str]]:
    cautions = [*scored.cautions, *stitched(scored), *_cautions_of_the_answers(scored)]
    return by_model(cautions, scored.conditions)


def _cautions_of_the_answers(scored: Scored) -> Iterator[Caution]:
    """Yields cautions for models whose metrics are uninformative, or whose answers were cut off."""
    pooled = scored["metrics"].filter(has_reason(*UNINFORMATIVE), setup=ALL)
    for metric, spoiled in ("criterion", "d′ and c"), ("agreement", "agreement and coherence"):
        for model, reason in pooled.filter(metric=metric)["model", "reason"].rows():
            yield Caution("uninformative", f"Its {spoiled} are {as_a_clause(reason)}.", [model])
    cut = scored["readings"].group_by("model", maintain_order=True).agg(pl.col("cut_off").sum())
    for model, count in cut.filter(pl.col("cut_off") > 0).rows():
        yield Caution("cut_off", f"The token limit cut off {count:,} of its answers.", [model])


def shared_notes(scored: Scored, table: str | None = None) -> list[str]:
    """Returns the notes on the pairs and the study's cautions, for one named table or for all."""
    cautions = [*stitched(scored), *scored.cautions]
    if table not in (None, "transplants"):
        cautions = [caution for caution in cautions if caution.code != TRANSPLANTS_LEFT_OUT]
    return [
        *pair_notes(scored.pairs),
        *(caution.sentence(scored.conditions) for caution in cautions),
    ]


def stitched(scored: Scored) -> list[Caution]:
    """Returns a caution for each model that saw its pairs as one image."""
    models = (
        origin["model"] for origin in scored.provenance["models"] if origin["layout"] == "stitched"
    )
    return [
        Caution("stitched", f"{model} saw each pair as one image, side by side.", [model])
        for model in dict.fromkeys(models)
    ]


def pair_notes(pairs: pl.DataFrame) -> list[str]:
    """Says how the pairs were chosen, and which embedder audited their labels."""
    notes = []
    of_labels = pl.when(pl.col("checks").str.contains("misfit").any()).then("audit_embedder")
    choices = pairs.select("strategy", "embedder", of_labels).unique(maintain_order=True)
    for strategy, embedder, auditor in choices.rows():
        if strategy == "ready-made":
            notes.append("Pairs were ready-made.")
        else:
            ways = [f"with {embedder}"] if embedder else []
            if strategy in STRATEGIES:
                ways.append(STRATEGIES[strategy])
            if ways:
                notes.append(f"Pairs were chosen {', '.join(ways)}.")
        if auditor and (auditor != embedder or strategy == "ready-made"):
            notes.append(f"Their labels were audited with {auditor}.")
    return notes
