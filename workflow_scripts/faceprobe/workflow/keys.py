"""A study's steps, each with a key that digests all that its results can depend on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.contents import content_digest
from faceprobe.core.digests import digest, source_digest
from faceprobe.datasets.layout import image_root
from faceprobe.embedding.packs import pack_digest
from faceprobe.environments.pinned import embedding_environment, model_environment
from faceprobe.inference.finetunes import of_model_offline
from faceprobe.inside.models import for_hooks
from faceprobe.stages.embedding import Images, known_weights
from faceprobe.stages.user_functions import sampled_edits
from faceprobe.workflow.settings import plain_values, settings_of

Contents = dict[str, str | None]  # Digests, by what they are of. None if it is not yet known.


@dataclass(frozen=True)
class Step:
    name: str  # Its kind, and for one of a model also that model's name: answers/Molmo-7B-O.
    after: list[str]  # The steps whose files it reads.
    contents: Contents
    key: str


def graph(study: Study) -> dict[str, list[str]]:
    """Each step with those whose files it reads, which come before it."""
    checks = ["checks"] if study.scoring.group_by or study.examples or study.stitches else []
    edits = ["edits"] if study.edits_images else []
    cosines = ["cosines"] if edits and not study.embedding.vectors else []
    steps = {"vectors": [], "pairs": ["vectors"]}
    steps |= {name: ["vectors", "pairs"] for name in checks + edits}
    steps |= {name: ["vectors", "pairs", "edits"] for name in cosines}
    for name in (model.name for model in study.models):
        if name in study.answered:
            steps[f"answers/{name}"] = ["pairs"]
        else:
            steps |= {f"rehearsal/{name}": [], f"trial/{name}": []}
            steps[f"answers/{name}"] = ["pairs", *edits]
        inside = [f"inside/{name}"] if name in study.looked_inside else []
        steps |= {step: ["pairs", *edits] for step in inside}
        sizes = cosines if study.transplants else []
        steps[f"model_scores/{name}"] = ["vectors", "pairs", *sizes, f"answers/{name}", *inside]
    model_scores = [f"model_scores/{model.name}" for model in study.models]
    return steps | {
        "scores": [*checks, *edits, *cosines, *model_scores],
        "report": ["scores"],
        "contact_sheet": ["pairs", *edits],
    }


def keyed_steps(study: Study, images: Images, data: Mapping[str, object]) -> dict[str, Step]:
    """`data` has, by the kind of step, what else it is made from, such as the dataset."""
    steps: dict[str, Step] = {}
    for name, after in graph(study).items():
        contents = contents_of(name, settings_of(name, study), images)
        earlier = [steps[each].key for each in after]
        key = digest(contents, data.get(name), data.get(kind_of(name)), earlier)
        steps[name] = Step(name, after, contents, key[:16])
    return steps


def contents_of(step: str, settings: Study, images: Images) -> Contents:
    """From the settings that the step is handed, and from whatever those name."""

    @cache
    def named(path: Path) -> object:
        return [path.name, content_digest(path, settings.work)] if path.is_file() else None

    contents: Contents = {
        "faceprobe's source": source_digest(),
        "a file that the config names": digest(plain_values(settings, named)),
    }
    kind = kind_of(step)
    if kind in ("vectors", "cosines"):
        contents |= _embedders(settings)
    elif kind == "edits":
        contents |= _edits(settings, images)
    elif kind in ("rehearsal", "trial", "answers") and settings.asked:
        contents |= _model(settings.asked[0], settings)
    elif kind == "inside":
        contents |= _model(for_hooks(settings.asked[0]), settings)
    return contents


def kind_of(step: str) -> str:
    return step.partition("/")[0]


def weights_label(role: str) -> str:
    return f"the {role} embedder's weights"


def _embedders(study: Study) -> Contents:
    contents: Contents = {}
    for role, settings in study.embeddings.items():
        if settings.vectors:
            contents[weights_label(role)] = content_digest(settings.vectors, study.work)
            continue
        weights = known_weights(settings, study.work)
        pins = embedding_environment(settings, settings.model, study).pins()
        contents[weights_label(role)] = weights.digest if weights else None
        contents[f"the {role} embedder's environment"] = digest(pins)
    return contents


def _edits(study: Study, images: Images) -> Contents:
    contents: Contents = {}
    if study.needs_outlines:
        contents["the embedder's pack"] = pack_digest(study.embedding.pack, study.work)
    for name, edit in sampled_edits(study, image_root(study), images).items():
        if edit.custom:
            contents[f"what the edit of {name} returns"] = edit.custom.returns
    return contents


def _model(model: Model, study: Study) -> Contents:
    found = of_model_offline(model, study.work)
    return {
        "the checkpoint": found.revision if found else None,
        "the adapter or the processor": digest(found.parts) if found else None,
        "the model's environment": digest(model_environment(model, study).pins()),
    }
