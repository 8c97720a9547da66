"""Runs vLLM as far as the model's inputs, with no GPU and no weights."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import vllm.platforms
from vllm.platforms.cpu import CpuPlatform

from faceprobe.config.models import Model
from faceprobe.core.conversations import Prompt
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import Capacity, Picture, PromptGroup, Rendered

# A login node has no GPU, or not the job's. vLLM's modules keep the platform that they import, so
# they are imported after this.
if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
    vllm.platforms.current_platform = CpuPlatform()


class VllmFrontEnd:
    def __init__(self, model: Model, folder: Path, capacity: Capacity) -> None:
        from vllm import LLM, EngineArgs
        from vllm.renderers import renderer_from_config
        from vllm.v1.engine.input_processor import InputProcessor

        from faceprobe.inference.vllm_engine.arguments import llm_arguments, set_variables
        from faceprobe.inference.vllm_engine.rendering import Chats

        set_variables()
        arguments = llm_arguments(model, folder, capacity)
        # This LLM has no engine. `chat` renders through these three attributes alone.
        self.llm = LLM.__new__(LLM)
        self.llm.chat_template = arguments.pop("chat_template", None)
        config = EngineArgs(**arguments).create_engine_config()
        self.llm.model_config = config.model_config
        self.llm.renderer = renderer_from_config(config)
        # Building this processes the largest image, as vLLM does when it starts.
        InputProcessor(config, self.llm.renderer)

        # A request that is too long is to be counted, and not refused.
        limits = self.llm.renderer.default_chat_tok_params
        self.llm.renderer.default_chat_tok_params = replace(limits, max_total_tokens=None)

        self.tokenizer = self.llm.renderer.tokenizer
        self.chats = Chats(model, self.tokenizer)
        if self.chats.mistral and any(self.chats.options.values()):
            raise UserError(
                f"Mistral's tokenizer would ignore the `chat_template` or `chat_template_kwargs` "
                f"of {model.name}. Remove them, or give it `engine: transformers`."
            )
        self.vocabulary = self.tokenizer.get_vocab()
        self.context: int | None = config.model_config.max_model_len
        self.config = config.model_config.hf_config

    def render(self, pictures: Sequence[Picture], prompt: Prompt) -> Rendered:
        """Returns the request as it would enter the model, with its images in prompt order."""
        self.llm.renderer.clear_mm_cache()  # vLLM leaves out the pixels that it has seen before.
        [chat] = self.chats.of(PromptGroup(pictures, [prompt]))
        inputs = self.llm._preprocess_chat_one(chat, **self.chats.options)
        placeholders = inputs.get("mm_placeholders", {}).get("image", [])
        # Processors differ in their name for an image's pixels, which are its largest tensor.
        images = [
            max((torch.as_tensor(value) for value in item.get_data().values()), key=torch.numel)
            for item in (inputs["mm_kwargs"]["image"] if placeholders else [])
        ]
        order = np.argsort([placeholder.offset for placeholder in placeholders])
        tokens = inputs["prompt_token_ids"]
        return Rendered(
            text=self.tokenizer.decode(tokens, skip_special_tokens=False),
            tokens=len(tokens),
            pixels=np.concatenate([[], *(images[i].flatten().float().numpy() for i in order)]),
        )
