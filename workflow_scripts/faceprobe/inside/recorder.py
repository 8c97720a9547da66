"""Records a model's activations by forward hooks on its layers.

The vision tower, the language model and the image's tokens are all found by running the model.

Both SmolVLMs have been recorded with their own weights, on a CPU. The others have run small and
with random weights: Qwen2.5-VL with its own config and processor, LLaVA-OneVision-1.5 and Molmo
(as MolmoE-1B) with their authors' code, and Llama 3.2 and InternVL3 as architectures only.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.engine import Picture
from faceprobe.inference.pictures import textured
from faceprobe.inference.transformers_engine.checkpoint import load_processor, without_weights
from faceprobe.inference.transformers_engine.cpu import tune_for_cpu
from faceprobe.inference.transformers_engine.inputs import Prompts
from faceprobe.inference.transformers_engine.layers import (
    CROSS_ATTENTION,
    layer_input,
    layer_stacks,
    require_same_features,
    run_once,
)
from faceprobe.inference.transformers_engine.reference import Reference
from faceprobe.inside.store import Features, Layer

# This prompt follows the picture, whose tokens therefore never see it.
PICTURE_PROMPT = "Describe this picture."
THUMBNAIL = 32, 32  # A picture's pixels at this size serve as a baseline.
MAX_CACHED_PICTURES = 16
TEST_SIZE = 224, 224


def rehearse(settings: Model, folder: Path) -> None:
    """Raises if a model cannot be recorded. It needs no weights, and runs before any job does."""
    if not hasattr(load_processor(settings, folder), "tokenizer"):
        raise UserError("its checkpoint has no processor for images")
    if len(layer_stacks(without_weights(settings, folder))) < 2:
        raise UserError("it has no vision tower with layers of attention")


class Trace(NamedTuple):
    """What the hooks saw in one forward pass."""

    tokens: Any
    language_input: Any  # It has a row for each token.
    cross_attended: Any  # This is the image if that enters by cross-attention, and otherwise None.
    outputs: dict[Any, list[Any]]  # Each layer has one for each call. Layers are in running order.


class RecordedPicture(NamedTuple):
    features: Features
    projected: Any  # The projector's output can stand in for the tower in the picture's pairs.


class Recorder(Reference):
    """Gives each layer's pooled activations, for a picture alone or for a question about a pair."""

    def __init__(self, settings: Model, folder: Path) -> None:
        super().__init__(settings, folder)
        if settings.device == "cpu":
            tune_for_cpu(self.model)
        if settings.layout == "separate" and not self.takes_one_image:
            require_same_features(self.model, Prompts(self.processor, settings))
        self.stacks = layer_stacks(self.model)
        self.language: Any = []
        self.recent: dict[str, RecordedPicture] = {}

        # The language model is the stack whose layer runs last. The other layers are the tower's.
        red, blue = textured("red", TEST_SIZE), textured("blue", TEST_SIZE)
        *earlier_layers, last_layer = self._trace_picture(red).outputs
        self.language = next(list(stack) for stack in self.stacks if last_layer in list(stack))
        self.vision = [layer for layer in earlier_layers if layer not in self.language]

        # An image's tokens are those whose input to the language model changes with the picture.
        red_trace, blue_trace = self._trace_picture(red), self._trace_picture(blue)
        changed = (red_trace.language_input != blue_trace.language_input).any(-1)
        self.image_tokens = red_trace.tokens[changed].unique()

        self.reuses = not self.takes_one_image and self._can_reuse(red, blue)
        if not self.reuses and not self.takes_one_image:
            say(f"{settings.name}: its tower must see each pair's pictures again, which is slower.")

    def of_a_picture(self, picture: Picture) -> Features:
        """Returns a picture's thumbnail, and its mean activations at each stage and layer."""
        return self._recorded(picture).features

    def of_a_pair(self, pictures: Sequence[Picture], prompt: str) -> Features:
        """Returns each language layer's activations at the last token, which gives the answer."""
        trace = self._trace_pair(pictures, prompt, self.reuses and len(pictures) > 1)
        at_the_answer = {}
        for number, layer in enumerate(self.language, 1):
            at_the_answer["answer", number] = trace.outputs[layer][0][-1]
        return self._as_features(at_the_answer)

    def _recorded(self, picture: Picture) -> RecordedPicture:
        """Returns a picture's record from the cache of recent pictures, and makes it on a miss."""
        if picture.digest not in self.recent:
            self.recent = dict(list(self.recent.items())[-MAX_CACHED_PICTURES:])
            self.recent[picture.digest] = self._record(picture)
        return self.recent[picture.digest]

    def _record(self, picture: Picture) -> RecordedPicture:
        """Runs the model on one picture, and averages each layer over the picture's positions.

        An image that enters by cross-attention has no tokens, and so no stage `language`.
        """
        trace = self._trace_picture(picture)
        is_image = torch.isin(trace.tokens, self.image_tokens)
        projected = trace.language_input[is_image] if is_image.any() else trace.cross_attended
        thumbnail = picture.pixels.resize(THUMBNAIL, Image.Resampling.BOX)
        pooled = {("pixels", 0): torch.from_numpy(np.array(thumbnail)).flatten()}
        for number, layer in enumerate(self.vision, 1):
            pooled["vision", number] = torch.stack(trace.outputs[layer]).mean(0)
        if projected is not None:
            pooled["projector", 0] = _mean_over_positions(projected)
        if is_image.any():
            for number, layer in enumerate(self.language, 1):
                states = trace.outputs[layer][0]
                image_states = states[is_image.to(states.device)]
                pooled["language", number] = _mean_over_positions(image_states)
        return RecordedPicture(self._as_features(pooled), projected)

    def _trace_picture(self, picture: Picture) -> Trace:
        return self._trace(self._device_inputs([picture], PICTURE_PROMPT))

    def _trace_pair(self, pictures: Sequence[Picture], prompt: str, reuse: bool) -> Trace:
        """Traces a prompt about a pair.

        With `reuse`, the vision tower is skipped, and the language model is handed what the
        projector made of each picture alone.
        """
        inputs = self._device_inputs(pictures, prompt)
        if not reuse:
            return self._trace(inputs)
        del inputs["pixel_values"]
        projected = torch.cat([self._recorded(picture).projected for picture in pictures])
        if not len(self.image_tokens):
            return self._trace(inputs | {CROSS_ATTENTION: projected})

        def insert_images(_: Any, args: Any, kwargs: Any) -> None:
            states = layer_input(args, kwargs)
            is_image = torch.isin(inputs["input_ids"][0], self.image_tokens)
            states[is_image.to(states.device)] = projected.to(states.device)

        with self.language[0].register_forward_pre_hook(insert_images, with_kwargs=True):
            return self._trace(inputs)

    def _can_reuse(self, a: Picture, b: Picture) -> bool:
        """Tells whether skipping the tower leaves a pair's last activation as it is.

        To allow for rounding, it may move a quarter as far as it does when a picture is replaced.
        """

        def last_activation(pictures: list[Picture], reuse: bool) -> Any:
            trace = self._trace_pair(pictures, PICTURE_PROMPT, reuse)
            return trace.outputs[self.language[-1]][0][-1]

        expected = last_activation([a, b], reuse=False)
        of_another_pair = last_activation([a, a], reuse=False)
        try:
            reused = last_activation([a, b], reuse=True)
            return bool((reused - expected).norm() <= (of_another_pair - expected).norm() / 4)
        except Exception:  # A checkpoint's own code can raise anything.
            return False

    def _device_inputs(self, pictures: Sequence[Picture], prompt: str) -> dict[str, Any]:
        return dict(self._inputs(pictures, prompt).to(self.model.device, self.model.dtype))

    def _trace(self, inputs: dict[str, Any]) -> Trace:
        """Makes one forward pass, with hooks on each stack's input and on each layer's output."""
        stack_inputs = {}
        outputs: dict[Any, list[Any]] = defaultdict(list)

        def on_input(layer: Any, args: Any, kwargs: Any) -> None:
            stack_inputs[layer] = layer_input(args, kwargs).clone(), kwargs.get(CROSS_ATTENTION)

        def on_output(layer: Any, _: Any, output: Any) -> None:
            states = output[0] if isinstance(output, tuple) else output
            if layer in self.language:
                outputs[layer].append(states[0].clone())
            else:  # A tower's outputs are pooled at once, since they are large.
                outputs[layer].append(_mean_over_positions(states))

        with ExitStack() as hooks:
            for stack in self.stacks:
                hooks.enter_context(stack[0].register_forward_pre_hook(on_input, with_kwargs=True))
                for layer in stack:
                    hooks.enter_context(layer.register_forward_hook(on_output))
            run_once(self.model, inputs)
        # The language model is the stack that runs last.
        language_input, cross_attended = list(stack_inputs.values())[-1]
        tokens = inputs["input_ids"][0].to(language_input.device)
        return Trace(tokens, language_input, cross_attended, dict(outputs))

    def _as_features(self, pooled: dict[Layer, Any]) -> Features:
        """Converts each layer's tensor to a float32 array, and raises unless all are finite."""
        features = {layer: tensor.float().cpu().numpy() for layer, tensor in pooled.items()}
        if not all(np.isfinite(vector).all() for vector in features.values()):
            raise UserError(
                f"The features of {self.settings.name} are not finite in {self.settings.dtype}. "
                "Give it a wider `dtype`, and check its weights."
            )
        return features


def _mean_over_positions(states: Any) -> Any:
    return states.reshape(-1, states.shape[-1]).mean(0, dtype=torch.float32)
