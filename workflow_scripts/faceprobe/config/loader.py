"""Reads a study's config files as YAML 1.2, and lays one over another.

The schema says which values are text, so that `account: 2024_01` needs no quotes.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import JsonValue
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from faceprobe.config.model_entries import merged
from faceprobe.config.sections import Section
from faceprobe.config.study import Study, check_size
from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.core.locations import WORKFLOW

# Set by `faceprobe demo`, which must not depend on the folder that it runs in.
IGNORE_LOCAL_CONFIG = "FACEPROBE_IGNORE_LOCAL_CONFIG"

TEXT_TAG = "tag:yaml.org,2002:str"
COMMENT = re.compile(r" (#[^\r\n]*)")
AMBIGUOUS_SWITCHES = ("yes", "no", "on", "off")  # YAML 1.1 reads these as booleans.


def base_configfile() -> Path:
    """Returns the file that overlays apply to: this folder's config.yaml, or else the paper's."""
    local = Path("config.yaml")
    return local if local.exists() and IGNORE_LOCAL_CONFIG not in os.environ else WORKFLOW / local


def laid_over(overlays: Sequence[Path]) -> dict[str, Any]:
    """Returns the config that `snakemake --configfile OVERLAYS` would run."""
    values: dict[str, Any] = {}
    for path in base_configfile(), *overlays:
        values = merged(values, read_config(path))
    return values


def read_config(path: Path) -> dict[str, Any]:
    try:
        within("bytes in a config file", path.stat().st_size, path)
        content = parse_yaml(path.read_text(encoding="utf-8-sig"), Study, path)
    except (OSError, ValueError, YAMLError) as error:
        raise UserError(f"Cannot read the config {path}: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `key: value` lines, as config.yaml does.")
    check_size(content, path)
    return content


def as_written(config: Any, files: Sequence[Path], load: Callable[[Path], Any]) -> Any:
    """Returns Snakemake's config, with our reading of each value that it took from these files.

    `load` is Snakemake's own reader, which goes by YAML 1.1.
    """
    our_reading = reduce(merged, map(read_config, files), dict[str, Any]())
    snakemakes_reading = reduce(merged, map(load, files), dict[str, Any]())
    return _prefer_our_reading(config, snakemakes_reading, our_reading)


def _prefer_our_reading(value: Any, snakemakes: Any, ours: Any) -> Any:
    """Returns a config's value, with our reading of each part that still equals Snakemake's.

    A part that differs from Snakemake's reading was set elsewhere, and is left as it is.
    """
    if value == snakemakes:
        return ours
    if not (isinstance(value, dict) and isinstance(snakemakes, dict) and isinstance(ours, dict)):
        return value
    corrected = dict(value)
    for key, child in value.items():
        if key in snakemakes and key in ours:
            corrected[key] = _prefer_our_reading(child, snakemakes[key], ours[key])
    return corrected


def with_typed_options(config: Any, options: Sequence[str]) -> Any:
    """Returns Snakemake's config, with our reading of each mapping or list given by --config.

    Within such an option, Snakemake takes 3, true and null for text.
    """
    for option in options:
        key, _, text = option.partition("=")
        if text.lstrip().startswith(("{", "[")):
            try:
                ours = parse_yaml(f"{key}: {text}", Study, "--config")
                snakemakes = YAML(typ="base").load(f"{key}: {text}")
            except (ValueError, YAMLError) as error:
                raise UserError(f"Cannot read --config {key}: {error}") from error
            config = _prefer_our_reading_at_any_depth(config, snakemakes, ours)
    return config


def _prefer_our_reading_at_any_depth(config: Any, snakemakes: Any, ours: Any) -> Any:
    """Returns the config with our reading of an option, or of any mapping nested in the option.

    A workflow that uses this one as a module hands over only an inner part of its own config.
    """
    if isinstance(snakemakes, dict):
        config = _prefer_our_reading(config, snakemakes, ours)
        for key in snakemakes.keys() & ours.keys():
            config = _prefer_our_reading_at_any_depth(config, snakemakes[key], ours[key])
    return config


def parse_yaml(text: str, schema: Any, source: object) -> Any:
    """Returns the values of a YAML text, with those that the schema takes as text kept as text.

    It raises a ValueError that names the line, or one of ruamel's errors.
    """
    # The depth is checked first, since composing a very deep text would overflow the stack.
    depth = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, CollectionStartEvent):
            depth += 1
        elif isinstance(event, CollectionEndEvent):
            depth -= 1
        within("levels of nesting in a config", depth, source)
    yaml = YAML(typ="safe", pure=True)
    root = yaml.compose(text)
    if root is None:
        return None
    _SchemaFitter(text).fit(root, schema)
    return yaml.constructor.construct_document(root)


class _SchemaFitter:
    """Walks a YAML tree, tags as text what the schema takes as text, and refuses likely slips."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.visited: set[tuple[int, str]] = set()

    def fit(self, node: Node, schema: Any, key: str = "") -> None:
        """Checks and tags a node and its children. `key` is the key whose value the node is."""
        visit = id(node), str(schema)
        if visit in self.visited:  # An alias can lead to one node many times.
            return
        self.visited.add(visit)
        if isinstance(node, MappingNode):
            self._fit_mapping(node, schema)
        elif isinstance(node, SequenceNode):
            if node.flow_style and key == "paraphrases":
                _require_whole_sentences(node)
            for item in node.value:
                self.fit(item, schema)
        elif isinstance(node, ScalarNode) and not node.style:
            self._fit_scalar(node, set(_allowed_types(schema)))

    def _fit_mapping(self, node: MappingNode, schema: Any) -> None:
        """Refuses a repeated or malformed key, and fits each value to its part of the schema."""
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise _error_at(
                    key, "a list or a mapping stands where a key should. Put it in quotes."
                )
            if key.value in lines:
                raise ValueError(
                    f"{key.value!r} is set on line {lines[key.value]} and again on line "
                    f"{_line_number(key)}, which would undo the first. Join the two."
                )
            lines[key.value] = _line_number(key)
            if node.flow_style and value.value == "" and not value.style:
                raise _error_at(
                    key,
                    f"{key.value!r} is read as a key with no value. Put a space after a colon, "
                    "and put quotes around a text that holds a comma.",
                )
            if str(key.tag).endswith(":merge"):
                self.fit(value, schema)
            else:
                key.tag = TEXT_TAG
                self.fit(value, _schema_of_value(schema, key.value), key.value)

    def _fit_scalar(self, node: ScalarNode, allowed_types: set[Any]) -> None:
        """Refuses an ambiguous unquoted value, and tags a date or number as text where meant."""
        tag = str(node.tag).rpartition(":")[2]
        if tag == "str" and (lost := self._text_lost_to_a_comment(node)):
            raise _error_at(
                node,
                f"YAML ends the text at {node.value!r}, and takes {lost!r} for a comment. Put the "
                "text in quotes, and any comment after.",
            )
        if JsonValue in allowed_types and node.value.lower() in AMBIGUOUS_SWITCHES:
            raise _error_at(
                node, f"{node.value} may be a text or a switch. Quote it, or write true or false."
            )
        is_text = allowed_types & {str, Path} and not allowed_types & {int, float}
        if tag == "timestamp" or (is_text and tag in ("int", "float")):
            node.tag = TEXT_TAG

    def _text_lost_to_a_comment(self, node: ScalarNode) -> str | None:
        """Returns the comment after an unquoted text, if it seems meant as a part of that text.

        YAML ends "Is photo #1 the same?" at the #, for example.
        """
        match = COMMENT.match(self.text, node.end_mark.index)
        if not match:
            return None
        comment = match[1].strip()
        starts_with_a_number = re.match(r"#\d+\b", comment)
        text_is_unfinished = " " in node.value and not node.value.endswith(tuple(".?!"))
        comment_continues_it = re.match(r"#\S", comment) or comment.endswith("?")
        if starts_with_a_number or (text_is_unfinished and comment_continues_it):
            return comment
        return None


