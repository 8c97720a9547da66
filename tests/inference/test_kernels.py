"""The transformers engine's faster kernels, against those of transformers that they replace."""

from importlib import import_module
from types import SimpleNamespace

import pytest
import torch
from transformers import AttentionInterface, DynamicCache

from faceprobe.inference.transformers_engine import gpu
from faceprobe.inference.transformers_engine.attention import grouped_attention
from faceprobe.inference.transformers_engine.cache import grow_in_place

FAMILIES = {"MllamaText": "mllama", "Qwen2_5_VL": "qwen2_5_vl"}


@pytest.mark.parametrize("name", gpu.RMS_NORMS)
def test_each_fused_norm_computes_what_its_class_does(name):
    family = FAMILIES.get(prefix := name.removesuffix("RMSNorm"), prefix.lower())
    norm = getattr(import_module(f"transformers.models.{family}.modeling_{family}"), name)(16, 0.1)
    norm.weight.data.normal_()
    states = torch.randn(2, 3, 16)
    torch.testing.assert_close(gpu._rms_norm(norm, states), norm(states))


def test_only_the_output_layer_multiplies_in_tf32_even_if_it_fails():
    assert gpu._on_tensor_cores(lambda _: torch.get_float32_matmul_precision())(None) == "high"
    with pytest.raises(ZeroDivisionError):
        gpu._on_tensor_cores(lambda x: 1 / x)(0)
    assert torch.get_float32_matmul_precision() == "highest"


@pytest.mark.parametrize("mask_rows", [5, 1])
@pytest.mark.parametrize("as_booleans", [True, False])
def test_grouped_attention_equals_sdpa_on_copies_of_the_keys(mask_rows, as_booleans):
    query, key, value = torch.randn(2, 6, 5, 8), torch.randn(2, 2, 9, 8), torch.randn(2, 2, 9, 8)
    mask = torch.rand(2, 1, mask_rows, 9) < 0.6
    mask[..., 0] = True
    mask = mask if as_booleans else mask.float().log()
    arguments = SimpleNamespace(num_key_value_groups=3), query, key, value, mask
    expected, _ = AttentionInterface()["sdpa"](*arguments, scaling=0.7)
    torch.testing.assert_close(grouped_attention(*arguments, scaling=0.7)[0], expected)


def test_a_cache_that_grows_in_place_holds_what_an_ordinary_one_does_and_is_seldom_copied():
    ordinary, growing, places = DynamicCache(), DynamicCache(), []
    for step in range(60):
        rows = 3 if step <= 30 else 2
        keys, values = torch.randn(2, rows, 2, 1 + step % 3, 4)
        expected, found = (cache.update(keys, values, 0) for cache in (ordinary, growing))
        torch.testing.assert_close(found, expected)
        places.append(found[0])
        grow_in_place(growing)
        if step == 30:
            for cache in ordinary, growing:
                cache.batch_select_indices(torch.tensor([0, 2]))
    assert len({keys.data_ptr() for keys in places}) < 10
