"""The ORL faces with faults planted in them, and how many of those the audit finds."""

import itertools
import shutil

import numpy as np
import polars as pl

from faceprobe.config.data import Audit, Pairs
from faceprobe.core.images import load_image
from faceprobe.datasets.manifests import read_folders
from faceprobe.pairs.audit import Auditor
from faceprobe.pairs.selection import select_pairs
from support.edits import edited
from support.weights import embed_images

SWAPS, SPLITS, COPIES = 20, 8, 40


class Faces:
    def __init__(self, orl, embedder, root):
        self.root, self.embedder = shutil.copytree(orl, root, dirs_exist_ok=True), embedder
        self.manifest, _ = read_folders(orl)
        self.vectors = self.embed(self.manifest["image"].to_list())

    def embed(self, images):
        return np.array(embed_images(self.embedder, self.root, images, 2)["vector"].to_list())


class Planted:
    def __init__(self, faces, seed):
        random = np.random.default_rng(seed)
        self.person = dict(faces.manifest.rows())
        people = random.permutation(sorted(set(self.person.values()))).tolist()
        photos = {p: [image for image, who in self.person.items() if who == p] for p in people}
        label = dict(self.person)

        self.splits = []  # A pair of images across each split.
        for person in people[:SPLITS]:
            shuffled = random.permutation(photos[person]).tolist()
            label |= dict.fromkeys(shuffled[: random.integers(3, 6)], f"{person} again")
            self.splits.append((shuffled[0], shuffled[-1]))

        self.swaps = []  # A misfiled image, with one of the person it is filed under.
        whole = people[SPLITS:]
        for person in whole[:SWAPS]:
            image, other = photos[person][random.integers(1, 9)], person
            while other == person:
                other = str(random.choice(whole))
            label[image] = other
            self.swaps.append((image, photos[other][0]))

        self.copies = []
        rightly_filed = [image for image in label if image not in dict(self.swaps)]
        for original in random.choice(rightly_filed, COPIES, replace=False).tolist():
            copy = f"{original}.{seed}.png"
            edited(load_image(faces.root / original), random).save(faces.root / copy)
            label[copy], self.person[copy] = label[original], self.person[original]
            self.copies.append((original, copy))

        self.label = label
        self.manifest = pl.DataFrame({"image": list(label), "identity": list(label.values())})
        self.vectors = np.vstack([faces.vectors, faces.embed([copy for _, copy in self.copies])])
        self.auditor = Auditor(
            self.manifest, self.vectors, faces.embedder.name, faces.root, Audit()
        )

    def found(self):
        """By the flag that it should raise, whether each fault did."""
        kinds = {"misfit": self.swaps, "split_identity": self.splits, "copy": self.copies}
        return {
            flag: [flag in (flags or "") for flags in self.audited(pairs)["flags"]]
            for flag, pairs in kinds.items()
        }

    def audited(self, pairs):
        return self.auditor.audited(pl.DataFrame(pairs, ["image_a", "image_b"], orient="row"))

    def false_alarms(self):
        """For each rightly filed image, whether an identity check flags it with anyone else's."""
        clean = [
            (row, image) for row, image in enumerate(self.label) if image not in dict(self.swaps)
        ]
        one_of_each = {self.label[image]: (row, image) for row, image in clean}.values()
        split = {
            self.label[image]
            for (a, image), (b, other) in itertools.permutations(one_of_each, 2)
            if self.person[image] != self.person[other]
            and self.auditor.identities.findings(a, b)["split_identity"]
        }
        return [
            self.auditor.suspect_images[row] or self.label[image] in split for row, image in clean
        ]

    def faulty_pairs(self, strategy):
        """How many of the strategy's 60 pairs are wrongly labelled, or are a planted copy."""
        settings = Pairs(strategy=strategy, per_setup=15)
        pairs = select_pairs(self.manifest, self.vectors, settings, self.auditor)
        return sum(
            (self.person[a] == self.person[b]) != same
            or (a, b) in self.copies
            or not dict(self.swaps).keys().isdisjoint([a, b])
            for a, b, same in pairs.select("image_a", "image_b", "same_identity").rows()
        )