def _require_whole_sentences(node: SequenceNode) -> None:
    """Refuses a list in brackets where an unquoted comma has cut a question in two."""
    for item in node.value[:-1]:
        if (
            isinstance(item, ScalarNode)
            and not item.style
            and not item.value.endswith(tuple(".?!"))
        ):
            raise _error_at(
                item, f"a comma ends a question at {item.value!r}. Put each one in quotes."
            )


def _allowed_types(schema: Any) -> Iterator[Any]:
    """Yields the types that an annotation allows, with those of the items if it allows a list."""
    origin, arguments = get_origin(schema), get_args(schema)
    if origin in (None, dict):
        yield schema
    elif origin is Literal:
        yield from map(type, arguments)
    else:
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from _allowed_types(argument)


def _schema_of_value(schema: Any, key: str) -> Any:
    """Returns the annotation of a key's value in a mapping of this schema, or Any if unknown."""
    for allowed in _allowed_types(schema):
        if allowed is JsonValue:
            return allowed
        if get_origin(allowed) is dict:
            return get_args(allowed)[1]
        if (
            isinstance(allowed, type)
            and issubclass(allowed, Section)
            and key in allowed.model_fields
        ):
            return allowed.model_fields[key].annotation
    return Any


def _line_number(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _error_at(node: Node, problem: str) -> ValueError:
    return ValueError(f"on line {_line_number(node)}, {problem}")
