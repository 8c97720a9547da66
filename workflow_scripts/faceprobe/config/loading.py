"""Reading a study's config files, and laying one over another."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from faceprobe.config.models import merged
from faceprobe.config.study import check_size
from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.core.locations import WORKFLOW

# Set by `faceprobe demo`, which must not depend on the folder that it runs in.
IGNORE_LOCAL_CONFIG = "FACEPROBE_IGNORE_LOCAL_CONFIG"

NOT_DECIMAL = re.compile(r"^[-+]?0.|:")  # 050 is octal, and 2:00:00 is in base 60.
COMMENT = re.compile(r" (#[^\n\0]*)")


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
        text = path.read_bytes()
        depth = 0
        for event in yaml.parse(text):  # Loading would recurse, and overflow the stack.
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            within("levels of nesting in a config", depth, path)
        content = yaml.load(text, _StrictLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UserError(f"Cannot read the config {path}: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `key: value` lines, as config.yaml does.")
    check_size(content, path)
    return content


def with_typed_options(config: dict[str, Any], options: Sequence[str]) -> dict[str, Any]:
    """Within a mapping or a list of its --config, Snakemake takes 3, true and null for text."""
    typed: dict[tuple[str, str], Any] = {}
    for option in options:
        key, _, text = option.partition("=")
        if text.lstrip().startswith(("{", "[")):
            try:
                both = [yaml.load(text, loader) for loader in (yaml.BaseLoader, _StrictLoader)]
            except (ValueError, yaml.YAMLError) as error:
                raise UserError(f"Cannot read --config {option}: {error}") from error
            as_text, as_meant = (_scalars(key, each) for each in both)
            typed |= {where: value for where, (_, value) in zip(as_text, as_meant, strict=True)}
    retyped: dict[str, Any] = _retyped("", config, typed)
    return retyped


def _scalars(key: str, value: Any) -> list[tuple[str, Any]]:
    """Each with the key that it stands under."""
    if isinstance(value, dict):
        return [found for name, each in value.items() for found in _scalars(name, each)]
    if isinstance(value, list):
        return [found for each in value for found in _scalars(key, each)]
    return [(key, value)]


def _retyped(key: str, value: Any, typed: dict[tuple[str, str], Any]) -> Any:
    if isinstance(value, dict):
        return {name: _retyped(name, each, typed) for name, each in value.items()}
    if isinstance(value, list):
        return [_retyped(key, each, typed) for each in value]
    return typed.get((key, value), value) if isinstance(value, str) else value


def _lost_to_a_comment(node: yaml.ScalarNode) -> str | None:
    """What follows a # that reads as a part of the text, as in "Is photo #1 the same?"."""
    mark: Any = node.end_mark
    if not (found := COMMENT.match(mark.buffer, mark.pointer)):
        return None
    comment = found[1].strip()
    unfinished = " " in node.value and not node.value.endswith(tuple(".?!"))
    goes_on = re.match(r"#\S", comment) or comment.endswith("?")
    return comment if re.match(r"#\d+\b", comment) or (unfinished and goes_on) else None


class _StrictLoader(yaml.SafeLoader):
    """Refuses what YAML would silently read as something other than was meant."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            line = key.start_mark.line + 1
            if key.value in lines:
                raise ValueError(
                    f"{key.value!r} is set on line {lines[key.value]} and again on line {line}, "
                    "which would undo the first. Join the two."
                )
            lines[key.value] = line
        return node

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        if node.tag.endswith(":int") and NOT_DECIMAL.search(node.value):
            raise ValueError(
                f"on line {node.start_mark.line + 1}, YAML takes {node.value} for the number "
                f"{self.construct_yaml_int(node)}. Write a plain number, or put text in quotes."
            )
        if not node.style and node.tag.endswith(":str") and (lost := _lost_to_a_comment(node)):
            raise ValueError(
                f"on line {node.start_mark.line + 1}, YAML ends the text at {node.value!r}, and "
                f"takes {lost!r} for a comment. Put the text in quotes, and any comment after."
            )
        return node
