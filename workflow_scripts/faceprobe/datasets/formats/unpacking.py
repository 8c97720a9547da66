"""Images that come inside a list, put into files."""

import io
import re
from hashlib import sha256
from pathlib import Path

from PIL import Image

from faceprobe.core.atomic import keep_bytes
from faceprobe.core.digests import file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.ownership import files_named


def unpacked(content: bytes, folder: Path, where: str, name: str | None = None) -> str:
    """Its file's name goes by its content, so an image that recurs is one file, in any list."""
    try:
        kind = str(Image.open(io.BytesIO(content)).format).lower().replace("jpeg", "jpg")
    except Exception as error:  # Pillow's decoders share no class of error.
        raise UserError(f"{where}: this is not an image in a known format.") from error
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", Path(name or "").stem)[:100]
    file = folder / "-".join(filter(None, [stem, f"{sha256(content).hexdigest()[:16]}.{kind}"]))
    keep_bytes(file, content)
    return file.name


def unpacked_files(work: Path) -> dict[Path, str]:
    """Returns each file that `unpacked` wrote, as its name vouches, with its digest."""
    files = files_named(work, "datasets/unpacked", r"(\w+-)?[0-9a-f]{16}\.\w+")
    digests = {path: file_digest(path) for path in files}
    return {path: digest for path, digest in digests.items() if path.stem.endswith(digest[:16])}
