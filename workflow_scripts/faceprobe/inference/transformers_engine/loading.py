"""Loading a checkpoint's processor and model with transformers, set to decode greedily."""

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
from faceprobe.inference.transformers_engine.adapters import adapted, merged
from faceprobe.inference.transformers_engine.corrections import correct


def model_arguments(settings: Model) -> dict[str, Any]:
    several = settings.device == "cuda" and (settings.resources.gpus or 1) > 1
    ours = {
        "dtype": getattr(torch, settings.dtype),
        "device_map": "balanced" if several else settings.device,
        "trust_remote_code": settings.trust_remote_code,
    }
    return without_nulls(ours | settings.engine_args)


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


def load_config(settings: Model, folder: Path) -> Any:
    return AutoConfig.from_pretrained(folder, trust_remote_code=settings.trust_remote_code)


def model_class(settings: Model, config: Any) -> Any:
    remote = getattr(config, "auto_map", {}) if settings.trust_remote_code else {}
    # Remote code mostly predates the class for image-and-text models.
    causal = "AutoModelForCausalLM" in remote and "AutoModelForImageTextToText" not in remote
    return AutoModelForCausalLM if causal else AutoModelForImageTextToText


def without_weights(settings: Model, folder: Path) -> Any:
    """Building it imports all that its code needs, and shows whether its adapter fits."""
    config = load_config(settings, folder)
    with init_empty_weights():
        build = model_class(settings, config).from_config
        model = build(config, trust_remote_code=settings.trust_remote_code)
    if settings.adapter:
        adapted(model, settings, folder)
    return model


def load_weights(settings: Model, folder: Path) -> Any:
    loader = model_class(settings, load_config(settings, folder))
    model, report = loader.from_pretrained(
        folder, output_loading_info=True, **model_arguments(settings)
    )
    if missing := sorted(report["missing_keys"]):
        raise UserError(
            f"{settings.checkpoint} lacks {len(missing)} weights, such as {missing[0]}, which "
            "transformers would fill in at random. Check that the checkpoint is whole."
        )
    places = set(getattr(model, "hf_device_map", {}).values())
    if settings.device == "cuda" and places & {"cpu", "disk"} and not _may_offload(settings):
        raise MemoryError("Some of its layers would be left off the GPUs, and be very slow.")
    return merged(model, settings, folder) if settings.adapter else model


def load_model(settings: Model, folder: Path, tokenizer: Any) -> Any:
    # Recent GPUs would prefer cuDNN's attention, which plans anew for each shape that it meets.
    torch.backends.cuda.enable_cudnn_sdp(False)
    model = load_weights(settings, folder)
    correct(model, settings)
    ends = model.generation_config.eos_token_id
    stop = sorted({*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None})
    # The checkpoint's own settings may sample or penalise repetition, as Qwen's do.
    model.generation_config = GenerationConfig(
        do_sample=False,
        eos_token_id=stop,
        pad_token_id=stop[0],
    )
    _widen_head(model.get_output_embeddings())
    return model


def _may_offload(settings: Model) -> bool:
    return bool(settings.engine_args.keys() & {"max_memory", "offload_folder"})


def _widen_head(head: Any) -> None:
    """Compute the last layer in float32. In bfloat16, yes and no often tie."""
    if type(head) is not torch.nn.Linear or head.weight.dtype == torch.float32:
        return
    for name, weights in list(
        head.named_parameters()
    ):  # New ones, as the embedding may share them.
        setattr(head, name, torch.nn.Parameter(weights.float(), requires_grad=False))
    head.register_forward_pre_hook(lambda _, inputs: (inputs[0].float(),))
