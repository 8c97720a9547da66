"""Simulated observers who differ in skill, in bias and in how many pairs they saw."""

import numpy as np
import polars as pl


def pairs_of(count):
    names = {"pair_id": "p", "image_a": "a", "image_b": "b"}
    table = {column: [f"{letter}{i}" for i in range(count)] for column, letter in names.items()}
    return pl.DataFrame(table | {"same_identity": np.arange(count) % 2 == 0})


def trials(random, observers, pairs):
    """Each trial's `strength` is above 0 for "same". A pair's difficulty is shared by all."""
    sign, ease = np.where(np.arange(pairs) % 2, -1, 1), random.normal(0, 0.7, pairs)
    skill, bias = random.normal(0.8, 0.4, observers), random.normal(0.2, 0.4, observers)
    seen = random.random((observers, pairs)) < random.uniform(0.15, 1, (observers, 1))
    strength = sign * (skill[:, None] + ease) - bias[:, None] + random.normal(size=seen.shape)
    who, which = np.nonzero(seen)
    return pl.DataFrame({"who": who, "which": which, "strength": strength[seen]}).select(
        "strength",
        observer=pl.format("o{}", "who"),
        pair_id=pl.format("p{}", "which"),
        response=pl.when(pl.col("strength") > 0)
        .then(pl.lit("same"))
        .otherwise(pl.lit("different")),
        same=pl.col("which") % 2 == 0,
    )
