"""The names in a config or a table, as a paper would put them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from faceprobe.config.conditions import BUILT_IN
from faceprobe.config.edits import KINDS
from faceprobe.report.tables.cells import listed

DATASETS = {"celebamask-hq": "CelebAMask-HQ", "orl": "the ORL Database of Faces"}
# By `pairs.format`. A layout shows whose list it probably is, and no more.
BENCHMARKS = {
    name: f"a list in the layout of {name.removesuffix('-kaggle').upper()}"
    for name in ("lfw", "lfw-kaggle", "calfw", "cplfw", "cfp-fp", "cfp-ff", "rfw", "bfw")
}
STRATEGIES = {
    "published": "at random around the paper's mean cosine similarity for each setup",
    "extremes": "at the extremes of cosine similarity",
    "verified": "at the extremes of cosine similarity among those that no check flagged",
    "band": "at random from a range of cosine similarity for each setup",
}
CHECKED_FOR = {
    "copy": "copies of a photograph",
    "misfit": "misfiled images",
    "split_identity": "one person under two labels",
    "merged_identity": "two people under one label",
    "few_images": "labels with few images",
    "several_faces": "images with several faces",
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


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def spaced(name: str) -> str:
    return name.replace("_", " ")


def of_a_group(column: str, group: str) -> str:
    """Names a group by its column and value. CelebA's 1 and 0 give "male" and "not male"."""
    label = spaced(column)
    return {"1": label, "0": f"not {label}"}.get(group, f"{label} {group}")


def of_checks(names: Iterable[str]) -> str:
    return listed([CHECKED_FOR[name] for name in names])


def of_columns(names: Iterable[str]) -> str:
    return listed([COLUMNS.get(name.lower(), spaced(name)) for name in names])


def of_conditions(names: Iterable[str], settings: Mapping[str, dict[str, Any]]) -> list[str]:
    """Returns a phrase for each condition, with one for a whole sweep."""
    stems = dict.fromkeys(name.partition(":")[0] for name in names)
    return [of_a_condition(stem, settings) for stem in stems]


def of_a_condition(name: str, settings: Mapping[str, dict[str, Any]]) -> str:
    """Describes a condition in words that complete "we asked again with".

    A name such as blurred:2 is one level of a sweep. Answers from elsewhere bring no settings, so
    their condition is only named.
    """
    stem, _, level = name.partition(":")
    condition = settings.get(stem)
    if not condition and stem in BUILT_IN:
        condition = BUILT_IN[stem].model_dump()
    if not condition:
        at_level = f" at level {level}" if level else ""
        return f'the condition "{spaced(stem)}"{at_level}'
    edit = condition.get("image")
    if level and edit:
        swept = (key for key, value in edit.items() if isinstance(value, list) and key != "hide")
        condition = condition | {"image": edit | dict.fromkeys(swept, level)}
    return listed(list(_changes(condition)))


def _changes(condition: dict[str, Any]) -> Iterator[str]:
    """Yields a phrase for each thing that a condition changes in the prompt or the images."""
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
        done = [
            kind.phrase.format(_values(edit[key])) for key, kind in KINDS.items() if edit.get(key)
        ]
        subject = "the second image" if edit.get("apply_to") == "second" else "both images"
        yield f"{subject} {listed(done)}"


def _values(setting: Any) -> str:
    """Lists an edit's values. A user's function loses its path, which may tell who they are."""
    values = setting if isinstance(setting, list) else [setting]
    return listed(
        [value.rpartition(":")[2] if isinstance(value, str) else f"{value:g}" for value in values]
    )
