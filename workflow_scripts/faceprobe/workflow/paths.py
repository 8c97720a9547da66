"""Where a study's files go, and which step makes each."""

import re
from collections.abc import Iterable
from pathlib import Path

from faceprobe.config.files import named_files
from faceprobe.config.study import Study
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.datasets.layout import image_root
from faceprobe.tables.schemas import RESULTS

VECTOR_FILES = {"ranking": "embeddings.npy", "audit": "audit_embeddings.npy"}

STAMP_NAME = "[0-9a-f]{16}"
# The records of a study as a whole, under its results.
RECORDS = Path("made_from", "study")
LOCK, LEDGER = RECORDS / "lock", RECORDS / "ledger"
USAGE, USED_IMAGES = RECORDS / "usage", RECORDS / "images.parquet"

# By step, its files under the results. Which tables and figures a study has depends on its data.
MADE_BY = {
    "vectors": r"manifest\.parquet|left_out\.csv|(audit_)?embeddings\.npy",
    "pairs": r"pairs\.parquet",
    "edits": r"edits\.parquet|not_edited\.csv",
    "cosines": r"edited_cosines\.parquet",
    "scores": (
        rf"({'|'.join(RESULTS)}|questions)\.csv|(provenance|scorecard)\.json"
        r"|tables/\w+\.(md|csv|tex|txt)"
    ),
    "report": r"report\.html|methods\.(txt|tex)|figures/\w+\.(png|pdf|tex)",
    "contact_sheet": r"pairs\.html",
}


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
        """A folder of tables that only the next step reads."""
        return self.made_from / "model_scores" / model / "tables"

    def own_metrics(self, model: str) -> Path:
        """A digest of the values that the user's own metrics gave for the model's pairs."""
        return self.model_scores(model).with_name("own_metrics")

    def readouts(self, model: str) -> Path:
        """Each pair's held-out scores, which only the next step reads."""
        return self.made_from / "inside" / model / "scores.parquet"

    def scratch(self, run: str) -> Path:
        return self.work / "runs" / run

    def log(self, rule: str, *wildcards: str) -> Path:
        return self.logs / f"{'/'.join([rule, *wildcards])}.log"

    def patterns(self) -> dict[str, str]:
        """MADE_BY, with the files of this study's models."""
        patterns = dict(MADE_BY)
        for model in self.models:
            patterns[f"answers/{model}"] = re.escape(f"answers/{model}.parquet")
            patterns[f"trial/{model}"] = re.escape(f"trial/{model}.json")
        return patterns

    def step_that_makes(self, file: str) -> str | None:
        """`file` is a path under the results."""
        matching = (step for step, each in self.patterns().items() if re.fullmatch(each, file))
        return next(matching, None)


def job_files(extension: str, models: Iterable[str]) -> str:
    """Returns the pattern of the rules' logs or benchmarks, as paths from their folder."""
    model = "|".join(map(re.escape, models)) or "/"
    by_key = "rehearse|trial|gather_answers|import_answers|score_model|read_out"
    names = (
        "fetch|fetch_landmarks|gather_(vectors|edits|cosines)|embed_edits|pairs|check_pairs",
        "trial|score|partial|report|contact_sheet|demo|fetch_embedder/(ranking|audit)",
        r"(ask/[^/]+|embed/ranking|embed/audit|edit)/\d+-of-\d+",
        f"({by_key})/[^/]+/{STAMP_NAME}",
        "list_missing/(vectors|edits|cosines)",
        f"(fetch_model|fetch_for_looking|look|list_missing/(answers|inside|trial))/({model})",
        r"result/.+\.(parquet|npy|csv|json|md|tex|txt|html|png|pdf)",
    )
    return rf"({'|'.join(names)})\.{extension}"


def ending(results: Path) -> str:
    """What a run that has scored its study ends with."""
    summary = (results / "tables" / "summary.txt").read_text(encoding="utf-8")
    return f"\n{summary}\nThe results are in {results}."


def shard_name(shard: object, shards: object) -> str:
    return f"{shard}-of-{shards}"
