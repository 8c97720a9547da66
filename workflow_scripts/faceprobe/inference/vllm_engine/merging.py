"""An adapted model as a checkpoint of its own. vLLM's LoRA would leave out the vision tower."""

import atexit
import gc
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.inference.downloads import is_weights
from faceprobe.inference.transformers_engine.loading import load_weights


@contextmanager
def with_adapter_merged(model: Model, folder: Path) -> Iterator[Path]:
    """The folder for vLLM to load. Its weights are on disk only until vLLM has read them."""
    if not model.adapter:
        yield folder
        return
    (merged := folder.parent / f"merged-{uuid.uuid4().hex}").mkdir()
    atexit.register(shutil.rmtree, merged, ignore_errors=True)  # vLLM reads the rest later.
    try:
        _save(model, folder, merged)
        yield merged
    finally:
        for path in filter(is_weights, list(merged.iterdir())):
            path.unlink()


def _save(model: Model, folder: Path, merged: Path) -> None:
    on_the_cpu = model.model_copy(update={"device": "cpu", "engine_args": {}})
    weights = load_weights(on_the_cpu, folder)
    try:
        weights.save_pretrained(merged)
    except Exception as error:  # safetensors has an error of its own for a full disk.
        raise UserError(
            f"Cannot write the merged weights of {model.name} to {merged}: {error}. Make room "
            "there."
        ) from error
    del weights
    gc.collect()
    for path in folder.iterdir():
        if path.is_file() and not is_weights(path) and not (merged / path.name).exists():
            (merged / path.name).symlink_to(path.resolve())
