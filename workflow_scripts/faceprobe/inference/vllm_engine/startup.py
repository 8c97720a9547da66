"""Starts vLLM, and prepares the weights of a model that has an adapter.

vLLM's own LoRA would leave out the vision tower, so an adapted model becomes a checkpoint of its
own.
"""

import atexit
import gc
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from vllm import LLM
from vllm.logger import DEFAULT_LOGGING_CONFIG

from faceprobe.config.model_entries import merged
from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.inference.downloads import is_weights
from faceprobe.inference.transformers_engine.checkpoint import load_weights

LOGGING_VARIABLE = "VLLM_LOGGING_CONFIG_PATH"
ERROR_LINE = re.compile(r"^[\w.]*Error: .*", re.M)


def start_vllm(model_name: str, arguments: dict[str, Any]) -> Any:
    """Returns vLLM's `LLM`. If it fails to start, the error quotes the cause from vLLM's log.

    Any of vLLM's processes may meet the cause, so they all log their errors to one file.
    """
    if LOGGING_VARIABLE in os.environ:  # The user's own logging has the cause.
        return LLM(**arguments)
    folder = mkdtemp()
    atexit.register(shutil.rmtree, folder)  # vLLM's processes may start others much later.
    config_file, error_log = Path(folder, "logging.json"), Path(folder, "errors.log")
    error_log.touch()
    config_file.write_text(json.dumps(_logging_config(error_log)))
    os.environ[LOGGING_VARIABLE] = str(config_file)
    try:
        return LLM(**arguments)
    except RuntimeError as error:  # vLLM's own message says only to see the root cause above.
        cause = ERROR_LINE.search(error_log.read_text(errors="replace"))
        if not cause:
            raise
        raise UserError(f"vLLM could not start {model_name}. {cause[0]}") from error
    finally:
        del os.environ[LOGGING_VARIABLE]


def _logging_config(error_log: Path) -> dict[str, Any]:
    """Returns vLLM's default logging config, with its errors also written to a file."""
    handler = {"class": "logging.FileHandler", "filename": str(error_log), "level": "ERROR"}
    additions = {
        "handlers": {"errors": handler},
        "loggers": {"vllm": {"handlers": ["vllm", "errors"]}},
    }
    return merged(DEFAULT_LOGGING_CONFIG, additions)


@contextmanager
def with_adapter_merged(model: Model, folder: Path) -> Iterator[Path]:
    """Yields the folder for vLLM to load: `folder` itself, or a copy with the adapter merged in.

    The copy's weights are deleted when the block ends, and its other files when the process does.
    """
    if not model.adapter:
        yield folder
        return
    copy = folder.parent / f"merged-{uuid.uuid4().hex}"
    copy.mkdir()
    atexit.register(shutil.rmtree, copy, ignore_errors=True)  # vLLM reads the other files later.
    try:
        _save_merged(model, folder, copy)
        yield copy
    finally:
        for path in list(copy.iterdir()):
            if is_weights(path):
                path.unlink()


def _save_merged(model: Model, folder: Path, target: Path) -> None:
    """Saves the weights with the adapter merged in, and links the checkpoint's other files."""
    on_the_cpu = model.model_copy(update={"device": "cpu", "engine_args": {}})
    weights = load_weights(on_the_cpu, folder)
    try:
        weights.save_pretrained(target)
    except Exception as error:  # safetensors has an error of its own for a full disk.
        raise UserError(
            f"Cannot write the merged weights of {model.name} to {target}: {error}. Make room "
            "there."
        ) from error
    del weights
    gc.collect()
    for path in folder.iterdir():
        if path.is_file() and not is_weights(path) and not (target / path.name).exists():
            (target / path.name).symlink_to(path.resolve())
