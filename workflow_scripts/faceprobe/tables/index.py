"""Which chunks of a store may hold a key, so that a search does not grow with the store.

The index only saves time. Chunks that it does not list are read, and a lost one is made again.
It is one array of 64-bit numbers: a header, the chunks that it lists, its keys in order, and the
chunk of each key. Two keys may share a number, which only costs the reading of a chunk.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceprobe.core.atomic import write_bytes
from faceprobe.core.errors import UserError

FORMAT = 1
FEWEST_TO_SAVE = 5000  # New keys. Fewer are read again faster than the index is written.

Numbers = NDArray[np.uint64]
NONE: Numbers = np.empty(0, np.uint64)


class Index:
    def __init__(
        self, path: Path, names: list[str], keys_of: Callable[[list[str]], Iterable[pl.DataFrame]]
    ) -> None:
        """`keys_of` gives each `key` in the named chunks, with the path of its `chunk`."""
        self.names = dict(zip(_chunk_numbers(names).tolist(), names, strict=True))
        listed, keys, chunks = _load(path)
        known = set(listed.tolist())
        unlisted = [name for number, name in self.names.items() if number not in known]
        new = list(map(_numbered, keys_of(unlisted)))
        if sum(len(each) for each, _ in new) < FEWEST_TO_SAVE:
            self.parts = [(keys, chunks), _in_order(new)]
        else:
            self.parts = [_in_order([(keys, chunks), *new])]
            new.clear()
            _save(path, *self.parts[0])

    def chunks_with(self, keys: pl.Series) -> list[str]:
        wanted, found = np.unique(_key_numbers(keys)), set()
        for held, chunks in self.parts:
            starts, ends = held.searchsorted(wanted), held.searchsorted(wanted, "right")
            for offset in range((ends - starts).max(initial=0)):
                found.update(chunks[starts[starts + offset < ends] + offset].tolist())
        return sorted(self.names[number] for number in found if number in self.names)


def _key_numbers(keys: pl.Series) -> Numbers:
    head, tail = (
        digits.str.to_integer(base=16, dtype=pl.UInt64, strict=False).fill_null(0).to_numpy()
        for digits in (keys.str.head(16), keys.str.slice(16).str.tail(16))
    )
    return np.asarray(head ^ tail)


def _chunk_numbers(names: Iterable[str]) -> Numbers:
    return np.frombuffer(b"".join(sha256(name.encode()).digest()[:8] for name in names), ">u8")


def _numbered(rows: pl.DataFrame) -> tuple[Numbers, Numbers]:
    paths, counts = rows["chunk"].rle().struct.unnest()["value", "len"]
    names = (Path(path).name for path in paths)
    return _key_numbers(rows["key"]), _chunk_numbers(names).astype(np.uint64).repeat(counts)


def _in_order(parts: list[tuple[Numbers, Numbers]]) -> tuple[Numbers, Numbers]:
    keys, chunks = map(np.concatenate, zip((NONE, NONE), *parts, strict=True))
    order = keys.argsort()
    keys.sort()
    return keys, chunks[order]


def _load(path: Path) -> tuple[Numbers, Numbers, Numbers]:
    with suppress(OSError, ValueError):
        whole = np.memmap(path, np.uint64, "r")  # Only the pages searched are read.
        version, listed, keys = whole[:3].tolist()
        if version == FORMAT and len(whole) == 3 + listed + 2 * keys:
            _, first, second, third = np.split(whole, np.cumsum([3, listed, keys]))
            return first, second, third
    return NONE, NONE, NONE


def _save(path: Path, keys: Numbers, chunks: Numbers) -> None:
    listed = np.array(pl.Series(chunks).unique().sort())
    header = np.array([FORMAT, len(listed), len(keys)], np.uint64)
    with suppress(UserError):  # The store may be someone else's, and read-only.
        write_bytes(path, b"".join(part.data for part in (header, listed, keys, chunks)))
