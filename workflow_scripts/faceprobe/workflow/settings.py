"""The settings that each step is handed. Its key covers them, and it can read no others."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from faceprobe.config.conditions import ALSO_STITCHED, BUILT_IN, FACE_ONLY, Condition
from faceprobe.config.models import Model, Server
from faceprobe.config.study import Study

Section = TypeVar("Section", bound=BaseModel)

# These say where and how a job runs, and never what it finds. No key covers them.
HOW_IT_RUNS = {"work", "cluster", "resources", "shards", "stop_if_unreadable", "rehearse"}

IMAGE_ROOT = ("dataset.kind", "dataset.root", "pairs.format")
ASKING = ("models", "probes", "controls", "conditions", *IMAGE_ROOT)
SHOWING = ("study", "report", "pairs.exclude", "conditions", "controls", *IMAGE_ROOT)
SETTINGS: dict[str, Collection[str]] = {
    "vectors": ("embedding", "audit.embedding", *IMAGE_ROOT),
    "pairs": ("pairs", "audit", "embedding.name", *IMAGE_ROOT),
    "checks": ("scoring.group_by", "conditions"),
    "edits": (
        *("conditions", "controls", "embedding", "audit", "editing"),
        *("pairs.seed", "pairs.exclude", *IMAGE_ROOT),
    ),
    "cosines": ("conditions", "controls", "embedding", "audit.embedding", "pairs.format"),
    "rehearsal": ASKING,
    "trial": ASKING,
    "answers": ASKING,
    "inside": ASKING,
    "model_scores": (
        "models",
        "probes.questions",
        "probes.question_count",
        "probes.attributes",
        "scoring",
    ),
    "scores": list(Study.model_fields),  # Its provenance records them all.
    "report": ("probes", *SHOWING),
    "contact_sheet": SHOWING,
}


def settings_of(step: str, study: Study) -> Study:
    """Reading any other setting from it raises an AttributeError."""
    kind, _, model = step.partition("/")
    if kind == "answers" and model in study.answered:
        return _only(_for_model(model, study), ["models", "work"])
    if kind == "model_scores":
        imported = [study.answered[model]] if model in study.answered else []
        study = study.model_copy(update={"models": imported})
    elif model:
        study = _for_model(model, study)
    elif kind == "checks" and study.stitches:  # Whichever models do so.
        stitched = {ALSO_STITCHED: BUILT_IN[ALSO_STITCHED]}
        study = study.model_copy(update={"conditions": study.conditions | stitched})
    elif kind in ("edits", "cosines", "report", "contact_sheet"):
        study = _for_edits(study)
    return _only(study, [*SETTINGS[kind], "work", "cluster"])


def plain_values(value: Any, of_path: Callable[[Path], object]) -> Any:
    """As JSON values for a key, and so without how a job runs."""
    match value:
        case Path():
            return of_path(value)
        case Server():
            return [*value.identity, value.may_blur]
        case BaseModel():
            return [[k, plain_values(v, of_path)] for k, v in value if k not in HOW_IT_RUNS]
        case dict():  # In its order, which is that of the tables' rows.
            return [[name, plain_values(each, of_path)] for name, each in value.items()]
        case list():
            return [plain_values(each, of_path) for each in value]
    return value


def _for_model(name: str, study: Study) -> Study:
    models = [each for each in study.models if each.name == name]
    conditions = {
        key: each.model_copy(update={"skip": []})
        for key, each in study.conditions.items()
        if not any(each.skips(model) for model in models if isinstance(model, Model))
    }
    return study.model_copy(update={"models": models, "conditions": conditions})


def _for_edits(study: Study) -> Study:
    edits = {name: Condition(image=c.image) for name, c in study.conditions.items() if c.image}
    controls = {name: study.controls.get(name, False) for name in (FACE_ONLY, "transplant")}
    return study.model_copy(update={"conditions": edits, "controls": controls})


def _only(section: Section, keys: Collection[str]) -> Section:
    """A key such as `pairs.seed` keeps one field of an inner section."""
    part = section.model_copy()
    for name, value in section:
        if name in keys:
            continue
        inner = [key.removeprefix(f"{name}.") for key in keys if key.startswith(f"{name}.")]
        if inner:
            vars(part)[name] = _only(value, inner)
        else:
            del vars(part)[name]
    return part
