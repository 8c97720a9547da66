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

Layer = tuple[str, int]  # A stage, and a layer's number in it.
Features = Mapping[Layer, NDArray[Any]]

# A row is one picture's, or one pair's. Its lists have an entry for each layer.
FEATURES: dict[str, pl.DataType] = {
    "key": TEXT,
    "images": pl.List(TEXT),  # Their digests, by which `faceprobe forget` finds the row.
    "stages": pl.List(TEXT),
    "layers": pl.List(COUNT),
    "scales": pl.List(pl.Float32()),  # A layer's largest value, which float16 might not hold.
    "values": pl.List(pl.Binary()),  # Over that scale, in float16.
}


def feature_store(work: Path, model_key: str) -> Chunks:
    return Chunks(work / "features" / model_key[:16], FEATURES)


def packed(key: str, features: Features) -> dict[str, Any]:
    scales = [float(np.abs(each).max()) or 1.0 for each in features.values()]
    scaled = (each / scale for each, scale in zip(features.values(), scales, strict=True))
    return {
        "key": key,
        "stages": [stage for stage, _ in features],
        "layers": [layer for _, layer in features],
        "scales": scales,
        "values": [each.astype("<f2").tobytes() for each in scaled],
    }


def layers_in(rows: pl.DataFrame) -> list[Layer]:
    return list(zip(rows["stages"][0], rows["layers"][0], strict=True))


def unpacked(rows: pl.DataFrame, index: int) -> NDArray[np.float32]:
    """One layer's features, with a row for each of these."""
    values = np.frombuffer(b"".join(rows["values"].list.get(index)), "<f2")
    scales: NDArray[np.float32] = rows["scales"].list.get(index).to_numpy()
    return np.asarray(values.reshape(rows.height, -1) * scales[:, None])
