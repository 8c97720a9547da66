"""Where each kind of dataset keeps its files."""

from pathlib import Path

from faceprobe.config.data import Dataset
from faceprobe.config.files import named_files
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.locations import MANUAL

CELEBA_IMAGES = "CelebA-HQ-img"
CELEBA_MAPPING = "CelebA-HQ-to-CelebA-mapping.txt"
CELEBA_ATTRIBUTES = "CelebAMask-HQ-attribute-anno.txt"


def celeba_identities(dataset: Dataset) -> Path:
    return dataset.identities or dataset.root / "identity_CelebA.txt"


def image_root(study: Study) -> Path:
    """Returns the folder that the manifest's paths are relative to."""
    if study.pairs.hold_their_images:
        return study.unpacked
    match study.dataset.kind:
        case "huggingface":
            return study.unpacked
        case "celebamask-hq":
            return study.dataset.root / CELEBA_IMAGES
        case "folders" | "manifest" | "pairs":
            return study.dataset.root
        case "orl":
            return study.work / "datasets" / "orl"


def require_files(study: Study) -> None:
    """Raises an error if a file of the dataset, or any other that the study names, is missing."""
    if study.pairs.hold_their_images and study.dataset.kind != "pairs":
        raise UserError(f"{study.pairs.ready_made} holds its images, so set `dataset.kind: pairs`.")
    if study.dataset.kind != "orl" and not study.pairs.hold_their_images:
        _require_root(study.dataset)
    for key, path in named_files(study).items():
        may_be_a_folder = key == "pairs.ready_made"
        if not (path.exists() if may_be_a_folder else path.is_file()):
            raise UserError(f"`{key.removesuffix('.file')}` is {path}, but there is no such file.")


def _require_root(dataset: Dataset) -> None:
    """Raises an error if the dataset's root is missing, or any of CelebAMask-HQ's files."""
    is_celeba = dataset.kind == "celebamask-hq"
    advice = "says what to download" if is_celeba else "says what it should hold"
    if not dataset.root.exists():
        thing = "file or folder" if dataset.kind == "huggingface" else "folder"
        raise UserError(
            f"There is no {thing} {dataset.root.absolute()}. Put the dataset there, or correct "
            f"`dataset.root`. {MANUAL / 'data.md'} {advice}."
        )
    if is_celeba:
        names = (CELEBA_IMAGES, CELEBA_MAPPING, CELEBA_ATTRIBUTES)
        parts = [*(dataset.root / name for name in names), celeba_identities(dataset)]
        if missing := [str(path) for path in parts if not path.exists()]:
            raise UserError(
                f"These parts of CelebAMask-HQ are missing: {', '.join(missing)}. "
                f"{MANUAL / 'data.md'} {advice}."
            )
