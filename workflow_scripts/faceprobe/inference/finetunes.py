"""A model's own checkpoint with its adapter and its borrowed processor, as one folder of links."""

import os
import shutil
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from tempfile import mkdtemp

from faceprobe.config.engines import TRANSFORMERS
from faceprobe.config.models import Model
from faceprobe.core.digests import digest, visible_files
from faceprobe.core.errors import UserError
from faceprobe.core.files import files_named, read_json, write_json
from faceprobe.inference import downloads
from faceprobe.inference.checkpoints import (
    ADAPTER_CONFIG,
    UNREAD,
    Checkpoint,
    hub_error,
    resolve,
    resolve_offline,
)

# The adapter is linked as this subfolder, since transformers would act on one at the top.
ADAPTER = "faceprobe-adapter"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
PROCESSOR_FILES = (
    *("*processor*config.json", "chat_template*", "*tokenizer*", "tekken.json", "*.tiktoken"),
    *("special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt"),
)


def of_model(model: Model, work: Path) -> Checkpoint:
    """Returns a model's checkpoint, with the revision of each of its parts fixed.

    A server cannot say which weights it runs, so there the user's `revision` is taken as it is.
    """
    if not model.is_remote:
        for source, revision in _sources(model):
            if source:
                resolve(source, revision, work)
    checkpoint = of_model_offline(model, work)
    assert checkpoint
    if checkpoint.adapter:
        require_no_other_weights(_files_of(checkpoint.adapter, work), checkpoint.adapter.source)
    return checkpoint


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
            raise hub_error(error, adapter.source, adapter.revision) from error
        write_json(record, {"format": 1, "files": names})
    return list(read_json(record).get("files", []))


def require_no_other_weights(names: list[str], source: str) -> None:
    """Raises if an adapter's files hold other weights, which PEFT would ignore.

    Trainers save a fully trained vision tower or projector beside the LoRA in that way.
    """
    for name in names:
        path = Path(name)
        is_an_adapter = path.name in ADAPTER_WEIGHTS  # One in a subfolder is another adapter.
        if downloads.is_weights(path) and not is_an_adapter and not UNREAD.fullmatch(name):
            raise UserError(
                f"The adapter {source} also holds {name}, whose weights would not be applied. "
                "Merge it with the trainer that wrote it, and name the result as the `checkpoint`. "
                "If that file is no part of the model, move it out of the folder."
            )


def of_model_offline(model: Model, work: Path) -> Checkpoint | None:
    """Returns a model's checkpoint, or None while a part on the Hub was never resolved."""
    if model.is_remote:
        return Checkpoint(model.checkpoint, model.revision, local=False)
    parts = {
        (source, revision): resolve_offline(source, revision, work)
        for source, revision in _sources(model)
        if source
    }
    base, adapter, processor = (parts.get(source) for source in _sources(model))
    if base is None or None in parts.values():
        return None
    if not (adapter or processor):
        return base
    return replace(base, adapter=adapter, processor=processor, links=work.resolve() / "finetunes")


def _sources(model: Model) -> list[tuple[str, str]]:
    """Returns the source and revision of the base, the adapter and the processor.

    The source is empty for a part that the model lacks.
    """
    others = model.adapter, model.processor_from
    return [(model.checkpoint, model.revision), *((source or "", "main") for source in others)]


def files(checkpoint: Checkpoint, engine: str = TRANSFORMERS.name, weights: bool = True) -> Path:
    """Returns the folder to load from. For a fine-tune, it is a folder of links to the parts."""
    base_folder = downloads.files(checkpoint, engine, weights)
    if not checkpoint.links:
        return base_folder
    targets = {path.name: path for path in base_folder.resolve().iterdir() if path.is_file()}
    if checkpoint.processor:
        processor_folder = downloads.files(checkpoint.processor, weights=False).resolve()
        targets = {name: path for name, path in targets.items() if not _is_processor_file(name)}
        borrowed = [
            path
            for path in processor_folder.iterdir()
            if _is_processor_file(path.name) or path.suffix == ".py"
        ]
        targets = {path.name: path for path in borrowed} | targets
    if checkpoint.adapter:
        targets[ADAPTER] = _adapter_folder(checkpoint.adapter).resolve()
    folder = checkpoint.links / digest({name: str(path) for name, path in targets.items()})[:16]
    if not folder.exists():
        _make_link_folder(targets, folder)
    return folder


def merged_weights(work: Path) -> list[Path]:
    """Returns the weights that jobs merged for vLLM, and left behind when they were killed."""
    weights = r"model(-\d{5}-of-\d{5})?\.safetensors"
    return files_named(work, "finetunes", f"merged-[0-9a-f]{{32}}/{weights}")


def _is_processor_file(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in PROCESSOR_FILES)


def _make_link_folder(targets: dict[str, Path], folder: Path) -> None:
    """Makes a folder of links that appears whole, since several jobs may make it at once."""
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
            snapshot = snapshot_download(
                adapter.source, revision=adapter.revision, allow_patterns=wanted
            )
        except Exception as error:  # The Hub's client lets its HTTP library's own errors through.
            raise hub_error(error, adapter.source, adapter.revision) from error
        folder = Path(snapshot)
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
    """Raises if the folder that a model's `checkpoint` names holds a PEFT adapter."""
    if (folder / ADAPTER_CONFIG).exists():
        base = read_json(folder / ADAPTER_CONFIG).get("base_model_name_or_path") or "ITS_BASE"
        message = (
            f"{model.checkpoint} is a PEFT adapter. Name its base model beside it: "
            f"`{{checkpoint: {base}, adapter: {model.checkpoint}}}`."
        )
        if (folder / "config.json").exists():
            message += f" If it is merged already, remove its {ADAPTER_CONFIG}."
        raise UserError(message)


def require_processor(folder: Path, model: Model) -> None:
    """Raises if a folder lacks the files of the tokenizer or of the image processor.

    A checkpoint's own code, like Mistral's format, may process images without such a file.
    """
    needed = ["*tokenizer*"]
    if not model.trust_remote_code:
        needed.append("*processor*config.json")
    if downloads.is_mistral(folder) or "tokenizer" in model.engine_args:
        return
    if not all(any(folder.glob(pattern)) for pattern in needed):
        raise UserError(
            f"{model.processor_from or model.checkpoint} lacks the files of its tokenizer or its "
            "image processor, as a trainer's checkpoint often does. Name the model that it was "
            "tuned from in `processor_from`."
        )
