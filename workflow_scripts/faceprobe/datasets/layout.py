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


def user_files(study: Study) -> list[Path]:
    """Returns the files and folders that the user must provide."""
    dataset = study.dataset
    if study.pairs.hold_their_images:
        return []
    match dataset.kind:
        case "celebamask-hq":
            names = (CELEBA_IMAGES, CELEBA_MAPPING, CELEBA_ATTRIBUTES)
            return [*(dataset.root / name for name in names), celeba_identities(dataset)]
        case "folders" | "manifest" | "pairs" | "huggingface":
            return [path for path in (dataset.root, dataset.manifest, dataset.identities) if path]
        case "orl":
            return []


def require_files(study: Study) -> None:
    """Raises an error if a file of the dataset, or any other that the study names, is missing."""
    if study.pairs.hold_their_images and study.dataset.kind != "pairs":
        raise UserError(f"{study.pairs.ready_made} holds its images, so set `dataset.kind: pairs`.")
    if missing := [str(path) for path in user_files(study) if not path.exists()]:
        raise UserError(
            f"The {study.dataset.kind} dataset lacks {', '.join(missing)}. Set `dataset.root` to "
            f"its folder; {MANUAL / 'data.md'} says what to download."
        )
    for key, path in named_files(study).items():
        may_be_a_folder = key == "pairs.ready_made"
        if not (path.exists() if may_be_a_folder else path.is_file()):
            raise UserError(f"`{key.removesuffix('.file')}` is {path}, but there is no such file.")
