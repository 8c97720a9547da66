"""A simulated study that holds, with long names, conditions, groups, transplants and a panel."""

import numpy as np
import polars as pl

from faceprobe.analysis import scores
from faceprobe.analysis.provenance import RunMetadata
from faceprobe.analysis.reasons import TRANSPLANTS_LEFT_OUT, Caution
from faceprobe.report.documents import write_report
from faceprobe.report.folder import write_scores
from faceprobe.tables.reader import Frame
from faceprobe.tables.schemas import CHECKS
from faceprobe.workflow.studies import study_of
from support.observers import Ordinary
from support.transplanted import QUESTIONS, Transplanted

SHARP = "LLaVA-OneVision-1.5-8B-Instruct-finetuned-on-faces-step-20000"
TURNS, CONSTANT = "WWW_MMM_Qwen2.5_VL_72B_Instruct_AWQ_merged", "always-same"
TRANSPLANT_NOTE = "The transplant of the nose was made in 9 of 10 pairs of one person."
CONFIG = {
    "study": "whole",
    "dataset": {"kind": "orl"},
    "report": {"faces": False},
    "conditions": {
        "no_face": {"image": {"hide": "face"}},
        "blurred": {"image": {"blur": [2, 4]}},
        "as_expert": {"system": "You are a forensic examiner of faces. " * 4},
        "sure": {"confidence": True},
    },
}


class WholeStudy:
    """It has 30 pairs in each of the paper's setups, and 70 ordinary ones of each kind.

    Most of the men's pairs are of one person, and most of the women's of two.
    """

    def __init__(self, folder):
        self.world = world = Ordinary(130, seed=0)
        world.questions, place = QUESTIONS["id"].to_list()[::5], np.arange(world.n) % 130
        kinds = np.where(world.same, "Same", "Diff"), np.where(place < 30, "Diff", "Sim")
        self.is_ordinary = place >= 60
        self.pairs = world.pairs = world.pairs.with_columns(
            setup=np.where(self.is_ordinary, world.pairs["setup"], np.char.add(*kinds)),
            matched_male=((place % 5 > 0) == world.same).astype(int),
            checks=pl.lit(";".join(CHECKS)),
            strategy=pl.lit("verified"),
            embedder=pl.lit("ArcFace (w600k_mbf)"),
            threshold=0.3,
        )
        edits, study = Transplanted(world, 0.3), study_of(CONFIG, "")
        self.pairs.write_csv(pairs := folder / "pairs.csv")
        models = pl.concat(self._answers(edits), how="diagonal_relaxed")
        answers = [
            Frame("", t) for t in (models, self._with_confidence(), pl.concat(self._panel()))
        ]
        made = RunMetadata(
            study.model_dump(mode="json"), "", {}, [Caution(TRANSPLANTS_LEFT_OUT, TRANSPLANT_NOTE)]
        )
        cosines = Frame("cosines", edits.cosines)
        write_scores(scores.score(pairs, answers, None, study, made, cosines), folder)
        write_report(pairs, answers, folder, None, None, None, study)

    def _answers(self, edits):
        world = self.world
        sharp = np.where(world.same, 4, -4) + 1.7 * world.noise()
        said = [world.random.random((world.n, 10)) < 0.5] * 2
        said[1] = np.where(world.same[:, None], said[0], world.random.random(said[0].shape) < 0.5)
        plain = world.answers(SHARP, sharp, said, unread=0.005)
        yield edits.answers(SHARP, *edits.natures()["notices and uses"], plain=plain)
        yield world.answers(TURNS, world.likeness + np.where(self.is_ordinary, -0.8, 0.8), said)
        yield world.answers(CONSTANT, np.full(world.n, 3.0), no_odds=True)
        for model, odds in (SHARP, sharp), (TURNS, world.likeness):
            yield world.answers(model, odds + world.noise()).with_columns(probe=pl.lit("swapped"))
            yield world.answers(model, -odds).with_columns(probe=pl.lit("inverted"))
            kept = {"no_face": 0, "blurred:2": 0.6, "blurred:4": 0.3, "as_expert": 1}
            for name, share in kept.items():
                under = world.answers(model, share * odds + world.noise(), unread=0.01)
                yield under.with_columns(condition=pl.lit(name))

    def _with_confidence(self):
        world = self.world
        sure = world.answers(TURNS, world.likeness).drop("log_odds")
        stated = 0.5 + np.tanh(np.abs(world.likeness)) / 2
        return sure.with_columns(condition=pl.lit("sure"), confidence=stated)

    def _panel(self):
        world = self.world
        for observer in "abc":
            trials = world.answers("people", world.likeness + world.noise(), no_odds=True)
            yield trials.with_columns(observer=pl.lit(observer))
