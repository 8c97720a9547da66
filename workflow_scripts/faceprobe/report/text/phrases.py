"""The names in a config or a table, as a paper would put them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from faceprobe.config.conditions import BUILT_IN
from faceprobe.config.edits import KINDS
from faceprobe.report.tables.cells import listed

DATASETS = {"celebamask-hq": "CelebAMask-HQ", "orl": "the ORL Database of Faces"}
STRATEGIES = {
    "published": "at random around the paper's mean cosine similarity for each setup",
    "extremes": "at the extremes of cosine similarity",
    "verified": "at the extremes of cosine similarity among those that passed an audit",
    "band": "at random from a range of cosine similarity for each setup",
}
SETUPS = {
    "SameDiff": "of one person looking unlike (SameDiff)",
    "SameSim": "of one person looking alike (SameSim)",
    "DiffSim": "of two people looking alike (DiffSim)",
    "DiffDiff": "of two people looking unlike (DiffDiff)",
    "Same": "of one person",
    "Different": "of two people",
    "OrdinarySame": "ordinary ones of one person",
    "OrdinaryDifferent": "ordinary ones of two people",
}
COLUMNS = {"male": "gender", "young": "age", "pale_skin": "skin tone"}  # As the paper calls them.
OF_THE_PROMPT = {
    "system": 'the system prompt "{}"',
    "identity": 'the question "{}"',
    "instruction": 'the instruction "{}"',
    "examples": "solved examples shown first",
    "reason_first": 'a first turn to "{}"',
    "max_tokens": "a limit of {} tokens",
}
LAYOUTS = {"separate": "each pair as two images", "stitched": "each pair as one image"}


def of_columns(names: Iterable[str]) -> str:
    return listed([COLUMNS.get(name.lower(), name.replace("_", " ")) for name in names])


def of_conditions(names: Iterable[str], settings: Mapping[str, dict[str, Any]]) -> list[str]:
    """One for a whole sweep. Answers from elsewhere bring only their conditions' names."""
    settings = {**{name: each.model_dump() for name, each in BUILT_IN.items()}, **settings}
    stems = dict.fromkeys(name.partition(":")[0] for name in names)
    return [
        listed(list(_changes(settings[stem])))
        if stem in settings
        else f'the condition "{stem.replace("_", " ")}"'
        for stem in stems
    ]


def _changes(condition: dict[str, Any]) -> Iterator[str]:
    for key, phrase in OF_THE_PROMPT.items():
        if (value := condition.get(key)) is not None:
            yield phrase.format(value) if value else f"no {key}"
    if scale := condition.get("scale"):
        yield "a rating from {} to {}".format(*scale)
    if (confidence := condition.get("confidence")) is not None:
        yield f"{'a' if confidence else 'no'} request for its confidence"
    if layout := condition.get("layout"):
        yield LAYOUTS[layout]
    if edit := condition.get("image"):
        done = [kind.phrase.format(_values(edit[k])) for k, kind in KINDS.items() if edit.get(k)]
        subject = "the second image" if edit.get("apply_to") == "second" else "both images"
        yield f"{subject} {listed(done)}"


def _values(given: Any) -> str:
    """Of a user's function only the name, since its path may tell who they are."""
    values = given if isinstance(given, list) else [given]
    return listed([v.rpartition(":")[2] if isinstance(v, str) else f"{v:g}" for v in values])
