"""Prompt groups as the rows of a batch in the transformers engine, with SmolVLM's own weights."""

from itertools import pairwise
from pathlib import Path

import pytest
import torch
from transformers import DynamicCache

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import PromptGroup
from faceprobe.inference.pictures import Pictures
from faceprobe.inference.transformers_engine import rows, shared_prefix
from faceprobe.inference.transformers_engine.engine import TransformersEngine
from faceprobe.inference.transformers_engine.shared_prefix import SharedPrefixes
from support.study import QUICK

SAME = "Do these two images show the same person? Answer yes or no."
BRIEF = "Does this person have a big nose? Answer yes or no."
WORDY = "Describe in great detail what you see in the picture here."
MAX_TOKENS = 10


@pytest.fixture
def start(smolvlm):
    def engine(**changes):
        entry = QUICK | {"max_tokens": MAX_TOKENS} | changes
        return TransformersEngine(validate({"models": [entry]}, "").models[0], Path(smolvlm))

    return engine


@pytest.fixture
def faces(orl):
    return [Pictures(orl).shown([f"s{person}/1.pgm"])[0] for person in range(1, 13)]


def recorded_passes(engine):
    """A list that gets the rows and the tokens of each pass of the text model."""
    shapes = []
    engine.model.register_forward_pre_hook(
        lambda _, __, inputs: shapes.append(tuple(inputs["input_ids"].shape)), with_kwargs=True
    )
    return shapes


def assert_as_generate_answers(engine, answers, groups):
    engine.plain = True
    for answer, expected in zip(answers, engine.answer(groups), strict=True):
        assert (answer.text, answer.prompt_tokens) == (expected.text, expected.prompt_tokens)
        assert answer.log_yes == pytest.approx(expected.log_yes, abs=1e-3)
    engine.plain = False


def test_pairs_share_their_passes_though_single_images_lie_between_them(start, faces):
    engine, groups = start(), []
    for a, b in pairwise(faces):
        groups += [PromptGroup([a], [BRIEF, SAME]), PromptGroup([a, b], [WORDY])]
    passes = recorded_passes(engine)
    answers = engine.answer(groups)
    assert {answer.finish_reason for answer in answers[2::3]} == {"length"}
    assert passes.count((11, 1)) == MAX_TOKENS
    assert len(passes) <= 2 * (1 + MAX_TOKENS)
    assert_as_generate_answers(engine, answers[-6:], groups[-4:])


def test_finished_answers_and_rows_leave_a_batch_of_unlike_rows(start, faces):
    a, b, c, *_ = faces
    groups = [
        PromptGroup([a], [BRIEF, SAME, "Is he old? Answer yes or no."]),
        PromptGroup([b], [BRIEF, WORDY, f"Now look. {WORDY}"]),
        PromptGroup([c], [f"So: {WORDY}", f"So: {BRIEF}", f"So: {BRIEF}"]),
    ]
    engine = start()
    passes = recorded_passes(engine)
    answers = engine.answer(groups)
    assert [answer.finish_reason == "length" for answer in answers] == [0, 0, 0, 0, 1, 1, 1, 0, 0]
    assert (passes[0][0], passes[2], passes[-1]) == (3, (3, 3), (2, 2))
    assert len({answer.cached_tokens for answer in answers[1::3]}) == 2  # One prefix is longer.
    assert_as_generate_answers(engine, answers, groups)


def test_an_answer_is_sampled_by_its_own_seed_whatever_shares_its_batch(start, faces):
    engine = start(sampling={"temperature": 1.0})
    groups = [PromptGroup([face], [WORDY] * 2, [n, n + 10]) for n, face in enumerate(faces[:3])]
    answers = engine.answer(groups)
    assert len({answer.text for answer in answers}) > 3
    assert_as_generate_answers(engine, answers, groups)


def test_a_batch_takes_as_many_rows_as_fit_its_memory(start, faces):
    engine, groups = start(max_tokens=1), [PromptGroup([face], [BRIEF]) for face in faces[:7]]
    engine.most_bytes = int(3.5 * engine._bytes(engine._shared_row(groups[0], 0).encoded()))
    assert [len(batch) for batch in engine.stream(groups)] == [3, 3, 1]


def test_a_batch_that_runs_out_of_memory_is_halved_and_so_are_the_later_ones(
    start, faces, monkeypatch
):
    engine, groups = start(max_tokens=2), [PromptGroup([f], [BRIEF, WORDY]) for f in faces[:4]]
    begin, tried, room = SharedPrefixes.__init__, [], 1

    def limited(batch, model, its_rows):
        tried.append(sum(len(row.tails) for row in its_rows))
        if tried[-1] > room:
            raise torch.OutOfMemoryError
        begin(batch, model, its_rows)

    monkeypatch.setattr(SharedPrefixes, "__init__", limited)
    assert_as_generate_answers(engine, engine.answer(groups), groups)
    assert tried[:4] == [8, 4, 2, 1]
    tried.clear()
    engine.answer(groups)
    assert tried == [1] * 8
    room = 0
    with pytest.raises(UserError, match="out of memory on a single prompt"):
        engine.answer(groups)


def test_rows_of_ever_new_kinds_do_not_wait_until_the_end():
    drawn = []
    endless = (drawn.append(n) or rows.Row(None, n, prefix="some") for n in range(1000))
    [first] = next(rows.in_batches(endless, lambda row: row.first_index, lambda _: 10))
    assert (first.first_index, len(drawn)) == (0, rows.MOST_KINDS + 1)


def with_the_first_rows_pictures(monkeypatch):
    feature_inputs = shared_prefix.feature_inputs
    stacked = shared_prefix._stacked
    monkeypatch.setattr(
        shared_prefix,
        "feature_inputs",
        lambda pictures, tokens: feature_inputs(pictures[:2] * len(tokens), tokens),
    )

    def first_pixels(prefixes):
        inputs = stacked(prefixes)
        if "pixel_values" in inputs:
            inputs["pixel_values"][:] = inputs["pixel_values"][:1].clone()
        return inputs

    monkeypatch.setattr(shared_prefix, "_stacked", first_pixels)


def with_padding_taken_for_prefix(monkeypatch):
    run = SharedPrefixes._run_tails
    monkeypatch.setattr(
        SharedPrefixes,
        "_run_tails",
        lambda batch, tails, lengths: run(batch, tails, [max(lengths)] * len(lengths)),
    )


def with_the_wrong_row_leaving(monkeypatch):
    select = DynamicCache.batch_select_indices
    monkeypatch.setattr(
        DynamicCache, "batch_select_indices", lambda cache, kept: select(cache, kept * 0)
    )


@pytest.mark.parametrize(
    "fault",
    [with_the_first_rows_pictures, with_padding_taken_for_prefix, with_the_wrong_row_leaving],
)
def test_a_model_that_is_wrong_only_in_a_batch_takes_one_row_at_a_time(
    start, faces, monkeypatch, capsys, fault
):
    fault(monkeypatch)
    engine = start(max_tokens=3)
    assert "one image or pair at a time, since" in capsys.readouterr().err
    groups = [PromptGroup(faces[:2], [SAME]), PromptGroup(faces[2:4], [WORDY])]
    answers = engine.answer(groups)
    assert not engine.plain
    assert_as_generate_answers(engine, answers, groups)
