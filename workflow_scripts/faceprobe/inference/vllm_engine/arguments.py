"""The environment variables, arguments and sampling parameters that vLLM is given."""

import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import fields
from pathlib import Path
from typing import Any

from vllm import EngineArgs, SamplingParams
from vllm.sampling_params import RequestOutputKind
from vllm.transformers_utils.config import get_config

from faceprobe.config.corrections import SAFE_POOLING, needs_safe_pooling
from faceprobe.config.model_entries import merged
from faceprobe.config.models import Model, without_nulls
from faceprobe.core.errors import UserError
from faceprobe.inference.checkpoints import quantisation_of, quantises_head
from faceprobe.inference.downloads import is_mistral
from faceprobe.inference.engine import Capacity, context_of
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
    """Sets those of vLLM's environment variables that the user has not set."""
    os.environ.update(VARIABLES | dict(os.environ))


def llm_arguments(model: Model, folder: Path, capacity: Capacity) -> dict[str, Any]:
    """Returns the arguments of vLLM's `LLM`. The model's `engine_args` override ours."""
    # vLLM would tell the format by the weights' names, which a rehearsal does not have.
    mistral = is_mistral(folder)
    config = _read_config(model, folder, mistral)
    _require_safe_pooling(model, config)
    gpus = (model.resources.gpus or 1) if model.device == "cuda" else 1
    images_per_pair = 2 if model.layout == "separate" else 1
    pairs = max(1, capacity.pictures // images_per_pair)
    tokens_per_pair = MISTRAL_CONTEXT if mistral else CONTEXT
    context = tokens_per_pair * pairs + model.thinking_tokens + capacity.tokens
    defaults = {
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
        defaults |= dict.fromkeys(["config_format", "load_format", "tokenizer_mode"], "mistral")
    if model.correction_in_force(config.to_dict()) == "molmo":
        defaults["worker_extension_cls"] = molmo.EXTENSION
    if gpus > 1:  # This fusion needs nvcc, which most nodes lack.
        defaults["compilation_config"] = {"pass_config": {"fuse_allreduce_rms": False}}
    limits = {"limit_mm_per_prompt": {"image": images_per_pair * pairs, "video": 0}}
    arguments = without_nulls(limits | merged(defaults, model.engine_args))
    if "max_num_seqs" not in model.engine_args and _is_hybrid(arguments):
        arguments["max_num_seqs"] = HYBRID_REQUESTS
    return arguments


def _read_config(model: Model, folder: Path, mistral: bool) -> Any:
    """Reads the checkpoint's config as vLLM does, with the `hf_overrides` that are not nested."""
    overrides: Any = model.engine_args.get("hf_overrides") or {}
    flat = {name: value for name, value in overrides.items() if not isinstance(value, dict)}
    return get_config(
        str(folder),
        model.trust_remote_code,
        config_format="mistral" if mistral else "hf",
        hf_overrides_kw=flat,
    )


def _require_safe_pooling(model: Model, config: Any) -> None:
    has_the_arguments = SAFE_POOLING.items() <= model.engine_args.items()
    if needs_safe_pooling(config.to_dict()) and not has_the_arguments:
        raise UserError(
            f"vLLM would show {model.name} scrambled images. Give it `engine_args: {SAFE_POOLING}`."
        )


def _is_hybrid(arguments: dict[str, Any]) -> bool:
    """Tells whether some of a model's layers keep a state and do not attend, as in Qwen3.5."""
    names = [field.name for field in fields(EngineArgs)]
    engine_arguments = {name: arguments[name] for name in names if name in arguments}
    return bool(EngineArgs(**deepcopy(engine_arguments)).create_model_config().is_hybrid)


def _float32_head(config: Any) -> dict[str, Any]:
    """Returns the config overrides that compute the output layer in float32.

    In bfloat16, yes and no often tie. vLLM 0.23 ignores the override, and a quantised head refuses
    it. Most architectures build their head from the text's own config, so it is set there too.
    """
    override = {"head_dtype": "float32"}
    text_config = config.get_text_config()
    if quantises_head(quantisation_of(config)):
        return {}
    nested = {name: override for name, value in vars(config).items() if value is text_config}
    return override | nested


def _key_value_heads(config: Any) -> dict[str, int]:
    """Returns the config override that spells out a null number of key-value heads.

    In Molmo's config, a null stands for as many as the queries have. vLLM 0.23 fails on it.
    """
    if getattr(config, "num_key_value_heads", 1) is None:
        return {"num_key_value_heads": config.num_attention_heads}
    return {}


def sampling_parameters(
    max_tokens: int, reported_tokens: Sequence[int], uncached: bool, **sampling: float
) -> Any:
    """Returns vLLM's parameters for a request, which is greedy unless `sampling` says otherwise.

    At each step, vLLM reports the log-probabilities of `reported_tokens`.
    """
    # `logprobs` stays unset: beside `logprob_token_ids`, it makes vLLM report -inf.
    parameters = SamplingParams(
        **({"temperature": 0} | sampling),
        max_tokens=max_tokens,
        detokenize=False,
        logprob_token_ids=list(reported_tokens),
        output_kind=RequestOutputKind.FINAL_ONLY,
        skip_clone=True,  # vLLM would make a deep copy for each request.
    )
    parameters.skip_reading_prefix_cache = uncached
    return parameters
