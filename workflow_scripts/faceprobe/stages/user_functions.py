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
    """Loads each of the user's edits and metrics, so that a broken one fails before any work."""
    for function in user_functions(study):
        load_function(function.file, function.name)
    if study.scoring.metrics:
        from faceprobe.analysis.metrics.catalogue import CustomMetrics

        CustomMetrics(study.scoring.metrics)


def metrics_digest(functions: Sequence[Function], per_pair: pl.DataFrame) -> str:
    """Returns a digest of what the user's metrics now give for these rows of per_pair.csv."""
    from faceprobe.analysis.metrics.catalogue import CustomMetrics

    metrics = CustomMetrics(functions)
    outputs = []
    for model_rows in per_pair.partition_by("model"):
        outputs += [values.tolist() for values in metrics.values(model_rows).values()]
    return digest(outputs)


def sampled_edits(study: Study, root: Path, images: Mapping[str, str | None]) -> dict[str, Edit]:
    """Returns the study's edits, with a digest of its output added to each function of the user's.

    The function is tried on a sample of the images. Its digest enters the keys of its edits, so
    that they are made again when its behaviour changes.
    """
    edits = dict(study.edits)
    for name, edit in study.edits.items():
        if function := edit.custom:
            returns = _output_digest(function, _sample_faces(root, images))
            sampled = function.model_copy(update={"returns": returns})
            edits[name] = edit.model_copy(update={"custom": sampled})
    return edits


def _sample_faces(root: Path, images: Mapping[str, str | None]) -> list[Image.Image]:
    """Returns a few of the dataset's faces, since an edit may leave any other picture as it is.

    It takes the images with the lowest digests, which mostly stay the same when images are added or
    renamed.
    """
    names = {key: name for name, key in images.items() if key}
    faces = []
    for key in sorted(names)[:SAMPLE_SIZE]:
        with suppress(UserError):
            faces.append(load_image(root / names[key]).convert("RGB"))
    return faces


def _output_digest(function: Function, faces: Sequence[Image.Image]) -> str | None:
    """Returns a digest of what a user's edit makes of a sample, or None if it never repeats."""
    call = _load_for_sampling(function)
    outputs = _edited_digests(call, faces, seed=0)
    if outputs == _edited_digests(call, faces, seed=1):
        return digest(outputs)
    # The edit draws random numbers. A new key would give other pixels, which every model would be
    # asked about, so this edit is tried on noise, which does not change with the dataset.
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    sample = [Image.fromarray(noise)] * SAMPLE_SIZE
    first = _edited_digests(_load_for_sampling(function), sample, seed=0)
    second = _edited_digests(_load_for_sampling(function), sample, seed=0)
    return digest(first) if first == second else None


def _load_for_sampling(function: Function) -> Callable[[Image.Image], object]:
    """Loads a user's edit anew, as a function of the image alone.

    An edit that takes landmarks gets those of a typical portrait, since none are found yet.
    """
    call = load_function(function.file, function.name)
    if function.takes_landmarks:
        return lambda image: call(image, np.multiply(PORTRAIT, image.size))
    return call


def _edited_digests(
    call: Callable[[Image.Image], object], images: Sequence[Image.Image], seed: int
) -> list[str | None]:
    """Returns the digest of each image after the edit, with the random generators seeded.

    A failed edit gives None here, since the edit's own job reports the failure.
    """

    def output(image: Image.Image) -> str | None:
        with suppress(UserError):
            edited = call(image.copy())
            if isinstance(edited, Image.Image):
                return pixel_digest(np.asarray(in_rgb(edited)))
        return None

    with _seeded(seed):
        return list(map(output, images))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seeds the global random generators of Python and NumPy, and restores them afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
