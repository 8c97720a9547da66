"""Adapters, trainers' checkpoints and sampling, with the real SmolVLM and the real PEFT."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.stats import chisquare
from transformers import AutoProcessor

import faceprobe as api
from faceprobe.config.models import Sampling
from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.core.images import load_image
from faceprobe.inference import finetunes
from faceprobe.inference.engine import PromptGroup
from faceprobe.inference.pictures import Pictures
from faceprobe.inference.transformers_engine.engine import TransformersEngine
from faceprobe.inference.transformers_engine.sampling import TokenSampler
from faceprobe.workflow.studies import study_of
from support.adapters import RATED, assert_answers_are_of, make_lora
from support.hub import COMMIT, serving
from support.study import QUICK

PAIR = pl.DataFrame({"image_a": ["s1/1.pgm"], "image_b": ["s2/1.pgm"], "same_identity": [False]})


@pytest.fixture(scope="module")
def lora(smolvlm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "lora"
    return folder, make_lora(smolvlm, folder)


@pytest.fixture
def trainers(smolvlm, tmp_path):
    """A checkpoint without the files of its processor."""
    (folder := tmp_path / "checkpoint-10").mkdir()
    for name in "config.json", "generation_config.json", "model.safetensors":
        (folder / name).symlink_to(Path(smolvlm, name))
    return folder


def write_config(*models, **others):
    values = {"models": models, "probes": {"attributes": False}, "controls": {"face_only": False}}
    Path("mine.yaml").write_text(json.dumps(values | others, default=str))
    return "mine.yaml"


def test_an_adapter_on_a_trainers_checkpoint_gives_the_odds_of_its_merged_model(
    lora, trainers, smolvlm, orl, faceprobe, workers_in_this_process
):
    entry = QUICK | {"checkpoint": trainers, "processor_from": smolvlm, "adapter": lora[0]}
    entry |= {"max_tokens": 3, "sampling": {"temperature": 2, "top_k": 2, "seeds": [*range(12)]}}
    answers = api.ask(
        "quick", PAIR, orl, configfile=write_config(entry, conditions={"rated": RATED})
    )
    images = [load_image(orl / name) for name in PAIR.row(0)[:2]]
    processor = AutoProcessor.from_pretrained(smolvlm, **QUICK["processor"])
    assert_answers_are_of(lora[1], processor, images, answers)


def test_the_content_of_an_adapter_is_in_the_key_and_its_place_is_not(lora, smolvlm, tmp_path):
    def parts(adapter):
        model = validate({"models": [QUICK | {"checkpoint": smolvlm, "adapter": str(adapter)}]}, "")
        return finetunes.of_model(model.asked[0], tmp_path / "work").parts

    copy = shutil.copytree(lora[0], tmp_path / "moved")
    (copy / "optimizer.pt").write_text("a trainer's")
    assert parts(copy) == parts(lora[0])
    weights = load_file(copy / "adapter_model.safetensors")
    save_file(
        {name: 2 * each for name, each in weights.items()}, copy / "adapter_model.safetensors"
    )
    assert parts(copy) != parts(lora[0])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("renamed", "name no layer of that model, such as base_model.model.model.visual."),
        ("dropped", "lacks the weights of some layers"),
        ("resized", "have other shapes than that model's"),
        ("emptied", "are empty, as DeepSpeed's ZeRO-3"),
        ("left out", "are empty, as DeepSpeed's ZeRO-3"),
    ],
)
def test_an_adapter_that_does_not_fit_fails_its_rehearsal_with_the_cause(
    lora, smolvlm, faceprobe, workers_in_this_process, fault, cause
):
    file = shutil.copytree(lora[0], Path("lora")) / "adapter_model.safetensors"
    weights = load_file(file)
    tower = {name: weights.pop(name) for name in list(weights) if "vision_model" in name}
    damaged = {
        "renamed": weights | {n.replace("vision_model", "visual"): v for n, v in tower.items()},
        "dropped": weights,
        "resized": weights | {name: torch.zeros(3, 3) for name in tower},
        "emptied": weights | {name: torch.zeros(0) for name in tower},
        "left out": {},
    }
    save_file(damaged[fault], file)
    config = write_config(QUICK | {"checkpoint": smolvlm, "adapter": "lora"})
    output = faceprobe("rehearse", "--configfile", config, fails=True)
    assert cause in output
    assert "made for" not in output


def test_an_adapter_that_does_not_fit_names_its_base_if_that_is_another_model(
    lora, smolvlm, faceprobe, workers_in_this_process
):
    folder = shutil.copytree(lora[0], Path("lora"))
    settings = json.loads((folder / "adapter_config.json").read_text())
    settings |= {"r": 3, "base_model_name_or_path": "acme/larger"}
    (folder / "adapter_config.json").write_text(json.dumps(settings))
    config = write_config(QUICK | {"checkpoint": smolvlm, "adapter": "lora"})
    assert "made for acme/larger" in faceprobe("rehearse", "--configfile", config, fails=True)


@pytest.mark.parametrize(
    "name", ["vit.safetensors", "non_lora_state_dict.bin", "projector/weights.pt"]
)
def test_weights_beside_an_adapter_are_refused_and_a_trainers_state_is_not(
    lora, smolvlm, faceprobe, name
):
    def put(name):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("weights")

    folder = shutil.copytree(lora[0], Path("lora"))
    config = write_config(QUICK | {"checkpoint": smolvlm, "adapter": "lora"})
    for harmless in "optimizer.pt", "training_args.bin", "ref/adapter_model.safetensors":
        put(harmless)
    assert "ok      model quick" in faceprobe("check", "--configfile", config, fails=True)
    put(name)
    assert f"holds {name}" in faceprobe("check", "--configfile", config, fails=True)
    with pytest.raises(UserError, match=f"holds {name}"):  # Before any stored answer is looked up.
        finetunes.of_model(study_of(json.loads(Path(config).read_text()), "").asked[0], Path("w"))


def test_check_names_what_a_fine_tune_lacks(lora, trainers, smolvlm, faceprobe):
    small = shutil.copytree(
        smolvlm, "small", ignore=shutil.ignore_patterns("*.safetensors", "onnx")
    )
    settings = json.loads(Path(small, "config.json").read_text())
    settings["quantization_config"] = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    Path(small, "config.json").write_text(json.dumps(settings))
    entries = {
        f"adapter: {lora[0]}}}": {"checkpoint": lora[0]},
        "`processor_from`": {"checkpoint": trainers},
        "quantised by bitsandbytes": {"checkpoint": "./small"},
        "Name the unquantised base": {"checkpoint": "./small", "adapter": lora[0]},
        "is no PEFT adapter": {"checkpoint": smolvlm, "adapter": trainers},
        "with the processor of": {"checkpoint": trainers, "processor_from": smolvlm},
    }
    config = write_config(*(each | {"name": f"m{n}"} for n, each in enumerate(entries.values())))
    lines = faceprobe("check", "--configfile", config, fails=True).splitlines()
    for number, words in enumerate(entries):
        [line] = (each for each in lines if f"model m{number}:" in each)
        assert words in line
        assert line.startswith("ok" if number == 5 else "FAILED")


def test_a_glob_is_a_series_with_the_settings_of_its_base(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for step in 1000, 50, 500:
        Path(f"qwen2.5-v2/checkpoint-{step}/lora8").mkdir(parents=True)

    def models(**entry):
        return study_of({"models": [entry]}, "").asked

    tuned = models(
        checkpoint="qwen2.5-v2/checkpoint-*", processor_from="Qwen/Qwen2.5-VL-7B-Instruct"
    )
    assert [(each.name, each.step) for each in tuned] == [
        (f"qwen2.5-v2-{n}", n) for n in (50, 500, 1000)
    ]
    assert tuned[0].processor == {"max_pixels": 1073296}
    adapted = models(name="smolvlm-256m", adapter="qwen2.5-v2/checkpoint-5*/lora8")
    assert [(each.series, each.step) for each in adapted] == [
        ("smolvlm-256m", n) for n in (50, 500)
    ]
    Path("qwen2.5-v2/checkpoint-best").mkdir()
    for glob, cause in (
        ("qwen2.5-v2/checkpoint-*", "holds no step"),
        ("runs/*", "No folder matches"),
    ):
        with pytest.raises(UserError, match=cause):
            models(checkpoint=glob)


@pytest.mark.parametrize("engine", ["vllm", "transformers"])
def test_a_temperature_among_a_local_engines_arguments_points_to_sampling(engine):
    entry = {"checkpoint": "a/b", "engine": engine, "engine_args": {"temperature": 0.7}}
    with pytest.raises(UserError, match="sampling: "):
        validate({"models": [entry]}, "")


@pytest.mark.parametrize(
    ("settings", "weights"),
    [({"temperature": 0.5}, [25, 9, 4]), ({"top_k": 2}, [5, 3]), ({"top_p": 0.7}, [5, 3])],
)
def test_tokens_are_drawn_as_often_as_the_settings_say(settings, weights):
    logits = torch.tensor([0.5, 0.3, 0.2]).log().expand(4000, -1)
    counts = torch.tensor(
        TokenSampler(Sampling(**settings), range(4000)).tokens(range(4000), logits)
    )
    expected = [4000 * weight / sum(weights) for weight in weights]
    assert chisquare(counts.bincount(), expected).pvalue > 0.001


def test_a_seed_gives_one_answer_on_either_path_and_whatever_is_asked_beside_it(smolvlm, orl):
    entry = QUICK | {"max_tokens": 5, "sampling": {"temperature": 1.5}}
    engine = TransformersEngine(validate({"models": [entry]}, "").asked[0], Path(smolvlm))
    face = Pictures(orl).shown(["s1/1.pgm"])

    def texts(*seeds):
        return [
            each.text for each in engine.answer([PromptGroup(face, ["Who?"] * len(seeds), seeds)])
        ]

    together = texts(1, 2, 3)
    assert len(set(together)) == 3
    assert texts(3, 1) == [together[2], together[0]]
    engine.plain = True
    assert texts(1, 2, 3) == together


@pytest.mark.long
def test_an_adapter_from_the_hub_serves_a_job_that_is_offline(
    lora, smolvlm, study, tmp_path, monkeypatch
):
    shutil.copytree(lora[0], tmp_path / "hub/acme/lora")
    study.config["models"] = [QUICK | {"checkpoint": smolvlm, "adapter": "acme/lora"}]
    study.config["probes"] = {"attributes": False}
    with serving(tmp_path / "hub", tmp_path / "cache") as variables:
        for variable in variables.items():
            monkeypatch.setenv(*variable)
        study.ask()
        assert set(study.answers("quick")["adapter"]) == {f"lora@{COMMIT}"}
        study.config["models"] = ["acme/lora"]
        assert "adapter: acme/lora}" in study.run("faceprobe", "check", fails=True)
        tuned = shutil.copytree(lora[0], tmp_path / "hub/acme/tuned")
        (tuned / "vit.safetensors").write_text("weights")
        study.config["models"] = [QUICK | {"checkpoint": smolvlm, "adapter": "acme/tuned"}]
        assert "holds vit.safetensors" in study.run("faceprobe", "rehearse", fails=True)
