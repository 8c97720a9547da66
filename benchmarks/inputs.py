"""Portraits and weights for the benchmarks, made in the launcher's environment."""

import sys
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks.running import WORK
from faceprobe.core.images import load_image
from faceprobe.datasets.orl import fetch_orl
from support.weights import unpack_arcface

PORTRAITS = 96


def copies(scratch: Path, count: int) -> list[str]:
    """The names of so many portraits. Bytes after its end make each a file of its own."""
    names = [f"face-{number}.jpg" for number in range(count)]
    for number, name in enumerate(names):
        content = (scratch / f"{number % PORTRAITS}.jpg").read_bytes()
        (scratch / name).write_bytes(content + name.encode())
    return names


def main(scratch: Path) -> None:
    """The ORL faces as 1,024 px colour JPEGs, with grain so that they weigh what photographs do."""
    if not (orl := WORK / "orl").exists():
        fetch_orl(orl)
    grain = Image.effect_noise((1024, 1024), 60).convert("RGB")
    for number, path in enumerate(sorted(orl.glob("s*/[123].pgm"))[:PORTRAITS]):
        face = ImageOps.pad(load_image(path).convert("L"), (1024, 1024), color=50)
        tinted = ImageOps.colorize(face, "black", "white", mid=(165, 120, 100))
        Image.blend(tinted, grain, 0.05).save(scratch / f"{number}.jpg")
    if not (pack := WORK / "pack").exists():
        unpack_arcface(pack)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
