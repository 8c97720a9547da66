"""A study's config: its schema, its defaults, and how its files combine."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from faceprobe.config.conditions import ALSO_STITCHED, BUILT_IN, FACE_ONLY, Condition, unswept
from faceprobe.config.edits import Edit
from faceprobe.config.imported import Absent, Answered
from faceprobe.config.models import ARGUMENTS, Model, as_an_entry, catalogue, entry_of
from faceprobe.config.probes import Probes
from faceprobe.config.sections import (
    Count,
    Function,
    GpuType,
    Listed,
    Name,
    PathOrName,
    Resources,
    Section,
    UserPath,
)
from faceprobe.core.errors import UserError, suggestion
from faceprobe.core.limits import within

Proportion = Annotated[float, Field(ge=0, le=1)]
Label = Annotated[str, Field(min_length=1, max_length=100)]
Cosine = Annotated[float, Field(ge=-1, le=1)]
AS_THEY_ARE = (
    "`ready_made` pairs are taken as they are, so leave out `strategy`, `balance`, `ordinary` and "
    "`max_per_identity`. Their metrics are also given without the flagged pairs."
)
SetupName = Literal["SameDiff", "SameSim", "DiffSim", "DiffDiff", "Same", "Different"]
Format = Literal[
    "lfw",
    "lfw-kaggle",
    "calfw",
    "cplfw",
    "cfp-fp",
    "cfp-ff",
    "rfw",
    "bfw",
    "label-first",
    "label-last",
    "insightface-bin",
    "deepface",
    "huggingface",
]


class Dataset(Section):
    kind: Literal["celebamask-hq", "folders", "manifest", "pairs", "huggingface", "orl"] = (
        "celebamask-hq"
    )
    """The form that the dataset has. See [Data](data.md)."""
    name: Label | None = None
    """What the methods paragraph and the export call the dataset."""
    root: UserPath = Path("data/CelebAMask-HQ")
    """The dataset's folder. For `huggingface`, a Parquet file or a folder of them."""
    manifest: UserPath | None = None
    """The table of images, for `kind: manifest`."""
    identities: UserPath | None = None
    """The path of CelebA's `identity_CelebA.txt`. For `celebamask-hq`, it is looked for in the root
    unless you set this."""
    person_level: Count | None = None
    """For `kind: folders`: which folder of a path is the person, such as 2 in `train/ann/1.jpg`."""

    @model_validator(mode="after")
    def _manifest_with_its_kind(self) -> Self:
        if (self.kind == "manifest") != (self.manifest is not None):
            raise ValueError("`kind: manifest` and `manifest: FILE` go together. Set both.")
        if self.person_level and self.kind != "folders":
            raise ValueError("`person_level` needs `kind: folders`.")
        return self


class Embedding(Section):
    model: Literal["arcface", "dinov2"] = "arcface"
    """The [embedder](data.md#embedders) that measures how alike two images are."""
    pack: PathOrName = "buffalo_l"
    """InsightFace's pack of models, or a folder with a detector and an ArcFace model."""
    checkpoint: PathOrName = "facebook/dinov2-small"
    """DINOv2's Hugging Face id or folder."""
    fallback: Literal["dinov2"] | None = None
    """The embedder to use if `buffalo_l` cannot be downloaded."""
    vectors: UserPath | None = None
    """A `.npy` file with a row for each row of the manifest, in place of an embedder."""
    name: Label | None = None
    """What the tables, the methods paragraph and the export call the embedder or the vectors."""
    aligned: bool | None = None
    """Whether ArcFace treats images of 112 x 112 px as already aligned. By default it does so only
    if `pairs.format` is set."""
    device: Literal["auto", "cuda", "cpu"] = "auto"
    """Where the embedder runs. With `cpu`, CUDA's libraries are not downloaded."""
    shards: Count = 1
    """The number of jobs to split the images over."""
    resources: Resources = Resources()


