"""Run in vLLM's CPU build: vllm_heads.py FOLDER. Prints the dtype of a loaded InternVL's head."""

import sys
from pathlib import Path

from faceprobe.config.study import validate
from faceprobe.inference.engine import load_engine
from support.environments import VLLM_LIMITS


def head_dtypes(model):
    return [str(each.head_dtype) for each in model.modules() if hasattr(each, "head_dtype")]


if __name__ == "__main__":
    entry = {"name": "InternVL3-8B", "trust_remote_code": True, "engine_args": VLLM_LIMITS}
    entry |= {"engine": "vllm", "device": "cpu", "dtype": "bfloat16"}
    [model] = validate({"models": [entry]}, "").models
    print("heads:", load_engine(model, Path(sys.argv[1])).llm.apply_model(head_dtypes))
