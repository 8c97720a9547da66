"""Reusing a picture's vision features when it is shown again, alone or beside another."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from faceprobe.inference.transformers_engine.shared_prefix import ARCHITECTURES, SharedPrefix

KEPT = 8


class Features:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.recent: dict[tuple[str, ...], Any] = {}

    def find(self, digests: Sequence[str]) -> list[Any]:
        """The features of all these pictures, or else of none."""
        if (together := self.recent.get(tuple(digests))) is not None:
            return [together]
        found = [self.recent.get((digest,)) for digest in digests]
        return [] if any(each is None for each in found) else found

    def prefill(
        self, digests: Sequence[str], known: list[Any], inputs: Mapping[str, Any], length: int
    ) -> SharedPrefix:
        """Run a prompt's first `length` tokens, which hold these pictures. `find` gave `known`."""
        if known:
            # By architecture, features are one tensor of tiles or a sequence of tensors.
            features = torch.cat(known) if torch.is_tensor(known[0]) else list(chain(*known))
            inputs = {name: value for name, value in inputs.items() if name != "pixel_values"}
            inputs["mm_encoder_outputs"] = {"image": BaseModelOutputWithPooling(None, features)}
        prefix = SharedPrefix(self.model, inputs, length)
        if not known and ARCHITECTURES[self.model.config.model_type]:
            self.recent[tuple(digests)] = prefix.image_outputs.pooler_output
            for old in list(self.recent)[:-KEPT]:
                self.recent.pop(old, None)  # Another thread may have done so.
        return prefix
