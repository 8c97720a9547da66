"""The files of the environments that faceprobe has built in a work folder."""

import os
import re
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

from faceprobe.core.ownership import is_behind_a_link, names_under
from faceprobe.environments.pinned import CACHES, UV_CACHE

ENVIRONMENT = re.compile(r".+-py3\.\d+-[0-9a-f]{12}")
# What an environment holds beside the files that its packages list as their own.
SCAFFOLD = re.compile(
    rf"""
    pyvenv\.cfg | ready | lib64 | CACHEDIR\.TAG | \.gitignore | \.lock
    | bin/(python[\d.]* | activate(\.(bat|csh|fish|nu|ps1|xsh))? | activate_this\.py)
    | bin/(deactivate|pydoc)\.bat
    | lib/[^/]+/site-packages/(_virtualenv\.(py|pth) | (.+/)?__pycache__/[^/]+\.pyc)
    | caches/({"|".join(CACHES).lower()})/.+
    """,
    re.VERBOSE,
)
UV_BUCKET = re.compile(rf"envs/{UV_CACHE}/[a-z-]+-v\d+/.+")


def environment_folders(work: Path) -> list[Path]:
    return [
        marker.parent
        for marker in sorted(work.glob("envs/*/pyvenv.cfg"))
        if ENVIRONMENT.fullmatch(marker.parent.name)
        if not is_behind_a_link(work, f"envs/{marker.parent.name}")
    ]


def installed_files(environment: Path) -> list[Path]:
    """Returns what uv installed there, and what the libraries have cached there."""
    listed = set(_of_the_packages(environment))
    names = (
        name for name in names_under(environment) if name in listed or SCAFFOLD.fullmatch(name)
    )
    return [environment / name for name in names]


def uv_cache_files(work: Path) -> list[Path]:
    return [
        work / name for name in names_under(work, f"envs/{UV_CACHE}") if UV_BUCKET.fullmatch(name)
    ]


def _of_the_packages(environment: Path) -> Iterator[str]:
    for site in environment.glob("lib/*/site-packages"):
        folder = site.relative_to(environment)
        for package in distributions(path=[str(site)]):
            yield from (os.path.normpath(f"{folder}/{file}") for file in package.files or [])
