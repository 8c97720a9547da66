"""Reading a config as YAML 1.2, with the schema saying which values are text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import JsonValue
from ruamel.yaml import YAML
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from faceprobe.config.sections import Section
from faceprobe.core.limits import within

TEXT_TAG = "tag:yaml.org,2002:str"
COMMENT = re.compile(r" (#[^\r\n]*)")
ONCE_BOOLEAN = ("yes", "no", "on", "off")


def parsed(text: str, schema: Any, source: object) -> Any:
    """Raises a ValueError that names the line, or one of ruamel's errors."""
    depth = 0
    for event in YAML(typ="safe", pure=True).parse(text):  # Composing would overflow the stack.
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        within("levels of nesting in a config", depth, source)
    yaml = YAML(typ="safe", pure=True)
    if (root := yaml.compose(text)) is None:
        return None
    _Fitter(text).fit(root, schema)
    return yaml.constructor.construct_document(root)


class _Fitter:
    """Marks as text what the schema takes as text, and refuses what cannot have been meant."""

    def __init__(self, text: str) -> None:
        self.text, self.seen = text, set[tuple[int, str]]()

    def fit(self, node: Node, schema: Any, key: str = "") -> None:
        if (case := (id(node), str(schema))) in self.seen:  # By an alias.
            return
        self.seen.add(case)
        if isinstance(node, MappingNode):
            self._mapping(node, schema)
        elif isinstance(node, SequenceNode):
            if node.flow_style and key == "paraphrases":
                _require_whole_sentences(node)
            for item in node.value:
                self.fit(item, schema)
        elif isinstance(node, ScalarNode) and not node.style:
            self._scalar(node, set(_kinds(schema)))

    def _mapping(self, node: MappingNode, schema: Any) -> None:
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise _on(key, "a list or a mapping stands where a key should. Put it in quotes.")
            if key.value in lines:
                raise ValueError(
                    f"{key.value!r} is set on line {lines[key.value]} and again on line "
                    f"{_line(key)}, which would undo the first. Join the two."
                )
            lines[key.value] = _line(key)
            if node.flow_style and value.value == "" and not value.style:
                raise _on(
                    key,
                    f"{key.value!r} is read as a key with no value. Put a space after a colon, "
                    "and put quotes around a text that holds a comma.",
                )
            if str(key.tag).endswith(":merge"):
                self.fit(value, schema)
            else:
                key.tag = TEXT_TAG
                self.fit(value, _of_a_value(schema, key.value), key.value)

    def _scalar(self, node: ScalarNode, kinds: set[Any]) -> None:
        kind = str(node.tag).rpartition(":")[2]
        if kind == "str" and (lost := self._lost_to_a_comment(node)):
            raise _on(
                node,
                f"YAML ends the text at {node.value!r}, and takes {lost!r} for a comment. Put the "
                "text in quotes, and any comment after.",
            )
        if JsonValue in kinds and node.value.lower() in ONCE_BOOLEAN:
            raise _on(
                node, f"{node.value} may be a text or a switch. Quote it, or write true or false."
            )
        is_text = kinds & {str, Path} and not kinds & {int, float}
        if kind == "timestamp" or (is_text and kind in ("int", "float")):
            node.tag = TEXT_TAG

    def _lost_to_a_comment(self, node: ScalarNode) -> str | None:
        """What follows a # that reads as a part of the text, as in "Is photo #1 the same?"."""
        if not (found := COMMENT.match(self.text, node.end_mark.index)):
            return None
        comment = found[1].strip()
        unfinished = " " in node.value and not node.value.endswith(tuple(".?!"))
        goes_on = re.match(r"#\S", comment) or comment.endswith("?")
        return comment if re.match(r"#\d+\b", comment) or (unfinished and goes_on) else None


def _require_whole_sentences(node: SequenceNode) -> None:
    for item in node.value[:-1]:
        if (
            isinstance(item, ScalarNode)
            and not item.style
            and not item.value.endswith(tuple(".?!"))
        ):
            raise _on(item, f"a comma ends a question at {item.value!r}. Put each one in quotes.")


def _kinds(schema: Any) -> Iterator[Any]:
    """What it may be, or what a list of it may hold."""
    origin, arguments = get_origin(schema), get_args(schema)
    if origin in (None, dict):
        yield schema
    elif origin is Literal:
        yield from map(type, arguments)
    else:
        for each in arguments[:1] if origin is Annotated else arguments:
            yield from _kinds(each)


def _of_a_value(schema: Any, key: str) -> Any:
    for kind in _kinds(schema):
        if kind is JsonValue:
            return kind
        if get_origin(kind) is dict:
            return get_args(kind)[1]
        if isinstance(kind, type) and issubclass(kind, Section) and key in kind.model_fields:
            return kind.model_fields[key].annotation
    return Any


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _on(node: Node, problem: str) -> ValueError:
    return ValueError(f"on line {_line(node)}, {problem}")
