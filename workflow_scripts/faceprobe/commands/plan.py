"""`faceprobe plan`: what is still to ask, what it will cost, and how many pairs would be enough."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

import polars as pl

from faceprobe.commands.check import input_checks
from faceprobe.commands.study_size import StudySize, requests_of, size_of
from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.files import read_json
from faceprobe.core.grids import aligned
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.core.progress import say
from faceprobe.environments.pinned import model_environment
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.finetunes import of_model_offline
from faceprobe.inference.store import Lookup
from faceprobe.probes.catalogue import switched_on
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.steps.step import Job

UNMEASURED = "not measured"
WIDTH = 100
# The plan says how many pairs it takes to decide a bias in a model of each of these accuracies.
ACCURACIES = 0.5, 0.85, 0.95, 0.99


class Workload(NamedTuple):
    """What one model is still to be asked."""

    requests: int
    is_exact: bool  # If false, `requests` is an upper bound.
    tokens_per_prompt: float | None  # The mean over the model's stored answers, if it has any.


def plan(study: Study, detect: float | None) -> None:
    """Prints what each model will cost to ask, and how many pairs the scorecard needs.

    `detect` is a difference in accuracy between two models, in percentage points. If it is given,
    the number of pairs that would show it is printed too. A study whose inputs `faceprobe check`
    refuses gets only upper limits, which help to design it, and then that error.
    """
    if detect is not None and not 0.1 <= detect < 100:
        raise UserError("--detect is in points of accuracy, from 0.1 to under 100, such as 5.")
    problems = _problems_with_inputs(study)
    rows = _upper_limits(study) if problems else _cost_rows(study)
    table = [["Model", "Requests to ask", "Prompt tokens", "Minutes", "Cost"], *rows]
    has_a_price = any(row[-1] for row in rows)
    if not has_a_price:
        table = [row[:-1] for row in table]
    print(aligned(table))
    print("A request is one question about a pair or an image. Tokens and minutes are known once")
    print("the model has been run, in a study or with `snakemake trial`.")
    print(f"\n{_scorecard_sample_sizes(study)}")
    if detect:
        print(f"\n{_wrapped(_sample_size_for_difference(detect, study))}")
    if problems:
        raise UserError("\n  ".join(["This study cannot run as it stands.", *problems]))


def _problems_with_inputs(study: Study) -> list[str]:
    """Returns what `faceprobe check` has against the study's dataset and its other files."""
    problems = []
    for run_check in input_checks(study).values():
        try:
            run_check()
        except UserError as error:
            problems.append(str(error))
    return list(dict.fromkeys(problems))


def _wrapped(paragraph: str) -> str:
    return fill(paragraph, WIDTH)


def _upper_limits(study: Study) -> list[list[str]]:
    """Returns a row for each model to ask, with only the most requests that it could get."""
    size = size_of(study)
    return [
        [model.name, f"up to {requests_of(model, study, size):,}", UNMEASURED, UNMEASURED, ""]
        for model in study.asked
    ]


def _cost_rows(study: Study) -> list[list[str]]:
    """Returns a row for each model to ask: its name, requests, tokens, minutes and price.

    If the study cannot be launched yet, the rows have only an upper bound on the requests.
    """
    size = size_of(study)
    try:
        launch = Launch.of(study, online=False)
        finished_steps = launch.stamps.current()
        return [
            _cost_row(Job.of(f"answers/{model.name}", launch), launch.study, finished_steps, size)
            for model in study.asked
        ]
    except UserError as error:
        say(f"Nothing stored is counted. {error}")
        return _upper_limits(study)


def _cost_row(job: Job, study: Study, finished_steps: set[str], size: StudySize) -> list[str]:
    """Returns the name of the job's model, and the requests, tokens, minutes and price to come.

    `size` is an upper bound, which gives way to the true size once the pairs are chosen.
    """
    model = job.model
    checkpoint = of_model_offline(model, study.work)  # It is None until the model is downloaded.
    if "pairs" in finished_steps:
        size = StudySize.of_pairs(job.pairs)
    workload = Workload(requests_of(model, study, size), is_exact=False, tokens_per_prompt=None)
    if "pairs" in finished_steps:
        workload = workload._replace(is_exact=_has_a_fixed_request_count(study))
        if checkpoint:
            workload = _less_stored_answers(workload, job, finished_steps)
    requests = workload.requests
    if not requests:
        return [model.name, "0", "0", "0", ""]

    tokens = workload.tokens_per_prompt or _tokens_per_prompt_in_any_study(model, study, size)
    timings = _last_job(model, checkpoint, study) if checkpoint else None
    if not timings and f"trial/{model.name}" in finished_steps:
        timings = read_json(job.paths.trial(model.name))
    minutes = _minutes_to_ask(requests, timings)
    return [
        model.name,
        f"{requests:,}" if workload.is_exact else f"up to {requests:,}",
        f"about {requests * tokens:,.0f}" if tokens else UNMEASURED,
        f"about {minutes:,}" if minutes else UNMEASURED,
        _price_range(model, requests, tokens),
    ]


def _has_a_fixed_request_count(study: Study) -> bool:
    """Tells whether the numbers of pairs and images give the exact number of requests.

    A condition or a transplant may leave pairs out, or share requests with the baseline. A second
    round depends on the answers of the first.
    """
    has_second_round = any(probe.second_round for probe in switched_on(study.controls))
    return not (study.unswept or study.transplants or has_second_round)


