"""A PEFT adapter, merged into its model's weights, so that every engine applies all of it."""

import warnings
from pathlib import Path
from typing import Any

from faceprobe.config.models import Model
from faceprobe.core.atomic import read_json
from faceprobe.core.errors import UserError
from faceprobe.inference.checkpoints import ADAPTER_CONFIG
from faceprobe.inference.finetunes import ADAPTER


def adapted(model: Any, settings: Model, folder: Path) -> Any:
    """PEFT's model around this one. Left to itself, PEFT passes over weights that fit no layer."""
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
        base = read_json(folder / ADAPTER / ADAPTER_CONFIG).get("base_model_name_or_path")
        raise UserError(
            f"The adapter {settings.adapter} cannot be applied whole to {settings.checkpoint}. "
            f"It was made for {base or 'a model that it does not name'}. Name that model, or merge "
            "it where it was trained and name the result as the `checkpoint`. "
            f"PEFT said: {' '.join(str(error).split())[:400]}"
        ) from error
    config = wrapped.active_peft_config
    if config.is_prompt_learning or config.is_adaption_prompt:
        raise _cannot_be_merged(settings)
    return wrapped


def merged(model: Any, settings: Model, folder: Path) -> Any:
    return adapted(model, settings, folder).merge_and_unload(safe_merge=True)


def _cannot_be_merged(settings: Model) -> UserError:
    return UserError(
        f"The adapter {settings.adapter} is of a kind that cannot be merged into the weights, as "
        "LoRA can. Serve it yourself, and give the model a `server`."
    )
