"""How often SmolVLM encodes an image, under all controls and three prompt conditions."""

import sys
from pathlib import Path
from typing import Any

from benchmarks.study import loaded, wording
from faceprobe.config.conditions import Condition
from faceprobe.inference.asking import Asker
from faceprobe.probes.catalogue import SWITCHES
from faceprobe.probes.conditions import Setting
from faceprobe.stages.rounds import Job, ask_all

PAIRS = 17  # More than the engine keeps the images of.
CONDITIONS = {
    "expert": Condition(system="You are a forensic facial examiner.", attributes=True),
    "reworded": Condition(identity="Is this one person?"),
    "terse": Condition(instruction="Reply with one word."),
}
# What is counted does not depend on the size of the work.
SMALL = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 128}, "image_seq_len": 4}


def job_of(asker: Asker, pairs: range, questions: int | None = None) -> Job:
    lookup = asker.lookup
    return Job(
        lookup.model,
        lookup.checkpoint,
        {},
        lookup.store.folder.parent,
        lookup.pictures.root,
        [(f"p{pair}", f"{2 * pair}.jpg", f"{2 * pair + 1}.jpg") for pair in pairs],
        wording(questions),
        dict.fromkeys(SWITCHES, True),
        [Setting(name, condition, [], {}) for name, condition in CONDITIONS.items()],
        [],
        {},
    )


def main(scratch: Path) -> None:
    asker, encoded = loaded(scratch, processor=SMALL, max_tokens=2), []
    engine: Any = asker.engine
    engine.model.model.connector.register_forward_hook(lambda *call: encoded.append(len(call[2])))
    ask_all(job_of(asker, range(PAIRS), questions=4), asker, lambda _: None)
    print(f"  {PAIRS} pairs and the blank are {2 * PAIRS + 1} images. {sum(encoded)} were encoded.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
