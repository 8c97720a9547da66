"""A study's config: its sections put together, the checks between them, and what follows."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ValidationError, model_validator

from faceprobe.config.cluster import Cluster, Editing
from faceprobe.config.conditions import (
    BUILT_IN_CONDITIONS,
    BuiltInCondition,
    Condition,
    built_ins_switched_on,
    conditions_by_name,
    expand_sweeps,
)
from faceprobe.config.data import Audit, Dataset, Embedding, Pairs
from faceprobe.config.edits import Edit
from faceprobe.config.imported import Answered, entry_of
from faceprobe.config.model_entries import catalogue, validated_entry
from faceprobe.config.models import ARGUMENTS, Model
from faceprobe.config.probes import Probes
from faceprobe.config.scoring import Report, Scoring
from faceprobe.config.sections import (
    Name,
    Section,
    UserPath,
    how_to_undo,
)
from faceprobe.core.errors import UserError, suggestion
from faceprobe.core.limits import within


class Study(Section):
    study: Name = "paper"
    """The study's name. Its results go to `results/<study>/`."""
    work: UserPath = Path("work")
    """The folder for environments, downloads and the answer store, which all studies share."""
    cluster: Cluster = Cluster()
    dataset: Dataset = Dataset()
    embedding: Embedding = Embedding()
    pairs: Pairs = Pairs()
    audit: Audit = Audit()
    editing: Editing = Editing()
    probes: Probes = Probes()
    controls: dict[str, bool] = {}
    """A switch for each of the [controls](controls.md)."""
    conditions: dict[Name, Condition] = {}
    """[Other prompts or edited images](conditions.md) for the same pairs, each under a name that
    you choose."""
    models: list[Annotated[Model | Answered, BeforeValidator(validated_entry)]] = []
    """The models to ask. Each is a known name, a Hugging Face id, a folder, or a mapping with the
    keys of [a model](#a-model)."""
    scoring: Scoring = Scoring()
    report: Report = Report()

    @model_validator(mode="after")
    def _require_distinct_model_names(self) -> Self:
        for name, count in Counter(model.name.lower() for model in self.models).items():
            if count > 1:
                raise ValueError(f"{count} models are named {name!r}. Give each its own `name`.")
        return self

    @model_validator(mode="after")
    def _require_valid_conditions(self) -> Self:
        within("conditions", len(self.unswept), "`conditions`, with its sweeps,")
        for built_in in self._built_ins:
            if built_in.condition and built_in.name in self.conditions:
                raise ValueError(
                    f"`controls.{built_in.switch}` is asked as the condition {built_in.name}. Give "
                    "your own another name, or turn that control off for yours to take its place."
                )
        known_names = [*(model.name for model in self.models), *catalogue()]
        known_names += [model.series for model in self.asked if model.series]
        for name, condition in self.conditions.items():
            if unknown := [model for model in condition.skip if model not in known_names]:
                hint = suggestion(unknown[0], known_names)
                raise ValueError(f"the condition {name} skips {unknown[0]!r}: no model. {hint}")
            if self.probes.scale and condition.confidence and not condition.identity:
                raise ValueError(
                    f"the condition {name} asks for a confidence, and `probes.identity` for a "
                    "rating. Give it a yes-or-no `identity` of its own."
                )
            changes = condition.changes.items()
            if all(getattr(self.probes, key, None) == value for key, value in changes):
                raise ValueError(f"the condition {name} has the plain wording. Give it another.")
        return self

    @model_validator(mode="after")
    def _require_attributes_where_needed(self) -> Self:
        """Refuses a control or condition that needs the attribute questions if they are off."""
        dependent_keys = [
            f"controls.{name}" for name in ("blank", "intervention") if self.controls.get(name)
        ]
        dependent_keys += [
            f"conditions.{name}.attributes"
            for name, condition in self.conditions.items()
            if condition.attributes
        ]
        if dependent_keys and not self.probes.attributes:
            raise ValueError(
                f"`{dependent_keys[0]}` needs `probes.attributes`. Turn both on, or both off."
            )
        return self

    @model_validator(mode="after")
    def _require_keys_to_fit_the_dataset(self) -> Self:
        """Refuses, all in one message, the keys that belong to another kind of dataset."""
        dataset = self.dataset
        if dataset.kind == "manifest" and not dataset.manifest:
            raise ValueError("`dataset.kind: manifest` needs its table in `dataset.manifest`.")
        audit_vectors = self.audit.embedding and self.audit.embedding.vectors
        keys = [
            ("dataset.manifest", dataset.manifest, "manifest"),
            ("embedding.vectors", self.embedding.vectors, "manifest"),
            ("audit.embedding.vectors", audit_vectors, "manifest"),
            ("dataset.person_level", dataset.person_level, "folders"),
        ]
        misfits = {key: kind for key, value, kind in keys if value and kind != dataset.kind}
        if misfits:
            named = " and ".join(f"`{key}`" for key in misfits)
            kinds = " or ".join(dict.fromkeys(misfits.values()))
            # These names would go on to label the new dataset and its embedder in the report.
            names = {"dataset.name": dataset.name, "embedding.name": self.embedding.name}
            undone = [*misfits, *(key for key, name in names.items() if name)]
            raise ValueError(
                f"`dataset.kind` is {dataset.kind}, but only the kind {kinds} uses {named}. "
                + how_to_undo([f"{key}: null" for key in undone])
            )
        return self

    @model_validator(mode="after")
    def _require_compatible_sources(self) -> Self:
        if self.dataset.kind == "pairs" and not self.pairs.ready_made:
            raise ValueError("`dataset.kind: pairs` needs their file in `pairs.ready_made`.")
        if self.transplants and self.embedding.vectors:
            raise ValueError(
                "`controls.transplant` embeds edited faces, so it cannot use `vectors`."
            )
        return self

    @property
    def asked(self) -> list[Model]:
        """The models that are asked, as opposed to those whose answers are imported."""
        return [model for model in self.models if isinstance(model, Model)]

    @property
    def looked_inside(self) -> list[str]:
        """The names of the local models whose activations are probed."""
        local = [model.name for model in self.asked if model.look_inside and not model.is_remote]
        return local if self.controls.get("inside") else []

    @property
    def answered(self) -> dict[str, Answered]:
        """The entries of `models` whose answers are imported from a file, by name."""
        return {model.name: model for model in self.models if isinstance(model, Answered)}

    def absent_of(self, responder: str) -> str | None:
        """Returns how to count a pair that this responder did not answer, if the config says."""
        entry = self.answered.get(entry_of(responder))
        return entry.absent if entry and entry.absent else self.scoring.absent

    @property
    def store(self) -> Path:
        return self.work / "store"

    @property
    def stimuli(self) -> Path:
        return self.work / "stimuli"

    @property
    def unpacked(self) -> Path:
        return self.work / "datasets" / "unpacked"

    def takes_as_aligned(self, embedding: Embedding) -> bool:
        """Returns whether ArcFace takes images of 112 x 112 px as already aligned."""
        return bool(self.pairs.format) if embedding.aligned is None else embedding.aligned

    @property
    def _built_ins(self) -> list[BuiltInCondition]:
        """The built-in conditions that `controls` turns on for every model."""
        return built_ins_switched_on(self.controls)

    @property
    def unswept(self) -> dict[str, Condition]:
        """The study's conditions by name, with one for each value of a sweep.

        It has those that `controls` turns on, and none that a single model turns on.
        """
        return conditions_by_name(self._built_ins) | expand_sweeps(self.conditions)

    @property
    def edits(self) -> dict[str, Edit]:
        """The edit of each condition that has one, by the condition's name."""
        return {
            name: condition.image for name, condition in self.unswept.items() if condition.image
        }

    @property
    def transplants(self) -> bool:
        """Tells whether parts of other faces are grafted into the pairs' images."""
        return any(built_in.needs_donors for built_in in self._built_ins)

    @property
    def edits_images(self) -> bool:
        """Tells whether any condition, built in or the user's, shows edited images."""
        if any(built_in.needs_edited_images for built_in in self._built_ins):
            return True
        return bool(self.edits)

    @property
    def needs_outlines(self) -> bool:
        """Tells whether any condition needs the 106 landmarks that outline the parts of a face."""
        return self.transplants or any(edit.needs_outlines for edit in self.edits.values())

    @property
    def stitches(self) -> bool:
        """Tells whether any model is ever shown a pair stitched into one picture."""
        return any(self._stitches_for(model) for model in self.asked)

    def _stitches_for(self, model: Model) -> bool:
        if model.layout == "stitched":
            return True
        conditions = self.conditions_of(model).values()
        return any(condition.layout == "stitched" for condition in conditions)

    @property
    def examples(self) -> list[Path]:
        """The tables of worked examples that the conditions name."""
        return [condition.examples for condition in self.conditions.values() if condition.examples]

    def conditions_of(self, model: Model) -> dict[str, Condition]:
        """Returns the conditions that a model is asked under, by name.

        A condition is left out if it skips the model, or only sets the model's own layout.
        """
        built_in = conditions_by_name(built_ins_switched_on(self.controls, model))
        return {
            name: condition
            for name, condition in (built_in | expand_sweeps(self.conditions)).items()
            if not condition.skips(model) and condition.changes != {"layout": model.layout}
        }

    def without_the_pack(self) -> Self:
        """Returns a copy of the study for when InsightFace's pack cannot be downloaded.

        The copy embeds with DINOv2, and turns off the controls that are dropped with the pack.
        """
        embedding = self.embedding.model_copy(update={"model": "dinov2", "fallback": None})
        controls = dict(self.controls)
        for built_in in BUILT_IN_CONDITIONS:
            if built_in.dropped_without_the_pack:
                controls[built_in.switch] = False
        return self.model_copy(update={"embedding": embedding, "controls": controls})

    @property
    def embeddings(self) -> dict[str, Embedding]:
        """The embeddings by role: `ranking` ranks the pairs, and any `audit` audits them."""
        audit = {"audit": self.audit.embedding} if self.audit.embedding else {}
        return {"ranking": self.embedding} | audit

    @property
    def embedders(self) -> dict[str, Embedding]:
        """The embeddings that are computed, and not read from a file of vectors, by role."""
        return {
            role: embedding for role, embedding in self.embeddings.items() if not embedding.vectors
        }

    def model(self, name: str) -> Model:
        """Returns the study's model of that name, or else the catalogue's."""
        if name in self.answered:
            raise UserError(
                f"{name} cannot be asked: it is the file {self.answered[name].answers}."
            )
        for model in self.asked:
            if model.name == name:
                return model
        return validate({"models": [name]}, "--model").asked[0]


