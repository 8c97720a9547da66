"""What the embedder makes of the edited images, through the vector store."""

from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.embedding.store import Weights, edited_key
from faceprobe.embedding.vectors import Floats
from faceprobe.stages.embedding import VectorStore
from faceprobe.stimuli.table import discard_damaged, edited_file, shown_pairs, transplants_in
from faceprobe.tables.columns import NUMBER


class EditedVectors(VectorStore):
    """Its images are edited ones, which are named by their `file`."""

    def __init__(self, edits: pl.DataFrame, weights: Weights, study: Study) -> None:
        self.edits = edits
        points = dict(edits.drop_nulls("file")["file", "landmarks"].rows())
        self.points = points if weights.model == "arcface" else dict.fromkeys(points)
        self.keys = {file: edited_key(file, each) for file, each in self.points.items()}
        super().__init__(self.keys, "ranking", weights, study)

    def compute(self) -> None:
        study, files = self.study, self.missing()
        if discard_damaged(self.edits.filter(pl.col("file").is_in(files)), study):
            raise UserError(f"Some files in {study.stimuli} are gone or damaged. Run again.")
        if files:
            given = {str(edited_file(Path(), f)): (self.keys[f], self.points[f]) for f in files}
            self._embed(study.stimuli, list(given), given)

    def cosines(self, pairs: pl.DataFrame, unedited: dict[str, Floats]) -> pl.DataFrame:
        """The embedder's `cosine` for each `condition` and `pair_id`. `unedited` has its vectors.

        `likeness` is that of the second image to its unedited self. Only a transplant has a `seam`.
        """
        found = self.read()["image", "vector"].drop_nulls()
        vectors = dict(zip(found["image"], map(np.asarray, found["vector"]), strict=True))

        def cosine(image: str, file_a: str | None, file_b: str) -> float | None:
            a = vectors.get(file_a) if file_a else unedited.get(image)
            b = vectors.get(file_b)
            return None if a is None or b is None else float(a @ b)

        grafted = transplants_in(self.edits).select("condition", "pair_id", "seam", file_b="file")
        shown = pl.concat([shown_pairs(pairs, self.edits, self.study), grafted], how="diagonal")
        images = pairs["pair_id", "image_a", "image_b"]
        shown = shown.join(images, on="pair_id", maintain_order="left")
        cosines = [cosine(*row) for row in shown["image_a", "file_a", "file_b"].rows()]
        likeness = [cosine(image, None, file) for image, file in shown["image_b", "file_b"].rows()]
        return shown.select(
            "condition",
            "pair_id",
            "seam",
            cosine=pl.Series(cosines, dtype=NUMBER),
            likeness=pl.Series(likeness, dtype=NUMBER),
        )
