"""The longest prompts that a study can put, known before it has any pairs or answers."""

from dataclasses import replace

import polars as pl

from faceprobe.base.config import Controls
from faceprobe.base.schemas import TEXT
from faceprobe.probes.intervention import IRRELEVANT, second_round
from faceprobe.probes.requests import first_round
from faceprobe.probes.wording import Wording


def longest_prompts(words: Wording, controls: Controls) -> dict[int, str]:
    """By the number of images that each follows."""
    pair = pl.DataFrame({"pair_id": ["pair"], "image_a": ["a"], "image_b": ["b"]})
    requests = first_round(pair, words, controls)
    if controls.intervention:  # It quotes some of the questions, which may be the longest.
        by_length = sorted(words.questions.items(), key=lambda each: -len(each[1]))
        wordy = replace(words, questions=dict(by_length[: len(IRRELEVANT)]))
        answers = requests.with_columns(text=pl.lit("yes"), finish_reason=pl.lit("stop", TEXT))
        requests = requests.vstack(second_round(pair, wordy, answers))
    shortest_first = requests.sort(pl.col("request").str.len_bytes(), maintain_order=True)
    return dict(shortest_first.select(pl.col("images").list.len(), "request").rows())
