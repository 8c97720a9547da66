"""Observers that behave as the paper's five models do, on real pairs of CelebA-HQ.

Their signal is each person's mean ArcFace vector. Their nuisance is the photograph's own residual
and CelebA's labels of hair, make-up and expression, and it enters both verdicts and answers. Noise
is heavy-tailed and depends on the person, and the log-odds saturate and tie as in bfloat16.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri

from support.observers import OnPairs
from support.transplanted import QUESTIONS, REGIONS

HAIR = ["Bald", "Bangs", "Black_Hair", "Blond_Hair", "Brown_Hair", "Gray_Hair", "Straight_Hair"]
HAIR += ["Wavy_Hair", "Wearing_Earrings", "Wearing_Hat", "Wearing_Necklace", "Wearing_Necktie"]
GROOMING = ["Eyeglasses", "Heavy_Makeup", "Wearing_Lipstick", "Rosy_Cheeks", "No_Beard", "Goatee"]
GROOMING += ["Mustache", "5_o_Clock_Shadow", "Sideburns"]
NUISANCE = [*HAIR, *GROOMING, "Smiling", "Mouth_Slightly_Open", "Blurry"]

# Fitted to Table 2: how one-sided the questions are, and an answer's shares of identity and noise.
ANSWERS = {
    "LLaVA": (2.86, 0.22, 0.05),
    "InternVL": (2.55, 0.16, 0.09),
    "Qwen": (2.35, 0.19, 0.12),
    "Molmo": (1.72, 0.30, 0.18),
    "Llama": (2.46, 0.06, 0.14),
}
# Fitted to Table 1: the weights of identity and nuisance, and the criterion. Llama's are assumed.
VERDICTS = {
    "LLaVA": (1.07, 0.74, -1.61),
    "InternVL": (1.52, 1.63, 1.72),
    "Qwen": (1.45, 1.40, -0.47),
    "Molmo": (1.26, 0.93, 2.82),
    "Llama": (0.5, 0.7, 12.0),
}


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def z(x):
    return (x - x.mean(0)) / x.std(0)


@cache
def dataset():
    folder = Path(os.environ["FACEPROBE_EMBEDDINGS"])
    return pl.read_csv(folder / "manifest.csv", infer_schema=False), np.load(folder / "arcface.npy")


@cache
def _faces():
    """By manifest row: the image's vector, its person's number, and each person's mean."""
    manifest, vectors = dataset()
    vectors = unit(vectors.astype("f4"))
    people = np.unique(manifest["identity"].to_numpy(), return_inverse=True)[1]
    means = np.zeros((people.max() + 1, 512), "f4")
    np.add.at(means, people, vectors)
    return {image: row for row, image in enumerate(manifest["image"])}, vectors, people, unit(means)


@cache
def _labels():
    lines = Path(os.environ["FACEPROBE_CELEBA"], "CelebAMask-HQ-attribute-anno.txt").read_text()
    _, header, *rows = map(str.split, lines.splitlines())
    return header, {row[0]: np.array(row[1:]) == "1" for row in rows}


def labels_of(images, names):
    header, labels = _labels()
    return np.array([labels[image] for image in images])[:, list(map(header.index, names))]


