"""A PEFT adapter, merged into its model's weights, so that every engine applies all of it."""

import re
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
        said = " ".join(str(error).split())
        raise UserError(
            f"The adapter {settings.adapter} cannot be applied whole to {settings.checkpoint}. "
            f"{_why_it_does_not_fit(folder / ADAPTER, settings, said)} PEFT said: {said[:400]}"
        ) from error
    config = wrapped.active_peft_config
    if config.is_prompt_learning or config.is_adaption_prompt:
        raise _cannot_be_merged(settings)
    return wrapped


def _why_it_does_not_fit(adapter: Path, settings: Model, said: str) -> str:
    """Returns the cause, as far as the adapter's files and PEFT's error show it, and the fix."""
    from peft import load_peft_weights

    weights = load_peft_weights(str(adapter), device="cpu")
    if not weights or not all(each.numel() for each in weights.values()):
        return (
            "Its weights are empty, as DeepSpeed's ZeRO-3 saves them unless they are gathered "
            "first. Save it again from the trainer's checkpoint."
        )
    sentences = []
    if unexpected := re.search(r"unexpected adapter keys: \['([^']+)", said):
        sentences.append(
            f"Some of its weights name no layer of that model, such as {unexpected[1]}. Another "
            "release of transformers may have called the layers so."
        )
    elif "missing adapter keys" in said:
        sentences.append("It lacks the weights of some layers that its config names.")
    elif "size mismatch" in said:
        sentences.append("Some of its weights have other shapes than that model's.")
    base = read_json(adapter / ADAPTER_CONFIG).get("base_model_name_or_path")
    if base and Path(base).name != Path(settings.checkpoint).name:
        sentences.append(f"It was made for {base}. If that is another model, name that one.")
    sentences.append("You can merge it where it was trained, and name that as the `checkpoint`.")
    return " ".join(sentences)


def merged(model: Any, settings: Model, folder: Path) -> Any:
    return adapted(model, settings, folder).merge_and_unload(safe_merge=True)


def _cannot_be_merged(settings: Model) -> UserError:
    return UserError(
        f"The adapter {settings.adapter} is of a kind that cannot be merged into the weights, as "
        "LoRA can. Serve it yourself, and give the model a `server`."
    )
