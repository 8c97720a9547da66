"""The edits and metrics that a config names: loading them early, and noticing when they change.

Such a function may read other files and import modules, so its own file does not tell.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from faceprobe.config.edits import Edit
from faceprobe.config.sections import Function
from faceprobe.config.study import Study
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.images import in_rgb, load_image, pixel_digest
from faceprobe.core.user_code import load_function

SAMPLE_SIZE = 8  # images
# The five landmarks of a typical portrait, as shares of its width and height.
PORTRAIT = [(0.38, 0.47), (0.62, 0.47), (0.5, 0.6), (0.4, 0.73), (0.6, 0.73)]


def user_functions(study: Study) -> list[Function]:
    edits = (edit.custom for edit in study.edits.values() if edit.custom)
    return [*dict.fromkeys(edits), *study.scoring.metrics]


def require_user_functions(study: Study) -> None:
    for function in user_functions(study):
        load_function(function.file, function.name)
    if study.scoring.metrics:
        from faceprobe.analysis.metrics.custom import CustomMetrics  # scipy is slow to import.

        CustomMetrics(study.scoring.metrics)


def metrics_digest(functions: Sequence[Function], per_pair: pl.DataFrame) -> str:
    """Returns a digest of what the user's metrics now give for these rows of per_pair.csv."""
    from faceprobe.analysis.metrics.custom import CustomMetrics

    metrics, models = CustomMetrics(functions), per_pair.partition_by("model")
    return digest([each.tolist() for rows in models for each in metrics.values(rows).values()])


def sampled_edits(study: Study, root: Path, images: Mapping[str, str | None]) -> dict[str, Edit]:
    """Returns the study's edits, with the `returns` of each function of the user's filled in."""
    edits = dict(study.edits)
    for name, edit in study.edits.items():
        if function := edit.custom:
            returns = _returns(function, _sample(root, images))
            sampled = function.model_copy(update={"returns": returns})
            edits[name] = edit.model_copy(update={"custom": sampled})
    return edits


def _sample(root: Path, images: Mapping[str, str | None]) -> list[Image.Image]:
    """Returns real faces, since an edit may leave any other picture as it is.

    Those with the lowest digests mostly stay the same when images are added or renamed.
    """
    names = {key: name for name, key in images.items() if key}
    faces = []
    for key in sorted(names)[:SAMPLE_SIZE]:
        with suppress(UserError):
            faces.append(load_image(root / names[key]).convert("RGB"))
    return faces


def _returns(function: Function, faces: Sequence[Image.Image]) -> str | None:
    """Returns a digest of what an edit gives, or None if it never gives the same twice."""
    call = _as_tried(function)
    if (outputs := _outputs(call, faces, seed=0)) == _outputs(call, faces, seed=1):
        return digest(outputs)
    # It draws random numbers. New keys would give other pixels, which every model would be asked
    # about, so its sample must not change with the dataset.
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    sample = [Image.fromarray(noise)] * SAMPLE_SIZE
    first, second = (_outputs(_as_tried(function), sample, 0) for _ in "12")
    return digest(first) if first == second else None


def _as_tried(function: Function) -> Callable[[Image.Image], object]:
    """Loads an edit anew. One that takes landmarks gets a portrait's, since none are found yet."""
    call = load_function(function.file, function.name)
    if function.takes_landmarks:
        return lambda image: call(image, np.multiply(PORTRAIT, image.size))
    return call


def _outputs(
    call: Callable[[Image.Image], object], images: Sequence[Image.Image], seed: int
) -> list[str | None]:
    """Returns the digest of each edited image. The edit's own job reports any failure."""

    def output(image: Image.Image) -> str | None:
        with suppress(UserError):
            if isinstance(edited := call(image.copy()), Image.Image):
                return pixel_digest(np.asarray(in_rgb(edited)))
        return None

    with _seeded(seed):
        return list(map(output, images))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
