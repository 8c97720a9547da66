"""Encoding each picture once, however often it is shown again, alone or beside others."""

import threading
from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from itertools import chain
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

KEPT = 32  # pictures. A 7B model's take 10 to 20 MB each.

Inputs = Mapping[str, Any]


def takes_features(model: Any) -> bool:
    takes = signature(model.forward).parameters
    return "mm_encoder_outputs" in takes and hasattr(model.model, "get_image_features")


class Features:
    def __init__(self, model: Any) -> None:
        self.model, self.lock = model, threading.Lock()
        self.recent: dict[str, tuple[threading.Lock, list[Any]]] = {}

    def of(self, digest: str, alone: Callable[[], Inputs]) -> Any:
        """`alone` gives the inputs of a prompt with this picture only."""
        with self.lock:
            entry = self.recent[digest] = self.recent.pop(digest, (threading.Lock(), []))
            for old in list(self.recent)[:-KEPT]:
                del self.recent[old]
        encoding, features = entry
        with encoding:  # Another thread may be at it.
            if not features:
                encode, inputs = self.model.model.get_image_features, alone()
                given = {n: inputs[n] for n in signature(encode).parameters if n in inputs}
                features.append(encode(**given, return_dict=True).pooler_output)
        return features[0]


def with_features(inputs: Inputs, each: Sequence[Any]) -> Inputs:
    """By architecture, they are one tensor of tiles or a sequence of tensors."""
    features = torch.cat(list(each)) if torch.is_tensor(each[0]) else list(chain(*each))
    others = {name: value for name, value in inputs.items() if name != "pixel_values"}
    return others | {"mm_encoder_outputs": {"image": BaseModelOutputWithPooling(None, features)}}
