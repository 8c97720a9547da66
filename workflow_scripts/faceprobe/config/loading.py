"""Reading a study's config files, and laying one over another."""

import os
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from faceprobe.config.models import merged
from faceprobe.config.reading import parsed
from faceprobe.config.study import Study, check_size
from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.core.locations import WORKFLOW

# Set by `faceprobe demo`, which must not depend on the folder that it runs in.
IGNORE_LOCAL_CONFIG = "FACEPROBE_IGNORE_LOCAL_CONFIG"


def base_configfile() -> Path:
    """The file that every overlay applies to: this folder's config.yaml, or the paper's."""
    local = Path("config.yaml")
    return local if local.exists() and IGNORE_LOCAL_CONFIG not in os.environ else WORKFLOW / local


def laid_over(overlays: Sequence[Path]) -> dict[str, Any]:
    """The config that `snakemake --configfile OVERLAYS` would run."""
    values: dict[str, Any] = {}
    for path in base_configfile(), *overlays:
        values = merged(values, read_config(path))
    return values


def read_config(path: Path) -> dict[str, Any]:
    try:
        within("bytes in a config file", path.stat().st_size, path)
        content = parsed(path.read_text(encoding="utf-8-sig"), Study, path)
    except (OSError, ValueError, YAMLError) as error:
        raise UserError(f"Cannot read the config {path}: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `key: value` lines, as config.yaml does.")
    check_size(content, path)
    return content


def as_written(config: Any, files: Sequence[Path], load: Callable[[Path], Any]) -> Any:
    """Snakemake's config, with our reading of each value that it took from these files.

    `load` is its own reader, which goes by YAML 1.1.
    """
    ours = reduce(merged, map(read_config, files), dict[str, Any]())
    return _reread(config, reduce(merged, map(load, files), dict[str, Any]()), ours)


def _reread(value: Any, theirs: Any, ours: Any) -> Any:
    if value == theirs:
        return ours
    if not all(isinstance(each, dict) for each in (value, theirs, ours)):
        return value
    both = theirs.keys() & ours.keys()
    return {k: _reread(v, theirs[k], ours[k]) if k in both else v for k, v in value.items()}


def with_typed_options(config: Any, options: Sequence[str]) -> Any:
    """Within a mapping or a list of its --config, Snakemake takes 3, true and null for text."""
    for option in options:
        key, _, text = option.partition("=")
        if text.lstrip().startswith(("{", "[")):
            try:
                ours = parsed(f"{key}: {text}", Study, "--config")
                theirs = YAML(typ="base").load(f"{key}: {text}")
            except (ValueError, YAMLError) as error:
                raise UserError(f"Cannot read --config {key}: {error}") from error
            config = _reread_at_any_depth(config, theirs, ours)
    return config


def _reread_at_any_depth(config: Any, theirs: Any, ours: Any) -> Any:
    """A workflow that uses this one as a module hands it some inner part of its own config."""
    if isinstance(theirs, dict):
        config = _reread(config, theirs, ours)
        for key in theirs.keys() & ours.keys():
            config = _reread_at_any_depth(config, theirs[key], ours[key])
    return config
