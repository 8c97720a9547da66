"""Fitting a model's entry to its checkpoint's config: its engine, and what it needs there."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from faceprobe.config.corrections import correction_for
from faceprobe.config.models import (
    SAFE_POOLING,
    TRANSFORMERS_ON_A_GPU,
    Model,
    known_entry,
    needs_remote_code,
    needs_safe_pooling,
)
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import downloads, finetunes
from faceprobe.inference.checkpoints import local_folder, read_config, resolve

ONE_IMAGE = ("mllama", "molmo")  # The types of model that were made for one image a prompt.


@cache
def supported() -> dict[str, list[str]]:
    """The `architectures` that the pinned vLLM has, and the `model_types` that need no code."""
    lists: dict[str, list[str]] = yaml.safe_load(
        Path(__file__).with_name("supported.yaml").read_bytes()
    )
    return lists


def with_engine(model: Model, work: Path) -> Model:
    """With its engine, and with what its architecture needs there.

    It reads a few kilobytes from the Hub the first time, and from the disk after that.
    """
    if model.server:
        return model
    if known := known_entry(model.name, model.checkpoint, model.engine):
        needs_it = SAFE_POOLING.items() <= known.get("engine_args", {}).items()
        return _pooling_safely(model) if needs_it else model
    try:
        config = read_config(model.checkpoint, model.revision, work)
    except UserError:
        return model  # Its own rehearsal says why, and stops no other model.
    if "/" not in model.environment:  # The lists say nothing of a user's own environment.
        model = _on_its_engine(model, config)
    if config.get("model_type") in ONE_IMAGE and "also_stitched" not in model.model_fields_set:
        model = model.model_copy(update={"also_stitched": True})
    if model.correction == "auto" and (correction := correction_for(config)):
        model = model.model_copy(update={"correction": correction})
    return _pooling_safely(model) if needs_safe_pooling(config) else model


def require_loadable(model: Model, study: Study) -> None:
    """What its small files show, before its environment is installed."""
    if folder := local_folder(model.checkpoint):
        finetunes.require_a_model(folder, model)
    if model.adapter and (adapter := local_folder(model.adapter)):
        finetunes.require_adapter(adapter, model.adapter)
    if processor := local_folder(model.processor_from or model.checkpoint):
        finetunes.require_processor(processor, model)
    config = read_config(model.checkpoint, model.revision, study.work)
    if not (config or folder):  # An adapter on the Hub has no config.json either.
        small = downloads.files(
            resolve(model.checkpoint, model.revision, study.work), model.engine, False
        )
        finetunes.require_a_model(small, model)
    if config.get("model_type") == "molmo" and model.engine == "transformers":
        raise UserError(
            f"{model.name} is a Molmo, whose processor the transformers engine cannot call. "
            "Give it `engine: vllm` and `environment: transformers-4`."
        )
    parts = config, config.get("text_config") or {}
    quantised = [each["quantization_config"] for each in parts if each.get("quantization_config")]
    if quantised and model.adapter:
        raise UserError(
            f"{model.checkpoint} is quantised, and merging an adapter into it would round the "
            "adapter away. Name the unquantised base model as the `checkpoint`."
        )
    if re.search("bitsandbytes|load_in_[48]bit", str([quantised, model.engine_args])):
        pins = model_environment(model, study).pins()
        if "bitsandbytes" not in pins:
            raise UserError(
                f"{model.name} is quantised by bitsandbytes, which the environment "
                f"{model.environment} lacks, and vLLM 0.32 has dropped. Name the unquantised "
                "model, with any `adapter`. Or give it `engine: transformers` and an "
                "`environment` of your own that has bitsandbytes."
            )


def _on_its_engine(model: Model, config: dict[str, Any]) -> Model:
    if _needs_remote_code(config) and not model.trust_remote_code:
        raise UserError(needs_remote_code(model.name))
    is_open = "engine" not in model.model_fields_set
    architectures = set(config.get("architectures") or [])
    if is_open and architectures and architectures.isdisjoint(supported()["architectures"]):
        choice = {"engine": "transformers", "environment": TRANSFORMERS_ON_A_GPU}
        return model.model_copy(update=choice)
    return model


def _pooling_safely(model: Model) -> Model:
    """As one of its `engine_args` it is in the answers' key, so none without it is found again."""
    if model.engine != "vllm":
        return model
    [(name, safe)] = SAFE_POOLING.items()
    if model.engine_args.get(name) not in (None, safe):
        raise UserError(
            f"With `{name}: {model.engine_args[name]}`, vLLM would show {model.name} scrambled "
            f"images. Remove it from its `engine_args`, and it gets {safe}."
        )
    return model.model_copy(update={"engine_args": model.engine_args | SAFE_POOLING})


def _needs_remote_code(config: dict[str, Any]) -> bool:
    """Many checkpoints keep their code after the libraries have taken the architecture in."""
    native = config.get("model_type") in supported()["model_types"]
    return "AutoConfig" in config.get("auto_map", {}) and not native
