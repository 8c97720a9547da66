"""The store of pooled features, by model and by content. They are face templates."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import COUNT, TEXT

RECIPE = 1  # Raise this when a change to faceprobe alters what is recorded.

Layer = tuple[str, int]  # It names a stage, and a layer's number in that stage.
Features = Mapping[Layer, NDArray[Any]]

# A row is one picture's, or one pair's. Its lists have an entry for each layer.
FEATURES: dict[str, pl.DataType] = {
    "key": TEXT,
    "images": pl.List(TEXT),  # `faceprobe forget` finds the row by these digests.
    "stages": pl.List(TEXT),
    "layers": pl.List(COUNT),
    "scales": pl.List(pl.Float32()),  # A scale is a layer's largest absolute value.
    "values": pl.List(pl.Binary()),  # They are divided by the scale, so that float16 holds them.
}


def feature_store(work: Path, model_key: str) -> Chunks:
    return Chunks(work / "features" / model_key[:16], FEATURES)


def packed(key: str, features: Features) -> dict[str, Any]:
    """Returns the store's row for these features, but for its column `images`."""
    scales = [float(np.abs(vector).max()) or 1.0 for vector in features.values()]
    scaled = (vector / scale for vector, scale in zip(features.values(), scales, strict=True))
    return {
        "key": key,
        "stages": [stage for stage, _ in features],
        "layers": [layer for _, layer in features],
        "scales": scales,
        "values": [vector.astype("<f2").tobytes() for vector in scaled],
    }


def layers_in(rows: pl.DataFrame) -> list[Layer]:
    """Returns the layers of some stored rows, which must all have the same ones."""
    return list(zip(rows["stages"][0], rows["layers"][0], strict=True))


def unpacked(rows: pl.DataFrame, index: int) -> NDArray[np.float32]:
    """Returns the features of the layer at `index`, as a matrix with a row per stored row."""
    values = np.frombuffer(b"".join(rows["values"].list.get(index)), "<f2")
    scales: NDArray[np.float32] = rows["scales"].list.get(index).to_numpy()
    return np.asarray(values.reshape(rows.height, -1) * scales[:, None])
