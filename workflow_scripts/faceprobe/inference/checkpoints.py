"""Finding a checkpoint, and the fixed revision that it stands for."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faceprobe.core.atomic import keep_bytes, read_json, to_json, write_json
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.folders import contents_if_gone, folder_id, note_contents
from faceprobe.core.progress import say
from faceprobe.inference.fingerprints import fingerprint

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")

ADAPTER_CONFIG = "adapter_config.json"
PROCESSOR_CONFIG = "tokenizer_config.json"  # A processor may be saved on its own.
# Some of Mistral's checkpoints have only the second.
CONFIGS = ("config.json", "params.json", ADAPTER_CONFIG)


@dataclass(frozen=True)
class Checkpoint:
    """A Hugging Face repository at one commit, or a folder with one fingerprint."""

    source: str
    revision: str
    local: bool
    # Of a fine-tune: its other parts, and where the folder goes that links them.
    adapter: "Checkpoint | None" = None
    processor: "Checkpoint | None" = None
    links: Path | None = None

    @property
    def parts(self) -> dict[str, str]:
        """The revision of each other part that it has."""
        others = {"adapter": self.adapter, "processor_from": self.processor}
        return {name: each.revision for name, each in others.items() if each}


def local_folder(source: str) -> Path | None:
    path = Path(source).expanduser()
    if any((path / name).exists() for name in (*CONFIGS, PROCESSOR_CONFIG)):
        return path
    if path.is_dir():
        raise UserError(
            f"{path} has no config.json or {ADAPTER_CONFIG}. Name the folder that "
            f"`save_pretrained` wrote, or all of a trainer's with a glob: {path / 'checkpoint-*'}."
        )
    if not HUB_ID.fullmatch(source):
        raise UserError(
            f"The checkpoint {source!r} is neither a folder nor a Hugging Face id such as "
            "Qwen/Qwen2.5-VL-7B-Instruct. Check its spelling."
        )
    return None


def resolve(source: str, revision: str, work: Path) -> Checkpoint:
    """Resolve once and keep the result, so that a later push to the Hub changes no study."""
    if known := resolve_offline(source, revision, work):
        return known
    record = _record(source, revision, work)
    if record.exists():
        say(f"Warning: {record} is damaged, so {source} is resolved anew.")
    commit = current_commit(source, revision)
    write_json(record, {"format": 1, "checkpoint": source, "revision": commit})
    return Checkpoint(source, commit, local=False)


def resolve_offline(source: str, revision: str, work: Path) -> Checkpoint | None:
    """Without the network, and so None for one of the Hub that was never resolved."""
    if last_seen := contents_if_gone(source, work):
        return Checkpoint(source, last_seen, local=True)
    if folder := local_folder(source):
        note_contents(source, revision := fingerprint(folder, work), work)
        return Checkpoint(source, revision, local=True)
    commit = read_json(_record(source, revision, work)).get("revision")
    return Checkpoint(source, commit, local=False) if commit else None


def _record(source: str, revision: str, work: Path) -> Path:
    return work / "revisions" / f"{Path(source).name}-{digest(source, revision)[:16]}.json"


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
    """Returns the Hub's commit or, where the Hub cannot be asked, the one that was downloaded."""
    try:
        return hub_commit(source, revision)
    except UserError as error:
        if folder := cached_folder(Checkpoint(source, revision, local=False)):
            return folder.name
        commits = _unnamed_commits(source) if revision == "main" else []
        if len(commits) > 1:
            raise UserError(
                f"The Hub cannot say which commit of {source} is current, and several are on "
                f"disk: {', '.join(commits)}. Name one as the model's `revision`."
            ) from error
        if not commits:
            raise
        return commits[0]


def _unnamed_commits(source: str) -> list[str]:
    """Returns the cached commits that no branch or tag names, as after faceprobe's downloads."""
    from huggingface_hub import constants
    from huggingface_hub.file_download import repo_folder_name

    cache = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=source, repo_type="model"))
    named = {ref.read_text() for ref in cache.glob("refs/**/*") if ref.is_file()}
    cached = {path.parent.name for name in CONFIGS for path in cache.glob(f"snapshots/*/{name}")}
    return sorted(cached - named)


def cached_folder(checkpoint: Checkpoint) -> Path | None:
    """Its place in Hugging Face's cache, if at least its config is there. Nothing is downloaded."""
    from huggingface_hub import try_to_load_from_cache

    for name in CONFIGS:
        found = try_to_load_from_cache(checkpoint.source, name, revision=checkpoint.revision)
        if isinstance(found, str):
            return Path(found).parent
    return None


def read_config(source: str, revision: str, work: Path) -> dict[str, Any]:
    """Its config.json, which is empty for a checkpoint in Mistral's format only.

    A copy is kept, since the engine is chosen by it, also where the weights and the Hub are gone.
    """
    kept = work / "revisions" / "configs" / f"{Path(source).name}-{digest(source)[:16]}"
    own, last = kept / f"{folder_id(source, work)}.json", kept / "last.json"
    if contents_if_gone(source, work):
        return read_json(own if own.exists() else last)  # A study that has moved has another id.
    if folder := local_folder(source):
        config = _parsed(_config_in(folder))
        for copy in own, last:
            keep_bytes(copy, to_json(config))
        return config
    checkpoint = resolve(source, revision, work)
    copy = kept / f"{checkpoint.revision}.json"
    if not read_json(copy):
        write_json(copy, _parsed(_hub_config(checkpoint)))
    return _parsed(copy)


def _config_in(folder: Path) -> Path | None:
    return folder / CONFIGS[0] if (folder / CONFIGS[0]).exists() else None


def _hub_config(checkpoint: Checkpoint) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    if folder := cached_folder(checkpoint):
        return _config_in(folder)
    try:
        return Path(hf_hub_download(checkpoint.source, CONFIGS[0], revision=checkpoint.revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:
        raise explained(error, checkpoint.source, checkpoint.revision) from error


def _parsed(path: Path | None) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path else {}
    except (TypeError, ValueError) as error:
        raise UserError(f"{path} is not a model's config: {error}") from error


def explained(error: Exception, source: str, revision: str) -> UserError:
    from huggingface_hub import constants, errors, get_token

    log_in = "Log in with `hf auth login`, or set HF_TOKEN."
    if constants.HF_HUB_OFFLINE:
        cause = (
            "it is not on disk, and this job is offline. "
            "Run `snakemake --cores 1 fetch` on a machine that is online."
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