class Pairs(Section):
    strategy: Literal["verified", "published", "extremes", "band"] = "verified"
    """[How the setups' pairs are chosen](pairs.md#strategies). `auto` also means `verified`."""
    per_setup: Annotated[Count, Field(le=1_000_000)] = 50
    """The number of pairs in each setup."""
    match: list[str] = []
    """Columns on which a pair's images must agree. `config.yaml` sets the paper's three."""
    balance: list[str] = []
    """Columns whose mix must be the same in every setup. Pairs are matched on them too. `true` uses
    the columns of `match`."""
    equal_groups: bool = False
    """Take equally many pairs from each combination of `balance`, instead of following the
    dataset's own mix."""
    ordinary: Annotated[int, Field(strict=True, ge=0, le=1_000_000)] = 0
    """The number of [ordinary pairs](pairs.md#ordinary-pairs) of each kind. `config.yaml` sets
    500."""
    bands: dict[SetupName, tuple[Cosine, Cosine]] = {}
    """For `band`: the lowest and highest cosine of each setup."""
    skip_flagged: bool = False
    """For `band`: pass over the pairs that the audit flags."""
    spread: bool = False
    """For `band`: spread each setup evenly over its cosines."""
    seed: Annotated[int, Field(strict=True, ge=0)] = 0
    """The random seed for the ordinary pairs, and for the strategies `published` and `band`."""
    max_per_identity: Count | None = None
    """The most pairs, over all setups, that may show one person. A quartet counts as one."""
    exclude: UserPath | None = None
    """A [table of images, pairs or people](pairs.md#excluding-images-and-pairs) to leave out."""
    ready_made: UserPath | None = None
    """[Pairs to take as they are](data.md#ready-made-pairs). None is then chosen or added."""
    format: Format | None = None
    """The [layout](benchmarks.md#layouts) of `ready_made`, if it is a benchmark's list."""

    @property
    def hold_their_images(self) -> bool:
        return self.format in ("insightface-bin", "huggingface")

    @model_validator(mode="before")
    @classmethod
    def _spelled_out(cls, given: Any) -> Any:
        """So that a study laid over config.yaml need not undo what that sets for CelebA."""
        if not isinstance(given, dict):
            return given
        if given.get("strategy") == "auto":
            given = given | {"strategy": "verified"}
        if isinstance(switch := given.get("balance"), str):
            switches = {"yes": True, "on": True, "no": False, "off": False}
            given = given | {"balance": switches.get(switch.lower(), switch)}
        if isinstance(given.get("balance"), bool):
            balanced = given["balance"] and not given.get("ready_made")
            given = given | {"balance": given.get("match", []) if balanced else []}
        return given | {"ordinary": 0} if given.get("ready_made") else given

    @model_validator(mode="after")
    def _nothing_ignored(self) -> Self:
        for key in "bands", "skip_flagged", "spread":
            if getattr(self, key) and self.strategy != "band":
                raise ValueError(f"`{key}` needs `strategy: band`.")
        if self.equal_groups and not self.balance:
            raise ValueError("`equal_groups` needs the columns in `balance`.")
        if self.format and not self.ready_made:
            raise ValueError("`format` is that of the list in `ready_made`. Name one.")
        for setup, (low, high) in self.bands.items():
            if low >= high:
                raise ValueError(f"the band of {setup} must go from a lower cosine to a higher.")
        chooses = self.strategy in ("published", "band") or self.balance or self.max_per_identity
        if self.ready_made and chooses:
            raise ValueError(AS_THEY_ARE)
        return self


class Audit(Section):
    embedding: Embedding | None = None
    """Another embedder to audit by, with the keys and defaults of `embedding`."""
    min_images: Annotated[int, Field(strict=True, ge=2)] = 3
    """An identity with fewer images than this is flagged `few_images`."""
    misfit_below: Cosine | None = None
    """[The audit](pairs.md#the-audit) flags an image whose cosine to its person's other images is
    below this. The default for ArcFace is 0.35."""
    split_above: Cosine | None = None
    """The audit flags two identities as one person if their cosine is above this. The default for
    ArcFace is 0.45."""
    merged_below: Cosine | None = None
    """The audit flags a pair as two people under one label if it parts that label's images into
    two groups whose mean cosine is below this. The default for ArcFace is 0.25."""
    copy_above: Proportion = 0.65
    """The correlation of fine detail above which two files are one photograph."""
    check_labels: bool = True
    """Stop where [the labels and the faces do not go together](pairs.md#the-audit) at all."""


class EditingResources(Resources):
    cpus: Count = 4
    """The CPU cores for each job, which uses no more than 4."""
    memory_gb: Count = 2
    """The main memory for each job."""


class Editing(Section):
    shards: Count = 1
    """How many jobs to split the edits and the transplants over. They need no GPU."""
    resources: EditingResources = EditingResources()

    @property
    def device(self) -> str:
        return "cpu"


