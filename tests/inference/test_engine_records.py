"""A record names its classes and environments in text, which no type checker follows."""

import ast
from importlib.util import find_spec
from pathlib import Path

import pytest

from faceprobe.config.engines import ENGINES
from faceprobe.environments.pinned import Environment


@pytest.mark.parametrize("name", ENGINES)
def test_an_engines_record_names_classes_that_exist(name):
    spec = ENGINES[name]
    assert spec.remote == (spec.front_end_class is None)
    for path in {spec.engine_class, spec.front_end_class} - {None}:
        module, class_name = path.split(":")
        source = ast.parse(Path(find_spec(module).origin).read_text())
        assert class_name in [node.name for node in source.body if isinstance(node, ast.ClassDef)]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", ENGINES)
def test_an_engines_default_environment_pins_its_library(name, device, tmp_path):
    spec = ENGINES[name]
    pins = Environment(spec.default_environment(device), tmp_path).pins()
    assert any(package.startswith(spec.library) for package in pins)
