"""Embedding 1,024 px JPEGs, against a loop over InsightFace's `FaceAnalysis.get`."""

import contextlib
import io
import sys
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from insightface.app import FaceAnalysis

from benchmarks.running import WORK
from benchmarks.timing import timed
from faceprobe.embedding.arcface import DETECTION_SIZES, ArcFace
from faceprobe.embedding.devices import cpu_count
from faceprobe.embedding.embedder import embed_in_parts

ROUNDS = 3


def main(scratch: Path) -> None:
    images = sorted(path.name for path in scratch.glob("*.jpg"))
    arcface = ArcFace(WORK / "pack", gpu=False)
    with contextlib.redirect_stdout(io.StringIO()):
        usual = FaceAnalysis(str(WORK / "pack"), allowed_modules=["detection", "recognition"])
        usual.prepare(ctx_id=-1, det_size=(DETECTION_SIZES[0],) * 2)

    def loop() -> list[np.ndarray]:
        pictures = (cv2.imread(str(scratch / image)) for image in images)
        return [usual.get(picture, max_num=1)[0].normed_embedding for picture in pictures]

    ours = theirs = 0.0
    for _ in range(ROUNDS):
        seconds, table = timed(
            lambda: pl.concat(embed_in_parts(arcface, scratch, images, cpu_count()))
        )
        ours += seconds
        seconds, expected = timed(loop)
        theirs += seconds
    lowest = np.einsum("ij,ij->i", table["vector"].to_list(), expected).min()
    total = ROUNDS * len(images)
    print(
        f"  {total / ours:.0f} images a second, against {total / theirs:.0f}: "
        f"{theirs / ours:.2f} times faster. The lowest cosine between the two is {lowest:.5f}."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
