"""What each rule runs: `faceprobe step LAUNCH NAME WILDCARDS`. Each reads, calls a stage, writes.

The statistics and the figures take seconds to import, so only their own steps import them.
"""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import polars as pl

from faceprobe.analysis.answers.imported import answers_of_entry
from faceprobe.analysis.answers.loading import read_answers
from faceprobe.core.atomic import write_bytes, write_json
from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest
from faceprobe.core.progress import note_stage, say
from faceprobe.datasets.dataset import read_dataset
from faceprobe.datasets.manifests import IMAGES
from faceprobe.datasets.orl import fetch_orl
from faceprobe.datasets.pair_lists import images_of, read_pairs
from faceprobe.embedding.packs import pack_with_outlines
from faceprobe.embedding.store import Weights
from faceprobe.embedding.vectors import read_vectors, write_vectors
from faceprobe.environments.pinned import environments_of
from faceprobe.inference import checkpoints, downloads
from faceprobe.probes.examples import check_examples
from faceprobe.stages import asking, embedding, rehearsing, trial
from faceprobe.stages.rounds import announce
from faceprobe.stimuli.table import transplant_notes
from faceprobe.tables.columns import COUNT
from faceprobe.tables.reader import Frame, read_table
from faceprobe.tables.schemas import FACES
from faceprobe.tables.writer import write_table
from faceprobe.workflow.dependence import expected_weights, revision
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.paths import VECTOR_FILES


def fetch_environment(launch: Launch, _name: str, folder: str) -> None:
    """Its name is only for the line of progress."""
    environments_of(launch.study)[folder].build()


def fetch_dataset(launch: Launch) -> None:
    fetch_orl(launch.paths.images)
    write_bytes(launch.paths.downloads[0], b"")


def fetch_embedder(launch: Launch, role: str) -> None:
    weights, folder = embedding.fetch_weights(launch.study.embeddings[role], launch.study.work)
    if launch.study.needs_outlines:  # So that `fetch` gets all that needs the network.
        pack_with_outlines(launch.study.embedding.pack, launch.study.work)
    write_json(launch.embedder(role), {"weights": asdict(weights), "folder": str(folder)})


def rehearse(launch: Launch, name: str) -> None:
    rehearsing.rehearse(launch.study, name)
    launch.finish(launch.paths.rehearsal(name), revision(launch.study.model(name), launch.study))


def fetch_model(launch: Launch, name: str) -> None:
    model = launch.study.model(name)
    checkpoint = checkpoints.of_model(model, launch.study.work)
    where = model.server.url if model.server else downloads.files(checkpoint, model.engine)
    if isinstance(where, Path) and "load_format" not in model.engine_args:
        downloads.require_weights(where, model.engine)
    say(f"{name} is {checkpoint.source} at {checkpoint.revision}, in {where}")


def manifest(launch: Launch) -> None:
    write_table(read_dataset(launch.study, say), launch.manifest)


def embed(launch: Launch, role: str, shard: str) -> None:
    study, (weights, folder) = launch.study, _fetched(launch, role)
    images = embedding.image_digests(read_table(launch.manifest, IMAGES), study)
    lacking = embedding.lacking_by_shard(images, role, weights, study)[int(shard)]
    embedding.embed(lacking, role, weights, folder, study)


def gather_vectors(launch: Launch, *fetched_roles: str) -> None:
    """A role whose embedder was fetched may have got its fallback."""
    study, paths = launch.study, launch.paths
    facts = launch.facts[paths.vectors.name]
    expected = {role: expected_weights(facts, role, study) for role in study.embedders}
    weights = {role: each for role, each in expected.items() if each}
    weights |= {role: _fetched(launch, role)[0] for role in fetched_roles}
    found = embedding.gather(read_table(launch.manifest, IMAGES), weights, study)
    for problem, count in found.left_out["problem"].value_counts(sort=True).head(5).rows():
        say(f"Left out {count:,} images, listed in {paths.left_out}: {problem}.")
    if FACES in found.manifest.columns:
        crowded = found.manifest.filter(pl.col(FACES).cast(COUNT, strict=False) > 1)["image"]
        if len(crowded):
            say(f"{len(crowded):,} images show several faces, such as {crowded[0]}.")
    for role, name in VECTOR_FILES.items():
        if role in found.vectors:
            write_vectors(found.vectors[role], paths.results / name)
        else:
            (paths.results / name).unlink(missing_ok=True)
    write_table(found.manifest, paths.manifest_file)
    write_table(found.left_out, paths.left_out)
    used = {f"{role} model": each.model for role, each in weights.items()}
    launch.finish(paths.vectors, {**used, **{f"{r} weights": w.digest for r, w in weights.items()}})


