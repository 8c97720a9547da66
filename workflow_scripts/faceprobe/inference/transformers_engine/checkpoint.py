"""Loads a checkpoint's processor and model with transformers, set to decode greedily.

A PEFT adapter is merged into its model's weights, so that every engine applies all of it.
"""

import re
import warnings
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
    GenerationConfig,
)

from faceprobe.config.models import Model, without_nulls
from faceprobe.core.errors import UserError
from faceprobe.core.files import read_json
from faceprobe.inference.checkpoints import ADAPTER_CONFIG
from faceprobe.inference.finetunes import ADAPTER
from faceprobe.inference.transformers_engine.corrections import apply_correction


def load_processor(settings: Model, folder: Path) -> Any:
    try:
        return AutoProcessor.from_pretrained(
            folder,
            trust_remote_code=settings.trust_remote_code,
            **without_nulls(settings.processor),
        )
    except (ImportError, ValueError) as error:
        raise UserError(
            f"Cannot load the processor of {settings.name}: {' '.join(str(error).split())} "
            "Check the model's `environment` (transformers-torchvision has torchvision) and "
            "`trust_remote_code`."
        ) from error


def load_model(settings: Model, folder: Path, tokenizer: Any) -> Any:
    """Returns the model ready to answer: corrected, greedy, and with a float32 output layer."""
    # Recent GPUs would prefer cuDNN's attention, which plans anew for each shape that it meets.
    torch.backends.cuda.enable_cudnn_sdp(False)
    model = load_weights(settings, folder)
    apply_correction(model, settings)
    end_tokens = model.generation_config.eos_token_id
    if not isinstance(end_tokens, list):
        end_tokens = [end_tokens]
    stop_tokens = sorted({*end_tokens, tokenizer.eos_token_id} - {None})
    # The checkpoint's own settings may sample or penalise repetition, as Qwen's do.
    model.generation_config = GenerationConfig(
        do_sample=False,
        eos_token_id=stop_tokens,
        pad_token_id=stop_tokens[0],
    )
    _widen_head(model.get_output_embeddings())
    return model


def load_weights(settings: Model, folder: Path) -> Any:
    """Returns the model as its checkpoint has it, with its adapter merged in if it has one."""
    loader = _auto_class(settings, _load_config(settings, folder))
    model, report = loader.from_pretrained(
        folder, output_loading_info=True, **_pretrained_arguments(settings)
    )
    if missing := sorted(report["missing_keys"]):
        raise UserError(
            f"{settings.checkpoint} lacks {len(missing)} weights, such as {missing[0]}, which "
            "transformers would fill in at random. Check that the checkpoint is whole."
        )
    devices = set(getattr(model, "hf_device_map", {}).values())
    may_offload = settings.engine_args.keys() & {"max_memory", "offload_folder"}
    if settings.device == "cuda" and devices & {"cpu", "disk"} and not may_offload:
        raise MemoryError("Some of its layers would be left off the GPUs, and be very slow.")
    if settings.adapter:
        return _with_adapter(model, settings, folder).merge_and_unload(safe_merge=True)
    return model


def without_weights(settings: Model, folder: Path) -> Any:
    """Builds the model with empty weights.

    That imports all that the model's code needs, and shows whether its adapter fits.
    """
    config = _load_config(settings, folder)
    with init_empty_weights():
        build = _auto_class(settings, config).from_config
        model = build(config, trust_remote_code=settings.trust_remote_code)
    if settings.adapter:
        _with_adapter(model, settings, folder)
    return model


def _load_config(settings: Model, folder: Path) -> Any:
    return AutoConfig.from_pretrained(folder, trust_remote_code=settings.trust_remote_code)


def _auto_class(settings: Model, config: Any) -> Any:
    """Returns the Auto class of transformers that loads this checkpoint."""
    remote = getattr(config, "auto_map", {}) if settings.trust_remote_code else {}
    # Remote code mostly predates the class for image-and-text models.
    if "AutoModelForCausalLM" in remote and "AutoModelForImageTextToText" not in remote:
        return AutoModelForCausalLM
    return AutoModelForImageTextToText


