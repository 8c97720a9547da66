"""For tests of `clean` and `forget`: looking at folders, and filling stores without a model."""

import os
from pathlib import Path

import polars as pl

from faceprobe.core.digests import file_digest
from faceprobe.embedding.store import LANDMARK_COLUMNS, VECTORS
from faceprobe.inside.store import FEATURES
from faceprobe.tables.chunks import Chunks

TURNED = {"turned": {"image": {"rotate": 90}, "attributes": False}}


def files_in(*folders):
    """Returns the content of each file, and the target of each link."""
    found = {}
    for parent, below, files in (each for folder in folders for each in os.walk(folder)):
        for path in (Path(parent, name) for name in [*below, *files]):
            if path.is_symlink():
                found[path] = os.fsencode(path.readlink())
            elif path.is_file():
                found[path] = path.read_bytes()
    return found


def naming(name, *folders):
    """Returns the files that have the name, however its punctuation is escaped."""
    found = set()
    for path, content in files_in(*folders).items():
        if path.suffix == ".parquet" and content.startswith(b"PAR1"):
            content = str(pl.read_parquet(path).rows()).encode()
        if name.encode() in content.replace(b"\\", b""):
            found.add(path)
    return found


def stored(kind, column="key"):
    chunks = Path("work", kind).rglob("*.parquet")
    return pl.concat(pl.read_parquet(path) for path in chunks)[column]


def fill_stores(work=Path("work")):
    """Gives each of the faces a row in the stores of vectors, landmarks and features."""
    keys = [file_digest(path) for path in sorted(Path("faces").glob("*/*"))]
    rows = [{"key": key, "images": [key]} for key in keys]
    folders = {"vectors/arcface-": VECTORS, "landmarks/": LANDMARK_COLUMNS, "features/": FEATURES}
    for folder, columns in folders.items():
        Chunks(work / f"{folder}{'a' * 16}", columns).add(pl.DataFrame(rows, columns))


def a_shown_image(study):
    return pl.read_parquet(study.results / "pairs.parquet")["image_b"][0]


def listed_in(output, path):
    """Tells whether a command's output has the file, or a folder above it as a whole."""
    lines = [f"  {path}\n", f"  {path} ("]
    return any(each in output for each in [*lines, *(f"  {p}/ (all" for p in path.parents)])
