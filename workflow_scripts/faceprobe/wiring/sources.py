"""A digest of the code that a command runs, so that an edit reruns only what it can change."""

import re
from functools import cache
from pathlib import Path

from faceprobe.base.digests import digest, file_digest
from faceprobe.base.locations import PACKAGE

IMPORT = re.compile(r"^ *from faceprobe\.([\w.]+) import ([\w, ]*)", re.M)
DATA_FILE = re.compile(r'Path\(__file__\)\.with_name\("(.+?)"\)')

# These reach a result only through the config's values and the pins, which are digested themselves.
SETTINGS = {
    "base.config",
    "base.config_files",
    "base.models",
    "base.settings",
    "wiring.engines",
    "wiring.environments",
}


def source_digest(module: str, without: str = "") -> str:
    """Of a module and all of faceprobe that it imports, directly or not."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name in sources or name in SETTINGS or name == without:
            continue
        sources[name] = _source(name)
        for parent, names in IMPORT.findall(sources[name]):
            waiting += [parent, *(f"{parent}.{each.strip()}" for each in names.split(","))]
    return digest({name: text for name, text in sources.items() if text})


@cache
def _source(module: str) -> str:
    """With the data files that it names. Empty for a name that is a function or a package."""
    path = Path(f"{PACKAGE.joinpath(*module.split('.'))}.py")
    if not path.exists():
        return ""
    text = path.read_text(encoding="utf-8")
    named = map(path.with_name, DATA_FILE.findall(text))
    files = [
        file for each in named for file in (sorted(each.iterdir()) if each.is_dir() else [each])
    ]
    return "".join([text, *map(file_digest, files)])