class Mind(OnPairs):
    """An observer is the attribute answers of some features, and a judge of two images' features.

    Features are a row for each image: 24 of identity, 8 of nuisance, 50 traits and 50 slips.
    """

    IDENTITY, DISTURBING, TRAITS, SLIPS = np.split(np.arange(132), [24, 32, 82])

    def __init__(self, pairs, seed):
        super().__init__(pairs, seed)
        names = np.unique(pairs["image_a", "image_b"].to_numpy())
        row, vectors, people, means = _faces()
        rows, normal = [row[name] for name in names], self.random.normal
        self.vectors, self.person = vectors[rows], means[people[rows]]
        along = (self.vectors * self.person).sum(1, keepdims=True)
        photograph = unit(self.vectors - self.person * along + 1e-6) @ normal(size=(512, 6))
        styling = labels_of(names, NUISANCE) @ normal(size=(len(NUISANCE), 2))
        identity = z(self.person @ normal(size=(512, 24)))
        traits, slips = identity @ unit(normal(size=(50, 24))).T, normal(size=(len(rows), 50))
        self.features = np.hstack([identity, z(photograph), z(styling), traits, slips])
        self.mixing = unit(normal(size=(50, 8))).T
        self.sides = self.random.permutation(ndtri((np.arange(50) + 0.5) / 50)) - 0.3
        self.a, self.b = self.features[self.images]
        self.ordinary = pairs["setup"].str.starts_with("Ordinary").to_numpy()

    def said(self, features, model):
        one_sided, identity, noise = ANSWERS[model]
        disturbed = features[:, self.DISTURBING] @ self.mixing
        latent = identity**0.5 * features[:, self.TRAITS] + noise**0.5 * features[:, self.SLIPS]
        return latent + (1 - identity - noise) ** 0.5 * disturbed + one_sided * self.sides > 0

    def standard(self, measure):
        """The measure of two images, in its deviations over the ordinary pairs."""
        usual = measure(self.a, self.b)[self.ordinary]
        return lambda a, b: (measure(a, b) - usual.mean()) / usual.std()

    def alike(self, columns):
        return self.standard(lambda a, b: -np.linalg.norm(a[:, columns] - b[:, columns], axis=1))

    def noise(self, rows=slice(None)):
        first, second = self.first[rows], self.second[rows]
        lean, spread = self.random.normal(size=(2, 2 * self.n))
        scale = (np.exp(0.3 * spread[first]) + np.exp(0.3 * spread[second])) / 2
        return z((lean[first] + lean[second]) / 2 + self.random.standard_t(4, len(first)) * scale)

    def never_reads(self, model):
        """One of the five. Its verdict follows identity and nuisance, and never its answers."""
        identity, nuisance, criterion = VERDICTS[model]
        who, how = self.alike(self.IDENTITY), self.alike(self.DISTURBING)
        return model, lambda a, b: identity * who(a, b) + nuisance * how(a, b) - criterion, 1

    def compares_traits(self):
        """It reasons from exactly the 50 traits, and speaks them noisily."""
        alike = self.alike(self.TRAITS)
        return "Qwen", lambda a, b: 2 * alike(a, b), 2

    def counts_answers(self, noise=0, criterion=0):
        """Its verdict is the agreement of its own 50 answers."""
        count = self.standard(lambda a, b: (self.said(a, "Qwen") == self.said(b, "Qwen")).mean(1))
        return "Qwen", lambda a, b: 2 * (count(a, b) - criterion), 2 * noise

    def describes_only(self):
        """The paper's gap: its answers tell people apart, and its verdicts are noise."""
        return "Molmo", lambda a, _: np.zeros(len(a)), 1

    def odds(self, observer, a=None, b=None, rows=slice(None)):
        _, judge, noise = observer
        evidence = judge(self.a, self.b) if a is None else judge(a, b)
        return np.round(64 * np.tanh((evidence + noise * self.noise(rows)) / 5)) / 8

    def attributes_of(self, observer):
        return [self.said(side, observer[0]) for side in (self.a, self.b)]

    def with_transplants(self, observer, kept=0.4):
        """Its answers and the edits' cosines. A donor brings a part's traits and some likeness."""
        random = self.random
        rows, parts = np.nonzero(self.same[:, None] & (random.random((self.n, 3)) < kept))
        rows, parts, is_donor = rows.repeat(2), parts.repeat(2), np.tile([True, False], len(rows))
        regions = np.array([QUESTIONS["region"].is_in(each) for each in REGIONS.values()])[parts]
        first, target = self.images[:, rows]
        source = np.where(is_donor, random.integers(len(self.features), size=len(rows)), target)
        share = random.uniform(0.1, 0.4, (len(rows), 1))
        edited, brought = self.features[target], self.features[source]
        for columns in self.IDENTITY, self.TRAITS:
            edited[:, columns] += share * (brought - edited)[:, columns]
        for columns, new in (self.TRAITS, brought), (self.SLIPS, random.normal(size=edited.shape)):
            edited[:, columns] = np.where(regions, new[:, columns], edited[:, columns])
        edited[:, self.DISTURBING] += random.normal(0, 0.2, (len(rows), 8))
        taken = self.person[source] + random.normal(0, 0.04, (len(rows), 512))
        vectors = unit((1 - share) * self.vectors[target] + share * unit(taken))

        names = zip(
            np.array(list(REGIONS))[parts], np.where(is_donor, "donor", "sham"), strict=True
        )
        edits = self.pairs[rows].select(item="pair_id", variant=pl.Series(map(":".join, names)))
        odds = self.odds(observer, self.a[rows], edited, rows)
        verdicts = edits.with_columns(
            probe=pl.lit("transplant"), text=np.where(odds > 0, "Yes", "No"), log_odds=odds
        )
        described = edits[np.arange(len(rows)).repeat(50)].with_columns(
            probe=pl.lit("transplant_attribute"),
            question=QUESTIONS["id"].gather(np.tile(np.arange(50), len(rows))),
            text=pl.Series(["No", "Yes"]).gather(1 * self.said(edited, observer[0]).ravel()),
        )
        cosines = edits.rename({"item": "pair_id", "variant": "condition"}).with_columns(
            cosine=(vectors * self.vectors[first]).sum(1),
            likeness=(vectors * self.vectors[target]).sum(1),
            seam=random.normal(10, 2, len(rows)),
        )
        plain = self.answers("m", self.odds(observer), self.attributes_of(observer))
        answers = pl.concat([plain, verdicts, described], how="diagonal")
        return answers.with_columns(model=pl.lit("m")), cosines
