"""Small scored studies, to be compared."""

from pathlib import Path

import polars as pl

from faceprobe.analysis import scores
from faceprobe.config.study import Study
from faceprobe.report.folder import write_scores
from faceprobe.tables.reader import Frame
from support.observers import OnPairs, Ordinary


def observers(seed, each=100):
    return OnPairs(Ordinary(each, seed).pairs, seed)


def scored(folder, pairs, *answers):
    """As `faceprobe score` leaves it, and so without its pairs."""
    given = Frame("answers", pl.concat(answers, how="diagonal"))
    pairs = pairs.with_columns(strategy=pl.lit("ready-made"), threshold=0.3)
    write_scores(scores.score(Frame("pairs", pairs), [given], None, Study()), Path(folder))
    return Path(folder)
