"""Seeded stand-ins for a server's engine, for thousands of jobs' worth of its checks."""

import zlib

import numpy as np
from scipy.special import expit

from faceprobe.inference.engine import Answer


class NoisyServer:
    """Its log-odds are `bias`, a `quirk` of each picture, and `sight` for blue in each image."""

    def __init__(
        self,
        seed,
        *,
        sight=(0, 0),
        bias=0.0,
        quirk=0.0,
        jitter=0.0,
        samples=False,
        has_odds=True,
        counts=False,
        model=0,
    ):
        vars(self).update(locals())
        self.random, self.requests = np.random.default_rng(seed), 0

    def answer(self, scenes):
        return [self._one(scene, prompt) for scene in scenes for prompt in scene.prompts]

    def _one(self, scene, prompt):
        self.requests += 1
        odds = self.bias + self.jitter * self.random.normal()
        for picture, sight in zip(scene.pictures, self.sight, strict=False):
            if sight is not None:  # Else it is dropped.
                odds += sight * (np.argmax(picture.pixels.getpixel((0, 0))) == 2)
                mark = zlib.crc32(f"{picture.digest} {prompt}".encode())
                odds += self.quirk * np.random.default_rng([mark, self.model]).normal()
        says_yes = self.random.random() < expit(odds) if self.samples else odds > 0
        word, logs = "Yes" if says_yes else "No", [[odds], [0.0]] if self.has_odds else [[], []]
        tokens = 100 * len(scene.pictures) if self.counts else None
        return Answer(word, "stop", [word], *logs, prompt, tokens, None, [])
