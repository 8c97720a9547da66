"""Getting an InsightFace model pack. InsightFace's own download has no checksum or time-out."""

import tempfile
import zipfile
from pathlib import Path
from urllib.request import urlopen

from faceprobe.config.data import Embedding
from faceprobe.core.contents import content_digests, contents_if_gone, note_contents
from faceprobe.core.digests import digest, file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import write_bytes
from faceprobe.core.limits import within
from faceprobe.core.progress import say
from faceprobe.embedding.embedder import OUTLINES_ARE_FOR

OFFICIAL = "buffalo_l"
URL = "https://github.com/deepinsight/insightface/releases/download/model-zoo/buffalo_l.zip"
CHECKSUMS = {
    "det_10g.onnx": "5838f7fe053675b1c7a08b633df49e7af5495cee0493c7dcf6697200b85b5b91",
    "w600k_r50.onnx": "4c06341c33c2ca1f86781dab0e829f88ad5b64be9fba56e56bc9ebdefc619e43",
}
# Only some edits need this, so a pack without it is whole.
OUTLINES = {"2d106det.onnx": "f001b856447c413801ef5c42091ed0cd516fcd21f2d6b79635b1e733a7109dbf"}
SILENT_SECONDS = 8


class PackUnreachable(UserError):
    """The download failed. A pack that arrives with the wrong content is a different error."""

    def __init__(self, cause: OSError, by_hand: str) -> None:
        super().__init__(
            f"Cannot download {URL} ({type(cause).__name__}). Check the network. {by_hand}"
        )


def pack_to_use(settings: Embedding, work: Path, download: bool = True) -> Path | None:
    """Returns the folder of the ArcFace pack, or None where DINOv2 is to be used.

    The official pack is downloaded if it is absent. Without `download`, it need only be reachable.
    """
    if settings.model != "arcface":
        return None
    if settings.pack != OFFICIAL:
        return user_pack(settings.pack)
    folder = work / "packs" / OFFICIAL
    if not official_in_place(work):
        if download:
            _download(folder, CHECKSUMS)
        else:
            _require_reachable(folder, CHECKSUMS)
    return folder


def falls_back(settings: Embedding, work: Path) -> bool:
    """Tells whether to embed with the fallback since the pack is out of reach, and says so."""
    try:
        if settings.fallback:
            pack_to_use(settings, work, download=False)
    except PackUnreachable as error:
        say(str(error))
        say("Using DINOv2, as `embedding.fallback` allows. It compares looks, not identity.")
        return True
    return False


def pack_with_outlines(pack: str, work: Path, download: bool = True) -> Path:
    """Returns the folder of a pack that has the model of 106 landmarks, whatever the embedder.

    The official pack is downloaded if it is absent. Without `download`, it need only be reachable.
    """
    if pack != OFFICIAL:
        # Only a worker can open the networks, and it would do so after the embedding's job.
        names = [path.name for path in user_pack(pack).glob("*.onnx")]
        if len(names) < 3 and not any("106" in name for name in names):
            raise UserError(f"The pack {pack} lacks a model of 106 landmarks. {OUTLINES_ARE_FOR}")
        return user_pack(pack)
    folder = work / "packs" / OFFICIAL
    wanted = CHECKSUMS | OUTLINES
    if content_digests(folder, list(wanted), work) != wanted:
        try:
            if download:
                _download(folder, wanted)
            else:
                _require_reachable(folder, wanted)
        except PackUnreachable as error:
            raise UserError(f"{error} {OUTLINES_ARE_FOR}") from error
    return folder


def _require_reachable(folder: Path, wanted: dict[str, str]) -> None:
    try:
        urlopen(URL, timeout=SILENT_SECONDS).close()
    except OSError as error:
        raise PackUnreachable(error, _manual_download_advice(folder, wanted)) from error


def official_in_place(work: Path) -> bool:
    return content_digests(work / "packs" / OFFICIAL, list(CHECKSUMS), work) == CHECKSUMS


def pack_digest(pack: str, work: Path) -> str:
    """Returns the digest of a pack's networks, or the last one noted if its folder is gone."""
    if pack == OFFICIAL:
        return digest(CHECKSUMS)
    if last_seen := contents_if_gone(pack, work):
        return last_seen
    folder = user_pack(pack)
    names = [path.name for path in folder.glob("[!.]*.onnx")]
    contents = digest(content_digests(folder, names, work))
    note_contents(pack, contents, work)
    return contents


def _manual_download_advice(folder: Path, wanted: dict[str, str]) -> str:
    return f"Or put {' and '.join(wanted)} from InsightFace's {OFFICIAL} into {folder}."


def user_pack(pack: str) -> Path:
    folder = Path(pack).expanduser()
    if not any(folder.glob("*.onnx")):
        raise UserError(
            f"`embedding.pack` is {pack!r}, which is neither {OFFICIAL} nor a folder of .onnx "
            "files. Check the path."
        )
    return folder


def _download(folder: Path, wanted: dict[str, str]) -> None:
    """Downloads the official pack, and puts the networks with the right checksums into `folder`.

    It is an error if a `wanted` network is not among them.
    """
    import pooch  # It is slow to import, and seldom needed.

    with tempfile.TemporaryDirectory() as temporary:
        archive = f"{temporary}/pack.zip"
        try:
            pooch.HTTPDownloader(timeout=SILENT_SECONDS, progressbar=True)(URL, archive, None)
        except OSError as error:
            raise PackUnreachable(error, _manual_download_advice(folder, wanted)) from error
        try:
            with zipfile.ZipFile(archive) as pack:
                largest = max((member.file_size for member in pack.infolist()), default=0)
            within("bytes in a file of a model pack", largest, URL)
            files = {
                Path(file).name: Path(file) for file in pooch.Unzip()(archive, "download", None)
            }
        except zipfile.BadZipFile:
            files = {}
        checksums = CHECKSUMS | OUTLINES
        intact = [
            name
            for name in checksums
            if name in files and file_digest(files[name]) == checksums[name]
        ]
        if wrong := [name for name in wanted if name not in intact]:
            raise UserError(
                f"{wrong[0]} in {URL} has the wrong checksum. Run again. "
                f"{_manual_download_advice(folder, wanted)}"
            )
        for name in intact:
            write_bytes(folder / name, files[name].read_bytes())
