"""The second round: the verdict again, with a comparison of attributes in the prompt.

A verdict can track agreement merely because both follow the faces' likeness. Only setting the
agreement shows whether it moves the verdict.
"""

from collections.abc import Iterator, Mapping, Sequence

from faceprobe.core.digests import digest
from faceprobe.probes.prompts import Ask, Wording

LEVELS = (0, 0.25, 0.5, 0.75, 1)

# These model-written questions are as long as the built-in ones, and say nothing of who is shown.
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
COMPARISON_LINES = len(IRRELEVANT)
FLIPPED = {"yes": "no", "no": "yes"}

# How each attribute answer of the first round was read, by its image and its question's id.
Readings = Mapping[tuple[str, str], str]


def own_comparison(wording: Wording, a: str, b: str, readings: Readings) -> Iterator[Ask]:
    """Yields the identity question, prefaced by the model's own answers about both images.

    Only questions with a yes or no for both images are listed. With none, nothing is asked.
    """
    ids = [
        id_
        for id_ in _questions_to_list(wording, a, b)
        if {readings[a, id_], readings[b, id_]} <= {"yes", "no"}
    ]
    if not ids:
        return
    questions = [wording.questions[id_] for id_ in ids]
    answers_a = [readings[a, id_] for id_ in ids]
    answers_b = [readings[b, id_] for id_ in ids]
    yield wording.same_person([a, b], _preface(questions, answers_a, answers_b))


def set_comparisons(wording: Wording, a: str, b: str, readings: Readings) -> Iterator[Ask]:
    """Yields the identity question, prefaced by made-up comparisons at each level of agreement.

    The first image keeps the model's own answers, and the second's are set to agree on a share of
    them. Two control arms repeat this, with irrelevant questions and without the images.
    """
    ids = _questions_to_list(wording, a, b)
    answers_a = ["yes" if readings[a, id_] == "yes" else "no" for id_ in ids]
    order_of_agreeing = sorted(ids, key=lambda id_: digest("agreed", a, b, id_))
    relevant = [wording.questions[id_] for id_ in ids]
    arms: list[tuple[str, list[str], list[str]]] = [
        ("graded", relevant, [a, b]),
        ("irrelevant", IRRELEVANT[: len(ids)], [a, b]),
        ("no_images", relevant, []),
    ]
    agreeing_counts = sorted({round(level * len(ids)) for level in LEVELS})
    for arm, questions, images in arms:
        for count in agreeing_counts:
            agreeing = order_of_agreeing[:count]
            answers_b = [
                answer if id_ in agreeing else FLIPPED[answer]
                for id_, answer in zip(ids, answers_a, strict=True)
            ]
            ask = wording.same_person(images, _preface(questions, answers_a, answers_b))
            yield ask._replace(variant=f"{arm}:{count / len(ids):.4g}")


def _questions_to_list(wording: Wording, a: str, b: str) -> list[str]:
    """Returns the ids of the attribute questions that a pair's comparison lists, shuffled.

    Sorting by a digest is a shuffle that no release of Python or numpy can change.
    """
    return sorted(wording.questions, key=lambda id_: digest("shown", a, b, id_))[:COMPARISON_LINES]


def _preface(questions: Sequence[str], answers_a: Sequence[str], answers_b: Sequence[str]) -> str:
    """Returns the text that lists each question with its answers for the two images."""
    rows = (
        f"{question} First: {a}. Second: {b}."
        for question, a, b in zip(questions, answers_a, answers_b, strict=True)
    )
    return "\n".join(["Each of the two photographs was asked about:", *rows, ""])
