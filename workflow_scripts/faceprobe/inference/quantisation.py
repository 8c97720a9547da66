"""What a checkpoint's config says of its quantisation."""

from typing import Any

# By method, whether the settings quantise the head, as vLLM 0.32 reads them. Any other method is
# taken to, unless it lists the head among the layers that it leaves out.
NEVER = ("fp8", "fbgemm_fp8", "mxfp4")
ON_REQUEST = ("awq", "gptq")
LEFT_OUT = ("ignore", "exclude", "exclude_modules", "modules_to_not_convert")


def quantisation_of(config: Any) -> dict[str, Any]:
    """From a transformers config. It is empty if the weights are not quantised."""
    found = (
        getattr(each, "quantization_config", None) for each in (config, config.get_text_config())
    )
    return dict(next(filter(None, found), {}))


def quantises_head(settings: dict[str, Any]) -> bool:
    method = str(settings.get("quant_method", "")).lower()
    if not settings or method in NEVER:
        return False
    if method in ON_REQUEST:
        return bool(settings.get("lm_head"))
    settings = settings.get("quantization", settings)  # As in ModelOpt's file of its own.
    return not any("lm_head" in name for key in LEFT_OUT for name in settings.get(key) or ())
