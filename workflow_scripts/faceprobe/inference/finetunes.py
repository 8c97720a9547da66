"""A model's own checkpoint with its adapter and its borrowed processor, as one folder of links."""

import os
import shutil
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from tempfile import mkdtemp

from faceprobe.config.models import Model
from faceprobe.core.atomic import read_json, write_json
from faceprobe.core.digests import digest, visible_files
from faceprobe.core.errors import UserError
from faceprobe.core.ownership import files_named
from faceprobe.inference import downloads
from faceprobe.inference.checkpoints import (
    ADAPTER_CONFIG,
    Checkpoint,
    explained,
    resolve,
    resolve_offline,
)
from faceprobe.inference.fingerprints import UNREAD

ADAPTER = "faceprobe-adapter"  # The link to it. transformers would act on one at the top.
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
PROCESSOR = (
    *("*processor*config.json", "chat_template*", "*tokenizer*", "tekken.json", "*.tiktoken"),
    *("special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt"),
)


def of_model(model: Model, work: Path) -> Checkpoint:
    """Resolved once. A server cannot say which weights it runs, so there the user's word counts."""
    if not model.server:
        for source, revision in _sources(model):
            if source:
                resolve(source, revision, work)
    found = of_model_offline(model, work)
    assert found
    if found.adapter:
        require_no_other_weights(_files_of(found.adapter, work), found.adapter.source)
    return found


def _files_of(adapter: Checkpoint, work: Path) -> list[str]:
    """Lists an adapter's files. The Hub is asked once, since only some of them are downloaded."""
    from huggingface_hub import constants, list_repo_files

    if adapter.local:
        return visible_files(Path(adapter.source).expanduser())
    record = work / "revisions" / "files" / f"{Path(adapter.source).name}-{adapter.revision}.json"
    if not read_json(record) and not constants.HF_HUB_OFFLINE:
        try:
            names = list_repo_files(adapter.source, revision=adapter.revision)
        except Exception as error:  # The Hub's client lets its HTTP library's own errors through.
            raise explained(error, adapter.source, adapter.revision) from error
        write_json(record, {"format": 1, "files": names})
    return list(read_json(record).get("files", []))


def require_no_other_weights(names: list[str], source: str) -> None:
    """Trainers save a fully trained tower or projector beside the LoRA, and PEFT ignores it."""
    for name in names:
        path = Path(name)
        is_an_adapter = path.name in ADAPTER_WEIGHTS  # In a subfolder, it is another one.
        if downloads.is_weights(path) and not is_an_adapter and not UNREAD.fullmatch(name):
            raise UserError(
                f"The adapter {source} also holds {name}, whose weights would not be applied. "
                "Merge it with the trainer that wrote it, and name the result as the `checkpoint`. "
                "If that file is no part of the model, move it out of the folder."
            )


def of_model_offline(model: Model, work: Path) -> Checkpoint | None:
    """None while any part of it is on the Hub, and was never resolved."""
    if model.server:
        return Checkpoint(model.checkpoint, model.revision, local=False)
    parts = {each: resolve_offline(*each, work) for each in _sources(model) if each[0]}
    own, adapter, processor = (parts.get(each) for each in _sources(model))
    if own is None or None in parts.values():
        return None
    if not (adapter or processor):
        return own
    return replace(own, adapter=adapter, processor=processor, links=work.resolve() / "finetunes")


def _sources(model: Model) -> list[tuple[str, str]]:
    others = model.adapter, model.processor_from
    return [(model.checkpoint, model.revision), *((source or "", "main") for source in others)]


def files(checkpoint: Checkpoint, engine: str = "transformers", weights: bool = True) -> Path:
    """The folder to load from, as in `downloads.files`."""
    own = downloads.files(checkpoint, engine, weights)
    if not checkpoint.links:
        return own
    targets = {path.name: path for path in own.resolve().iterdir() if path.is_file()}
    if checkpoint.processor:
        theirs = downloads.files(checkpoint.processor, weights=False).resolve()
        targets = {name: path for name, path in targets.items() if not _is_a_processors(name)}
        borrowed = [p for p in theirs.iterdir() if _is_a_processors(p.name) or p.suffix == ".py"]
        targets = {path.name: path for path in borrowed} | targets
    if checkpoint.adapter:
        targets[ADAPTER] = _adapter_folder(checkpoint.adapter).resolve()
    folder = checkpoint.links / digest({name: str(path) for name, path in targets.items()})[:16]
    if not folder.exists():
        _link(targets, folder)
    return folder


def merged_weights(work: Path) -> list[Path]:
    """Returns the weights that jobs merged for vLLM, and left behind when they were killed."""
    weights = r"model(-\d{5}-of-\d{5})?\.safetensors"
    return files_named(work, "finetunes", f"merged-[0-9a-f]{{32}}/{weights}")


def _is_a_processors(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in PROCESSOR)


def _link(targets: dict[str, Path], folder: Path) -> None:
    """It appears whole, since the shards of a model may make it at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(mkdtemp(prefix=".", dir=folder.parent))
    draft.chmod(folder.parent.stat().st_mode)
    for name, target in targets.items():
        (draft / name).symlink_to(target)
    try:
        os.rename(draft, folder)  # noqa: PTH104
    except OSError:
        shutil.rmtree(draft)
        if not folder.exists():
            raise


def _adapter_folder(adapter: Checkpoint) -> Path:
    from huggingface_hub import snapshot_download

    if adapter.local:
        folder = downloads.files(adapter)
    else:
        wanted = [ADAPTER_CONFIG, *ADAPTER_WEIGHTS]
        try:
            found = snapshot_download(
                adapter.source, revision=adapter.revision, allow_patterns=wanted
            )
        except Exception as error:  # The Hub's client lets its HTTP library's own errors through.
            raise explained(error, adapter.source, adapter.revision) from error
        folder = Path(found)
    require_adapter(folder, adapter.source)
    return folder


def require_adapter(folder: Path, source: str) -> None:
    if not (folder / ADAPTER_CONFIG).exists():
        raise UserError(
            f"{source} has no {ADAPTER_CONFIG}, so it is no PEFT adapter. If it is a whole model, "
            "name it as the `checkpoint`."
        )
    if not any((folder / name).exists() for name in ADAPTER_WEIGHTS):
        raise UserError(f"{source} has no {ADAPTER_WEIGHTS[0]}. Copy the adapter again.")
    require_no_other_weights(visible_files(folder), source)


def require_a_model(folder: Path, model: Model) -> None:
    """Of the folder that `checkpoint` names."""
    if (folder / ADAPTER_CONFIG).exists():
        base = read_json(folder / ADAPTER_CONFIG).get("base_model_name_or_path") or "ITS_BASE"
        merged = f" If it is merged already, remove its {ADAPTER_CONFIG}."
        raise UserError(
            f"{model.checkpoint} is a PEFT adapter. Name its base model beside it: "
            f"`{{checkpoint: {base}, adapter: {model.checkpoint}}}`."
            + merged
            * (folder / "config.json").exists()
        )


def require_processor(folder: Path, model: Model) -> None:
    """A checkpoint's own code, like Mistral's format, may process images without such a file."""
    needed = ["*tokenizer*"] + ["*processor*config.json"] * (not model.trust_remote_code)
    if downloads.is_mistral(folder) or "tokenizer" in model.engine_args:
        return
    if not all(any(folder.glob(pattern)) for pattern in needed):
        raise UserError(
            f"{model.processor_from or model.checkpoint} lacks the files of its tokenizer or its "
            "image processor, as a trainer's checkpoint often does. Name the model that it was "
            "tuned from in `processor_from`."
        )
