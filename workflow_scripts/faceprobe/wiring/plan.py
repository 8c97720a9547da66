"""A study as the rules see it: where its files go, and a digest of what each step depends on.

A digest takes in those of the steps before it. Snakemake does not look at a step whose output has
been deleted, so a change there would otherwise leave the later results standing.
"""

import shlex
import sys
from itertools import chain
from pathlib import Path

import yaml

from faceprobe.base.atomic import write_bytes
from faceprobe.base.checkpoints import local_folder, request_digest
from faceprobe.base.config import Embedding, Study
from faceprobe.base.digests import digest, file_digest, stat_digest
from faceprobe.base.errors import UserError
from faceprobe.base.models import Model
from faceprobe.base.progress import say
from faceprobe.datasets.layout import image_root, require_files, user_files
from faceprobe.embedding.packs import OFFICIAL, user_pack
from faceprobe.probes.questions import questions_file
from faceprobe.wiring.engines import with_engine
from faceprobe.wiring.environments import embedding_environment, model_environment
from faceprobe.wiring.sources import source_digest

# Keys that decide how a job runs, and never what it finds.
HOW_IT_RUNS = {"resources", "shards", "stop_if_unreadable", "rehearse"}
TRIAL_MINUTES = 20


class Plan:
    def __init__(self, study: Study) -> None:
        if not study.models:
            raise UserError("The config lists no `models`. Add one, such as smolvlm-256m.")
        require_files(study)
        models = [with_engine(model, study.work) for model in study.models]
        self.study = study = study.model_copy(update={"models": models})
        self.models = {model.name: model for model in study.models}
        self.results = Path("results") / study.study
        self.logs = self.results / "logs"
        self.scratch = study.work / "studies" / study.study
        self.pairs = self.results / "pairs.parquet"
        self.pairs_stamp = self.scratch / "pairs.digest"
        self.images = image_root(study)
        self.downloads = [self.images / ".ready"] if study.dataset.kind == "orl" else []

        # Jobs read the config as it was at launch, whatever is edited while they wait in the queue.
        self.frozen_config = self.scratch / "config.yaml"
        self.faceprobe = shlex.join([sys.executable, "-P", "-m", "faceprobe"])
        self.configfile = shlex.join(["--configfile", str(self.frozen_config)])

        # By role, the embeddings to compute. The others are given as vectors.
        self.embedders = {role: e for role, e in study.embeddings.items() if not e.vectors}
        self.embedding_environments = {
            role: [
                embedding_environment(settings, embedder, study)
                for embedder in filter(None, [settings.model, settings.fallback])
            ]
            for role, settings in self.embedders.items()
        }
        self.model_environments = {
            model.name: model_environment(model, study) for model in study.models
        }
        self.environments = {
            environment.folder.name: environment
            for environment in chain(
                *self.embedding_environments.values(), self.model_environments.values()
            )
        }

        self.manifest_digest = digest(
            study.dataset.model_dump(mode="json"),
            [stat_digest(path) for path in user_files(study)],
            _file(study.pairs.ready_made) if study.dataset.kind == "pairs" else None,
            source_digest("commands.manifest"),
        )
        self.embedder_digests = {
            role: digest(
                settings.model_dump(mode="json", exclude=HOW_IT_RUNS | {"device"}),
                [stat_digest(path) for path in _embedder_files(settings)],
            )
            for role, settings in study.embeddings.items()
        }
        self.vectors_digests = {
            role: digest(
                self.manifest_digest,
                embedder,
                [environment.digest for environment in self.embedding_environments.get(role, [])],
                source_digest("commands.embed"),
            )
            for role, embedder in self.embedder_digests.items()
        }
        self.gathered_digest = digest(self.vectors_digests, source_digest("commands.gather"))
        self.pairs_digest = digest(
            self.gathered_digest,
            study.pairs.model_dump(mode="json"),
            study.audit.model_dump(exclude={"embedding"}),
            [_file(study.pairs.ready_made), _file(study.pairs.exclude)],
            source_digest("commands.pairs"),
        )
        self.checkpoint_digests = {
            name: digest(model.checkpoint, model.revision)
            if model.server
            else request_digest(model.checkpoint, model.revision)
            for name, model in self.models.items()
        }
        questions = _questions(questions_file(study.probes))
        probes = digest(
            study.probes.model_dump(exclude={"questions"}),
            study.controls.model_dump(),
            questions,
            # Only the intervention's prompts depend on the parser.
            source_digest("commands.ask", "" if study.controls.intervention else "base.reading"),
        )
        asked = {
            name: digest(
                probes,
                self.checkpoint_digests[name],
                model.model_dump(exclude=HOW_IT_RUNS | {"server"}),
                model.server and model.server.identity,
                self.model_environments[name].digest,
            )
            for name, model in self.models.items()
        }
        self.answers_digests = {name: digest(self.pairs_digest, asked[name]) for name in asked}
        dataset = study.dataset.model_dump(mode="json")
        self.rehearsal_digests = {
            name: digest(asked[name], dataset, model.rehearse)
            for name, model in self.models.items()
        }
        self.trial_digests = {  # A trial is also one of the nodes that its job lands on.
            name: digest(asked[name], model.model_dump(), study.cluster.model_dump())
            for name, model in self.models.items()
        }
        self.scores_digest = digest(
            list(self.answers_digests.values()),
            study.scoring.model_dump(),
            source_digest("commands.score"),
        )
        self.sheet_digest = digest(
            self.pairs_digest, study.report.model_dump(), source_digest("commands.contact_sheet")
        )
        self.report_digest = digest(
            self.scores_digest, self.sheet_digest, source_digest("commands.report")
        )

    def vector_shards(self) -> list[Path]:
        """Each role's, in a folder of its own."""
        return [
            self.scratch / "vectors" / role / f"{name}.parquet"
            for role, e in self.study.embeddings.items()
            for name in (
                ["given"] if e.vectors else [f"{i}-of-{e.shards}" for i in range(e.shards)]
            )
        ]

    def fetch_log(self, model: str) -> Path:
        return self.logs / "fetch_model" / f"{model}.log"

    def rehearsal_log(self, model: str) -> Path:
        return self.logs / "rehearse" / f"{model}.log"

    def trial_log(self, model: str) -> Path:
        return self.logs / "trial" / f"{model}.log"

    def on_trial(self, name: str) -> Model:
        """Short jobs get through a queue sooner."""
        model = self.models[name]
        minutes = min(model.resources.minutes, TRIAL_MINUTES)
        resources = model.resources.model_copy(update={"minutes": minutes})
        return model.model_copy(update={"resources": resources})

    def ask_log(self, model: str, shard: str, shards: str) -> Path:
        return self.logs / "ask" / model / f"{shard}-of-{shards}.log"

    def answers(self, model: str) -> Path:
        return self.results / "answers" / f"{model}.parquet"

    def answers_stamp(self, model: str) -> Path:
        return self.scratch / "answers" / f"{model}.digest"

    def finished_models(self) -> list[str]:
        return [
            name
            for name, current in self.answers_digests.items()
            if _is_current(self.answers(name), self.answers_stamp(name), current)
        ]

    def has_pairs(self) -> bool:
        return _is_current(self.pairs, self.pairs_stamp, self.pairs_digest)

    def freeze(self) -> None:
        values = self.study.model_dump(mode="json")
        write_bytes(self.frozen_config, yaml.safe_dump(values, sort_keys=False).encode())

    def show_new_tables(self) -> None:
        """Print the tables if this run made them. Older ones may be of another config."""
        for folder in self.results, self.results / "partial":
            tables = folder / "tables" / "all.txt"
            if tables.exists() and tables.stat().st_mtime >= self.frozen_config.stat().st_mtime:
                say(f"\n{tables.read_text(encoding='utf-8')}\nThe results are in {folder}.")
                if (folder / "report.html").exists():
                    say(f"Open {folder / 'report.html'} for the intervals, evidence and pairs.")


def _is_current(result: Path, stamp: Path, current: str) -> bool:
    """A result may be left over from another config. Its stamp holds the digest it was made by."""
    return result.exists() and stamp.exists() and stamp.read_text().strip() == current


def _embedder_files(settings: Embedding) -> list[Path]:
    if settings.vectors:
        return [settings.vectors]
    folders = []
    if settings.model == "arcface" and settings.pack != OFFICIAL:
        folders.append(user_pack(settings.pack))
    if "dinov2" in (settings.model, settings.fallback):
        folders += filter(None, [local_folder(settings.checkpoint)])
    return folders


def _file(path: Path | None) -> str | None:
    return file_digest(path) if path else None


def _questions(path: Path) -> str:
    if not path.is_file():
        raise UserError(f"`probes.questions` is {path}, but there is no such file.")
    return file_digest(path)
