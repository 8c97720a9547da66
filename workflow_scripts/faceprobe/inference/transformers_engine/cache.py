"""A key-value cache that grows in place. transformers' own copies all of itself at every step."""

from typing import Any

from transformers.cache_utils import DynamicLayer

SPARE_STEPS = 16  # A layer that is full makes room for so many further steps of the same size,
MOST_SPARE = 1024  # but for no more than so many tokens.


class GrowingLayer(DynamicLayer):  # type: ignore[misc]
    """A layer whose `keys` and `values` are the start of a larger tensor."""

    keys: Any
    values: Any
    storage: Any = None

    def update(self, keys: Any, values: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        rows, heads, new, width = keys.shape
        start = self.keys.shape[2]
        end = start + new
        if self.storage is None or self.storage.shape[3] < end:
            spare = min(SPARE_STEPS * new, MOST_SPARE)
            self.storage = keys.new_empty(2, rows, heads, end + spare, width)
            self.storage[0, :, :, :start], self.storage[1, :, :, :start] = self.keys, self.values
        self.storage[0, :, :, start:end], self.storage[1, :, :, start:end] = keys, values
        self.keys, self.values = self.storage[:, :, :, :end]
        return self.keys, self.values

    def batch_select_indices(self, indices: Any) -> None:
        super().batch_select_indices(indices)
        self.storage = None


def grow_in_place(cache: Any) -> None:
    """Makes the ordinary layers of a filled cache grow in place from now on."""
    for layer in getattr(cache, "layers", ()):
        if type(layer) is DynamicLayer and layer.keys.shape == layer.values.shape:
            layer.__class__ = GrowingLayer
