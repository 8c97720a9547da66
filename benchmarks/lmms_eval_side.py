"""lmms-eval's own model class on a few prompts. Its task machinery and scoring are not timed."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lmms_eval.api.instance import Instance
from lmms_eval.models.chat import huggingface
from loguru import logger
from PIL import Image
from transformers import AutoModelForImageTextToText

from benchmarks.timing import timed


class WithoutEmptyMedia:
    """lmms-eval passes empty lists of audio and video, which SmolVLM's processor does not take."""

    def __init__(self, processor: Any) -> None:
        self.processor, self.apply_chat_template = processor, processor.apply_chat_template
        self.batch_decode = processor.batch_decode

    def __call__(self, text: list[str], images: list[Any], **options: Any) -> Any:
        each = len(images) // len(text)
        nested = [images[start : start + each] for start in range(0, len(images), each)]
        del options["audios"], options["videos"]
        return self.processor(text=text, images=nested, **options)


def load(job: dict[str, Any]) -> Any:
    huggingface.AutoModel = AutoModelForImageTextToText
    harness = huggingface.Huggingface(job["checkpoint"], device="cpu", device_map="cpu")
    # It always loads in bfloat16, and pads on the right, which empties a batch's answers.
    harness._model = AutoModelForImageTextToText.from_pretrained(
        job["checkpoint"], dtype=torch.float32
    )
    harness.processor.tokenizer.padding_side = "left"
    harness.processor.image_processor.do_image_splitting = job["split"]
    harness.processor = WithoutEmptyMedia(harness.processor)
    return harness


def main(scratch: Path) -> None:
    logger.remove()
    job = json.loads((scratch / "job.json").read_text())
    harness = load(job)

    def messages(prompt: dict[str, Any]) -> list[dict[str, Any]]:
        images = [{"type": "image", "url": Image.open(scratch / each)} for each in prompt["images"]]
        return [{"role": "user", "content": [*images, {"type": "text", "text": prompt["request"]}]}]

    def seconds_each(probe: str, batch: int) -> float:
        prompts, options = job[probe], {"max_new_tokens": job["max_tokens"]}
        harness.task_dict, harness.batch_size_per_gpu = {"task": {"test": prompts}}, batch
        metadata = {"task": "task", "doc_id": 0, "repeats": 1}
        requests = [
            Instance("generate_until", ("", messages, options, i, "task", "test"), i, metadata)
            for i in range(len(prompts))
        ]
        seconds, answers = timed(partial(harness.generate_until, requests))
        if [answer.text for answer in answers] != [prompt["text"] for prompt in prompts]:
            raise SystemExit(f"At batch {batch}, lmms-eval answered otherwise: {answers}")
        return seconds / len(prompts)

    identity = seconds_each("identity", 1)
    attribute, batch = min((seconds_each("attribute", size), size) for size in job["batches"])
    result = {"attribute": attribute, "identity": identity, "batch": batch}
    (scratch / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
