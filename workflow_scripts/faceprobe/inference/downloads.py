"""A checkpoint's files on disk: first the small ones, and then one format of its weights."""

import json
from collections.abc import Collection
from fnmatch import filter as matching
from fnmatch import fnmatch
from pathlib import Path

from faceprobe.core.errors import UserError
from faceprobe.inference.checkpoints import Checkpoint, cached_folder, explained

# Many repositories hold their weights in several of these. By engine, in the order of choice.
SAFETENSORS, MISTRAL, PICKLES = (
    "model*.safetensors*",
    "consolidated*.safetensors*",
    "pytorch_model*",
)
FORMATS = {"vllm": [MISTRAL, SAFETENSORS, PICKLES], "transformers": [SAFETENSORS, PICKLES]}
MISTRAL_CONFIG, MISTRAL_TOKENIZERS = "params.json", ("tekken.json", "tokenizer.model.v*")

WEIGHTS = ["*.bin", "*.ckpt", "*.pt", "*.pth", "*.safetensors"]
NEVER_LOADED = [
    *("onnx/*", "original/*", "consolidated*.pt*"),
    *("*.gguf", "*.h5", "*.msgpack", "*.onnx"),
]


def files(checkpoint: Checkpoint, engine: str = "transformers", weights: bool = True) -> Path:
    """The folder to load from. What is missing is downloaded, unless the Hub is set offline."""
    if checkpoint.local:
        if not (path := Path(checkpoint.source).expanduser()).is_dir():
            raise UserError(f"The folder {path} is gone, and its weights are needed. Put it back.")
        return path
    from huggingface_hub import constants, list_repo_files, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    folder = cached_folder(checkpoint)
    if folder and (is_whole(folder, engine) or (constants.HF_HUB_OFFLINE and not weights)):
        return folder
    if not weights:
        disable_progress_bars()
    try:
        names = wanted(list_repo_files(checkpoint.source, revision=checkpoint.revision), engine)
        small = [name for name in names if not _matches(name, WEIGHTS)]
        # The weights come last, so that a folder that has them has the rest too.
        for batch in [small, names] if weights else [small]:
            snapshot = snapshot_download(
                checkpoint.source, revision=checkpoint.revision, allow_patterns=batch
            )
    except Exception as error:  # The Hub's client lets its HTTP library's own errors through.
        raise explained(error, checkpoint.source, checkpoint.revision) from error
    return Path(snapshot)


def wanted(names: Collection[str], engine: str) -> list[str]:
    """A repository's files without the copies of its weights that this engine will not load."""
    chosen = _format(names, engine)
    others = [each for each in (SAFETENSORS, MISTRAL, PICKLES) if each != chosen]
    if chosen != MISTRAL:
        others.append(MISTRAL_CONFIG)  # `is_mistral` goes by it while there are no weights.
    return [name for name in names if not _matches(name, NEVER_LOADED + others)]


def weight_bytes(checkpoint: Checkpoint, folder: Path, engine: str) -> int | None:
    """Of the files that this engine loads. None if they are neither here nor can be listed."""
    from huggingface_hub import list_repo_tree

    if checkpoint.local or is_whole(folder, engine):
        sizes = {name: (folder / name).stat().st_size for name in _names(folder)}
    else:
        try:
            listed = list_repo_tree(checkpoint.source, revision=checkpoint.revision)
            sizes = {each.path: getattr(each, "size", 0) for each in listed}
        except Exception:  # The Hub's client lets its HTTP library's own errors through.
            return None
    names = [name for name in wanted(sizes, engine) if _matches(name, WEIGHTS)]
    # A trainer's folder also holds its optimiser's state.
    return sum(map(sizes.__getitem__, matching(names, _format(sizes, engine) or "*"))) or None


def is_whole(folder: Path, engine: str) -> bool:
    """Whether it has every file of weights that this engine would load."""
    names = _names(folder)
    chosen = _format(names, engine)
    if chosen is None:  # Weights under other names, unless they are Mistral's or still to come.
        return any(_matches(name, WEIGHTS) and not fnmatch(name, MISTRAL) for name in names)
    if chosen.replace("*", "") in names or not (index := matching(names, f"{chosen}.index.json")):
        return any(_matches(name, WEIGHTS) and "-of-" not in name for name in names)
    shards = json.loads((folder / index[0]).read_bytes())["weight_map"].values()
    return set(shards) <= set(names)


def is_weights(path: Path) -> bool:
    """Or the index of their shards."""
    return _matches(path.name.removesuffix(".index.json"), WEIGHTS)


def require_weights(folder: Path, engine: str) -> None:
    if not is_whole(folder, engine):
        raise UserError(
            f"{folder} lacks weights, or some of their shards, in a format that {engine} loads. "
            "Copy the checkpoint again."
        )


def is_mistral(folder: Path) -> bool:
    """Whether vLLM is to load it in Mistral's own format, which has its own tokenizer too."""
    names = _names(folder)
    if any(_matches(name, WEIGHTS) for name in names):
        return _format(names, "vllm") == MISTRAL
    return _has_mistral_settings(names)


def _format(names: Collection[str], engine: str) -> str | None:
    usable = (each for each in FORMATS[engine] if each != MISTRAL or _has_mistral_settings(names))
    return next((each for each in usable if matching(names, each)), None)


def _has_mistral_settings(names: Collection[str]) -> bool:
    return MISTRAL_CONFIG in names and any(_matches(name, MISTRAL_TOKENIZERS) for name in names)


def _names(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.exists())


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