def _pretrained_arguments(settings: Model) -> dict[str, Any]:
    """Returns the arguments of `from_pretrained`. The user's `engine_args` override ours."""
    has_several_gpus = settings.device == "cuda" and (settings.resources.gpus or 1) > 1
    defaults = {
        "dtype": getattr(torch, settings.dtype),
        "device_map": "balanced" if has_several_gpus else settings.device,
        "trust_remote_code": settings.trust_remote_code,
    }
    return without_nulls(defaults | settings.engine_args)


def _widen_head(head: Any) -> None:
    """Makes the output layer compute in float32. In bfloat16, yes and no often tie."""
    if type(head) is not torch.nn.Linear or head.weight.dtype == torch.float32:
        return
    # The layer gets new parameters, since the embedding may share the old ones.
    for name, weights in list(head.named_parameters()):
        setattr(head, name, torch.nn.Parameter(weights.float(), requires_grad=False))
    head.register_forward_pre_hook(lambda _, inputs: (inputs[0].float(),))


def _with_adapter(model: Any, settings: Model, folder: Path) -> Any:
    """Wraps the model in its PEFT adapter, or raises if that cannot be merged in whole.

    Without its strict check, PEFT would pass over weights that fit no layer.
    """
    from peft import PeftModel

    if read_json(folder / ADAPTER / ADAPTER_CONFIG).get("alora_invocation_tokens"):
        raise _cannot_be_merged(settings)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*meta")  # A rehearsal's model has no weights.
            wrapped = PeftModel.from_pretrained(
                model, str(folder / ADAPTER), torch_device="cpu", strict_adapter_check="error"
            )
    except (KeyError, RuntimeError, ValueError) as error:
        peft_error = " ".join(str(error).split())
        advice = _explain_adapter_mismatch(folder / ADAPTER, settings, peft_error)
        raise UserError(
            f"The adapter {settings.adapter} cannot be applied whole to {settings.checkpoint}. "
            f"{advice} PEFT said: {peft_error[:400]}"
        ) from error
    config = wrapped.active_peft_config
    if config.is_prompt_learning or config.is_adaption_prompt:
        raise _cannot_be_merged(settings)
    return wrapped


def _explain_adapter_mismatch(adapter: Path, settings: Model, peft_error: str) -> str:
    """Returns the cause, as far as the adapter's files and PEFT's error show it, and the fix."""
    from peft import load_peft_weights

    weights = load_peft_weights(str(adapter), device="cpu")
    if not weights or not all(tensor.numel() for tensor in weights.values()):
        return (
            "Its weights are empty, as DeepSpeed's ZeRO-3 saves them unless they are gathered "
            "first. Save it again from the trainer's checkpoint."
        )
    sentences = []
    if unexpected := re.search(r"unexpected adapter keys: \['([^']+)", peft_error):
        sentences.append(
            f"Some of its weights name no layer of that model, such as {unexpected[1]}. Another "
            "release of transformers may have called the layers so."
        )
    elif "missing adapter keys" in peft_error:
        sentences.append("It lacks the weights of some layers that its config names.")
    elif "size mismatch" in peft_error:
        sentences.append("Some of its weights have other shapes than that model's.")
    base = read_json(adapter / ADAPTER_CONFIG).get("base_model_name_or_path")
    if base and Path(base).name != Path(settings.checkpoint).name:
        sentences.append(f"It was made for {base}. If that is another model, name that one.")
    sentences.append("You can merge it where it was trained, and name that as the `checkpoint`.")
    return " ".join(sentences)


def _cannot_be_merged(settings: Model) -> UserError:
    return UserError(
        f"The adapter {settings.adapter} is of a kind that cannot be merged into the weights, as "
        "LoRA can. Serve it yourself, and give the model a `server`."
    )
