"""The second round: the verdict again, with a comparison of attributes in the prompt.

A verdict can track agreement merely because both follow the faces' likeness. Only setting the
agreement shows whether it moves the verdict.
"""

from collections.abc import Iterator, Mapping, Sequence

from faceprobe.core.digests import digest
from faceprobe.probes.wording import Ask, Wording

LEVELS = (0, 0.25, 0.5, 0.75, 1)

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
LINES = len(IRRELEVANT)
FLIPPED = {"yes": "no", "no": "yes"}

Said = Mapping[tuple[str, str], str]  # The reading of each image's answer to each question.


def own_comparison(words: Wording, a: str, b: str, said: Said) -> Iterator[Ask]:
    ids = [id_ for id_ in _shown(words, a, b) if {said[a, id_], said[b, id_]} <= FLIPPED.keys()]
    if ids:
        sides = ([said[image, id_] for id_ in ids] for image in (a, b))
        yield words.same_person([a, b], _preface([words.questions[id_] for id_ in ids], *sides))


def set_comparisons(words: Wording, a: str, b: str, said: Said) -> Iterator[Ask]:
    ids = _shown(words, a, b)
    first = [said[a, id_] if said[a, id_] in FLIPPED else "no" for id_ in ids]
    turn = sorted(ids, key=lambda id_: digest("agreed", a, b, id_))
    relevant = [words.questions[id_] for id_ in ids]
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
            variant = f"{arm}:{count / len(ids):.4g}"
            ask = words.same_person(images, _preface(lines, first, second))
            yield ask._replace(variant=variant)


def _shown(words: Wording, a: str, b: str) -> list[str]:
    """Sorting by a digest is a shuffle that no release of Python or numpy can change."""
    return sorted(words.questions, key=lambda id_: digest("shown", a, b, id_))[:LINES]


def _preface(lines: Sequence[str], first: Sequence[str], second: Sequence[str]) -> str:
    rows = (f"{q} First: {a}. Second: {b}." for q, a, b in zip(lines, first, second, strict=True))
    return "\n".join(["Each of the two photographs was asked about:", *rows, ""])
