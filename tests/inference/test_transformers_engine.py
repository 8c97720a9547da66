import shutil
from pathlib import Path

import polars as pl
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.special import expit
from transformers import AutoModelForImageTextToText, AutoProcessor

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import PromptGroup
from faceprobe.inference.pictures import Pictures
from faceprobe.inference.store import CHUNK
from faceprobe.inference.transformers_engine import cpu, shared_prefix
from faceprobe.inference.transformers_engine.engine import TransformersEngine
from faceprobe.probes.odds import with_odds
from faceprobe.probes.requests import REQUESTS
from support.plain import plain_answer
from support.study import QUICK

QUESTIONS = [
    "Does this person have a big nose? Answer yes or no.",
    "Does this person have a big nose? Answer yes or no. Be brief.",
    "Does this person have a long gap between nose and upper lip? Answer yes or no.",
    "Describe this picture in detail.",  # Goes on after the others have ended, to the limit.
]
SAME = "Do these two images show the same person? Answer yes or no."


def engine_for(entry, folder):
    return TransformersEngine(validate({"models": [entry]}, "").models[0], Path(folder))


@pytest.fixture
def faces(orl):
    return Pictures(orl).shown(["s1/1.pgm", "s2/1.pgm"])


def test_the_fast_path_equals_one_plain_generate_per_question(smolvlm, faces):
    a, b = faces
    scenes = [
        PromptGroup([a], QUESTIONS),
        PromptGroup([b], QUESTIONS[:1]),
        PromptGroup([b, a], [SAME]),
    ]
    engine = engine_for({"name": "smolvlm-256m", "max_tokens": 12}, smolvlm)
    encoded = []
    engine.model.model.vision_model.register_forward_hook(
        lambda _, __, output: encoded.append(len(output.last_hidden_state))
    )
    answers = engine.answer(scenes)
    assert encoded == [1, 1]

    model = AutoModelForImageTextToText.from_pretrained(smolvlm, dtype="float32")
    processor = AutoProcessor.from_pretrained(smolvlm, do_image_splitting=False)
    asked = [(scene.pictures, prompt) for scene in scenes for prompt in scene.prompts]
    for answer, (pictures, prompt) in zip(answers, asked, strict=True):
        plain = plain_answer(model, processor, [p.pixels for p in pictures], prompt, 12)
        assert answer.text == plain["text"]
        assert answer.log_yes == pytest.approx(plain["log_yes"], abs=1e-3)
        stored = pl.DataFrame([vars(answer) | {"probe": "identity"}], CHUNK | REQUESTS)
        p_yes = with_odds(stored)["p_yes"].item()
        if "yes or no" in prompt:
            expected = expit(plain["log_yes"][0] - plain["log_no"][0])
            assert (p_yes, answer.finish_reason) == (pytest.approx(expected, abs=1e-4), "stop")
        else:
            assert (p_yes, answer.finish_reason) == (None, "length")
    assert answers[1].cached_tokens > 64
    assert (
        answers[-1].prompt == f"<|im_start|>User:<image><image>{SAME}<end_of_utterance>\nAssistant:"
    )


def plain_engine(entry, folder):
    engine = engine_for(entry, folder)
    engine.plain = True
    return engine


def ignoring_the_mask(inputs):
    if inputs["attention_mask"].ndim == 4:
        inputs["attention_mask"] = inputs["attention_mask"].clamp(min=-6)


def ignoring_positions(inputs):
    if inputs["attention_mask"].ndim == 4:
        del inputs["position_ids"]


def refusing_a_cache(inputs):
    if inputs["attention_mask"].ndim == 4:
        raise TypeError("it takes no cache")


@pytest.mark.parametrize(
    ("fault", "dtype", "why"),
    [
        (ignoring_the_mask, "float32", "sharing an image's work changes its logits"),
        (ignoring_the_mask, "bfloat16", "its questions would see each other"),
        (ignoring_positions, "bfloat16", "its tokens would get other positions"),
        (refusing_a_cache, "float32", "it takes no cache"),
    ],
)
def test_a_model_that_would_share_wrongly_takes_the_plain_path_and_says_why(
    smolvlm, faces, monkeypatch, capsys, fault, dtype, why
):
    forward = shared_prefix.SharedPrefixes._forward

    def faulty(prefix, wanted, **inputs):
        fault(inputs)
        return forward(prefix, wanted, **inputs)

    monkeypatch.setattr(shared_prefix.SharedPrefixes, "_forward", faulty)
    engine = engine_for(QUICK | {"dtype": dtype}, smolvlm)
    assert f"one pass per question, which is slower, since {why}" in capsys.readouterr().err
    assert [a.cached_tokens for a in engine.answer([PromptGroup(faces[:1], QUESTIONS[:2])])] == [
        0,
        0,
    ]


