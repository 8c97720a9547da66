"""The steps that score the answers and show the results."""

import polars as pl

from faceprobe.analysis.answers.loading import joined_answers, read_answers
from faceprobe.analysis.cautions import TRANSPLANTS_LEFT_OUT, Caution
from faceprobe.analysis.provenance import Made
from faceprobe.core.atomic import read_json, write_bytes
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.datasets.pair_lists import images_of
from faceprobe.stages import trial
from faceprobe.stages.user_functions import metrics_digest
from faceprobe.stimuli.table import NO_EDITS, transplant_notes
from faceprobe.tables.writer import write_table
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.keys import weights_label
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.paths import ending
from faceprobe.workflow.tidying import remove_leftovers
from faceprobe.workflow.usage import note_usage


def score_model(job: Job) -> None:
    from faceprobe.analysis.design import Design
    from faceprobe.analysis.scores import score_each

    paths, name = job.paths, job.model_name
    cosines = paths.cosines if "cosines" in job.step.after else None
    design = Design(paths.pairs, paths.manifest, job.study, cosines)
    given = read_answers([paths.answers(name)], design.pairs.table, job.study.scoring.readings)
    inside = pl.read_parquet(paths.readouts(name)) if f"inside/{name}" in job.step.after else None
    tables = score_each(given, design, inside) | given.as_tables()
    for table_name, table in tables.items():
        write_table(table, paths.model_scores(name) / f"{table_name}.parquet")
    if functions := job.study.scoring.metrics:
        values = metrics_digest(functions, tables["per_pair"])
        write_bytes(paths.own_metrics(name), values.encode())


def score(job: Job, launch: Launch) -> None:
    """Its key covers the whole config, and so it has the whole launch."""
    from faceprobe.analysis.design import Design
    from faceprobe.analysis.scores import join_scores
    from faceprobe.report.folder import write_scores

    paths = job.paths
    cosines = paths.cosines if "cosines" in launch.steps else None
    design = Design(paths.pairs, paths.manifest, job.study, cosines)
    parts = [_scores_of(name, launch) for name in paths.models]
    given = joined_answers(parts, job.study.scoring.readings)
    made = _made(launch, job.pairs, job.edits)
    write_scores(join_scores(parts, given, design, made), paths.results)
    write_table(design.questions, paths.questions)  # The config has only the path of their file.
    remove_leftovers(launch)
    note_usage(launch, is_scored=True)


def partial(job: Job, launch: Launch) -> None:
    from faceprobe.analysis import scores
    from faceprobe.report.folder import write_scores

    paths, current = job.paths, launch.stamps.current()
    answers = [paths.answers(name) for name in paths.models if f"answers/{name}" in current]
    if not answers:
        raise UserError("No model has finished yet. `faceprobe status` shows how far each is.")
    cosines = paths.cosines if "cosines" in current else None
    made = _made(launch, job.pairs, job.edits if "edits" in current else NO_EDITS)
    scored = scores.score(paths.pairs, answers, paths.manifest, job.study, made, cosines)
    write_scores(scored, paths.results / "partial")
    say(ending(paths.results / "partial"))


def report(job: Job) -> None:
    from faceprobe.report.writing import write_report

    paths = job.paths
    answers = list(map(paths.answers, paths.models))
    images = paths.images, paths.manifest, paths.vectors["ranking"]
    write_report(paths.pairs, answers, paths.results, *images, job.study, job.edits)


def contact_sheet(job: Job) -> None:
    from faceprobe.report.writing import write_contact_sheet

    paths = job.paths
    write_contact_sheet(paths.pairs, paths.contact_sheet, paths.images, job.study, job.edits)


def trial_summary(job: Job) -> None:
    print(trial.summary([read_json(job.paths.trial(model.name)) for model in job.study.asked]))


def _scores_of(model: str, launch: Launch) -> dict[str, pl.DataFrame]:
    files = (launch.paths.results / name for name in launch.stamps.written(f"model_scores/{model}"))
    return {path.stem: pl.read_parquet(path) for path in files if path.suffix == ".parquet"}


def _made(launch: Launch, pairs: pl.DataFrame, edits: pl.DataFrame) -> Made:
    images = {name: launch.images.get(name) for name in images_of(pairs)["image"]}
    contents = launch.steps["vectors"].contents
    weights = {role: str(contents[weights_label(role)]) for role in launch.study.embeddings}
    cautions = [Caution(TRANSPLANTS_LEFT_OUT, text) for text in transplant_notes(edits)]
    return Made(launch.config, digest(images), weights, cautions)