def validate(values: dict[str, Any], source: str) -> Study:
    """Returns the study that the values describe, or raises a UserError with every problem."""
    check_size(values, source)
    try:
        return Study.model_validate(values)
    except ValidationError as error:
        problems = [_describe_problem(problem) for problem in error.errors()]
        raise UserError("\n  ".join([f"In {source}:", *problems])) from None


def _describe_problem(problem: Mapping[str, Any]) -> str:
    """Returns one of pydantic's validation errors as a line for the user."""
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return f"{where}: {problem['ctx']['error']}".removeprefix(": ")
    if problem["input"] is None:
        return f"{where}: it has no value. Give it one, or remove its line."
    may_be_a_secret = {"server", *ARGUMENTS} & set(problem["loc"])
    if may_be_a_secret:
        return f"{where}: {problem['msg']}."
    return f"{where}: {problem['msg']}, but it is {problem['input']!r}."


def check_size(values: object, source: object) -> None:
    """Raises a UserError if a config has too many values, or nests them too deeply.

    YAML's aliases can make a small file stand for billions of values, or for endless ones.
    """
    unvisited = [(values, 0)]
    count = 0
    while unvisited:
        value, depth = unvisited.pop()
        if not isinstance(value, dict | list):
            continue
        children = value.values() if isinstance(value, dict) else value
        count += len(children)
        within("values in a config", count, source)
        within("levels of nesting in a config", depth + 1, source)
        unvisited += [(child, depth + 1) for child in children]
