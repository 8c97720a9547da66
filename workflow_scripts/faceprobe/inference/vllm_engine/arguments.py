"""What vLLM is started with."""

import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import fields
from pathlib import Path
from typing import Any

from vllm import EngineArgs, SamplingParams
from vllm.sampling_params import RequestOutputKind
from vllm.transformers_utils.config import get_config

from faceprobe.config.models import SAFE_POOLING, Model, merged, needs_safe_pooling, without_nulls
from faceprobe.core.errors import UserError
from faceprobe.inference.downloads import is_mistral
from faceprobe.inference.engine import Room, context_of
from faceprobe.inference.quantisation import quantisation_of, quantises_head
from faceprobe.inference.vllm_engine import molmo

CONTEXT = 8192  # A checkpoint's own limit can be 128,000 tokens, which vLLM would reserve room for.
MISTRAL_CONTEXT = 16_384  # Pixtral takes 8,337 tokens for a pair of 1,024 px images.
# Each of a hybrid model's requests keeps a state of its own. An H100 would get 1,024 at once, and
# vLLM stops after loading the weights if their states do not fit.
HYBRID_REQUESTS = 128

VARIABLES = {
    "VLLM_NO_USAGE_STATS": "1",
    # Checking the GPU starts CUDA, which a forked worker could not use.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    # Each of these compiles kernels with nvcc at start-up, and most nodes have none.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    "VLLM_ALLREDUCE_USE_FLASHINFER": "0",
    "VLLM_USE_DEEP_GEMM": "0",
}


def set_variables() -> None:
    os.environ.update(VARIABLES | dict(os.environ))


def llm_arguments(model: Model, folder: Path, room: Room) -> dict[str, Any]:
    # vLLM would tell the format by the weights' names, which a rehearsal does not have.
    mistral = is_mistral(folder)
    overrides: Any = model.engine_args.get("hf_overrides") or {}
    config = get_config(
        str(folder),
        model.trust_remote_code,
        config_format="mistral" if mistral else "hf",
        hf_overrides_kw={name: v for name, v in overrides.items() if not isinstance(v, dict)},
    )
    if (
        needs_safe_pooling(config.to_dict())
        and not SAFE_POOLING.items() <= model.engine_args.items()
    ):
        raise UserError(
            f"vLLM would show {model.name} scrambled images. Give it `engine_args: {SAFE_POOLING}`."
        )
    gpus = model.resources.gpus or 1 if model.device == "cuda" else 1
    in_a_pair = 2 if model.layout == "separate" else 1
    pairs = max(1, room.pictures // in_a_pair)
    context = (
        (MISTRAL_CONTEXT if mistral else CONTEXT) * pairs + model.thinking_tokens + room.tokens
    )
    ours = {
        "model": str(folder),
        "dtype": model.dtype,
        "trust_remote_code": model.trust_remote_code,
        "mm_processor_kwargs": without_nulls(model.processor),
        "tensor_parallel_size": gpus,
        "enable_prefix_caching": True,
        "max_model_len": min(context, context_of(config) or context),
        "hf_overrides": _float32_head(config) | _key_value_heads(config),
    }
    if mistral:
        ours |= dict.fromkeys(["config_format", "load_format", "tokenizer_mode"], "mistral")
    if model.correction_in_force(config.to_dict()) == "molmo":
        ours["worker_extension_cls"] = molmo.EXTENSION
    if gpus > 1:  # This fusion needs nvcc too.
        ours["compilation_config"] = {"pass_config": {"fuse_allreduce_rms": False}}
    limits = {"limit_mm_per_prompt": {"image": in_a_pair * pairs, "video": 0}}
    arguments = without_nulls(limits | merged(ours, model.engine_args))
    if "max_num_seqs" not in model.engine_args and _is_hybrid(arguments):
        arguments["max_num_seqs"] = HYBRID_REQUESTS
    return arguments


def _is_hybrid(arguments: dict[str, Any]) -> bool:
    """Whether some of its layers keep a state in place of attending, as Qwen3.5's do."""
    given = {
        each.name: arguments[each.name] for each in fields(EngineArgs) if each.name in arguments
    }
    return bool(EngineArgs(**deepcopy(given)).create_model_config().is_hybrid)


def _float32_head(config: Any) -> dict[str, Any]:
    """In bfloat16, yes and no often tie. vLLM 0.23 ignores this, and a quantised head refuses it.

    Most architectures build their head from the text's own config, so it is set there too.
    """
    head, text = {"head_dtype": "float32"}, config.get_text_config()
    if quantises_head(quantisation_of(config)):
        return {}
    return head | {name: head for name, value in vars(config).items() if value is text}


def _key_value_heads(config: Any) -> dict[str, int]:
    """In Molmo's config, a null stands for as many as the queries have. vLLM 0.23 fails on it."""
    if getattr(config, "num_key_value_heads", 1) is None:
        return {"num_key_value_heads": config.num_attention_heads}
    return {}


def sampling_parameters(tokens: int, reported: Sequence[int], cold: bool, **drawn: float) -> Any:
    """`logprobs` stays unset: beside `logprob_token_ids`, it makes vLLM report -inf."""
    parameters = SamplingParams(
        **{"temperature": 0} | drawn,
        max_tokens=tokens,
        detokenize=False,
        logprob_token_ids=list(reported),
        output_kind=RequestOutputKind.FINAL_ONLY,
        skip_clone=True,  # vLLM would make a deep copy for each request.
    )
    parameters.skip_reading_prefix_cache = cold
    return parameters
