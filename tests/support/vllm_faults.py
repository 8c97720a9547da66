"""Run in vLLM's CPU build: vllm_faults.py FOLDER OUT. Plants each fault in one loaded model."""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from unittest.mock import patch

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.loading import load_engine
from faceprobe.inference.rehearsal import Demands, rehearse
from faceprobe.inference.self_test import self_test
from faceprobe.inference.vllm_engine.chats import Chats
from support.environments import VLLM_LIMITS

SIZE = 224, 224
DEMANDS = Demands({2: "Is this one person?"}, [SIZE])


def showing(change):
    """vLLM gets these pictures in place of a scene's."""
    of = Chats.of
    return patch.object(
        Chats, "of", lambda chats, scene: of(chats, replace(scene, pictures=change(scene.pictures)))
    )


def refusal(step, *arguments):
    try:
        step(*arguments)
    except UserError as error:
        return str(error)
    return None


def head_dtypes(model):
    return [str(each.head_dtype) for each in model.modules() if hasattr(each, "head_dtype")]


def main(folder):
    entry = {"name": "InternVL3-8B", "trust_remote_code": True, "engine_args": VLLM_LIMITS}
    entry |= {"engine": "vllm", "device": "cpu", "dtype": "bfloat16"}
    [model] = validate({"models": [entry]}, "").models
    found = {}
    with showing(lambda pictures: pictures[::-1]):
        found["swapped"] = refusal(rehearse, model, folder, DEMANDS)
    with showing(lambda pictures: pictures[:1]):
        found["dropped"] = refusal(rehearse, model, folder, DEMANDS)

    engine = load_engine(model, folder)
    [found["heads"]] = engine.llm.apply_model(head_dtypes)
    found["sound"] = asdict(self_test(model, engine, SIZE))
    with showing(lambda pictures: pictures[:1]):
        found["dropped in the job"] = refusal(self_test, model, engine, SIZE)
    with patch("faceprobe.inference.pictures.digest", lambda *_: "one name for every picture"):
        found["wrong hit"] = asdict(self_test(model, engine, SIZE))
    return found


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(main(Path(sys.argv[1]))))
