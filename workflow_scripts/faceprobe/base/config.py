"""A study's config: its schema, its defaults, and how its files combine."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from faceprobe.base.errors import UserError
from faceprobe.base.locations import WORKFLOW
from faceprobe.base.models import Model, complete_entry, merged
from faceprobe.base.settings import Count, Name, Resources, Section

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Proportion = Annotated[float, Field(ge=0, le=1)]


class Dataset(Section):
    kind: Literal["celebamask-hq", "folders", "orl"] = "celebamask-hq"
    root: UserPath = Path("data/CelebAMask-HQ")
    identities: UserPath | None = None


class Embedding(Section):
    model: Literal["arcface", "dinov2"] = "arcface"
    pack: str = "buffalo_l"
    checkpoint: str = "facebook/dinov2-small"
    fallback: Literal["dinov2"] | None = None
    device: Literal["auto", "cuda", "cpu"] = "auto"
    shards: Count = 1
    resources: Resources = Resources()


class Pairs(Section):
    strategy: Literal["extremes"] = "extremes"
    per_setup: Count = 50
    match: list[str] = []


class Probes(Section):
    questions: UserPath | None = None
    identity: str = "Do these two images show the same person?"
    identity_stitched: str = (
        "This image shows two photographs side by side. Do they show the same person?"
    )
    instruction: str = "Answer yes or no."


class Scoring(Section):
    tau_same: Proportion = 0.80
    tau_different: Proportion = 0.88


class Cluster(Section):
    account: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    partition: str | None = None
    gpu_type: str | None = None


class Study(Section):
    study: Name = "paper"
    work: UserPath = Path("work")
    cluster: Cluster = Cluster()
    dataset: Dataset = Dataset()
    embedding: Embedding = Embedding()
    pairs: Pairs = Pairs()
    probes: Probes = Probes()
    models: list[Annotated[Model, BeforeValidator(complete_entry)]] = []
    scoring: Scoring = Scoring()

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        for name, count in Counter(model.name.lower() for model in self.models).items():
            if count > 1:
                raise ValueError(f"{count} models are named {name!r}. Give each its own `name`.")
        return self

    def model(self, name: str) -> Model:
        """The study's model of that name, or else the catalogue's."""
        for model in self.models:
            if model.name == name:
                return model
        return validate({"models": [name]}, "--model").models[0]


def validate(values: dict[str, Any], source: str) -> Study:
    try:
        return Study.model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            where = ".".join(map(str, problem["loc"])) or "top level"
            if problem["type"] == "value_error":
                problems.append(f"{where}: {problem['ctx']['error']}")
            else:
                problems.append(f"{where}: {problem['msg']}, but it is {problem['input']!r}.")
        raise UserError("\n  ".join([f"In {source}:", *problems])) from error


def base_configfile() -> Path:
    """The file that every overlay applies to: this folder's config.yaml, or the paper's."""
    return Path("config.yaml") if Path("config.yaml").exists() else WORKFLOW / "config.yaml"


def load_study(overlays: Sequence[Path]) -> Study:
    """The study that `snakemake --configfile OVERLAYS` would run."""
    paths = [base_configfile(), *overlays]
    values: dict[str, Any] = {}
    for path in paths:
        try:
            content = yaml.safe_load(path.read_bytes())
        except (OSError, yaml.YAMLError) as error:
            raise UserError(f"Cannot read the config {path}: {error}") from error
        if not isinstance(content, dict):
            raise UserError(f"{path} must hold `key: value` lines, as config.yaml does.")
        values = merged(values, content)
    return validate(values, " + ".join(map(str, paths)))
