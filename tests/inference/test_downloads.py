import json
import os
import subprocess
import sys

import pytest

from faceprobe.inference.downloads import is_mistral, is_whole, wanted
from support import hub

SMALL = {"config.json", "tokenizer.json"}
SHARDS = {"model-1-of-2.safetensors", "model-2-of-2.safetensors", "model.safetensors.index.json"}
PICKLES = {"pytorch_model-1-of-1.bin", "pytorch_model.bin.index.json"}
MISTRAL = {"consolidated.safetensors", "params.json"}
NEVER = {"original/consolidated.pth", "onnx/model.onnx", "model.gguf"}


@pytest.mark.parametrize(
    ("offered", "engine", "expected"),
    [
        (SHARDS | PICKLES | NEVER, "vllm", SHARDS),
        (PICKLES, "transformers", PICKLES),
        (SHARDS | MISTRAL | {"tekken.json"}, "vllm", MISTRAL | {"tekken.json"}),
        (SHARDS | MISTRAL | {"tekken.json"}, "transformers", SHARDS | {"tekken.json"}),
        (SHARDS | MISTRAL, "vllm", SHARDS),
        (SHARDS | {"params.json", "tekken.json"}, "vllm", SHARDS | {"tekken.json"}),
    ],
)
def test_one_format_is_taken_and_the_small_files_alone_show_which(
    offered, engine, expected, tmp_path
):
    names = set(wanted(SMALL | offered, engine))
    assert names == SMALL | expected
    for name in names:
        if name.endswith(".json"):
            (tmp_path / name).touch()
    assert is_mistral(tmp_path) == (expected >= MISTRAL)


@pytest.mark.parametrize(
    "shards", [sorted(SHARDS)[:2], ["model-0.safetensors", "head.safetensors"]]
)
def test_weights_are_whole_only_with_every_shard(tmp_path, shards):
    index = {"weight_map": dict(zip("ab", shards, strict=True))}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    for shard in shards:
        assert not is_whole(tmp_path, "vllm")
        (tmp_path / shard).touch()
    assert is_whole(tmp_path, "vllm")


def test_a_download_prints_one_line_and_no_progress_bar(tmp_path):
    (folder := tmp_path / "hub/acme/model").mkdir(parents=True)
    for name in *SMALL, "model.safetensors":
        (folder / name).write_text("{}")
    code = (
        "from faceprobe.inference import checkpoints, downloads\n"
        f"downloads.files(checkpoints.Checkpoint('acme/model', '{hub.COMMIT}', local=False))"
    )
    with hub.serving(tmp_path / "hub", tmp_path / "cache") as variables:
        printed = subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | variables, stderr=subprocess.STDOUT
        )
    assert printed == b"Downloading acme/model.\n"
    assert "acme/model/model.safetensors" in hub.downloaded(tmp_path / "hub")
