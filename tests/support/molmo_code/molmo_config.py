"""The config of the tests' Molmo. Its authors' code is in no package, so this folder stands in."""

import sys
from functools import partial

from transformers import PretrainedConfig

TOWER_WIDTH = 64


class MolmoConfig(PretrainedConfig):
    model_type = "molmo"

    def __init__(self, **values):
        super().__init__(**values)
        if "vllm" in sys.modules:
            narrow_vllms_tower()


def narrow_vllms_tower():
    """vLLM does not take the size of Molmo's tower from the checkpoint."""
    from vllm.model_executor.models import molmo

    molmo.VisionBackboneConfig = partial(
        molmo.VisionBackboneConfig,
        image_emb_dim=TOWER_WIDTH,
        image_mlp_dim=TOWER_WIDTH,
        image_num_heads=1,
        image_num_key_value_heads=1,
    )
