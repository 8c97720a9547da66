"""Finding a checkpoint's files, and the fixed revision that they stand for."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from faceprobe.base.atomic import write_json
from faceprobe.base.digests import digest, file_digest, stat_digest, visible_files
from faceprobe.base.errors import UserError
from faceprobe.base.models import Model

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")

# Copies of the weights in formats that no engine here loads.
NOT_NEEDED = ["onnx/*", "original/*", "*.gguf", "*.h5", "*.msgpack", "*.onnx"]


@dataclass(frozen=True)
class Checkpoint:
    """A Hugging Face repository at one commit, or a folder with one fingerprint."""

    source: str
    revision: str
    local: bool


def local_folder(source: str) -> Path | None:
    path = Path(source).expanduser()
    if (path / "config.json").exists():
        return path
    if path.is_dir():
        raise UserError(f"{path} has no config.json. Name the folder that `save_pretrained` wrote.")
    if not HUB_ID.fullmatch(source):
        raise UserError(
            f"The checkpoint {source!r} is neither a folder nor a Hugging Face id such as "
            "Qwen/Qwen2.5-VL-7B-Instruct. Check its spelling."
        )
    return None


def resolve(source: str, revision: str, work: Path) -> Checkpoint:
    """Resolve once and keep the result, so that a later push to the Hub changes no study."""
    if known := recorded(source, revision, work):
        return known
    folder = local_folder(source)
    resolved = _fingerprint(folder) if folder else hub_commit(source, revision)
    record = {"format": 1, "checkpoint": source, "revision": resolved}
    write_json(_record(source, revision, work), record)
    return Checkpoint(source, resolved, local=folder is not None)


def of_model(model: Model, work: Path) -> Checkpoint:
    """A server cannot say which weights it runs, so its model's revision is the user's word."""
    if model.server:
        return Checkpoint(model.checkpoint, model.revision, local=False)
    return resolve(model.checkpoint, model.revision, work)


def recorded(source: str, revision: str, work: Path) -> Checkpoint | None:
    record = _record(source, revision, work)
    if not record.exists():
        return None
    resolved = json.loads(record.read_bytes())["revision"]
    return Checkpoint(source, resolved, local=local_folder(source) is not None)


def request_digest(source: str, revision: str) -> str:
    """Changes whenever the checkpoint must be resolved anew."""
    folder = local_folder(source)
    return digest(source, stat_digest(folder) if folder else revision)


def _record(source: str, revision: str, work: Path) -> Path:
    return work / "revisions" / f"{Path(source).name}-{request_digest(source, revision)[:16]}.json"


def _fingerprint(folder: Path) -> str:
    return digest({name: file_digest(folder / name) for name in visible_files(folder)})


def hub_commit(source: str, revision: str) -> str:
    """The commit that a revision names now, if this user may download it."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        url = hf_hub_url(source, "config.json", revision=revision)
        return str(get_hf_file_metadata(url, timeout=15).commit_hash)
    except Exception as error:  # The Hub's client lets its HTTP library's own errors through.
        raise _explained(error, source, revision) from error


def files(checkpoint: Checkpoint) -> Path:
    """The folder to load from. What is missing is downloaded, unless the Hub is set offline."""
    if checkpoint.local:
        return Path(checkpoint.source).expanduser()
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(
                checkpoint.source, revision=checkpoint.revision, ignore_patterns=NOT_NEEDED
            )
        )
    except Exception as error:
        raise _explained(error, checkpoint.source, checkpoint.revision) from error


def _explained(error: Exception, source: str, revision: str) -> UserError:
    from huggingface_hub import constants, errors, get_token

    log_in = "Log in with `hf auth login`, or set HF_TOKEN."
    if constants.HF_HUB_OFFLINE:
        cause = (
            "it is not on disk, and this job is offline. "
            "Run `snakemake --cores 1 --force fetch` on a machine that is online."
        )
    elif isinstance(error, errors.GatedRepoError):
        cause = f"it is gated. Ask for access at https://huggingface.co/{source}"
        cause += "" if get_token() else f" and give a token: none was found. {log_in}"
    elif isinstance(error, errors.RevisionNotFoundError):
        cause = "it has no such revision. Check the model's `revision`."
    elif isinstance(error, errors.RepositoryNotFoundError):
        cause = f"there is no such folder or model. Check its spelling. Is it private? {log_in}"
    else:
        said = " ".join(str(error).split()).rstrip(".")
        cause = f"{said}. Check its spelling, your access and the network."
    return UserError(f"Cannot get {source} at {revision}: {cause}")
