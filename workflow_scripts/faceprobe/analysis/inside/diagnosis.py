"""From each pair's held-out scores to the tables `inside` and `diagnosis`."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.scorecard.card import basis
from faceprobe.analysis.scorecard.measures import imputed_scores, sees
from faceprobe.analysis.scorecard.questions import FALSE_YES, NO, UNDECIDED, YES
from faceprobe.analysis.statistics.auc import Auc, auc_within, lead, with_interval
from faceprobe.analysis.statistics.intervals import missing
from faceprobe.analysis.statistics.people import People
from faceprobe.analysis.statistics.roc import ONE_CLASS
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
    "projector": "no image enters its language model in a way that faceprobe knows",
    "language": "its language model holds no image tokens",
    "answer": "there are too few people to train a readout and hold some out",
}
CHOSEN = "with the layer and the readout chosen inside the folds"
NEGLIGIBLE = 0.1  # In AUC, as in the scorecard.
CLAIMS = 8  # Five stages can wrongly beat the pixels, and three diagnoses can wrongly follow.
GAP = "The tower clearly holds more than the verdict says."

DIAGNOSES = {
    "not encoded": "no readout found identity better than in the pixels, though it may be there",
    "lost on the way": "identity can be read from the tower, and less well from the image's tokens",
    "never compared": (
        "identity can be read from the image's tokens, but no readout found same or different at "
        "the answer's position"
    ),
    "compared, but not said": "same or different can be read at the answer's position, better "
    "than from the verdict",
    "said": "the verdict tells people apart about as well as any readout",
}


class Stage(NamedTuple):
    """Its AUC, with any missing verdicts counted against it and for it."""

    worst: Auc
    best: Auc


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
    for stage in list(STAGES)[:-1]:
        parts = scores.filter(stage=stage).partition_by("layer", "readout", as_dict=True)
        if not parts:
            yield {"stage": stage} | missing(WHY_MISSING[stage]).row()
        for (layer, readout), part in parts.items():
            auc = _auc(part, responses.pairs)
            found = with_interval(auc, responses.pairs.people) if auc else missing(ONE_CLASS)
            about = {"stage": stage, "layer": layer, "readout": readout}
            yield about | found.marked(None if readout else CHOSEN).row()
    yield {"stage": "verdict"} | sees(responses).row()


def _auc(scores: pl.DataFrame, pairs: PairSet) -> Auc | None:
    """Each pair also helps to fit the other folds' readouts, which doubles the variance."""
    auc = auc_within(scores["score"].to_numpy(), pairs.same.astype(float))
    is_fitted = scores["readout"][0] != "cosine"
    return auc._replace(influence=auc.influence * 2**0.5) if auc and is_fitted else auc


def _diagnosis(scores: pl.DataFrame, responses: Responses, condition: str | None) -> Row:
    pairs, truth = responses.pairs, responses.pairs.same.astype(float)
    chosen = scores.filter(pl.col("layer").is_null()).partition_by("stage", as_dict=True)
    found = {stage: _auc(part, pairs) for (stage,), part in chosen.items()}
    worst, best = (
        auc_within(imputed_scores(responses, responses.identity.has_odds, favourably), truth)
        for favourably in (False, True)
    )
    if not (worst and best):
        return {"diagnosis": UNDECIDED, "reason": f"{ONE_CLASS.capitalize()}."}
    stages = {stage: Stage(auc, auc) for stage, auc in found.items() if auc}
    values = {stage: each.best.value for stage, each in stages.items()}
    stages["verdict"], values["verdict"] = Stage(worst, best), sees(responses).value or np.nan
    tests = Tests(stages, People(pairs.people.first, pairs.people.second, 2 * FALSE_YES / CLAIMS))
    if basis(pairs)[1]:
        diagnosis, why = (
            UNDECIDED,
            "no diagnosis can rest on pairs that were chosen by their cosine",
        )
    elif condition != FACE_ONLY:
        diagnosis, why = UNDECIDED, "a diagnosis needs `controls.face_only`"
    else:
        diagnosis = tests.diagnosis()
        why = DIAGNOSES.get(diagnosis, "the intervals do not single out one diagnosis")
    shown = "the face alone" if condition == FACE_ONLY else "whole images"
    aucs = ", ".join(f"{value:.2f} from {STAGES[stage]}" for stage, value in values.items())
    sentences = [f"{why[0].upper()}{why[1:]}.", f"On {shown}, the AUC is {aucs}."]
    has_a_gap = tests.is_read("vision") == tests.is_ahead("vision", "verdict") == YES
    has_a_gap &= not basis(pairs)[1]
    return {"diagnosis": diagnosis, "reason": " ".join(sentences + [GAP] * has_a_gap)}


class Tests(NamedTuple):
    """Each answers as the scorecard does, where an effect that is negligible is a no."""

    stages: Mapping[str, Stage]
    people: People

    def is_read(self, stage: str) -> str:
        """Whether it is above chance."""
        if stage not in self.stages:
            return UNDECIDED
        worst, best = (with_interval(auc, self.people) for auc in self.stages[stage])
        return _answer((worst.ci_low or 0) - 0.5, (best.ci_high or 0) - 0.5)

    def is_ahead(self, stage: str, other: str) -> str:
        if not self.stages.keys() >= {stage, other}:
            return UNDECIDED
        ours, theirs = self.stages[stage], self.stages[other]
        low, _ = lead(ours.worst, theirs.best, self.people)
        _, high = lead(ours.best, theirs.worst, self.people)
        return _answer(low, high)

    def beats_the_pixels(self, stage: str) -> str:
        answers = {self.is_read(stage), self.is_ahead(stage, "pixels")}
        return NO if NO in answers else YES if answers == {YES} else UNDECIDED

    def diagnosis(self) -> str:
        """The first loss on the way to the verdict. A later one needs the earlier ruled out."""
        own = [stage for stage in self.stages if stage != "pixels"]
        encoded = {stage: self.beats_the_pixels(stage) for stage in own}
        if set(encoded.values()) == {NO}:
            return "not encoded"
        if YES not in encoded.values():
            return UNDECIDED
        tokens = "language" if "language" in own else "projector"
        lost = self.is_ahead("vision", tokens)
        if lost == encoded["vision"] == YES:
            return "lost on the way"
        is_silent = self.is_read("answer") == self.is_read("verdict") == NO
        if lost == NO and encoded[tokens] == YES and is_silent:
            return "never compared"
        if lost == NO and self.is_read("answer") == self.is_ahead("answer", "verdict") == YES:
            return "compared, but not said"
        is_as_good = all(self.is_ahead(stage, "verdict") == NO for stage in own[:-1])
        return "said" if is_as_good and self.is_read("verdict") == YES else UNDECIDED


def _answer(low: float, high: float) -> str:
    return NO if high < NEGLIGIBLE else YES if low > 0 else UNDECIDED
