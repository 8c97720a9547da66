"""Simulated responders to transplants, whose nature is known."""

import numpy as np
import polars as pl

from faceprobe.config.study import Probes
from faceprobe.probes.questions import read_questions
from support.observers import Ordinary

REGIONS = {"eyes": ["eyes", "brows"], "nose": ["nose"], "mouth": ["lips"]}
QUESTIONS = read_questions(Probes())["id", "region"]


class Transplanted:
    """Each edit has a `feature` that changes, a `size` by the embedder, and a `seam`.

    A donor changes the feature more and is the larger edit. Its seam is about the sham's.
    """

    def __init__(self, each, seed, people=None):
        self.world = world = Ordinary(each, seed, people)
        self.random = random = world.random
        names = [f"{part}:{version}" for part in REGIONS for version in ("donor", "sham")]
        same = world.pairs.filter("same_identity")
        self.edits = same.select("pair_id").join(pl.DataFrame({"condition": names}), how="cross")
        donor, self.n = self.edits["condition"].str.ends_with("donor").to_numpy(), self.edits.height
        self.feature = random.random(self.n) * np.where(donor, 1, 0.4)
        self.size = 0.3 * self.feature + random.random(self.n) * np.where(donor, 0.7, 0.4)
        self.seam = np.repeat(random.random(self.n // 2), 2) + random.normal(0, 0.1, self.n)
        cosine = np.repeat(same["cosine"].to_numpy(), len(names)) - 0.3 * self.size
        self.cosines = self.edits.with_columns(
            cosine=cosine, likeness=1 - 0.4 * self.size, seam=10 + 5 * self.seam
        )

    def natures(self):
        """By name: what changes its answers about the part, and what lowers its odds."""
        idle, likeness = np.zeros(self.n), 3 * np.tanh(8 * (0.25 - self.cosines["cosine"]))
        return {
            "notices and uses": (self.feature, 4 * self.feature),
            "only notices": (self.feature, idle),
            "only uses": (idle, 4 * self.feature),
            "likeness": (self.size, likeness.to_numpy()),
            "seams": (self.seam, 4 * self.seam),
        }

    def answers(self, model, noticed, lowered, odds=True, unread=False):
        random, world = self.random, self.world
        values = 1 - lowered + random.normal(0, 0.5, self.n)
        asked = self.edits.select(item="pair_id", variant="condition")
        verdicts = asked.with_columns(
            probe=pl.lit("transplant"),
            text=np.where(unread, "Hm", np.where(values > 0, "Yes", "No")),
            log_odds=pl.Series(
                np.where(odds & ~np.asarray(unread), values, np.nan), nan_to_null=True
            ),
        )
        cells = asked.with_columns(noticed=noticed).join(QUESTIONS, how="cross")
        part = pl.col("variant").str.split(":").list.first()
        own = pl.col("region").is_in(part.replace_strict(REGIONS))
        changed = pl.Series(random.random(cells.height)) < 0.05 + 0.8 * pl.col("noticed") * own
        edited = cells.select(
            "item",
            "variant",
            question="id",
            probe=pl.lit("transplant_attribute"),
            text=pl.when(changed).then(pl.lit("Yes")).otherwise(pl.lit("No")),
        )
        plain = world.pairs.select(item="image_b").join(
            QUESTIONS.select(question="id"), how="cross"
        )
        plain = plain.with_columns(probe=pl.lit("attribute"), text=pl.lit("No"))
        parts = [world.answers(model, world.likeness), plain, verdicts, edited]
        return pl.concat(parts, how="diagonal").with_columns(model=pl.lit(model))
