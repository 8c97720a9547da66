"""The keys under which earlier releases stored their answers."""

import glob
import io
from contextlib import suppress
from pathlib import Path

import numpy as np

from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest, visible_files
from faceprobe.core.files import read_json
from faceprobe.core.images import in_rgb, opened


def image_key_suffix(content: bytes) -> bytes:
    """Returns what to add to an image's key so that the first release's answers are not reused.

    That release showed some grey images of more than 8 bits nearly black. The suffix is empty for
    every image that it showed as this release does.
    """
    with suppress(Exception), opened(io.BytesIO(content)) as image:
        if image.mode[0] in "IF":  # The pixels are wide integers or floats.
            grey = np.asarray(image)
            shown_then = np.asarray(image.convert("L")) if image.mode == "F" else grey.clip(0) >> 8
            shown_now = np.asarray(in_rgb(image))[..., 0]
            if not np.array_equal(shown_then, shown_now):
                return b"rescaled"
    return b""


def released_revision(checkpoint: Path, work: Path) -> str | None:
    """Returns the revision under which an earlier release stored a local checkpoint's answers.

    The first two releases took the digest of all of its files as the revision. Returns None unless
    `work` has a record of the digest that the files have now.
    """
    records = work.glob(f"revisions/{glob.escape(checkpoint.name)}-*.json")
    recorded = {read_json(path).get("revision") for path in records}
    if not recorded:
        return None
    revision = digest(content_digests(checkpoint, visible_files(checkpoint), work))
    return revision if revision in recorded else None
