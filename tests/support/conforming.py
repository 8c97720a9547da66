"""A known model on its own engine: sound, without its correction, and with faults planted in it.

Run as a script, in that model's environment: conforming.py ENTRY REQUESTS OUT
"""

import json
import sys
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from uuid import uuid4

from PIL import Image

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import PromptGroup, load_engine
from faceprobe.inference.pictures import Pictures
from faceprobe.inside.recorder import Recorder


def answers(engine, scenes):
    """The pictures get new names, so that no cache serves what was computed before a fault."""
    run = uuid4()
    renamed = [
        PromptGroup([replace(p, digest=f"{p.digest} {run}") for p in scene.pictures], scene.prompts)
        for scene in scenes
    ]
    return list(map(asdict, engine.answer(renamed)))


def with_red_and_blue_swapped(scene):
    def swapped(picture):
        return replace(picture, pixels=Image.merge("RGB", picture.pixels.split()[::-1]))

    return PromptGroup(list(map(swapped, scene.pictures)), scene.prompts)


def with_a_space_after_the_question(scene):
    return PromptGroup(scene.pictures, [f"{prompt} " for prompt in scene.prompts])


@contextmanager
def without_a_layer_of_the_tower(engine):
    """The first layer's feed-forward branch gives nothing."""
    model = engine.llm.apply_model(lambda each: each)[0] if hasattr(engine, "llm") else engine.model
    branch = next(
        module
        for name, module in model.named_modules()
        if "vis" in name and name.endswith((".0.mlp", ".0.feed_forward"))
    )
    with branch.register_forward_hook(lambda _, __, output: 0 * output):
        yield


def pair_features(engine):
    try:
        return engine.check_pair_features()
    except UserError as error:
        return str(error)


def inside(model, scenes):
    """The log-odds of yes in the passes whose features `controls.inside` records."""
    recorder, odds = Recorder(model, Path(model.checkpoint)), []

    def note(_, __, output):
        logits = output[0, -1].double()
        odds.append(float(logits[recorder.yes].logsumexp(0) - logits[recorder.no].logsumexp(0)))

    for scene in scenes:
        for picture in scene.pictures:
            recorder.of_a_picture(picture)
        with recorder.model.get_output_embeddings().register_forward_hook(note):
            for prompt in scene.prompts:
                recorder.of_a_pair(scene.pictures, prompt)
    return odds


def with_correction(model, name):
    return load_engine(model.model_copy(update={"correction": name}), Path(model.checkpoint))


def run(entry, requests):
    [model] = validate({"models": [entry]}, "").models
    scenes = [
        PromptGroup(Pictures(Path()).shown(images), questions) for images, questions in requests
    ]
    engine = load_engine(model, Path(model.checkpoint))
    found = {"is fast": not engine.plain, "pair features": pair_features(engine)}
    found["fast"] = answers(engine, scenes)
    found["colours"] = answers(engine, list(map(with_red_and_blue_swapped, scenes)))
    found["template"] = answers(engine, list(map(with_a_space_after_the_question, scenes)))
    with without_a_layer_of_the_tower(engine):
        found["tower"] = answers(engine, scenes)
    if model.engine == "transformers":
        found["inside"] = inside(model, scenes)
    engine.plain = True
    found["plain"] = answers(engine, scenes)
    if model.correction_in_force():
        engine = with_correction(model, "none")
        found["uncorrected"] = answers(engine, scenes)
        found["uncorrected pair features"] = pair_features(engine)
    if model.correction == "llama":
        found["taps only"] = answers(with_correction(model, "llama_taps"), scenes)
    return found


if __name__ == "__main__":
    entry, requests, out = sys.argv[1:]
    Path(out).write_text(json.dumps(run(json.loads(entry), json.loads(requests))))
