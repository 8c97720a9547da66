"""A checkpoint's files on disk: first the small ones, and then one format of its weights."""

import json
from collections.abc import Collection
from fnmatch import filter as matching
from fnmatch import fnmatch
from pathlib import Path

from faceprobe.config.engines import ENGINES, MISTRAL, TRANSFORMERS, WEIGHT_FORMATS
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.checkpoints import Checkpoint, cached_folder, hub_error

MISTRAL_CONFIG, MISTRAL_TOKENIZERS = "params.json", ("tekken.json", "tokenizer.model.v*")

WEIGHTS = ["*.bin", "*.ckpt", "*.pt", "*.pth", "*.safetensors"]
NEVER_LOADED = [
    *("onnx/*", "original/*", "consolidated*.pt*"),
    *("*.gguf", "*.h5", "*.msgpack", "*.onnx"),
]


def files(checkpoint: Checkpoint, engine: str = TRANSFORMERS.name, weights: bool = True) -> Path:
    """Returns the folder to load from, and downloads what it lacks unless the Hub is offline."""
    if checkpoint.local:
        path = Path(checkpoint.source).expanduser()
        if not path.is_dir():
            raise UserError(f"The folder {path} is gone, and its weights are needed. Put it back.")
        return path
    from huggingface_hub import constants, list_repo_files, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    folder = cached_folder(checkpoint)
    if folder and (is_whole(folder, engine) or (constants.HF_HUB_OFFLINE and not weights)):
        return folder
    disable_progress_bars()
    if weights:
        say(f"Downloading {checkpoint.source}.")
    try:
        names = wanted(list_repo_files(checkpoint.source, revision=checkpoint.revision), engine)
        small = [name for name in names if not _matches(name, WEIGHTS)]
        # The weights come last, so that a folder that has them has the rest too.
        for batch in [small, names] if weights else [small]:
            snapshot = snapshot_download(
                checkpoint.source, revision=checkpoint.revision, allow_patterns=batch
            )
    except Exception as error:  # The Hub's client lets its HTTP library's own errors through.
        raise hub_error(error, checkpoint.source, checkpoint.revision) from error
    return Path(snapshot)


def wanted(names: Collection[str], engine: str) -> list[str]:
    """Returns a repository's files, less the copies of weights that this engine will not load."""
    chosen = _first_format(names, ENGINES[engine].weight_formats)
    others = [pattern for pattern in WEIGHT_FORMATS if pattern != chosen]
    if chosen != MISTRAL:
        others.append(MISTRAL_CONFIG)  # `is_mistral` goes by it while there are no weights.
    return [name for name in names if not _matches(name, NEVER_LOADED + others)]


def weight_bytes(checkpoint: Checkpoint, folder: Path, engine: str) -> int | None:
    """Returns the size of the weights that this engine loads, or None if that cannot be known."""
    from huggingface_hub import list_repo_tree

    if checkpoint.local or is_whole(folder, engine):
        sizes = {name: (folder / name).stat().st_size for name in _file_names(folder)}
    else:
        try:
            listed = list_repo_tree(checkpoint.source, revision=checkpoint.revision)
            sizes = {file.path: getattr(file, "size", 0) for file in listed}
        except Exception:  # The Hub's client lets its HTTP library's own errors through.
            return None
    names = [name for name in wanted(sizes, engine) if _matches(name, WEIGHTS)]
    # A trainer's folder also holds its optimiser's state.
    loaded = matching(names, _first_format(sizes, ENGINES[engine].weight_formats) or "*")
    return sum(sizes[name] for name in loaded) or None


def is_whole(folder: Path, engine: str) -> bool:
    """Returns whether a folder has every file of weights that this engine would load."""
    names = _file_names(folder)
    chosen = _first_format(names, ENGINES[engine].weight_formats)
    if chosen is None:  # Weights under any other name count, except for Mistral's.
        return any(_matches(name, WEIGHTS) and not fnmatch(name, MISTRAL) for name in names)
    index = matching(names, f"{chosen}.index.json")
    if chosen.replace("*", "") in names or not index:  # The weights are not sharded.
        return any(_matches(name, WEIGHTS) and "-of-" not in name for name in names)
    shards = json.loads((folder / index[0]).read_bytes())["weight_map"].values()
    return set(shards) <= set(names)


def is_weights(path: Path) -> bool:
    """Returns whether a file holds weights, or the index of their shards."""
    return _matches(path.name.removesuffix(".index.json"), WEIGHTS)


def require_weights(folder: Path, engine: str) -> None:
    if not is_whole(folder, engine):
        raise UserError(
            f"{folder} lacks weights, or some of their shards, in a format that {engine} loads. "
            "Copy the checkpoint again."
        )


def is_mistral(folder: Path) -> bool:
    """Returns whether vLLM is to load a folder in Mistral's format, which has its own tokenizer."""
    names = _file_names(folder)
    if any(_matches(name, WEIGHTS) for name in names):
        return _first_format(names, WEIGHT_FORMATS) == MISTRAL
    return _has_mistral_settings(names)


def _first_format(names: Collection[str], formats: Collection[str]) -> str | None:
    """Returns the first of these formats of weights that the files hold in a usable form."""
    for pattern in formats:
        if pattern == MISTRAL and not _has_mistral_settings(names):
            continue
        if matching(names, pattern):
            return pattern
    return None


def _has_mistral_settings(names: Collection[str]) -> bool:
    return MISTRAL_CONFIG in names and any(_matches(name, MISTRAL_TOKENIZERS) for name in names)


def _file_names(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.exists())


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
