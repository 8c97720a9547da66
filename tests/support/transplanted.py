"""Simulated responders to transplants, whose nature is known."""

import numpy as np
import polars as pl

from faceprobe.config.probes import Probes
from faceprobe.probes.questions import read_questions

REGIONS = {"eyes": ["eyes", "brows"], "nose": ["nose"], "mouth": ["lips"]}
QUESTIONS = read_questions(Probes())["id", "region"]


class Transplanted:
    """Each edit has a `feature` that changes, a `size` by the embedder, and a `seam`.

    A donor changes the feature more and is the larger edit. Its seam is about the sham's.
    """

    def __init__(self, world, kept=1):
        """`kept` is the share of transplants that can be made."""
        self.world, self.random = world, (random := world.random)
        parts = pl.DataFrame({"part": list(REGIONS)})
        made = world.pairs.filter("same_identity")["pair_id", "cosine"].join(parts, how="cross")
        made = made if kept == 1 else made.filter(random.random(made.height) < kept)
        made = made.join(pl.DataFrame({"version": ["donor", "sham"]}), how="cross")
        self.edits = made.select("pair_id", condition=pl.format("{}:{}", "part", "version"))
        donor, self.n = self.edits["condition"].str.ends_with("donor").to_numpy(), self.edits.height
        self.feature = random.random(self.n) * np.where(donor, 1, 0.4)
        self.size = 0.3 * self.feature + random.random(self.n) * np.where(donor, 0.7, 0.4)
        self.seam = np.repeat(random.random(self.n // 2), 2) + random.normal(0, 0.1, self.n)
        cosine = made["cosine"].to_numpy() - 0.3 * self.size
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

    def own_sense_of_size(self, correlation):
        """Of an observer whose likeness is not the embedder's, from 0 to 1."""
        size = (self.size - self.size.mean()) / self.size.std()
        own = correlation * size + (1 - correlation**2) ** 0.5 * self.random.normal(size=self.n)
        return (0.4 + 0.2 * own).clip(0, 1)

    def answers(
        self, model, noticed, lowered, odds=True, unread=False, everywhere=0, steady=(), plain=None
    ):
        """`everywhere` changes its answers about any region but the `steady` ones.

        `plain` are its other answers.
        """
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
        if plain is None:
            never = np.zeros((world.n, QUESTIONS.height), bool)
            world.questions = QUESTIONS["id"].to_list()
            plain = world.answers(model, world.likeness, [never, never])
        before = plain.filter(probe="attribute").select("question", image_b="item", before="text")
        cells = asked.with_columns(noticed=noticed, everywhere=everywhere)
        cells = cells.join(world.pairs.select("image_b", item="pair_id"), on="item")
        cells = cells.join(before, on="image_b").join(QUESTIONS, left_on="question", right_on="id")
        cells = cells.sort("item", "variant", "question")
        part = pl.col("variant").str.split(":").list.first()
        own = pl.col("region").is_in(part.replace_strict(REGIONS))
        labile = ~pl.col("region").is_in(list(steady))
        chance = 0.05 + 0.8 * (pl.col("noticed") * own + pl.col("everywhere") * labile)
        says_yes = (pl.Series(random.random(cells.height)) < chance) != pl.col("before").eq("Yes")
        edited = cells.select(
            "item",
            "variant",
            "question",
            probe=pl.lit("transplant_attribute"),
            text=says_yes.replace_strict({True: "Yes", False: "No"}),
        )
        parts = [plain, verdicts, edited]
        return pl.concat(parts, how="diagonal").with_columns(model=pl.lit(model))
