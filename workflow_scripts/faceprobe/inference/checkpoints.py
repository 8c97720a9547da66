"""Finds a checkpoint, fixes the revision that it stands for, and reads its config."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faceprobe.core.contents import content_digests, contents_if_gone, folder_id, note_contents
from faceprobe.core.digests import digest, visible_files
from faceprobe.core.errors import UserError
from faceprobe.core.files import keep_bytes, read_json, to_json, write_json
from faceprobe.core.progress import say
from faceprobe.migrations.keys import released_revision

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")

ADAPTER_CONFIG = "adapter_config.json"
PROCESSOR_CONFIG = "tokenizer_config.json"  # A processor may be saved on its own.
# Some of Mistral's checkpoints have only the second.
CONFIGS = ("config.json", "params.json", ADAPTER_CONFIG)

# No engine reads these. A file of any other kind may be read by the checkpoint's own code.
UNREAD = re.compile(
    r"""
    (.*/)?(readme|licen[cs]e|notice|notes|citation)(\.txt|\.cff)?
    | .*\.(md|rst|pdf|html|ipynb|log|out|err|png|jpe?g|gif|svg|pyc)
    | (optimizer|scheduler|scaler|rng_state|trainer_state|training_args|events\.out)[^/]*
    | (all|train|eval)_results\.json
    | (checkpoint-\d+|global_step\d+|runs|wandb|logs)/.*
    """,
    re.IGNORECASE | re.VERBOSE,
)

# These say how vLLM 0.32 treats the head under each method of quantisation. Any other method is
# taken to quantise the head, unless the settings list it under one of EXCLUSION_KEYS.
HEAD_NEVER_QUANTISED = ("fp8", "fbgemm_fp8", "mxfp4")
HEAD_QUANTISED_ON_REQUEST = ("awq", "gptq")
EXCLUSION_KEYS = ("ignore", "exclude", "exclude_modules", "modules_to_not_convert")


@dataclass(frozen=True)
class Checkpoint:
    """A Hugging Face repository at one commit, or a folder with one fingerprint."""

    source: str
    revision: str
    local: bool
    # A fine-tune has other parts. A folder that links all of them is made under `links`.
    adapter: "Checkpoint | None" = None
    processor: "Checkpoint | None" = None
    links: Path | None = None

    @property
    def parts(self) -> dict[str, str]:
        """Returns the revisions of its adapter and its borrowed processor, where it has them."""
        others = {"adapter": self.adapter, "processor_from": self.processor}
        return {name: part.revision for name, part in others.items() if part}


def local_folder(source: str) -> Path | None:
    """Returns the folder that `source` names, or None for a Hugging Face id. Else it raises."""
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
    """Fixes a checkpoint's revision and records it, so that a later push changes no study."""
    if known := resolve_offline(source, revision, work):
        return known
    record = _revision_record(source, revision, work)
    if record.exists():
        say(f"Warning: {record} is damaged, so {source} is resolved anew.")
    commit = current_commit(source, revision)
    write_json(record, {"format": 1, "checkpoint": source, "revision": commit})
    return Checkpoint(source, commit, local=False)


def resolve_offline(source: str, revision: str, work: Path) -> Checkpoint | None:
    """Resolves without the network. Returns None for a Hub checkpoint that was never resolved."""
    if last_seen := contents_if_gone(source, work):
        return Checkpoint(source, last_seen, local=True)
    if folder := local_folder(source):
        revision = fingerprint(folder, work)
        note_contents(source, revision, work)
        return Checkpoint(source, revision, local=True)
    commit = read_json(_revision_record(source, revision, work)).get("revision")
    return Checkpoint(source, commit, local=False) if commit else None


def _revision_record(source: str, revision: str, work: Path) -> Path:
    return work / "revisions" / f"{Path(source).name}-{digest(source, revision)[:16]}.json"


