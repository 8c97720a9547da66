"""Where a study's files go."""

from pathlib import Path

from faceprobe.config.files import named_files
from faceprobe.config.study import Study
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.datasets.layout import image_root

VECTOR_FILES = {"ranking": "embeddings.npy", "audit": "audit_embeddings.npy"}

STAMP_NAME = "[0-9a-f]{16}"
# The records of a study as a whole, under its results.
RECORDS = Path("made_from", "study")
LOCK, LEDGER = RECORDS / "lock", RECORDS / "ledger"
USAGE, USED_IMAGES = RECORDS / "usage", RECORDS / "images.parquet"


class Paths:
    def __init__(self, study: Study) -> None:
        self.results = results = RESULTS_FOLDER / study.study
        self.logs, self.benchmarks = results / "logs", results / "benchmarks"
        self.made_from = results / "made_from"
        self.work = study.work / "studies" / study.study
        self.images = image_root(study)
        self.named_by_the_config = {path.resolve() for path in named_files(study).values()}

        self.manifest, self.left_out = results / "manifest.parquet", results / "left_out.csv"
        self.vectors = {role: results / VECTOR_FILES[role] for role in study.embeddings}
        self.pairs, self.contact_sheet = results / "pairs.parquet", results / "pairs.html"
        self.edits, self.not_edited = results / "edits.parquet", results / "not_edited.csv"
        self.cosines = results / "edited_cosines.parquet"
        self.questions = results / "questions.csv"
        self.models = [model.name for model in study.models]

    def answers(self, model: str) -> Path:
        return self.results / "answers" / f"{model}.parquet"

    def trial(self, model: str) -> Path:
        return self.results / "trial" / f"{model}.json"

    def model_scores(self, model: str) -> Path:
        """Returns the folder of a model's own tables, which only the next step reads."""
        return self.made_from / "model_scores" / model / "tables"

    def own_metrics(self, model: str) -> Path:
        """Returns the file with a digest of the values that the user's metrics gave for a model."""
        return self.model_scores(model).with_name("own_metrics")

    def readouts(self, model: str) -> Path:
        """Returns the file of each pair's held-out scores, which only the next step reads."""
        return self.made_from / "inside" / model / "scores.parquet"

    def scratch(self, run: str) -> Path:
        return self.work / "runs" / run

    def log(self, rule: str, *wildcards: str) -> Path:
        return self.logs / f"{'/'.join([rule, *wildcards])}.log"


def closing_summary(results: Path) -> str:
    """Returns the text that a run ends with once it has scored its study."""
    summary = (results / "tables" / "summary.txt").read_text(encoding="utf-8")
    return f"\n{summary}\nThe results are in {results}."


def shard_name(shard: object, shards: object) -> str:
    return f"{shard}-of-{shards}"
