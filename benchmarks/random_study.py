"""The default study's requests about made-up images, and an engine with random weights."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from transformers import AutoConfig

from benchmarks.architectures import END, SPECIAL, Architecture
from faceprobe.config.model_entries import complete_entry
from faceprobe.config.models import Model
from faceprobe.core.locations import PACKAGE
from faceprobe.inference.engine import Picture, PromptGroup
from faceprobe.inference.pictures import laid_out, textured
from faceprobe.inference.transformers_engine import checkpoint, engine
from faceprobe.inference.transformers_engine.sampling import TokenSampler

GPU = torch.cuda.is_available()
SIZE = (1024, 1024) if GPU else (112, 112)

# The default study is 50 times this: its ordinary pairs come in quartets, and its setups do not.
PARTS, QUARTETS, LONE_PAIRS = 50, 5, 4
IDENTITY = "Do these two images show the same person? Answer yes or no."
with Path(PACKAGE, "probes", "questions.csv").open(encoding="utf-8") as file:
    QUESTIONS = [f"{row['question']} Answer yes or no." for row in csv.DictReader(file)]

_serial = count()


def study_groups(parts: int, also_stitched: bool = False) -> list[PromptGroup]:
    """Returns so many fiftieths of the study in a job's order, about pictures that are all new.

    The second pass over the pairs stands for `face_only`, which asks no attribute questions.
    """
    pixels = textured("tan", SIZE).pixels
    quartet, lone_pair = [(0, 1), (2, 3), (0, 3), (2, 1)], [(0, 1)]
    groups = []
    for face_only in False, True:
        for pairs in ([lone_pair] * LONE_PAIRS + [quartet] * QUARTETS) * parts:
            pictures = [Picture(str(next(_serial)), pixels) for _ in range(max(len(pairs), 2))]
            if not face_only:
                groups += [PromptGroup([picture], QUESTIONS) for picture in pictures]
            for a, b in pairs:
                groups.append(PromptGroup([pictures[a], pictures[b]], [IDENTITY]))
                if also_stitched and not face_only:
                    stitched = laid_out([pictures[a], pictures[b]], "stitched")
                    groups.append(PromptGroup(stitched, [IDENTITY]))
    return groups


def settings_of(architecture: Architecture, **changes: Any) -> Model:
    entry = {"name": architecture.name, "device": "cuda" if GPU else "cpu"}
    return Model.model_validate(complete_entry(entry | {"trust_remote_code": True} | changes))


def random_engine(settings: Model, folder: Path) -> Any:
    """Starts the transformers engine as a job does, but with weights drawn at random."""
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(folder, trust_remote_code=True)
    build = checkpoint._auto_class(settings, config).from_config
    with torch.device(settings.device):
        model = build(config, dtype=getattr(torch, settings.dtype), trust_remote_code=True).eval()
    for name, weights in model.named_parameters():
        if name.endswith("gate"):  # Llama's start closed, so that no image would reach its text.
            weights.data.fill_(0.5)
    model.get_output_embeddings().weight.data[: len(SPECIAL)] = 0  # It never writes those tokens.
    with patch.object(checkpoint, "load_weights", lambda *_: model):
        return engine.TransformersEngine(settings, folder)


@contextmanager
def ending_after(tokens: int) -> Iterator[None]:
    """Ends every answer on the fast path after so many tokens, as random weights would not."""

    class Ending(TokenSampler):
        steps = 0

        def tokens(self, prompt_indices: Sequence[int], logits: Any) -> list[int]:
            chosen = super().tokens(prompt_indices, logits)
            self.steps += 1
            return chosen if self.steps <= tokens else [END] * len(chosen)

    with patch.object(engine, "TokenSampler", Ending):
        yield
