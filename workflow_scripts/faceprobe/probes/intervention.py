"""The second round: the verdict again, with a comparison of attributes in the prompt.

A verdict can track agreement merely because both follow the faces' likeness. Only setting the
agreement shows whether it moves the verdict.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from faceprobe.base.digests import digest
from faceprobe.base.reading import read_answers
from faceprobe.probes.wording import Request, Wording, as_table

LEVELS = (0, 0.25, 0.5, 0.75, 1)
MOST_PER_PAIR = 1 + 3 * len(LEVELS)

# As long as the built-in questions, and with no bearing on who is shown. Model-written.
IRRELEVANT = [
    f"{start} {end}?"
    for start, ends in {
        "Was this file saved": ["on a Monday", "in the morning", "in winter", "after lunch"],
        "Does the name of the file": ["hold a seven", "hold a dash", "end in zero", "look short"],
        "Is the serial number": ["an even one", "a prime", "above the median", "a square"],
        "Does the file checksum": ["start with two", "end in five", "hold a nine", "repeat"],
        "Is this file kept on": ["the first disk", "a backup tape", "a new server", "a laptop"],
    }.items()
    for end in ends
]
FLIPPED = {"yes": "no", "no": "yes"}


def second_round(pairs: pl.DataFrame, words: Wording, answers: pl.DataFrame) -> pl.DataFrame:
    attributes = answers.filter(probe="attribute")
    said = dict(zip(attributes["item", "question"].rows(), read_answers(attributes), strict=True))
    texts = words.questions

    def prompt(lines: Sequence[str], first: Sequence[str], second: Sequence[str]) -> str:
        rows = (
            f"{q} First: {a}. Second: {b}." for q, a, b in zip(lines, first, second, strict=True)
        )
        return "\n".join(["Each of the two photographs was asked about:", *rows, words.identity])

    def requests(pair_id: str, a: str, b: str) -> Iterator[Request]:
        # Sorting by a digest is a shuffle that no release of Python or numpy can change.
        ids = sorted(texts, key=lambda id_: digest("shown", a, b, id_))[: len(IRRELEVANT)]
        if own := [id_ for id_ in ids if {said[a, id_], said[b, id_]} <= FLIPPED.keys()]:
            sides = ([said[image, id_] for id_ in own] for image in (a, b))
            yield Request(
                "own_comparison", pair_id, [a, b], prompt([texts[i] for i in own], *sides)
            )

        first = [said[a, id_] if said[a, id_] in FLIPPED else "no" for id_ in ids]
        turn = sorted(ids, key=lambda id_: digest("agreed", a, b, id_))
        relevant = [texts[id_] for id_ in ids]
        for arm, lines, images in (
            ("graded", relevant, [a, b]),
            ("irrelevant", IRRELEVANT[: len(ids)], [a, b]),
            ("no_images", relevant, []),
        ):
            for count in sorted({round(level * len(ids)) for level in LEVELS}):
                second = [
                    answer if id_ in turn[:count] else FLIPPED[answer]
                    for id_, answer in zip(ids, first, strict=True)
                ]
                text, variant = prompt(lines, first, second), f"{arm}:{count / len(ids):.4g}"
                yield Request("intervention", pair_id, images, text, variant=variant)

    rows = pairs.select("pair_id", "image_a", "image_b").rows()
    return as_table(request for row in rows for request in requests(*row))
