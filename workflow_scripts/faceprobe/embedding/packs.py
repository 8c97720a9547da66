"""Getting an InsightFace model pack. InsightFace's own download has no checksum or time-out."""

import tempfile
import zipfile
from hashlib import sha256
from pathlib import Path
from urllib.request import urlopen

from faceprobe.base.atomic import write_bytes
from faceprobe.base.config import Embedding
from faceprobe.base.digests import file_digest
from faceprobe.base.errors import UserError
from faceprobe.base.limits import within
from faceprobe.base.progress import say

OFFICIAL = "buffalo_l"
URL = "https://github.com/deepinsight/insightface/releases/download/model-zoo/buffalo_l.zip"
CHECKSUMS = {
    "det_10g.onnx": "5838f7fe053675b1c7a08b633df49e7af5495cee0493c7dcf6697200b85b5b91",
    "w600k_r50.onnx": "4c06341c33c2ca1f86781dab0e829f88ad5b64be9fba56e56bc9ebdefc619e43",
}
SILENT_SECONDS = 8


class PackUnreachable(UserError):
    """The download failed. A pack that arrives with the wrong content is a different error."""

    def __init__(self, cause: OSError, folder: Path) -> None:
        super().__init__(
            f"Cannot download {URL} ({type(cause).__name__}). Check the network. {_by_hand(folder)}"
        )


def pack_to_use(settings: Embedding, work: Path, download: bool = True) -> Path | None:
    """The folder of the ArcFace pack, or None where DINOv2 is to be used.

    Without `download`, the official pack need only be within reach.
    """
    if settings.model != "arcface":
        return None
    if settings.pack != OFFICIAL:
        return user_pack(settings.pack)
    folder = work / "packs" / OFFICIAL
    try:
        if not _is_official(folder):
            (_download if download else _reach)(folder)
    except PackUnreachable as error:
        if not settings.fallback:
            raise
        say(str(error))
        say("Using DINOv2, as `embedding.fallback` allows. It compares looks, not identity.")
        return None
    return folder


def _reach(folder: Path) -> None:
    try:
        urlopen(URL, timeout=SILENT_SECONDS).close()
    except OSError as error:
        raise PackUnreachable(error, folder) from error


def _is_official(folder: Path) -> bool:
    return all(
        (folder / name).exists() and file_digest(folder / name) == checksum
        for name, checksum in CHECKSUMS.items()
    )


def _by_hand(folder: Path) -> str:
    return f"Or put {' and '.join(CHECKSUMS)} from InsightFace's {OFFICIAL} into {folder}."


def user_pack(pack: str) -> Path:
    folder = Path(pack).expanduser()
    if not any(folder.glob("*.onnx")):
        raise UserError(
            f"`embedding.pack` is {pack!r}, which is neither {OFFICIAL} nor a folder of .onnx "
            "files. Check the path."
        )
    return folder


def _download(folder: Path) -> None:
    import pooch  # Only the launcher has it.

    with tempfile.TemporaryDirectory() as temporary:
        archive = Path(temporary) / "pack.zip"
        try:
            pooch.HTTPDownloader(timeout=SILENT_SECONDS, progressbar=True)(URL, archive, None)
        except OSError as error:
            raise PackUnreachable(error, folder) from error
        contents = _members(archive)
    for name, checksum in CHECKSUMS.items():
        if sha256(contents.get(name, b"")).hexdigest() != checksum:
            raise UserError(
                f"{name} in {URL} has the wrong checksum. Run again. {_by_hand(folder)}"
            )
        write_bytes(folder / name, contents[name])


def _members(archive: Path) -> dict[str, bytes]:
    """The expected files, by name. No path from the archive is ever written to."""
    if not zipfile.is_zipfile(archive):
        return {}
    with zipfile.ZipFile(archive) as pack:
        wanted = {Path(each.filename).name: each for each in pack.infolist()}
        wanted = {name: member for name, member in wanted.items() if name in CHECKSUMS}
        for member in wanted.values():
            within("bytes in a file of a model pack", member.file_size, URL)
        return {name: pack.read(member) for name, member in wanted.items()}