class Calibration(Section):
    same: Proportion = 0.05
    """τ_s becomes this quantile of agreement among pairs of one person."""
    different: Proportion = 0.95
    """τ_d becomes this quantile of agreement among pairs of two people."""


class Scoring(Section):
    tau_same: Proportion = 0.80
    """The paper's τ_s. "Same" is coherent at this agreement or more."""
    tau_different: Proportion = 0.88
    """The paper's τ_d. "Different" is coherent at this agreement or less."""
    calibration: Calibration | None = None
    """Set this to get [calibrated coherence](metrics.md#is-coherence-above-chance). `{}` uses the
    two defaults below."""
    group_by: list[str] | None = None
    """Columns of the manifest or the pairs to give results by, in place of the matched ones."""
    readings: UserPath | None = None
    """A table that says [how to read unclear answers](reading.md#settling-unclear-answers)."""
    absent: Absent | None = None
    """How to count a pair that [has no answer](sharing.md#absent-answers). If only a few pairs have
    none, the default is `wrong`."""
    metrics: Annotated[list[Function], Listed] = []
    """[Your own metrics](extending.md#a-metric-of-your-own), each as `FILE:FUNCTION`."""


class Report(Section):
    faces: bool = True
    """`false` leaves every face out of the report, its figures and the contact sheet."""


