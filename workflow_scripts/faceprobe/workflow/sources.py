"""A digest of the code that a step runs, so that an edit reruns only what it can change."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from faceprobe.core.digests import digest, file_digest, visible_files
from faceprobe.core.locations import PACKAGE

# These reach a result only through the config's values and the pins, which are digested themselves.
SETTINGS = ("config", "workflow.engines", "workflow.environments")


def source_digest(module: str, package: Path = PACKAGE) -> str:
    """Of a module of the package, all of it that this imports, and the data files they name."""
    left_out = tuple(f"{name}." for name in SETTINGS)
    digests: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in digests and not f"{name}.".startswith(left_out):
            digests[name], imported = _read(package, name)
            waiting += imported
    return digest({name: each for name, each in digests.items() if each})


@cache
def _read(package: Path, module: str) -> tuple[str, list[str]]:
    """Its digest and what it imports. A name that is no module, as of a function, has neither."""
    stem = package.joinpath(*module.split("."))
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    if not path.is_file():
        return "", []
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    inside = ".".join(path.parent.relative_to(package.parent).parts)
    names = (name.partition(".") for node in nodes for name in _imported(node, inside))
    imported = [rest for top, _, rest in names if top == package.name and rest]
    files = [path, *(file for node in nodes for file in _data_files(node, path))]
    parent = module.rpartition(".")[0]
    return digest(list(map(file_digest, files))), [*imported, *filter(None, [parent])]


def _imported(node: ast.AST, inside: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield (base := resolve_name("." * node.level + (node.module or ""), inside))
        yield from (f"{base}.{alias.name}" for alias in node.names)


def _data_files(node: ast.AST, module: Path) -> list[Path]:
    """Those that it names as `Path(__file__).with_name("name")`."""
    match node:
        case ast.Call(ast.Attribute(of, "with_name"), [ast.Constant(str(name))]):
            if ast.unparse(of) == "Path(__file__)":
                path = module.with_name(name)
                return [path / each for each in visible_files(path)] if path.is_dir() else [path]
    return []
