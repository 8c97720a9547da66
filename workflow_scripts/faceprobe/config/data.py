"""The config's sections on the data: the dataset, its embedding, the pairs and their audit."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from faceprobe.config.cluster import Resources
from faceprobe.config.sections import (
    Count,
    PathOrName,
    Proportion,
    Section,
    UserPath,
    how_to_undo,
)

Label = Annotated[str, Field(min_length=1, max_length=100)]
Cosine = Annotated[float, Field(ge=-1, le=1)]
# These keys of `pairs` say how pairs are chosen, which ready-made pairs are not.
KEYS_THAT_CHOOSE = (
    *("strategy", "balance", "equal_groups", "ordinary"),
    *("bands", "skip_flagged", "spread", "max_per_identity"),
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
    """[Pairs to take as they are](data.md#ready-made-pairs). None is then chosen or added, so
    the keys above that choose pairs have no effect."""
    format: Format | None = None
    """The [layout](benchmarks.md#layouts) of `ready_made`, if it is a benchmark's list."""

    @property
    def hold_their_images(self) -> bool:
        """Tells whether the ready-made pairs hold the images themselves, and not their paths."""
        return self.format in ("insightface-bin", "huggingface")

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthands(cls, values: Any) -> Any:
        """Replaces `strategy: auto`, `bands: null` and a yes-or-no `balance` by what they mean.

        Ready-made pairs drop the keys that choose pairs, so that a config file which names them
        need not undo what an earlier file sets.
        """
        if not isinstance(values, dict):
            return values
        if values.get("ready_made"):
            return {key: value for key, value in values.items() if key not in KEYS_THAT_CHOOSE}
        values = dict(values)
        if values.get("strategy") == "auto":
            values["strategy"] = "verified"
        if values.get("bands") is None:  # `{}` would be merged into an earlier file's bands.
            values.pop("bands", None)
        balance = values.get("balance")
        if isinstance(balance, str):
            switches = {"yes": True, "on": True, "no": False, "off": False}
            balance = switches.get(balance.lower(), balance)
        if isinstance(balance, bool):
            values["balance"] = values.get("match", []) if balance else []
        return values

    @model_validator(mode="after")
    def _refuse_ignored_keys(self) -> Self:
        """Refuses a key that the other keys would leave without effect, and an empty band."""
        off = {"bands": "null", "skip_flagged": "false", "spread": "false"}
        undoings = [f"{key}: {value}" for key, value in off.items() if getattr(self, key)]
        if undoings and self.strategy != "band":
            raise ValueError(
                f"`strategy` is {self.strategy}, but there are settings that only "
                f"`strategy: band` uses. {how_to_undo(undoings)}"
            )
        if self.equal_groups and not self.balance:
            raise ValueError(
                "`equal_groups` needs the columns in `balance`, and there are none. "
                + how_to_undo(["equal_groups: false"])
            )
        if self.format and not self.ready_made:
            raise ValueError(
                "`format` is that of the list in `ready_made`, and none is named. "
                + how_to_undo(["format: null"])
            )
        for setup, (low, high) in self.bands.items():
            if low >= high:
                raise ValueError(f"the band of {setup} must go from a lower cosine to a higher.")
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
