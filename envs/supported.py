"""`make pins`: lists what the pinned vLLM and transformers know. Run it in the vllm environment."""

import sys

import yaml
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES
from vllm.model_executor.models import registry
from vllm.transformers_utils.config import _CONFIG_REGISTRY

lists = {
    "architectures": sorted(registry._VLLM_MODELS),
    "model_types": sorted({*CONFIG_MAPPING_NAMES, *_CONFIG_REGISTRY}),
}
with open(sys.argv[1], "w") as file:  # noqa: PTH123
    file.write("# Written by `make pins`, from the registries of the environment vllm.\n")
    yaml.safe_dump(lists, file, default_flow_style=None, width=90)
