"""Forward hooks on a model's layers. The towers and the image's tokens are found by running it."""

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
from faceprobe.inference.transformers_engine.cpu import tune_for_cpu
from faceprobe.inference.transformers_engine.layers import (
    CROSS_ATTENTION,
    layer_input,
    run_once,
    stacks_of,
)
from faceprobe.inference.transformers_engine.loading import load_processor, without_weights
from faceprobe.inference.transformers_engine.pair_check import require_same_features
from faceprobe.inference.transformers_engine.prompts import Prompts
from faceprobe.inference.transformers_engine.reference import Reference
from faceprobe.inside.store import Features, Layer

ALONE = "Describe this picture."  # It follows the picture, whose tokens therefore never see it.
THUMBNAIL = 32, 32  # The pixels that serve as a baseline.
KEPT = 16  # pictures
TEST_SIZE = 224, 224


def rehearse(settings: Model, folder: Path) -> None:
    """Without weights, and so before any job is queued."""
    if not hasattr(load_processor(settings, folder), "tokenizer"):
        raise UserError("its checkpoint has no processor for images")
    if len(stacks_of(without_weights(settings, folder))) < 2:
        raise UserError("it has no vision tower with layers of attention")


class Trace(NamedTuple):
    """One forward pass."""

    tokens: Any
    entering: Any  # What enters the language model, by token.
    attended: Any  # The image, where that enters by cross-attention. Else None.
    outputs: dict[Any, list[Any]]  # By layer, in the order in which they ran.


class Recorder(Reference):
    def __init__(self, settings: Model, folder: Path) -> None:
        super().__init__(settings, folder)
        if settings.device == "cpu":
            tune_for_cpu(self.model)
        if settings.layout == "separate" and not self.takes_one_image:
            require_same_features(self.model, Prompts(self.processor, settings))
        self.stacks = stacks_of(self.model)
        self.language: Any = []
        self.recent: dict[str, tuple[Features, Any]] = {}
        a, b = (textured(colour, TEST_SIZE) for colour in ("red", "blue"))
        *earlier, last = self._traced(self._ready([a], ALONE)).outputs
        self.language = next(list(stack) for stack in self.stacks if last in list(stack))
        self.vision = [layer for layer in earlier if layer not in self.language]
        first, second = (self._traced(self._ready([each], ALONE)) for each in (a, b))
        self.image_tokens = first.tokens[(first.entering != second.entering).any(-1)].unique()
        self.reuses = not self.takes_one_image and self._can_reuse(a, b)
        if not self.reuses and not self.takes_one_image:
            say(f"{settings.name}: its tower must see each pair's pictures again, which is slower.")

    def of_a_picture(self, picture: Picture) -> Features:
        return self._alone(picture)[0]

    def of_a_pair(self, pictures: Sequence[Picture], prompt: str) -> Features:
        """At the position that gives the answer."""
        trace = self._of_a_pair(pictures, prompt, self.reuses and len(pictures) > 1)
        return self._as_features(
            {("answer", n): trace.outputs[layer][0][-1] for n, layer in enumerate(self.language, 1)}
        )

    def _alone(self, picture: Picture) -> tuple[Features, Any]:
        """With what the projector made of it, for its pairs."""
        if picture.digest not in self.recent:
            self.recent = dict(list(self.recent.items())[-KEPT:])
            trace = self._traced(self._ready([picture], ALONE))
            own = torch.isin(trace.tokens, self.image_tokens)
            projected = trace.entering[own] if own.any() else trace.attended
            small = picture.pixels.resize(THUMBNAIL, Image.Resampling.BOX)
            pooled = {("pixels", 0): torch.from_numpy(np.array(small)).flatten()}
            for number, layer in enumerate(self.vision, 1):
                pooled["vision", number] = torch.stack(trace.outputs[layer]).mean(0)
            if projected is not None:
                pooled["projector", 0] = _mean(projected)
            for number, layer in enumerate(self.language if own.any() else [], 1):
                states = trace.outputs[layer][0]
                pooled["language", number] = _mean(states[own.to(states.device)])
            self.recent[picture.digest] = self._as_features(pooled), projected
        return self.recent[picture.digest]

    def _of_a_pair(self, pictures: Sequence[Picture], prompt: str, reusing: bool) -> Trace:
        inputs = self._ready(pictures, prompt)
        if not reusing:
            return self._traced(inputs)
        del inputs["pixel_values"]
        projected = torch.cat([self._alone(each)[1] for each in pictures])
        if not len(self.image_tokens):
            return self._traced(inputs | {CROSS_ATTENTION: projected})

        def put_in(_: Any, arguments: Any, named: Any) -> None:
            entering = layer_input(arguments, named)
            own = torch.isin(inputs["input_ids"][0], self.image_tokens)
            entering[own.to(entering.device)] = projected.to(entering.device)

        first = self.language[0]
        with first.register_forward_pre_hook(put_in, with_kwargs=True):
            return self._traced(inputs)

    def _can_reuse(self, a: Picture, b: Picture) -> bool:
        """Whether a pair's answer position is the same without its tower, but for rounding."""

        def last(pictures: list[Picture], reusing: bool) -> Any:
            return self._of_a_pair(pictures, ALONE, reusing).outputs[self.language[-1]][0][-1]

        whole, other = last([a, b], False), last([a, a], False)
        try:
            return bool((last([a, b], True) - whole).norm() <= (other - whole).norm() / 4)
        except Exception:  # A checkpoint's own code can raise anything.
            return False

    def _ready(self, pictures: Sequence[Picture], prompt: str) -> dict[str, Any]:
        return dict(self._inputs(pictures, prompt).to(self.model.device, self.model.dtype))

    def _traced(self, inputs: dict[str, Any]) -> Trace:
        entered = {}
        outputs: dict[Any, list[Any]] = defaultdict(list)

        def before(layer: Any, arguments: Any, named: Any) -> None:
            entered[layer] = layer_input(arguments, named).clone(), named.get(CROSS_ATTENTION)

        def after(layer: Any, _: Any, output: Any) -> None:
            states = output[0] if isinstance(output, tuple) else output
            # A tower's outputs are pooled at once, since they are large.
            outputs[layer].append(states[0].clone() if layer in self.language else _mean(states))

        with ExitStack() as hooks:
            for stack in self.stacks:
                hooks.enter_context(stack[0].register_forward_pre_hook(before, with_kwargs=True))
                for layer in stack:
                    hooks.enter_context(layer.register_forward_hook(after))
            run_once(self.model, inputs)
        entering, attended = list(entered.values())[-1]
        return Trace(inputs["input_ids"][0].to(entering.device), entering, attended, dict(outputs))

    def _as_features(self, pooled: dict[Layer, Any]) -> Features:
        features = {layer: each.float().cpu().numpy() for layer, each in pooled.items()}
        if not all(np.isfinite(each).all() for each in features.values()):
            raise UserError(
                f"The features of {self.settings.name} are not finite in {self.settings.dtype}. "
                "Give it a wider `dtype`, and check its weights."
            )
        return features


def _mean(states: Any) -> Any:
    return states.reshape(-1, states.shape[-1]).mean(0, dtype=torch.float32)
