"""The steps that score the answers and show the results.

What is slow to import is imported by the function that needs it.
"""

from collections.abc import Collection

import polars as pl

from faceprobe.analysis.answers.reader import ANSWER_TABLES, joined_answers, read_answers
from faceprobe.analysis.provenance import RunMetadata
from faceprobe.analysis.reasons import TRANSPLANTS_LEFT_OUT, Caution
from faceprobe.config.study import Study
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import read_json, write_bytes
from faceprobe.core.progress import say
from faceprobe.datasets.pair_lists import images_of
from faceprobe.stages.trial import summary as summary_of_trials
from faceprobe.stages.user_functions import metrics_digest
from faceprobe.stimuli.table import NO_EDITS, transplant_notes
from faceprobe.tables.schemas import RESULTS
from faceprobe.tables.writer import write_table
from faceprobe.workflow.paths import closing_summary
from faceprobe.workflow.steps.settings import plain_values
from faceprobe.workflow.steps.step import IMAGE_ROOT, Job, Step, step_name, weights_label
from faceprobe.workflow.steps.stimuli import with_only_edits

SHOWING = ("study", "report", "pairs.exclude", "conditions", "controls", *IMAGE_ROOT)


def score_model(job: Job) -> None:
    """Computes the tables that depend on one model alone, for `score` to join."""
    from faceprobe.analysis.design import Design
    from faceprobe.analysis.scores import score_models

    paths, model = job.paths, job.model_name
    cosines = paths.cosines if "cosines" in job.step.after else None
    design = Design(paths.pairs, paths.manifest, job.study, cosines)
    overrides = job.study.scoring.readings
    answers = read_answers([paths.answers(model)], design.pairs.table, overrides, texts=True)
    readouts = None
    if step_name("inside", model) in job.step.after:
        readouts = pl.read_parquet(paths.readouts(model))
    tables = score_models(answers, design, readouts) | answers.as_tables()
    for name, table in tables.items():
        write_table(table, paths.model_scores(model) / f"{name}.parquet")
    if functions := job.study.scoring.metrics:
        values = metrics_digest(functions, tables["per_pair"])
        write_bytes(paths.own_metrics(model), values.encode())


def _before_model_scores(study: Study) -> list[str]:
    """Only the transplant's measures need the edits' cosines, so no other model waits for them."""
    cosines = ["cosines"] if study.transplants else []
    return ["vectors", "pairs", *cosines, "answers", "inside"]


def _with_only_its_import(study: Study, model: str) -> Study:
    """Keeps a model's entry only if that says how to score imported answers."""
    imported = [study.answered[model]] if model in study.answered else []
    return study.model_copy(update={"models": imported})


def score(job: Job) -> None:
    """Joins the models' tables, compares the models, and writes the study's results."""
    from faceprobe.analysis.design import Design
    from faceprobe.analysis.scores import join_scores
    from faceprobe.report.folder import write_scores

    paths = job.paths
    cosines = paths.cosines if "cosines" in job.step.after else None
    design = Design(paths.pairs, paths.manifest, job.study, cosines)
    parts = [_tables_of(model, job, [*RESULTS, *ANSWER_TABLES]) for model in paths.models]
    answers = joined_answers(parts, job.study.scoring.readings)
    write_scores(join_scores(parts, answers, design, _run_metadata(job, job.edits)), paths.results)
    write_table(design.questions, paths.questions)  # The config has only the path of their file.


def partial(job: Job) -> None:
    """Scores the models that have finished so far, into a folder of its own."""
    from faceprobe.analysis.scores import score as score_together
    from faceprobe.report.folder import write_scores

    paths, current = job.paths, job.launch.stamps.current()
    finished = [model for model in paths.models if step_name("answers", model) in current]
    if not finished:
        raise UserError("No model has finished yet. `faceprobe status` shows how far each is.")
    answers = [paths.answers(model) for model in finished]
    cosines = paths.cosines if "cosines" in current else None
    metadata = _run_metadata(job, job.edits if "edits" in current else NO_EDITS)
    scores = score_together(paths.pairs, answers, paths.manifest, job.study, metadata, cosines)
    write_scores(scores, paths.results / "partial")
    say(closing_summary(paths.results / "partial"))


def _tables_of(model: str, job: Job, names: Collection[str]) -> dict[str, pl.DataFrame]:
    """Reads those of the named tables that `score_model` wrote for this model."""
    written = job.launch.stamps.written(step_name("model_scores", model))
    files = [job.paths.results / name for name in written]
    return {path.stem: pl.read_parquet(path) for path in files if path.stem in names}


def _run_metadata(job: Job, edits: pl.DataFrame) -> RunMetadata:
    """Returns what only the workflow knows of how the results came about."""
    launch = job.launch
    images = {name: launch.images.get(name) for name in images_of(job.pairs)["image"]}
    contents = launch.steps["vectors"].contents
    weights = {role: str(contents[weights_label(role)]) for role in launch.study.embeddings}
    cautions = [Caution(TRANSPLANTS_LEFT_OUT, text) for text in transplant_notes(edits)]
    return RunMetadata(launch.config, digest(images), weights, cautions)


def trial_summary(job: Job) -> None:
    records = [read_json(job.paths.trial(model.name)) for model in job.study.asked]
    print(summary_of_trials(records))


def report(job: Job) -> None:
    from faceprobe.report.documents import write_report

    paths = job.paths
    parts = [_tables_of(model, job, [*ANSWER_TABLES, "said"]) for model in paths.models]
    answers = joined_answers(parts, None)
    dataset = paths.images, paths.manifest, paths.vectors["ranking"]
    write_report(paths.pairs, answers, paths.results, *dataset, job.study, job.edits)


def contact_sheet(job: Job) -> None:
    from faceprobe.report.documents import write_contact_sheet

    paths = job.paths
    write_contact_sheet(paths.pairs, paths.contact_sheet, paths.images, job.study, job.edits)


STEPS = [
    Step(
        "model_scores",
        score_model,
        settings=(
            *("models", "scoring"),
            *("probes.questions", "probes.question_count", "probes.attributes"),
        ),
        after=_before_model_scores,
        models=lambda study: [model.name for model in study.models],
        narrowed=_with_only_its_import,
    ),
    Step(
        "scores",
        score,
        # The provenance records every setting, with the paths of the user's files.
        settings=list(Study.model_fields),
        other_inputs=lambda inputs, _: plain_values(inputs.study, str),
        after=("checks", "edits", "cosines", "model_scores"),
        outputs=(
            *(f"{name}.csv" for name in RESULTS),
            *("questions.csv", "provenance.json", "scorecard.json"),
            *("tables/*.md", "tables/*.csv", "tables/*.tex", "tables/*.txt"),
        ),
        helpers=(partial, trial_summary),
        logs="score|partial",
        is_target=True,
    ),
    Step(
        "report",
        report,
        settings=("probes", *SHOWING),
        after=("scores",),
        outputs=(
            *("report.html", "methods.txt", "methods.tex"),
            *("figures/*.png", "figures/*.pdf", "figures/*.tex"),
        ),
        narrowed=with_only_edits,
        opens_images="pairs",
        opens_edits=lambda study, _: study.report.faces,
        is_target=True,
    ),
    Step(
        "contact_sheet",
        contact_sheet,
        settings=SHOWING,
        after=("pairs", "edits"),
        outputs=("pairs.html",),
        narrowed=with_only_edits,
        opens_images="pairs",
        opens_edits=lambda study, paths: study.report.faces and paths.contact_sheet.exists(),
    ),
]
