"""The recorder on a checkpoint, against passes without hooks.

Run as a script, in that model's environment, with its entry as JSON:
    hooked.py ENTRY IMAGE_ROOT
"""

import json
import sys
from pathlib import Path

import torch

from faceprobe.config.study import validate
from faceprobe.inference.pictures import Pictures, laid_out
from faceprobe.inside import recorder
from faceprobe.inside.models import for_hooks

QUESTION = "is the person the same ?"


def recorded(entry, root):
    model = for_hooks(validate({"models": [entry]}, "").asked[0])
    recorder.rehearse(model, Path(model.checkpoint))
    hooked = recorder.Recorder(model, Path(model.checkpoint))
    a, b = Pictures(Path(root)).shown(["s1/1.pgm", "s2/1.pgm"])
    pair = laid_out([a, b], "stitched" if hooked.takes_one_image else "separate")
    before, seen = hooked.answer(pair, QUESTION)[0], []
    with hooked.vision[0].register_forward_hook(lambda *_: seen.append(1)):
        first, second = map(hooked.of_a_picture, (a, b))
        alone = len(seen)
        answer = hooked.of_a_pair(pair, QUESTION)
    head, logits = hooked.model.get_output_embeddings(), []
    with head.register_forward_hook(lambda _, __, output: logits.append(output[0, -1].double())):
        hooked._trace_pair(pair, QUESTION, hooked.reuses)
    hooked_odds = logits[0][hooked.yes].logsumexp(0) - logits[0][hooked.no].logsumexp(0)
    stages = [stage for stage, _ in [*first, *answer]]
    return {
        "layers": {stage: stages.count(stage) for stage in stages},
        "all differ": all((first[layer] != second[layer]).any() for layer in first),
        "encoded again": len(seen) > alone,
        "odds": [before, float(hooked_odds), hooked.answer(pair, QUESTION)[0]],
    }


if __name__ == "__main__":
    with torch.no_grad():
        print(json.dumps([recorded(entry, sys.argv[2]) for entry in json.loads(sys.argv[1])]))
