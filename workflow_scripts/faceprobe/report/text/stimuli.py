"""The methods' sentences on the images and the pairs."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from faceprobe.datasets.pair_lists import images_of
from faceprobe.pairs.summary import checks_made
from faceprobe.report.tables.cells import listed
from faceprobe.report.text.phrases import (
    BENCHMARKS,
    DATASETS,
    SETUPS,
    STRATEGIES,
    of_checks,
    of_columns,
)
from faceprobe.tables.schemas import MATCHED, ORDINARY_SETUPS


def about_the_pairs(pairs: pl.DataFrame, config: dict[str, Any]) -> Iterator[str]:
    sizes = [
        f"{n:,} {SETUPS.get(setup) or f'in the set {setup}'}"
        for setup, n in pairs.group_by("setup", maintain_order=True).len().rows()
    ]
    settings = config.get("pairs", {})
    given = config.get("dataset", {})
    known = BENCHMARKS.get(settings.get("format")) or DATASETS.get(given.get("kind"))
    dataset = given.get("name") or known
    source = f" from {dataset}" if dataset else ""
    yield f"We used {pairs.height:,} pairs{source}: {listed(sizes)}."
    images = images_of(pairs)
    people = (
        "" if images["identity"].has_nulls() else f" of {images['identity'].n_unique():,} people"
    )
    yield f"They show {images['image'].n_unique():,} images{people}."
    strategy, embedder = pairs["strategy", "embedder"].row(0)
    if strategy not in STRATEGIES and embedder:
        yield f"Their cosine similarity was measured by {embedder}."
    if strategy in STRATEGIES:
        by = f", by {embedder}" if embedder else ""
        yield f"The pairs were chosen {STRATEGIES[strategy]}{by}, with no image used twice."
        yield from _ordinary(pairs)
        is_drawn = strategy in ("published", "band") or pairs["setup"].is_in(ORDINARY_SETUPS).any()
        if is_drawn and "seed" in settings:
            yield f"The random draws had the seed {settings['seed']}."
    if matched := [c.removeprefix(MATCHED) for c in pairs.columns if c.startswith(MATCHED)]:
        yield f"A pair's images agreed on their labels for {of_columns(matched)}."
    if balanced := settings.get("balance"):
        yield f"Every setup had the same mix of {of_columns(balanced)}."
    if settings.get("exclude"):
        yield "A list of images, pairs or people was excluded beforehand."
    if made := checks_made(pairs):
        yield from _audit(pairs, made)
    if "misfit" not in made:
        yield "The identity labels were not checked."


def _audit(pairs: pl.DataFrame, made: dict[str, int]) -> Iterator[str]:
    for count in dict.fromkeys(made.values()):
        checks = of_checks(name for name in made if made[name] == count)
        which = "every pair" if count == pairs.height else f"{count:,} of the pairs"
        yield f"An automatic audit checked {which} for {checks}."
    if flagged := pairs["flags"].count():
        yield f"It flagged {flagged:,}, and we kept those in the analysis."
    else:
        yield "It flagged none."


def _ordinary(pairs: pl.DataFrame) -> Iterator[str]:
    same, different = (pairs.filter(setup=name) for name in ORDINARY_SETUPS)
    if same.height:
        yield "The ordinary ones were instead drawn at random from the unflagged pairs."
    if same.height and set(same["image_a"]) == set(different["image_a"]):
        yield (
            "They came in quartets of two people, so that each of their images was once in a pair "
            "of one person and once in a pair of two."
        )
        if same["checks"].str.contains("copy").fill_null(False).all():  # The images were at hand.
            yield "A quartet's people were matched on the colour of their faces."