class Cluster(Section):
    account: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    """The SLURM account to charge."""
    partition: str | None = None
    """The SLURM partition to submit to."""
    gpu_type: GpuType | None = None
    """SLURM's name for a kind of GPU, such as `a100-80gb`."""
    cuda: Literal[12, 13] = 13
    """The version of CUDA to install for. Use 12 with
    [drivers before 580](cluster.md#what-a-node-needs)."""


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
    models: list[Annotated[Model | Answered, BeforeValidator(as_an_entry)]] = []
    """The models to ask. Each is a known name, a Hugging Face id, a folder, or a mapping with the
    keys of [a model](#a-model)."""
    scoring: Scoring = Scoring()
    report: Report = Report()

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        for name, count in Counter(model.name.lower() for model in self.models).items():
            if count > 1:
                raise ValueError(f"{count} models are named {name!r}. Give each its own `name`.")
        return self

    @model_validator(mode="after")
    def _conditions_fit(self) -> Self:
        within("conditions", len(self.unswept), "`conditions`, with its sweeps,")
        if self.controls.get(FACE_ONLY) and FACE_ONLY in self.conditions:
            raise ValueError(
                f"`controls.{FACE_ONLY}` is asked as the condition {FACE_ONLY}. Give your own "
                "another name, or turn that control off for yours to take its place."
            )
        known = [*(model.name for model in self.models), *catalogue()]
        known += [model.series for model in self.asked if model.series]
        for name, condition in self.conditions.items():
            if unknown := [model for model in condition.skip if model not in known]:
                hint = suggestion(unknown[0], known)
                raise ValueError(f"the condition {name} skips {unknown[0]!r}: no model. {hint}")
            if self.probes.scale and condition.confidence and not condition.identity:
                raise ValueError(
                    f"the condition {name} asks for a confidence, and `probes.identity` for a "
                    "rating. Give it a yes-or-no `identity` of its own."
                )
            if all(getattr(self.probes, k, None) == v for k, v in condition.changes.items()):
                raise ValueError(f"the condition {name} has the plain wording. Give it another.")
        return self

    @model_validator(mode="after")
    def _nothing_needs_attributes(self) -> Self:
        needing = [f"controls.{n}" for n in ("blank", "intervention") if self.controls.get(n)]
        needing += [
            f"conditions.{n}.attributes" for n, c in self.conditions.items() if c.attributes
        ]
        if needing and not self.probes.attributes:
            raise ValueError(
                f"`{needing[0]}` needs `probes.attributes`. Turn both on, or both off."
            )
        return self

    @model_validator(mode="after")
    def _sources_fit(self) -> Self:
        if self.dataset.kind == "pairs" and not self.pairs.ready_made:
            raise ValueError("`dataset.kind: pairs` needs their file in `pairs.ready_made`.")
        if self.transplants and self.embedding.vectors:
            raise ValueError(
                "`controls.transplant` embeds edited faces, so it cannot use `vectors`."
            )
        if self.dataset.kind != "manifest" and any(e.vectors for e in self.embeddings.values()):
            raise ValueError("`vectors` follow a manifest's rows, so set `dataset.kind: manifest`.")
        return self

    @property
    def asked(self) -> list[Model]:
        return [each for each in self.models if isinstance(each, Model)]

    @property
    def looked_inside(self) -> list[str]:
        local = [each.name for each in self.asked if each.look_inside and not each.server]
        return local if self.controls.get("inside") else []

    @property
    def answered(self) -> dict[str, Answered]:
        return {each.name: each for each in self.models if isinstance(each, Answered)}

    def absent_of(self, responder: str) -> str | None:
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
        return bool(self.pairs.format) if embedding.aligned is None else embedding.aligned

    @property
    def unswept(self) -> dict[str, Condition]:
        built_in = {FACE_ONLY: BUILT_IN[FACE_ONLY]} if self.controls.get(FACE_ONLY) else {}
        return built_in | dict(unswept(self.conditions))

    @property
    def edits(self) -> dict[str, Edit]:
        return {name: each.image for name, each in self.unswept.items() if each.image}

    @property
    def transplants(self) -> bool:
        return self.controls.get("transplant", False)

    @property
    def edits_images(self) -> bool:
        return bool(self.edits) or self.transplants

    @property
    def needs_outlines(self) -> bool:
        return self.transplants or any(edit.needs_outlines for edit in self.edits.values())

    @property
    def stitches(self) -> bool:
        conditions = (each for model in self.asked for each in self.conditions_of(model).values())
        return "stitched" in [*(m.layout for m in self.asked), *(c.layout for c in conditions)]

    @property
    def examples(self) -> list[Path]:
        return [each.examples for each in self.conditions.values() if each.examples]

    def conditions_of(self, model: Model) -> dict[str, Condition]:
        """Without one that only names the layout that the model has anyway."""
        own = {ALSO_STITCHED: BUILT_IN[ALSO_STITCHED]} if model.also_stitched else {}
        return {
            name: each
            for name, each in (own | self.unswept).items()
            if not each.skips(model) and each.changes != {"layout": model.layout}
        }

    def without_the_pack(self) -> Self:
        """With its fallback. `face_only` would need the pack's landmarks."""
        embedding = self.embedding.model_copy(update={"model": "dinov2", "fallback": None})
        controls = self.controls | {FACE_ONLY: False}
        return self.model_copy(update={"embedding": embedding, "controls": controls})

    @property
    def embeddings(self) -> dict[str, Embedding]:
        """By role: the one that ranks pairs, and any other that audits them."""
        audit = {"audit": self.audit.embedding} if self.audit.embedding else {}
        return {"ranking": self.embedding} | audit

    @property
    def embedders(self) -> dict[str, Embedding]:
        """Those of the embeddings that are computed, and not given as vectors."""
        return {role: each for role, each in self.embeddings.items() if not each.vectors}

    def model(self, name: str) -> Model:
        """The study's model of that name, or else the catalogue's."""
        if name in self.answered:
            raise UserError(
                f"{name} cannot be asked: it is the file {self.answered[name].answers}."
            )
        for model in self.asked:
            if model.name == name:
                return model
        return validate({"models": [name]}, "--model").asked[0]


def validate(values: dict[str, Any], source: str) -> Study:
    check_size(values, source)
    try:
        return Study.model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            where = ".".join(map(str, problem["loc"])) or "top level"
            if problem["type"] == "value_error":
                problems.append(f"{where}: {problem['ctx']['error']}")
            elif problem["input"] is None:
                problems.append(f"{where}: it has no value. Give it one, or remove its line.")
            elif {"server", *ARGUMENTS} & {*problem["loc"]}:  # What was given may be a key.
                problems.append(f"{where}: {problem['msg']}.")
            else:
                problems.append(f"{where}: {problem['msg']}, but it is {problem['input']!r}.")
        raise UserError("\n  ".join([f"In {source}:", *problems])) from None


def check_size(values: object, source: object) -> None:
    """YAML's aliases can make a small file stand for billions of values, or for endless ones."""
    waiting, count = [(values, 0)], 0
    while waiting:
        value, depth = waiting.pop()
        inner = value.values() if isinstance(value, dict) else value
        if isinstance(value, dict | list) and isinstance(inner, Collection):
            count += len(inner)
            within("values in a config", count, source)
            within("levels of nesting in a config", depth + 1, source)
            waiting += [(each, depth + 1) for each in inner]
