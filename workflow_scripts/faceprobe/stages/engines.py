"""Fits a model's entry to its checkpoint's config: its engine, and what it needs there."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from faceprobe.config.corrections import SAFE_POOLING, correction_for, needs_safe_pooling
from faceprobe.config.engines import TRANSFORMERS
from faceprobe.config.model_entries import known_entry, remote_code_message
from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import downloads, finetunes
from faceprobe.inference.checkpoints import local_folder, read_config, resolve

ONE_IMAGE = ("mllama", "molmo")  # The types of model that were made for one image a prompt.


@cache
def supported() -> dict[str, list[str]]:
    """Returns the pinned vLLM's `architectures`, and the `model_types` that need no remote code."""
    lists: dict[str, list[str]] = yaml.safe_load(
        Path(__file__).with_name("supported.yaml").read_bytes()
    )
    return lists


def with_engine(model: Model, work: Path) -> Model:
    """Returns the model with its engine chosen, and with what its architecture needs there.

    This reads a few kilobytes from the Hub the first time, and from the disk after that.
    """
    if model.is_remote:
        return model
    if known := known_entry(model.name, model.checkpoint, model.engine):
        catalogued_as_pooling = SAFE_POOLING.items() <= known.get("engine_args", {}).items()
        return _with_safe_pooling(model) if catalogued_as_pooling else model
    try:
        config = read_config(model.checkpoint, model.revision, work)
    except UserError:
        return model  # The model's own rehearsal says why, and stops no other model.
    if "/" not in model.environment:  # `supported` says nothing of a user's own environment.
        model = _with_supporting_engine(model, config)
    if config.get("model_type") in ONE_IMAGE and "also_stitched" not in model.model_fields_set:
        model = model.model_copy(update={"also_stitched": True})
    if model.correction == "auto" and (correction := correction_for(config)):
        model = model.model_copy(update={"correction": correction})
    return _with_safe_pooling(model) if needs_safe_pooling(config) else model


def require_loadable(model: Model, study: Study) -> None:
    """Raises if a model's small files show that it cannot load. No environment is installed."""
    if folder := local_folder(model.checkpoint):
        finetunes.require_a_model(folder, model)
    if model.adapter and (adapter := local_folder(model.adapter)):
        finetunes.require_adapter(adapter, model.adapter)
    if processor := local_folder(model.processor_from or model.checkpoint):
        finetunes.require_processor(processor, model)
    config = read_config(model.checkpoint, model.revision, study.work)
    if not (config or folder):  # An adapter on the Hub has no config.json either.
        checkpoint = resolve(model.checkpoint, model.revision, study.work)
        finetunes.require_a_model(downloads.files(checkpoint, model.engine, weights=False), model)
    for model_type, refusal in model.engine_spec.refusals.items():
        if config.get("model_type") == model_type:
            raise UserError(f"{model.name} {refusal}")
    _require_usable_quantisation(model, config, study)


def _require_usable_quantisation(model: Model, config: dict[str, Any], study: Study) -> None:
    parts = config, config.get("text_config") or {}
    quantised = [part["quantization_config"] for part in parts if part.get("quantization_config")]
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


def _with_supporting_engine(model: Model, config: dict[str, Any]) -> Model:
    """Moves a model that names no engine to transformers, if vLLM lacks its architecture.

    Raises if the checkpoint needs its own code, and the user has not allowed that.
    """
    if _needs_remote_code(config) and not model.trust_remote_code:
        raise UserError(remote_code_message(model.name))
    engine_is_unset = "engine" not in model.model_fields_set
    architectures = set(config.get("architectures") or [])
    if engine_is_unset and architectures and architectures.isdisjoint(supported()["architectures"]):
        choice = {"engine": TRANSFORMERS.name, "environment": TRANSFORMERS.gpu_environment}
        return model.model_copy(update=choice)
    return model


def _with_safe_pooling(model: Model) -> Model:
    """Adds the `engine_args` with which the model's engine pools Molmo's patches rightly.

    They enter the key of its answers, so an answer that was given without them is not reused.
    """
    spec = model.engine_spec
    if not spec.safe_pooling:
        return model
    for name, safe in spec.safe_pooling.items():
        if model.engine_args.get(name) not in (None, safe):
            raise UserError(
                f"With `{name}: {model.engine_args[name]}`, {spec.title} would show {model.name} "
                f"scrambled images. Remove it from its `engine_args`, and it gets {safe}."
            )
    return model.model_copy(update={"engine_args": {**model.engine_args, **spec.safe_pooling}})


def _needs_remote_code(config: dict[str, Any]) -> bool:
    """Returns whether only the checkpoint's own code can load a model with this config.json.

    Many checkpoints keep their code after the libraries have taken the architecture in.
    """
    native = config.get("model_type") in supported()["model_types"]
    return "AutoConfig" in config.get("auto_map", {}) and not native
