"""Editing 1,024 px JPEGs under ten conditions, against embedding them ten times."""

import shutil
import sys
from pathlib import Path

import cv2
import polars as pl

from benchmarks.running import WORK
from benchmarks.timing import timed
from faceprobe.config.loading import read_config
from faceprobe.config.study import validate
from faceprobe.core.images import stored_pixels
from faceprobe.core.locations import WORKFLOW
from faceprobe.embedding.arcface import ArcFace
from faceprobe.embedding.devices import cpu_count
from faceprobe.embedding.embedder import embed_in_parts
from faceprobe.environments.pinned import Environment
from faceprobe.stages import editing
from faceprobe.stimuli.png import to_png

IMAGES = 400


def main(scratch: Path) -> None:
    portraits, images = sorted(scratch.glob("*.jpg")), [f"face-{n}.jpg" for n in range(IMAGES)]
    for number, image in enumerate(images):  # Bytes after its end make each a file of its own.
        content = portraits[number % len(portraits)].read_bytes()
        (scratch / image).write_bytes(content + image.encode())
    pairs = pl.DataFrame({"pair_id": images[::2], "image_a": images[::2], "image_b": images[1::2]})
    config = {
        "conditions": read_config(WORKFLOW / "studies" / "conditions.yaml")["conditions"],
        "embedding": {"pack": str(WORK / "pack"), "device": "cpu"},
        "work": scratch / "work",
    }
    study = validate(config, "the benchmark")
    study.work.mkdir()
    Environment("faces-cpu", WORK).build()
    (study.work / "envs").symlink_to(WORK / "envs")

    editing_seconds, table = timed(lambda: editing.edit(pairs, scratch, study))
    assert table["file"].count() == IMAGES * len(study.edits)
    files = [study.stimuli / file[:2] / f"{file}.png" for file in table["file"]]
    megabytes = sum(file.stat().st_size for file in files) / len(files) / 1e6
    sample = [stored_pixels(file) for file in files[:: len(files) // 100]]
    ours, _ = timed(lambda: [to_png(pixels) for pixels in sample])
    opencv, _ = timed(lambda: [cv2.imencode(".png", pixels) for pixels in sample])
    print(
        f"  A PNG takes {ours / len(sample) * 1000:.0f} ms, and with OpenCV's encoder "
        f"{opencv / ours:.1f} times that."
    )
    shutil.rmtree(study.stimuli)
    arcface, times = ArcFace(WORK / "pack", gpu=False), len(study.edits)
    seconds, _ = timed(lambda: list(embed_in_parts(arcface, scratch, images * times, cpu_count())))
    print(
        f"  {IMAGES} images under {times} conditions in {editing_seconds:.0f} s, at "
        f"{megabytes:.1f} MB each. That is {editing_seconds / seconds:.2f} of the time of "
        f"embedding them {times} times."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
