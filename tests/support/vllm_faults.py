"""Run in vLLM's CPU build: vllm_faults.py FOLDER IMAGE_ROOT OUT.

It plants each fault in one loaded model of Qwen's architecture.
"""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from unittest.mock import patch

from vllm.model_executor.models import qwen2_5_vl

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.comparison import VllmAnswer, compare
from faceprobe.inference.engine import PromptGroup, load_engine
from faceprobe.inference.pictures import Pictures
from faceprobe.inference.rehearsal import Requirements, rehearse
from faceprobe.inference.self_test import self_test
from faceprobe.inference.vllm_engine.rendering import Chats
from support.environments import VLLM_LIMITS

SIZE, SAME = (224, 224), "Is this one person?"
DEMANDS = Requirements({2: SAME}, [SIZE])


def showing(change):
    """vLLM gets these pictures in place of a scene's."""
    of = Chats.of
    return patch.object(
        Chats, "of", lambda chats, scene: of(chats, replace(scene, pictures=change(scene.pictures)))
    )


def encoding(change):
    """The language model gets these features in place of those of a batch's images."""
    model = qwen2_5_vl.Qwen2_5_VLForConditionalGeneration
    encode = model._process_image_input
    return patch.object(model, "_process_image_input", lambda *given: change(encode(*given)))


def cropping():
    """The tower gets only the upper half of each image, as its patches come row by row."""
    model = qwen2_5_vl.Qwen2_5_VLForConditionalGeneration
    encode = model._process_image_input

    def encode_halves(self, given):
        for image in given["pixel_values"].split(given["image_grid_thw"].prod(-1).tolist()):
            image[len(image) // 2 :] = 0
        return encode(self, given)

    return patch.object(model, "_process_image_input", encode_halves)


def from_the_first_quarter(images):
    """As vLLM's kernels for GPUs do to Molmo."""
    return [each[: len(each) // 4].repeat_interleave(4, 0) for each in images]


def backwards(images):
    return [each.flip(0) for each in images]


def of_the_next_request(images):
    return [*images[1:], images[0]]


def refusal(step, *arguments):
    try:
        step(*arguments)
    except UserError as error:
        return str(error)
    return None


def main(folder, root):
    entry = {"name": "Qwen2.5-VL-7B", "engine": "vllm", "device": "cpu", "engine_args": VLLM_LIMITS}
    [model] = validate({"models": [entry | {"processor": {"max_pixels": 224**2}}]}, "").models
    found = {}
    with showing(lambda pictures: pictures[::-1]):
        found["swapped"] = refusal(rehearse, model, folder, DEMANDS)
    with showing(lambda pictures: pictures[:1]):
        found["dropped"] = refusal(rehearse, model, folder, DEMANDS)
    engine = load_engine(model, folder)

    def afresh():
        engine.plain = False
        engine.llm.reset_prefix_cache()
        engine.llm.llm_engine.reset_encoder_cache()

    def tested():
        afresh()
        return asdict(self_test(model, engine, SIZE))

    def tried():
        afresh()
        shown = ["s1/1.pgm"], ["s2/1.pgm"], ["s3/1.pgm", "s4/1.pgm"]
        answers = engine.answer([PromptGroup(Pictures(root).shown(each), [SAME]) for each in shown])
        answered = [
            VllmAnswer(images, "separate", SAME, a.log_yes[0] - a.log_no[0], a.prompt_tokens)
            for images, a in zip(shown, answers, strict=True)
        ]
        return compare(model, folder, root, answered)._asdict()

    found["sound"], found["sound trial"] = tested(), tried()
    for fault in from_the_first_quarter, backwards, of_the_next_request:
        with encoding(fault):
            found[fault.__name__] = refusal(tested), refusal(tried)
    with cropping():
        found["cropped"] = refusal(tested)
    with showing(lambda pictures: pictures[:1]):
        found["dropped in the job"] = refusal(tested)
    with patch("faceprobe.inference.pictures.digest", lambda *_: "one name for every picture"):
        found["wrong hit"] = refusal(tested)
    return found


if __name__ == "__main__":
    folder, root, out = map(Path, sys.argv[1:])
    out.write_text(json.dumps(main(folder, root)))
