"""Starting vLLM, with the cause of a failure fetched from whichever of its processes met it."""

import atexit
import json
import os
import re
import shutil
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from vllm import LLM
from vllm.logger import DEFAULT_LOGGING_CONFIG

from faceprobe.config.models import merged
from faceprobe.core.errors import UserError

LOGGING = "VLLM_LOGGING_CONFIG_PATH"
RAISED = re.compile(r"^[\w.]*Error: .*", re.M)


def launch(name: str, arguments: dict[str, Any]) -> Any:
    if LOGGING in os.environ:  # The user's own logging has the cause.
        return LLM(**arguments)
    folder = mkdtemp()
    atexit.register(shutil.rmtree, folder)  # vLLM's processes may start others much later.
    config, errors = Path(folder, "logging.json"), Path(folder, "errors.log")
    errors.touch()
    config.write_text(json.dumps(_also_logging_errors_to(errors)))
    os.environ[LOGGING] = str(config)
    try:
        return LLM(**arguments)
    except RuntimeError as error:  # It says only to see the root cause above.
        if not (cause := RAISED.search(errors.read_text(errors="replace"))):
            raise
        raise UserError(f"vLLM could not start {name}. {cause[0]}") from error
    finally:
        del os.environ[LOGGING]


def _also_logging_errors_to(file: Path) -> dict[str, Any]:
    handler = {"class": "logging.FileHandler", "filename": str(file), "level": "ERROR"}
    more = {"handlers": {"errors": handler}, "loggers": {"vllm": {"handlers": ["vllm", "errors"]}}}
    return merged(DEFAULT_LOGGING_CONFIG, more)