def fingerprint(folder: Path, work: Path) -> str:
    """Returns a local checkpoint's revision, a digest of the files that can change its answers.

    A file is read again only once it has been written to. A folder that an earlier release knew
    keeps the revision that it had then.
    """
    names = visible_files(folder)
    files = content_digests(folder, [name for name in names if not UNREAD.fullmatch(name)], work)
    if unreadable := [name for name, content in files.items() if not content]:
        raise UserError(f"Cannot read {folder / unreadable[0]}. Check it and its permissions.")
    content_digest = digest(files)
    record = work / "revisions" / "local" / f"{content_digest[:16]}.json"
    if revision := read_json(record).get("revision"):
        return str(revision)
    revision = released_revision(folder, work) or content_digest
    write_json(record, {"format": 1, "revision": revision})
    return revision


def hub_commit(source: str, revision: str) -> str:
    """Returns the commit that a revision names now. Raises if this user may not download it."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    for name in CONFIGS:
        try:
            url = hf_hub_url(source, name, revision=revision)
            return str(get_hf_file_metadata(url, timeout=15).commit_hash)
        except errors.EntryNotFoundError:
            continue
        except Exception as error:  # The Hub's client lets its HTTP library's own errors through.
            raise hub_error(error, source, revision) from error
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
    """Returns a checkpoint's folder in Hugging Face's cache, if at least its config is there."""
    from huggingface_hub import try_to_load_from_cache

    for name in CONFIGS:
        cached_file = try_to_load_from_cache(checkpoint.source, name, revision=checkpoint.revision)
        if isinstance(cached_file, str):
            return Path(cached_file).parent
    return None


def read_config(source: str, revision: str, work: Path) -> dict[str, Any]:
    """Returns a checkpoint's config.json, which is empty if it has only Mistral's format.

    A copy is kept, since the engine is chosen by it even when the weights and the Hub are gone.
    """
    copies = work / "revisions" / "configs" / f"{Path(source).name}-{digest(source)[:16]}"
    folder_copy = copies / f"{folder_id(source, work)}.json"
    latest_copy = copies / "last.json"
    if contents_if_gone(source, work):
        # In a study that has moved, the folder has another id.
        return read_json(folder_copy if folder_copy.exists() else latest_copy)
    if folder := local_folder(source):
        config = _parse_config(_config_in(folder))
        for copy in folder_copy, latest_copy:
            keep_bytes(copy, to_json(config))
        return config
    checkpoint = resolve(source, revision, work)
    copy = copies / f"{checkpoint.revision}.json"
    if not read_json(copy):
        write_json(copy, _parse_config(_hub_config(checkpoint)))
    return _parse_config(copy)


def _config_in(folder: Path) -> Path | None:
    return folder / CONFIGS[0] if (folder / CONFIGS[0]).exists() else None


def _hub_config(checkpoint: Checkpoint) -> Path | None:
    """Returns the path of a Hub checkpoint's config.json, downloaded if need be, or None."""
    from huggingface_hub import errors, hf_hub_download

    if folder := cached_folder(checkpoint):
        return _config_in(folder)
    try:
        return Path(hf_hub_download(checkpoint.source, CONFIGS[0], revision=checkpoint.revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:
        raise hub_error(error, checkpoint.source, checkpoint.revision) from error


def _parse_config(path: Path | None) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path else {}
    except (TypeError, ValueError) as error:
        raise UserError(f"{path} is not a model's config: {error}") from error


def quantisation_of(config: Any) -> dict[str, Any]:
    """Returns the quantisation settings in a transformers config, which are empty for none."""
    for part in config, config.get_text_config():
        if settings := getattr(part, "quantization_config", None):
            return dict(settings)
    return {}


def quantises_head(settings: dict[str, Any]) -> bool:
    """Returns whether these quantisation settings cover the model's output layer."""
    method = str(settings.get("quant_method", "")).lower()
    if not settings or method in HEAD_NEVER_QUANTISED:
        return False
    if method in HEAD_QUANTISED_ON_REQUEST:
        return bool(settings.get("lm_head"))
    settings = settings.get("quantization", settings)  # ModelOpt's own file nests them so.
    return not any("lm_head" in name for key in EXCLUSION_KEYS for name in settings.get(key) or ())


def hub_error(error: Exception, source: str, revision: str) -> UserError:
    """Turns an error of the Hub's client into one that tells the user what to do."""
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
        message = " ".join(str(error).split()).rstrip(".")
        cause = f"{message}. Check its spelling, your access and the network."
    return UserError(f"Cannot get {source} at {revision}: {cause}")
