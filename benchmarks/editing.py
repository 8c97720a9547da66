"""Choosing a donor against grafting each in full, and our PNG encoder against OpenCV's."""

import sys
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.running import WORK
from benchmarks.timing import timed
from faceprobe.config.study import validate
from faceprobe.core.contents import content_digests
from faceprobe.core.images import load_image
from faceprobe.stages.edited_images import LandmarkStore
from faceprobe.stimuli.edits import CannotEdit
from faceprobe.stimuli.grafts import Photo, graft_part
from faceprobe.stimuli.store import to_png
from faceprobe.stimuli.table import PARTS
from faceprobe.stimuli.transplants import Appearance, Compositor, mismatch

TARGETS = range(0, 12, 3)  # A person's three portraits follow each other.


def photos_in(scratch: Path) -> dict[str, Photo]:
    (work := scratch / "work").mkdir(exist_ok=True)
    if not (work / "envs").exists():
        (work / "envs").symlink_to(WORK / "envs")
    embedding = {"pack": str(WORK / "pack"), "device": "cpu"}
    study = validate({"embedding": embedding, "work": work, "controls": {"transplant": True}}, "")
    digests = content_digests(scratch, [path.name for path in scratch.glob("*.jpg")], work)
    faces = LandmarkStore(digests, scratch, study).read()
    return {
        image: Photo(np.asarray(load_image(scratch / image)), outline)
        for image, key in digests.items()
        if (outline := faces[key].outline) is not None
    }


def main(scratch: Path) -> None:
    photos = photos_in(scratch)
    compositor = Compositor(
        {name: Appearance.of(each) for name, each in photos.items()}, photos.__getitem__
    )
    ours = in_full = 0.0
    made = 0
    for target, sham in ((f"{n}.jpg", f"{n + 1}.jpg") for n in TARGETS):
        strangers = [name for name in photos if int(name.partition(".")[0]) > max(TARGETS) + 2]
        donors = compositor.donors(target, sham, strangers, lambda _: True)
        for part in PARTS:
            started = time.process_time()
            try:
                chosen = compositor.composite(target, sham, donors, part)["donor"].source
            except CannotEdit:
                continue
            between = time.process_time()
            own, *tried = (graft_part(photos[target], photos[n], part) for n in (sham, *donors))
            if chosen != donors[np.argmin([mismatch(each, own) for each in tried])]:
                raise SystemExit("The two chose different donors.")
            ours, in_full = ours + between - started, in_full + time.process_time() - between
            made += 1
    print(
        f"  A transplant takes {ours / made:.2f} s of CPU time, over {made}. That is "
        f"{ours / in_full:.2f} of grafting every donor in full, with the same donors."
    )
    sample = [each.pixels for each in photos.values()]
    png, _ = timed(lambda: list(map(to_png, sample)))
    opencv, _ = timed(lambda: list(map(partial(cv2.imencode, ".png"), sample)))
    print(f"  OpenCV takes {opencv / png:.1f} times as long to write a PNG.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
