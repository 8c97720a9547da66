"""Writing a file so that it is either whole or absent."""

import errno
import json
import os
import uuid
from pathlib import Path

from faceprobe.core.errors import UserError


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


def write_json(path: Path, value: object) -> None:
    write_bytes(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())
