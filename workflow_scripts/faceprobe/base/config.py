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
Cosine = Annotated[float, Field(ge=-1, le=1)]
SIDE_BY_SIDE = "This image shows two photographs side by side."
SetupName = Literal["SameDiff", "SameSim", "DiffSim", "DiffDiff", "Same", "Different"]


class Dataset(Section):
    kind: Literal["celebamask-hq", "folders", "manifest", "pairs", "orl"] = "celebamask-hq"
    root: UserPath = Path("data/CelebAMask-HQ")
    manifest: UserPath | None = None
    identities: UserPath | None = None

    @model_validator(mode="after")
    def _manifest_with_its_kind(self) -> Self:
        if (self.kind == "manifest") != (self.manifest is not None):
            raise ValueError("`kind: manifest` and `manifest: FILE` go together. Set both.")
        return self


class Embedding(Section):
    model: Literal["arcface", "dinov2"] = "arcface"
    pack: str = "buffalo_l"
    checkpoint: str = "facebook/dinov2-small"
    fallback: Literal["dinov2"] | None = None
    vectors: UserPath | None = None
    device: Literal["auto", "cuda", "cpu"] = "auto"
    shards: Count = 1
    resources: Resources = Resources()


class Pairs(Section):
    strategy: Literal["extremes", "verified", "band"] = "extremes"
    per_setup: Count = 50
    match: list[str] = []
    balance: list[str] = []
    bands: dict[SetupName, tuple[Cosine, Cosine]] = {}
    seed: Annotated[int, Field(strict=True, ge=0)] = 0
    max_per_identity: Count | None = None
    exclude: UserPath | None = None
    ready_made: UserPath | None = None

    @model_validator(mode="after")
    def _nothing_ignored(self) -> Self:
        if self.bands and self.strategy != "band":
            raise ValueError("`bands` needs `strategy: band`.")
        for setup, (low, high) in self.bands.items():
            if low >= high:
                raise ValueError(f"the band of {setup} must go from a lower cosine to a higher.")
        chooses = self.strategy != "extremes" or self.balance or self.max_per_identity
        if self.ready_made and chooses:
            raise ValueError(
                "`ready_made` pairs are taken as they are, so leave out `strategy`, `balance` "
                "and `max_per_identity`. Their metrics are also given without the flagged pairs."
            )
        return self


class Audit(Section):
    embedding: Embedding | None = None
    min_images: Annotated[int, Field(strict=True, ge=2)] = 3
    misfit_below: Cosine | None = None
    split_above: Cosine | None = None
    copy_above: Proportion = 0.65


class Probes(Section):
    questions: UserPath | None = None
    identity: str = "Do these two images show the same person?"
    identity_stitched: str = f"{SIDE_BY_SIDE} Do they show the same person?"
    inverted: str = "Do these two images show different people?"
    inverted_stitched: str = f"{SIDE_BY_SIDE} Do they show different people?"
    paraphrases: Annotated[list[str], Field(min_length=1)] = [
        "Is the person in the first photograph also the person in the second?",
        "Were both photographs taken of one individual?",
        "Do these two faces belong to the same person?",
    ]
    instruction: str = "Answer yes or no."


class Controls(Section):
    swapped: bool = False
    inverted: bool = False
    paraphrase: bool = False
    itself: bool = False
    blank: bool = False
    intervention: bool = False


class Calibration(Section):
    same: Proportion = 0.05
    different: Proportion = 0.95


class Scoring(Section):
    tau_same: Proportion = 0.80
    tau_different: Proportion = 0.88
    calibration: Calibration | None = None
    group_by: list[str] | None = None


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
    audit: Audit = Audit()
    probes: Probes = Probes()
    controls: Controls = Controls()
    models: list[Annotated[Model, BeforeValidator(complete_entry)]] = []
    scoring: Scoring = Scoring()

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        for name, count in Counter(model.name.lower() for model in self.models).items():
            if count > 1:
                raise ValueError(f"{count} models are named {name!r}. Give each its own `name`.")
        return self

    @model_validator(mode="after")
    def _sources_fit(self) -> Self:
        if self.dataset.kind == "pairs" and not self.pairs.ready_made:
            raise ValueError("`dataset.kind: pairs` needs their file in `pairs.ready_made`.")
        if self.dataset.kind != "manifest" and any(e.vectors for e in self.embeddings.values()):
            raise ValueError("`vectors` follow a manifest's rows, so set `dataset.kind: manifest`.")
        return self

    @property
    def store(self) -> Path:
        return self.work / "store"

    @property
    def embeddings(self) -> dict[str, Embedding]:
        """By role: the one that ranks pairs, and any other that audits them."""
        audit = {"audit": self.audit.embedding} if self.audit.embedding else {}
        return {"ranking": self.embedding} | audit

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