def pairs(launch: Launch) -> None:
    from faceprobe.pairs.groups import group_labels
    from faceprobe.pairs.making import make_pairs
    from faceprobe.pairs.summary import summary

    study, paths = launch.study, launch.paths
    vectors = paths.vector_files["ranking"], paths.vector_files.get("audit")
    table = make_pairs(paths.manifest_file, *vectors, paths.images, study)
    # Scoring would find a mistake here only after every model has been asked.
    group_labels(table, read_table(paths.manifest_file, IMAGES), study.scoring.group_by)
    if study.examples:
        check_examples(study, paths.images, read_dataset(study), table)
    write_table(table, paths.pairs_file)
    say(summary(table))
    images = content_digests(paths.images, images_of(table)["image"].to_list(), study.work)
    launch.finish(paths.pairs, {"images": digest(images)})


def edit(launch: Launch) -> None:
    from faceprobe.stages import editing, transplanting

    study, paths, pairs = launch.study, launch.paths, read_pairs(launch.paths.pairs_file)
    table = editing.edit(pairs, paths.images, study)
    if study.transplants:
        manifest = read_table(paths.manifest_file, IMAGES)
        vectors = read_vectors([*paths.vector_files.values()][-1], manifest)  # The audit's.
        table = table.vstack(
            transplanting.transplant(pairs, manifest, vectors, paths.images, study)
        )
    failed = table.drop_nulls("problem")["condition", "image", "problem"]
    for name, count in failed.group_by("condition", maintain_order=True).len().rows():
        say(f"{name}: {count:,} images cannot be edited, and are listed in {paths.not_edited}.")
    write_table(table, paths.edits_file)
    write_table(failed, paths.not_edited)
    launch.finish(paths.edits)


def embed_edits(launch: Launch) -> None:
    from faceprobe.stages import editing

    paths, manifest = launch.paths, read_table(launch.paths.manifest_file, IMAGES)
    vectors = read_vectors(paths.vector_files["ranking"], manifest)
    unedited = dict(zip(manifest["image"], vectors, strict=True))
    shown = read_pairs(paths.pairs_file), paths.read_edits()
    cosines = editing.edited_cosines(*shown, unedited, *_fetched(launch, "ranking"), launch.study)
    write_table(cosines, paths.cosines_file)
    launch.finish(paths.cosines)


def ask(launch: Launch, name: str, shard: str, shards: str) -> None:
    part = read_pairs(launch.paths.pairs_file)[int(shard) :: int(shards)]
    asking.ask(name, part, launch.paths.images, launch.study, edits=launch.paths.read_edits())


def gather_answers(launch: Launch, name: str, *shards_asked: str) -> None:
    study, paths, model = launch.study, launch.paths, launch.study.model(name)
    job = asking.job_of(
        model, read_pairs(paths.pairs_file), paths.images, study, edits=paths.read_edits()
    )
    answers = asking.all_stored(job)
    if not shards_asked:
        announce(model, 0, answers.height)
    write_table(answers, paths.answers_file(name))
    launch.finish(paths.answers(name), revision(model, study))


def take_answers(launch: Launch, name: str) -> None:
    paths, source = launch.paths, launch.study.answered[name].answers
    pairs = read_pairs(paths.pairs_file)
    answers = answers_of_entry(name, source, pairs)
    read_answers([Frame(str(source), answers)], pairs)  # Scoring would refuse them much later.
    write_table(answers, paths.answers_file(name))
    launch.finish(paths.answers(name))


