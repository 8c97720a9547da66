"""Writing a file so that it is either whole or absent."""

import errno
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256
from pathlib import Path
from typing import Any

from faceprobe.core.errors import UserError

PARTIAL = r"\.[0-9a-f]{32}\.partial"  # The name of a file while it is being written.
_written: ContextVar[dict[Path, str] | None] = ContextVar("written", default=None)


@contextmanager
def noting_writes() -> Iterator[dict[Path, str]]:
    """Gathers the SHA-256 of what `write_bytes` writes, whatever happens to the files later."""
    written: dict[Path, str] = {}
    token = _written.set(written)
    try:
        yield written
    finally:
        _written.reset(token)


def write_bytes(path: Path, content: bytes) -> None:
    """Sync to a hidden file, then rename it into place, which is atomic on NFS too."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space" if full else "Check the path and its permissions"
        raise UserError(
            f"Cannot write {path}: {error.strerror}. {fix}, then run again. "
            "Nothing already stored was harmed."
        ) from error
    if (written := _written.get()) is not None:
        written[path] = sha256(content).hexdigest()


def to_json(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def write_json(path: Path, value: object) -> None:
    write_bytes(path, to_json(value))


def read_json(path: Path) -> dict[str, Any]:
    """One of faceprobe's own records, which is empty if it is absent or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def keep_bytes(path: Path, content: bytes) -> None:
    """Write it, unless it is there already and whole."""
    if not (path.is_file() and path.read_bytes() == content):
        write_bytes(path, content)
