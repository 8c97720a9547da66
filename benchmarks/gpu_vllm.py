"""The vLLM engine on Qwen2.5-VL-7B's architecture, with dummy weights and a tokenizer of words."""

import tempfile
from pathlib import Path

import transformers
from PIL import Image
from tokenizers import pre_tokenizers, trainers

from benchmarks import qwen
from benchmarks.timing import timed
from faceprobe.config.study import validate
from faceprobe.inference.engine import Picture, PromptGroup
from faceprobe.inference.vllm_engine.engine import VllmEngine

SPECIAL = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
# The template ends with the instruction, so the prompts are the bare questions.
TEMPLATE = (
    f"{qwen.OPENING}{{% for message in messages %}}{{% for part in message.content %}}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    f"{{% endfor %}}{{% endfor %}} {qwen.CLOSING}"
)


def save_checkpoint(folder: Path, full: bool) -> None:
    tokenizer = transformers.Qwen2Tokenizer()
    corpus = [*qwen.questions(), qwen.IDENTITY, qwen.OPENING, f" {qwen.CLOSING}"]
    trainer = trainers.BpeTrainer(
        special_tokens=["<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.backend_tokenizer.train_from_iterator(corpus, trainer)
    tokenizer.add_tokens(SPECIAL, special_tokens=True)
    config = qwen.configuration(full)
    config.architectures = ["Qwen2_5_VLForConditionalGeneration"]
    start, end, image, video = tokenizer.convert_tokens_to_ids(SPECIAL)
    config.vision_start_token_id, config.vision_end_token_id = start, end
    config.image_token_id, config.video_token_id = image, video
    config.save_pretrained(folder)
    transformers.Qwen2_5_VLProcessor(
        image_processor=transformers.Qwen2VLImageProcessor(),
        video_processor=transformers.Qwen2VLVideoProcessor(),
        tokenizer=tokenizer,
        chat_template=TEMPLATE,
    ).save_pretrained(folder)


def study_seconds(gpu: bool, pixels: int, pairs: int, tokens: int) -> float:
    def scenes(pair: int) -> list[PromptGroup]:
        noise = (Image.effect_noise((pixels, pixels), 60).convert("RGB") for _ in "ab")
        a, b = map(Picture, [f"{pair}a", f"{pair}b"], noise)
        return [
            PromptGroup([a], qwen.questions()),
            PromptGroup([b], qwen.questions()),
            PromptGroup([a, b], [qwen.IDENTITY]),
        ]

    on_cpu = {"enforce_eager": True, "max_model_len": 1024, "block_size": 32}
    entry = {
        "name": "Qwen2.5-VL-7B",
        "device": "cuda" if gpu else "cpu",
        "engine": "vllm",
        "max_tokens": tokens,
        "processor": {"max_pixels": pixels**2},
        "engine_args": {"load_format": "dummy"} | ({} if gpu else on_cpu),
    }
    with tempfile.TemporaryDirectory() as folder:
        save_checkpoint(Path(folder), gpu)
        engine = VllmEngine(validate({"models": [entry]}, "").asked[0], Path(folder))
        engine.answer(scenes(pairs))
        work = [scene for pair in range(pairs) for scene in scenes(pair)]
        return timed(lambda: engine.answer(work))[0]
