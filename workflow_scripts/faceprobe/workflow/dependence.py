"""What each step depends on, beside the files of the steps before it."""

from hashlib import sha256
from pathlib import Path
from typing import Literal

from faceprobe.config.models import Model
from faceprobe.config.study import Embedding, Study
from faceprobe.core.contents import content_digest, content_digests
from faceprobe.core.digests import digest, file_digest
from faceprobe.datasets.pair_lists import as_a_table
from faceprobe.embedding.packs import OFFICIAL, official_in_place, pack_digest
from faceprobe.embedding.store import Weights
from faceprobe.environments.pinned import embedding_environments, model_environment
from faceprobe.inference.checkpoints import resolve_offline
from faceprobe.probes.catalogue import switched_on
from faceprobe.probes.examples import read_examples
from faceprobe.probes.questions import questions_file
from faceprobe.stages.embedding import known_weights
from faceprobe.workflow.paths import Paths
from faceprobe.workflow.records import Facts
from faceprobe.workflow.sources import source_digest

# Keys that decide how a job runs, and never what it finds.
HOW_IT_RUNS = {"resources", "shards", "stop_if_unreadable", "rehearse"}


def facts_by_step(study: Study, paths: Paths, dataset: str) -> dict[str, Facts]:
    """`dataset` is a digest of the manifest and its images. `settings` is one of all the rest."""
    vectors = digest(
        dataset,
        {role: _embedder(settings, study) for role, settings in study.embeddings.items()},
        source_digest("workflow.embedding"),
    )
    pairs = digest(
        vectors,
        study.pairs.model_dump(mode="json", exclude={"ready_made", "exclude"}),
        study.audit.model_dump(exclude={"embedding"}),
        [_ready_made(study), _file(study.pairs.exclude)],
        source_digest("pairs.making"),
    )
    probes = _probes(study)
    asked = {
        model.name: digest(probes, _model(model, study), _conditions(model, study, paths))
        for model in study.asked
    }
    given = {
        name: digest(_file(entry.answers), source_digest("analysis.elsewhere"))
        for name, entry in study.answered.items()
    }
    edits = digest(
        pairs,
        {name: edit.model_dump() for name, edit in study.edits.items()},
        study.needs_outlines and pack_digest(study.embedding.pack, study.work),
        study.transplants,
        source_digest("workflow.transplanting"),
    )
    scores = digest(
        pairs,
        list(asked.items()),
        [[each.name, given.get(each.name), getattr(each, "absent", None)] for each in study.models],
        study.scoring.model_dump(exclude={"readings"}),
        _file(study.scoring.readings),
        source_digest("report.folder"),
    )
    page = digest(pairs, study.report.model_dump(), source_digest("report.writing"))
    facts: dict[str, Facts] = {
        paths.vectors.name: {"settings": vectors, **_weights(study, paths)},
        paths.pairs.name: {"settings": pairs},
        paths.edits.name: {"settings": edits},
        paths.cosines.name: {"settings": edits},
        paths.scores.name: {"settings": scores},
        paths.report.name: {"settings": digest(scores, page)},
        paths.contact_sheet.name: {"settings": page},
    }
    facts |= {paths.answers(name).name: {"settings": each} for name, each in given.items()}
    for model in study.asked:
        name = model.name
        # A trial is also one of the nodes that its job lands on.
        job = [model.model_dump(), study.cluster.model_dump()]
        for step, settings in [
            (paths.answers(name), [dataset]),
            (paths.rehearsal(name), [dataset, model.rehearse]),
            (paths.trial(name), job),
        ]:
            facts[step.name] = {"settings": digest(asked[name], settings), **revision(model, study)}
    return facts


def revision(model: Model, study: Study) -> Facts:
    checkpoint = (
        None if model.server else resolve_offline(model.checkpoint, model.revision, study.work)
    )
    return {"revision": checkpoint.revision if checkpoint else None}


def expected_weights(facts: Facts, role: str, study: Study) -> Weights | None:
    model: Literal["arcface", "dinov2"] = (
        "arcface" if facts[f"{role} model"] == "arcface" else "dinov2"
    )
    return known_weights(study.embeddings[role], model, study.work)


def _weights(study: Study, paths: Paths) -> Facts:
    facts, before = dict[str, str | None](), paths.vectors.noted()
    for role, settings in study.embeddings.items():
        if settings.vectors:
            facts[f"{role} weights"] = content_digest(settings.vectors, study.work)
        else:
            model = _expected(settings, before.get(f"{role} model"), study.work)
            weights = known_weights(settings, model, study.work)
            facts |= {
                f"{role} model": model,
                f"{role} weights": weights.digest if weights else None,
            }
    return facts


def _expected(settings: Embedding, before: str | None, work: Path) -> Literal["arcface", "dinov2"]:
    """A study that has fallen back stays with its fallback until the pack is in place."""
    fell_back = settings.pack == OFFICIAL and settings.fallback and before == settings.fallback
    return "dinov2" if fell_back and not official_in_place(work) else settings.model


def _embedder(settings: Embedding, study: Study) -> list[object]:
    return [
        settings.model_dump(mode="json", exclude=HOW_IT_RUNS | {"device"}),
        study.takes_as_aligned(settings),
        [each.pins() for each in embedding_environments(settings, study)],
    ]


def _probes(study: Study) -> list[object]:
    return [
        study.probes.model_dump(exclude={"questions"}),
        [probe.name for probe in switched_on(study.controls)],
        study.transplants,
        _file(questions_file(study.probes)),
        source_digest("workflow.asking"),
    ]


def _conditions(model: Model, study: Study, paths: Paths) -> list[object]:
    def examples(path: Path | None) -> list[object]:
        rows = read_examples(path)
        images = [image for row in rows for image in row[:2]]
        return [rows, rows and content_digests(paths.images, images, study.work)]

    return [
        [name, condition.model_dump(exclude={"examples", "skip"}), examples(condition.examples)]
        for name, condition in study.conditions_of(model).items()
    ]


def _model(model: Model, study: Study) -> list[object]:
    return [
        model.model_dump(exclude=HOW_IT_RUNS | {"server"}),
        model.server and model.server.identity,
        model_environment(model, study).digest,
    ]


def _ready_made(study: Study) -> str | None:
    listed = as_a_table(study)
    return sha256(listed).hexdigest() if listed else _file(study.pairs.ready_made)


def _file(path: Path | None) -> str | None:
    return file_digest(path) if path else None
