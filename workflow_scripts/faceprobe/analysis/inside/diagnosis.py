"""The tables `inside` and `diagnosis`, which are made from each pair's held-out scores."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.scorecard.card import select_scorecard_pairs
from faceprobe.analysis.scorecard.measures import imputed_scores, sees
from faceprobe.analysis.scorecard.questions import FALSE_YES, UNDECIDED
from faceprobe.analysis.statistics.clusters import Clusters
from faceprobe.analysis.statistics.intervals import missing
from faceprobe.analysis.statistics.roc import Auc, auc_difference, auc_within, with_interval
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


def inside_tables(
    scores: pl.DataFrame | None, pairs: PairSet, baseline: Responses, face_only: Responses | None
) -> dict[str, list[Row]]:
    """Returns one model's AUC at each layer, and its diagnosis of where identity is lost.

    The intervals hold for all of the model's rows at once, so that no layer wins by luck. The
    diagnosis is that of the face alone, if that was read.
    """
    tables: dict[str, list[Row]] = {"inside": [], "diagnosis": []}
    if scores is None:
        return tables
    # The verdicts add a row for whole images and one for the face alone.
    row_count = scores.n_unique(["condition", "stage", "layer", "readout"]) + 2
    for condition, responses in (None, baseline), (FACE_ONLY, face_only):
        condition_scores = scores.filter(pl.col("condition").eq_missing(condition))
        if not responses or condition_scores.is_empty():
            continue
        has_score = pairs.table["pair_id"].is_in(condition_scores["pair_id"].implode()).to_numpy()
        pairs_with_scores = PairSet(pairs.study, pairs.rows[has_score], 0.05 / row_count)
        responses = responses.on(pairs_with_scores).first_trials
        for row in _auc_rows(condition_scores, responses):
            tables["inside"].append(row | {"condition": condition})
        tables["diagnosis"] = [_diagnosis(condition_scores, responses, condition)]
    return tables


def _auc_rows(scores: pl.DataFrame, responses: Responses) -> Iterator[Row]:
    """Yields the AUC of each stage, layer and readout, and last that of the model's verdicts."""
    pairs = responses.pairs
    for stage in list(STAGES)[:-1]:
        parts = scores.filter(stage=stage).partition_by("layer", "readout", as_dict=True)
        if not parts:
            yield {"stage": stage} | missing(WHY_MISSING[stage]).row()
        for (layer, readout), part in parts.items():
            auc = _readout_auc(part, pairs)
            estimate = with_interval(auc, pairs.people) if auc else missing(Reason.ONE_CLASS)
            if not readout:
                estimate = estimate.marked(Reason.CHOSEN_IN_FOLDS)
            yield {"stage": stage, "layer": layer, "readout": readout} | estimate.row()
    yield {"stage": "verdict"} | sees(responses).row()


def _readout_auc(scores: pl.DataFrame, pairs: PairSet) -> Auc | None:
    """Returns the AUC of one readout's scores. All but the cosine are cross-validated."""
    auc = auc_within(scores["score"].to_numpy(), pairs.same)
    return auc.cross_validated() if auc and scores["readout"][0] != "cosine" else auc


def _diagnosis(scores: pl.DataFrame, responses: Responses, condition: str | None) -> Row:
    """Returns between which two stages a model loses identity, with the reason in words.

    It is undecided unless it holds whether the missing verdicts are all wrong or all right.
    """
    pairs, by_odds = responses.pairs, responses.identity.has_odds
    worst_verdicts, best_verdicts = (
        auc_within(imputed_scores(responses, by_odds, favourably), pairs.same)
        for favourably in (False, True)
    )
    if not (worst_verdicts and best_verdicts):
        return {"diagnosis": UNDECIDED, "reason": "It needs pairs of one person and of two."}
    aucs: dict[str, Auc] = {}
    chosen_in_folds = scores.filter(pl.col("layer").is_null())
    for (stage,), part in chosen_in_folds.partition_by("stage", as_dict=True).items():
        if auc := _readout_auc(part, pairs):
            aucs[stage] = auc
    clusters = Clusters(pairs.people.first, pairs.people.second, 2 * FALSE_YES / CLAIMS)
    at_worst = _largest_fall(aucs | {"verdict": worst_verdicts}, clusters)
    at_best = _largest_fall(aucs | {"verdict": best_verdicts}, clusters)

    _, chosen_by_cosine = select_scorecard_pairs(pairs)
    diagnosis = UNDECIDED
    if chosen_by_cosine:
        why = "no diagnosis can rest on pairs chosen by their cosine"
    elif condition != FACE_ONLY:
        why = "a diagnosis needs `controls.face_only`"
    elif at_worst != at_best:
        why = "the missing verdicts could change the diagnosis"
    else:
        diagnosis = at_worst
        why = DIAGNOSES.get(
            diagnosis, "the verdict is behind an earlier stage, and no one step shows the fall"
        )
    values = {stage: auc.value for stage, auc in aucs.items()} | {"verdict": sees(responses).value}
    reason = f"{why[0].upper()}{why[1:]}. {_sentence_on_aucs(values, condition)}"
    return {"diagnosis": diagnosis, "reason": reason}


def _sentence_on_aucs(aucs: Mapping[str, float | None], condition: str | None) -> str:
    listed = ", ".join(
        f"{aucs[stage]:.2f} from {words}"
        for stage, words in STAGES.items()
        if aucs.get(stage) is not None
    )
    shown = "the face alone" if condition == FACE_ONLY else "whole images"
    return f"On {shown}, the AUC is {listed}."


def _largest_fall(aucs: Mapping[str, Auc], clusters: Clusters) -> str:
    """Names the largest fall in the AUC between neighbouring stages that no later stage recovers.

    Only a stage that is shown to beat chance and the pixels has anything to lose. Without such a
    fall, the result is NOT_ABOVE_PIXELS, NO_LOSS or UNDECIDED.
    """
    if "projector" in aucs:  # Under cross-attention, the language model reads the projector itself.
        aucs = {"language": aucs["projector"], **aucs}
    stages = [stage for stage in list(STAGES)[1:] if stage in aucs]

    def beats(stage: str, other: str) -> bool:
        return (auc_difference(aucs[stage], aucs[other], clusters).ci_low or 0) > 0

    def beats_chance(stage: str) -> bool:
        return (with_interval(aucs[stage], clusters).ci_low or 0) > 0.5

    credited = [stage for stage in stages if beats(stage, "pixels") and beats_chance(stage)]
    if not credited:
        return NOT_ABOVE_PIXELS
    drops = {}
    for place, (stage, following) in enumerate(pairwise(stages)):
        if stage in credited and all(beats(stage, later) for later in stages[place + 1 :]):
            drops[f"{stage} to {following}"] = aucs[stage].value - aucs[following].value
    if drops:
        largest = max(drops, key=lambda name: drops[name])
        return largest if largest in FALLS else UNDECIDED  # It may span a stage that was not read.
    return UNDECIDED if any(beats(stage, "verdict") for stage in credited) else NO_LOSS