def test_a_template_that_puts_the_image_last_takes_the_plain_path(smolvlm, faces, capsys):
    template = (
        "{{ messages[0].content[-1].text }}{{ '<image>' * (messages[0].content | length - 1) }}"
    )
    engine = engine_for(QUICK | {"chat_template": template}, smolvlm)
    answers = engine.answer([PromptGroup(faces[:1], QUESTIONS)])
    assert "does not put the images first" in capsys.readouterr().err
    assert [answer.cached_tokens for answer in answers] == [0] * len(QUESTIONS)


def test_a_template_that_drops_the_question_is_refused(smolvlm, faces):
    engine = engine_for(QUICK | {"chat_template": "User:<image>{{ question }}Assistant:"}, smolvlm)
    with pytest.raises(UserError, match="left the question out of the prompt 'User:<image>Ass"):
        engine.answer([PromptGroup(faces[:1], QUESTIONS)])


def assert_alike(answers, expected):
    assert [answer.text for answer in answers] == [answer.text for answer in expected]
    for answer, other in zip(answers, expected, strict=True):
        assert answer.log_yes == pytest.approx(other.log_yes, abs=1e-3)


@pytest.mark.parametrize("onednn", [True, False])
def test_threads_blocks_and_either_kernel_change_no_answer(smolvlm, orl, monkeypatch, onednn):
    monkeypatch.setattr(cpu, "onednn_is_faster", lambda: onednn)
    a, b, c = Pictures(orl).shown(["s1/1.pgm", "s2/1.pgm", "s3/1.pgm"])
    shown = [a], [b], [a, b], [b, c], [c], [c, a], []
    scenes = [
        PromptGroup(pictures, QUESTIONS if len(pictures) == 1 else [SAME]) for pictures in shown
    ]
    monkeypatch.setattr(cpu, "ROWS_PER_BLOCK", 8)
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    fast = engine_for(QUICK | {"max_tokens": 2}, smolvlm).answer(scenes)
    monkeypatch.setattr(cpu, "tune_for_cpu", id)
    assert_alike(fast, plain_engine(QUICK | {"max_tokens": 2}, smolvlm).answer(scenes))


def test_attention_is_not_left_to_cudnn_which_would_plan_for_every_new_shape(smolvlm):
    torch.backends.cuda.enable_cudnn_sdp(True)
    engine_for(QUICK, smolvlm)
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_weights_that_a_checkpoint_lacks_are_not_made_up(smolvlm, tmp_path):
    shutil.copytree(smolvlm, tmp_path / "m", ignore=shutil.ignore_patterns("*.safetensors"))
    weights = load_file(Path(smolvlm) / "model.safetensors")
    kept = {name: value for name, value in weights.items() if "connector" in name}
    save_file(kept, tmp_path / "m" / "model.safetensors")
    with pytest.raises(UserError, match="would fill in at random"):
        engine_for(QUICK, tmp_path / "m")


def test_in_bfloat16_the_last_layer_is_computed_in_float32(smolvlm, faces):
    engine, logits = engine_for(QUICK | {"dtype": "bfloat16"}, smolvlm), []
    assert not engine.plain
    engine.model.lm_head.register_forward_hook(lambda _, __, output: logits.append(output))
    engine.answer([PromptGroup(faces[:1], QUESTIONS)])
    assert engine.model.get_input_embeddings().weight.dtype == torch.bfloat16
    assert (logits[-1] != logits[-1].bfloat16()).float().mean() > 0.99


def test_a_tie_is_between_the_likeliest_spellings_of_yes_and_no(smolvlm, faces):
    engine, scenes = engine_for(QUICK, smolvlm), [PromptGroup(faces[:1], QUESTIONS[:1])]
    assert engine.answer(scenes)[0].tied == [False]
    [yes], [no] = map(engine.answers.tokenizer.encode, [" Yes", " No"])
    engine.model.lm_head.weight.data[no] = engine.model.lm_head.weight.data[yes]
    [answer] = engine.answer(scenes)
    assert answer.tied == [True]
    assert answer.log_yes != answer.log_no  # The other spellings part the sums.


def test_the_template_gets_its_variables(smolvlm, faces):
    template = "{{ greeting }}<image>{{ messages[0].content[-1].text }}"
    entry = QUICK | {"chat_template": template, "chat_template_kwargs": {"greeting": "Hi:"}}
    [answer] = engine_for(entry, smolvlm).answer([PromptGroup(faces[:1], ["Why?"])])
    assert answer.prompt == "Hi:<image>Why?"
