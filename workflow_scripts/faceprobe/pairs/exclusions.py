"""The images, pairs and people that a user has ruled out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import pair_id
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import EXCLUSIONS


@dataclass(frozen=True)
class Exclusions:
    images: frozenset[str] = frozenset()
    pair_ids: frozenset[str] = frozenset()
    named: frozenset[str] = frozenset()  # Every image that the file names, alone or in a pair.
    identities: frozenset[str] = frozenset()
    rows: Sequence[tuple[str | None, ...]] = ()  # In the order of the schema's columns.
    # The ids that the file gives without their images, and that no pair has had so far.
    unmet: set[str] = field(default_factory=set)

    def excludes(self, *ids: str) -> bool:
        """Tells whether the pair with these ids is excluded, and notes that the ids came up."""
        self.unmet.difference_update(ids)
        return not self.pair_ids.isdisjoint(ids)

    def without(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Returns the pairs that are excluded neither as a pair nor by one of their images."""
        kept = [
            not self.excludes(id_, pair_id(*images)) and self.images.isdisjoint(images)
            for id_, *images in pairs.select("pair_id", "image_a", "image_b").rows()
        ]
        return pairs.filter(pl.Series(kept))

    def keeps_people(self, *columns: str) -> pl.Expr:
        """Selects the rows that have no excluded identity in these columns."""
        return ~pl.any_horizontal(pl.col(columns).is_in(self.identities)).fill_null(False)

    def kept_images(self, manifest: pl.DataFrame) -> pl.Series:
        """Returns a mask of the manifest's rows whose image and identity are not excluded."""
        kept = ~pl.col("image").is_in(self.images) & self.keeps_people("identity")
        return manifest.select(kept).to_series()


def read_exclusions(path: Path | None) -> Exclusions:
    """Reads a table of exclusions. It refuses half a pair, and an identity that shares its row."""
    if not path:
        return Exclusions()
    table = read_table(path, EXCLUSIONS)
    paired = table.select("image_a", "image_b").filter(pl.any_horizontal(pl.all().is_not_null()))
    for a, b in paired.rows():
        if not (a and b):
            raise UserError(
                f"{path} names {a or b} as half of a pair. Name the other half too, or put it "
                "under `image` to exclude it from every pair."
            )
    names_image_or_pair = pl.any_horizontal(pl.col("image", "pair_id", "image_a").is_not_null())
    if (mixed := table.filter(names_image_or_pair).drop_nulls("identity")).height:
        raise UserError(
            f"{path} names the identity {mixed['identity'][0]} in a row with an image or a pair. "
            "To exclude all of that person's images, give it a row of its own. To exclude only "
            "what the row names, empty or rename the column `identity`."
        )
    images = frozenset(table["image"].drop_nulls())
    ids_from_images = [pair_id(a, b) for a, b in paired.rows()]
    return Exclusions(
        images=images,
        pair_ids=frozenset([*table["pair_id"].drop_nulls(), *ids_from_images]),
        named=images.union(*paired.rows()),
        identities=frozenset(table["identity"].drop_nulls()),
        rows=table.select(*EXCLUSIONS.columns).rows(),
        unmet=set(table.filter(pl.col("image_a").is_null())["pair_id"].drop_nulls()),
    )