def try_model(launch: Launch, name: str) -> None:
    study, step = launch.study, launch.paths.trial(name)
    images = read_table(launch.manifest, IMAGES)["image"]
    write_json(step.files[0], trial.try_model(study.model(name), images, study))
    launch.finish(step, revision(study.model(name), study))


def trial_summary(launch: Launch) -> None:
    paths = (launch.paths.trial(model.name).files[0] for model in launch.study.asked)
    print(trial.summary([json.loads(path.read_bytes()) for path in paths]))


def score(launch: Launch) -> None:
    paths = launch.paths
    _score(launch, paths.answer_files, paths.results)
    for path in set((paths.results / "answers").glob("*.parquet")) - set(paths.answer_files):
        # Not deleted, since a copy of a study may have come without its store.
        (aside := paths.scratch / "former_answers").mkdir(parents=True, exist_ok=True)
        shutil.move(path, aside / path.name)
        say(f"Moved {path} to {aside}, since the config no longer lists that model.")
    launch.finish(paths.scores)


def partial(launch: Launch, *models: str) -> None:
    paths = launch.paths
    _score(launch, list(map(paths.answers_file, models)), paths.results / "partial")


def report(launch: Launch) -> None:
    from faceprobe.report.writing import write_report

    paths = launch.paths
    embedded = paths.manifest_file, paths.vector_files["ranking"]
    write_report(
        paths.pairs_file,
        paths.answer_files,
        paths.results,
        paths.images,
        *embedded,
        launch.study,
        paths.read_edits(),
    )
    launch.finish(paths.report)


def contact_sheet(launch: Launch) -> None:
    from faceprobe.report.writing import write_contact_sheet

    paths, step = launch.paths, launch.paths.contact_sheet
    write_contact_sheet(
        paths.pairs_file, step.files[0], paths.images, launch.study, paths.read_edits()
    )
    launch.finish(step)


STEPS: dict[str, Callable[..., None]] = {
    step.__name__: step
    for step in (
        *(fetch_environment, fetch_dataset, fetch_embedder, rehearse, fetch_model),
        *(manifest, embed, gather_vectors, pairs, edit, embed_edits, ask, gather_answers),
        *(take_answers, try_model, trial_summary, score, partial, report, contact_sheet),
    )
}
# The slow steps that count no progress of their own, as the demo names them.
STAGES = {
    "fetch_environment": "Installing the environment {}",
    "fetch_model": "Fetching {}",
    "score": "Scoring",
    "report": "Drawing the report",
}


def run_step(name: str, launch: Launch, *wildcards: str) -> None:
    if label := STAGES.get(name, "").format(*wildcards):
        note_stage(label, "started")
    STEPS[name](launch, *wildcards)
    if label:
        note_stage(label, "done", done=True)


def _fetched(launch: Launch, role: str) -> tuple[Weights, Path]:
    record = json.loads(launch.embedder(role).read_bytes())
    return Weights(**record["weights"]), Path(record["folder"])


def _score(launch: Launch, answers: list[Path], folder: Path) -> None:
    from faceprobe.analysis import scores
    from faceprobe.analysis.provenance import Made
    from faceprobe.report.folder import write_scores

    study, paths = launch.study, launch.paths
    embedded = paths.vectors.noted()
    weights = {role: embedded[f"{role} weights"] for role in study.embeddings}
    left_out = transplant_notes(paths.read_edits())
    made = Made(launch.config, paths.pairs.noted()["images"], weights, left_out)
    # Partial tables may be made before the embedder has seen the edits.
    ready = (s for s in paths.references if s.was_made_from(launch.facts[s.name], study.work))
    cosines = pl.read_parquet(paths.cosines_file) if any(ready) else None
    scored = scores.score(paths.pairs_file, answers, paths.manifest_file, study, made, cosines)
    write_scores(scored, folder)
