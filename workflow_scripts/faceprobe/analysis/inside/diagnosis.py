"""From each pair's held-out scores to the tables `inside` and `diagnosis`."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.scorecard.card import basis
from faceprobe.analysis.scorecard.measures import imputed_scores, sees
from faceprobe.analysis.scorecard.questions import FALSE_YES, UNDECIDED
from faceprobe.analysis.statistics.auc import Auc, auc_within, lead, with_interval
from faceprobe.analysis.statistics.intervals import missing
from faceprobe.analysis.statistics.people import People
from faceprobe.config.conditions import FACE_ONLY

Row = dict[str, Any]

STAGES = {
    "pixels": "the pixels",
    "vision": "the vision tower",
    "projector": "the projector",
    "language": "the image's tokens",
    "answer": "the answer's position",
    "verdict": "the verdict",
}
WHY_MISSING = {
    "projector": Reason.NO_PROJECTOR,
    "language": Reason.NO_IMAGE_TOKENS,
    "answer": Reason.NO_READOUT,
}
CLAIMS = 9  # Five stages can wrongly beat the pixels, and four can wrongly fall.
NO_LOSS, NOT_ABOVE_PIXELS = "no loss shown", "not above the pixels"
FALLS = [f"{earlier} to {later}" for earlier, later in pairwise(list(STAGES)[1:])]
DIAGNOSES = dict.fromkeys(FALLS, "this is the largest fall that no later stage recovers") | {
    NO_LOSS: "no stage that beats the pixels is shown to be ahead of the verdict",
    NOT_ABOVE_PIXELS: "no stage is shown to tell people apart better than the pixels",
}


def looked_inside(
    scores: pl.DataFrame | None, pairs: PairSet, plain: Responses, face_only: Responses | None
) -> dict[str, list[Row]]:
    """The intervals hold for all of the model's rows at once, so that no layer wins by luck."""
    tables: dict[str, list[Row]] = {"inside": [], "diagnosis": []}
    if scores is None:
        return tables
    count = scores.n_unique(["condition", "stage", "layer", "readout"]) + 2  # With the verdicts.
    for condition, responses in (None, plain), (FACE_ONLY, face_only):
        own = scores.filter(pl.col("condition").eq_missing(condition))
        if responses and own.height:
            rows = pairs.rows[pairs.table["pair_id"].is_in(own["pair_id"].implode()).to_numpy()]
            within = responses.on(PairSet(pairs.study, rows, 0.05 / count)).first_trials
            tables["inside"] += [row | {"condition": condition} for row in _rows(own, within)]
            tables["diagnosis"] = [_diagnosis(own, within, condition)]
    return tables


def _rows(scores: pl.DataFrame, responses: Responses) -> Iterator[Row]:
    people = responses.pairs.people
    for stage in list(STAGES)[:-1]:
        parts = scores.filter(stage=stage).partition_by("layer", "readout", as_dict=True)
        if not parts:
            yield {"stage": stage} | missing(WHY_MISSING[stage]).row()
        for (layer, readout), part in parts.items():
            auc = _auc(part, responses.pairs)
            found = with_interval(auc, people) if auc else missing(Reason.ONE_CLASS)
            about = {"stage": stage, "layer": layer, "readout": readout}
            yield about | found.marked(None if readout else Reason.CHOSEN_IN_FOLDS).row()
    yield {"stage": "verdict"} | sees(responses).row()


def _auc(scores: pl.DataFrame, pairs: PairSet) -> Auc | None:
    auc = auc_within(scores["score"].to_numpy(), pairs.same)
    return auc.cross_validated() if auc and scores["readout"][0] != "cosine" else auc


def _diagnosis(scores: pl.DataFrame, responses: Responses, condition: str | None) -> Row:
    pairs, by_odds = responses.pairs, responses.identity.has_odds
    worst, best = (
        auc_within(imputed_scores(responses, by_odds, favourably), pairs.same)
        for favourably in (False, True)
    )
    if not (worst and best):
        return {"diagnosis": UNDECIDED, "reason": "It needs pairs of one person and of two."}
    chosen = scores.filter(pl.col("layer").is_null()).partition_by("stage", as_dict=True)
    read = {stage: auc for (stage,), part in chosen.items() if (auc := _auc(part, pairs))}
    people = People(pairs.people.first, pairs.people.second, 2 * FALSE_YES / CLAIMS)
    diagnosis, at_best = (_largest_fall(read | {"verdict": each}, people) for each in (worst, best))
    why = DIAGNOSES.get(
        diagnosis, "the verdict is behind an earlier stage, and no one step shows the fall"
    )
    if basis(pairs)[1]:
        diagnosis, why = UNDECIDED, "no diagnosis can rest on pairs chosen by their cosine"
    elif condition != FACE_ONLY:
        diagnosis, why = UNDECIDED, "a diagnosis needs `controls.face_only`"
    elif diagnosis != at_best:
        diagnosis, why = UNDECIDED, "the missing verdicts could change the diagnosis"
    values = {stage: auc.value for stage, auc in read.items()} | {"verdict": sees(responses).value}
    known = {STAGES[stage]: values[stage] for stage in STAGES if values.get(stage) is not None}
    aucs = ", ".join(f"{value:.2f} from {stage}" for stage, value in known.items())
    shown = "the face alone" if condition == FACE_ONLY else "whole images"
    reason = f"{why[0].upper()}{why[1:]}. On {shown}, the AUC is {aucs}."
    return {"diagnosis": diagnosis, "reason": reason}


def _largest_fall(aucs: Mapping[str, Auc], people: People) -> str:
    """Only a stage that beats chance and the pixels has anything to lose."""
    if "projector" in aucs:  # Under cross-attention, the language model reads the projector itself.
        aucs = {"language": aucs["projector"], **aucs}
    stages = [stage for stage in list(STAGES)[1:] if stage in aucs]

    def is_ahead(stage: str, other: str) -> bool:
        return (lead(aucs[stage], aucs[other], people).ci_low or 0) > 0

    credited = [
        stage
        for stage in stages
        if is_ahead(stage, "pixels") and (with_interval(aucs[stage], people).ci_low or 0) > 0.5
    ]
    if not credited:
        return NOT_ABOVE_PIXELS
    falls = {
        f"{stage} to {following}": aucs[stage].value - aucs[following].value
        for place, (stage, following) in enumerate(pairwise(stages))
        if stage in credited and all(is_ahead(stage, later) for later in stages[place + 1 :])
    }
    if falls:
        largest = max(falls, key=lambda name: falls[name])
        return largest if largest in FALLS else UNDECIDED  # It may span a stage that was not read.
    return UNDECIDED if any(is_ahead(stage, "verdict") for stage in credited) else NO_LOSS
