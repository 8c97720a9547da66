"""Finding a checkpoint, and the fixed revision that it stands for."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faceprobe.base.atomic import write_json
from faceprobe.base.digests import digest, file_digest, stat_digest, visible_files
from faceprobe.base.errors import UserError
from faceprobe.base.models import Model

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")

CONFIGS = ("config.json", "params.json")  # Some of Mistral's checkpoints have only the second.


@dataclass(frozen=True)
class Checkpoint:
    """A Hugging Face repository at one commit, or a folder with one fingerprint."""

    source: str
    revision: str
    local: bool


def local_folder(source: str) -> Path | None:
    path = Path(source).expanduser()
    if any((path / name).exists() for name in CONFIGS):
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
    resolved = _fingerprint(folder) if folder else current_commit(source, revision)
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
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    for name in CONFIGS:
        try:
            url = hf_hub_url(source, name, revision=revision)
            return str(get_hf_file_metadata(url, timeout=15).commit_hash)
        except errors.EntryNotFoundError:
            continue
        except Exception as error:  # The Hub's client lets its HTTP library's own errors through.
            raise explained(error, source, revision) from error
    raise UserError(f"{source} has no config.json at {revision}, so no engine can load it.")


def current_commit(source: str, revision: str) -> str:
    """Or, where the Hub cannot be asked, the commit that was last downloaded under that name."""
    try:
        return hub_commit(source, revision)
    except UserError:
        if folder := cached_folder(Checkpoint(source, revision, local=False)):
            return folder.name
        raise


def cached_folder(checkpoint: Checkpoint) -> Path | None:
    """Its place in Hugging Face's cache, if at least its config is there. Nothing is downloaded."""
    from huggingface_hub import try_to_load_from_cache

    for name in CONFIGS:
        found = try_to_load_from_cache(checkpoint.source, name, revision=checkpoint.revision)
        if isinstance(found, str):
            return Path(found).parent
    return None


def read_config(source: str, revision: str, work: Path) -> dict[str, Any]:
    """Its config.json alone, which is empty for a checkpoint in Mistral's format only."""
    from huggingface_hub import errors, hf_hub_download

    if not (folder := local_folder(source)):
        checkpoint = resolve(source, revision, work)
        if not (folder := cached_folder(checkpoint)):
            try:
                path = hf_hub_download(source, CONFIGS[0], revision=checkpoint.revision)
            except errors.EntryNotFoundError:
                return {}
            except Exception as error:
                raise explained(error, source, revision) from error
            folder = Path(path).parent
    try:
        return dict(json.loads((folder / CONFIGS[0]).read_bytes()))
    except FileNotFoundError:
        return {}
    except (TypeError, ValueError) as error:
        raise UserError(f"{folder / CONFIGS[0]} is not a model's config: {error}") from error


def explained(error: Exception, source: str, revision: str) -> UserError:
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