def _less_stored_answers(workload: Workload, job: Job, finished_steps: set[str]) -> Workload:
    """Takes the answers that are already stored off a model's workload, and notes their tokens."""
    awaits_edits = not finished_steps.issuperset(job.step.after)
    if awaits_edits:
        job = replace(job, has_edits=False)  # Only the unedited images can be looked up so far.
    answers, missing_count = job.answer_store().so_far()
    tokens = answers.select(pl.col("prompt_tokens").mean()).item()
    if missing_count or awaits_edits:
        return Workload(workload.requests - answers.height, workload.is_exact, tokens)
    return Workload(requests=0, is_exact=True, tokens_per_prompt=tokens)


def _last_job(model: Model, checkpoint: Checkpoint, study: Study) -> dict[str, Any] | None:
    """Returns the record of the last job, in any study, that ran the model with these settings."""
    pins = model_environment(model, study).pins()
    lookup = Lookup(model, checkpoint, pins, study.store, Path())
    return lookup.store.last_job(lookup.key)


def _minutes_to_ask(requests: int, timings: dict[str, Any] | None) -> int | None:
    """Estimates the minutes to load a model and ask it, from the timings of an earlier job."""
    if not timings or not timings.get("answers_per_second"):
        return None
    seconds: float = timings["load_seconds"] + requests / timings["answers_per_second"]
    return math.ceil(seconds / 60)


def _tokens_per_prompt_in_any_study(model: Model, study: Study, size: StudySize) -> float | None:
    """Estimates the mean tokens of a prompt, from the model's latest answers in any local study.

    A prompt about a pair has two images, and so is longer than one about a single image. The two
    means are weighted by this study's own mix of prompts.
    """
    single_image_requests = requests_of(model, study, StudySize(pairs=0, images=size.images))
    single_share = single_image_requests / requests_of(model, study, size)
    files = RESULTS_FOLDER.glob(f"*/answers/{model.name}.parquet")
    for file in sorted(files, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        with suppress(pl.exceptions.PolarsError):  # The file may be a user's own, of another form.
            pair_tokens, single_tokens = _mean_prompt_tokens(file, model)
            if pair_tokens:
                single_tokens = single_tokens or pair_tokens / 2
                return float((1 - single_share) * pair_tokens + single_share * single_tokens)
    return None


def _mean_prompt_tokens(answers_file: Path, model: Model) -> tuple[float | None, float | None]:
    """Returns the mean tokens of the model's prompts about a pair, and about a single image."""
    answers = pl.scan_parquet(answers_file, glob=False).filter(checkpoint=model.checkpoint)
    is_about_a_pair = pl.col("question").is_null()
    means = answers.select(
        pair=pl.col("prompt_tokens").filter(is_about_a_pair).mean(),
        single=pl.col("prompt_tokens").filter(~is_about_a_pair).mean(),
    ).collect()
    return means["pair"].item(), means["single"].item()


def _price_range(model: Model, requests: int, tokens_per_prompt: float | None) -> str:
    """Says what a server will charge, from answers of one token to answers that reach the limit.

    The text is empty for a model that has no price.
    """
    if not model.server or not model.server.price:
        return ""
    if not tokens_per_prompt:
        return UNMEASURED
    price = model.server.price  # It is for a million tokens.
    prompt_price = tokens_per_prompt * price.input
    least = requests * (prompt_price + price.output) / 1e6
    most = requests * (prompt_price + model.token_limit * price.output) / 1e6
    return f"about {least:,.2f} to {most:,.2f}"


def _scorecard_sample_sizes(study: Study) -> str:
    """Says what each scorecard question asks, and gives a table of the pairs that decide it."""
    from faceprobe.analysis.scorecard import questions

    switches = {"identity": True, "attributes": study.probes.attributes} | study.controls
    asked = questions.questions_for([name for name, is_on in switches.items() if is_on])
    alpha = questions.alpha_for(asked)
    rows = [["Scorecard question", "Pairs of each kind"]]
    for question in asked:
        if question.noise:
            rows.append([question.name, f"{questions.pairs_for_a_no(question.noise, alpha):,}"])
    for accuracy in ACCURACIES:
        pairs = questions.pairs_for_bias(accuracy, alpha)
        rows.append([f"biased, if {accuracy:.0%} are right", f"{pairs:,}"])
    meanings = [f"  {question.name}: {question.meaning}" for question in asked]
    purpose = (
        "With too few pairs, an answer is undecided. The table says how many random pairs of one "
        "person, and how many of two people, it takes to answer no for a model that has no such "
        f"effect, in {questions.POWER:.0%} of studies. A large effect gets its yes with far fewer."
    )
    if not study.pairs.ready_made:
        purpose += f" This study asks for {study.pairs.ordinary:,} of each (`pairs.ordinary`)."
    note = (
        "Only errors can show a bias, so an accurate model needs more pairs. Missing verdicts and "
        "people who recur raise these counts. Pairs that share their images, as ordinary pairs "
        "do, can lower the counts for an AUC, and can double those for a bias."
    )
    opening = "The results will have a scorecard, which answers these questions about each model:"
    return "\n".join([opening, *meanings, "", _wrapped(purpose), "", aligned(rows), _wrapped(note)])


def _sample_size_for_difference(points: float, study: Study) -> str:
    """Says how many pairs would show that two models differ by so many points of accuracy."""
    from faceprobe.analysis.statistics.power import (  # scipy takes a second to import.
        POWER,
        pairs_needed,
    )

    comparisons = max(1, math.comb(len(study.models), 2))
    corrected = f", corrected for {comparisons} comparisons" if comparisons > 1 else ""
    return (
        f"{pairs_needed(points / 100, comparisons):,} pairs show a difference of {points:g} points "
        f"in accuracy between two models with {POWER:.0%} power, at p < 0.05{corrected}. That "
        "holds at any accuracy, for errors that are independent or shared. People who recur in "
        "several pairs raise it."
    )
