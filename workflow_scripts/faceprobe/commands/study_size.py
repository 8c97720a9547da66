"""How many pairs, images and requests a study can have, before any pair is chosen."""

import math
from typing import NamedTuple

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.datasets.pair_lists import images_of, ready_made_of
from faceprobe.pairs.setups import setups_of
from faceprobe.probes.questions import read_wording
from faceprobe.probes.requests import most_requests
from faceprobe.stimuli.table import PARTS, VERSIONS


class StudySize(NamedTuple):
    pairs: int
    images: int

    @classmethod
    def of_pairs(cls, pairs: pl.DataFrame) -> "StudySize":
        """Counts a table's pairs, and the distinct images in them."""
        return cls(pairs.height, images_of(pairs)["image"].n_unique())


def size_of(study: Study, ordinary: bool = True) -> StudySize:
    """Returns the most pairs and images that the study can have, before any pair is chosen.

    With `ordinary` off, the random ordinary pairs are not counted.
    """
    ready_made = ready_made_of(study)
    if ready_made is not None:
        return StudySize.of_pairs(ready_made)
    setup_pairs = len(setups_of(study.pairs, [])) * study.pairs.per_setup
    # A quartet is four images, which make two ordinary pairs of each kind.
    quartets = math.ceil(study.pairs.ordinary / 2) if ordinary else 0
    return StudySize(pairs=setup_pairs + 4 * quartets, images=2 * setup_pairs + 4 * quartets)


def requests_of(model: Model, study: Study, size: StudySize) -> int:
    """Returns the most requests that the study can put to a model, at this size."""
    conditions = study.conditions_of(model).values()
    wording = read_wording(study.probes)
    per_seed = most_requests(wording, study.controls, size.pairs, size.images, conditions)
    if study.transplants:
        # Only pairs of one person get transplants. Those are half, unless the user chose the mix.
        is_users_mix = study.pairs.ready_made or study.pairs.bands
        same_person_pairs = size.pairs if is_users_mix else size.pairs // 2
        edited_images = same_person_pairs * len(PARTS) * len(VERSIONS)
        per_seed += edited_images * (1 + len(wording.questions))  # A verdict, and the attributes.
    return per_seed * len(model.seeds)
