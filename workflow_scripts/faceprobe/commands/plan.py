"""`faceprobe plan`: what is still to ask, what it will cost, and how many pairs would be enough."""

import math
from dataclasses import replace

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.atomic import read_json
from faceprobe.core.errors import UserError
from faceprobe.core.grids import aligned
from faceprobe.core.progress import say
from faceprobe.datasets.pair_lists import images_of, ready_made_of
from faceprobe.inference.finetunes import of_model_offline
from faceprobe.pairs.setups import setups_of
from faceprobe.probes.catalogue import switched_on
from faceprobe.probes.questions import read_wording
from faceprobe.probes.requests import most_requests
from faceprobe.stages import asking
from faceprobe.stimuli.table import PARTS, VERSIONS
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.launch import Launch

UNMEASURED = "not measured"


def size_of(study: Study, ordinary: bool = True) -> tuple[int, int]:
    """The most pairs and images that it can have, before any pair is chosen."""
    if (table := ready_made_of(study)) is not None:
        return table.height, images_of(table)["image"].n_unique()
    pairs = len(setups_of(study.pairs, [])) * study.pairs.per_setup
    in_quartets = 4 * math.ceil(study.pairs.ordinary / 2) * ordinary  # Pairs, and images too.
    return pairs + in_quartets, 2 * pairs + in_quartets


def requests_of(model: Model, study: Study, size: tuple[int, int]) -> int:
    """The most, for so many pairs and images."""
    conditions = study.conditions_of(model).values()
    words = read_wording(study.probes)
    same = size[0] if study.pairs.ready_made or study.pairs.bands else size[0] // 2
    transplants = study.transplants * same * len(PARTS) * len(VERSIONS) * (1 + len(words.questions))
    most = most_requests(words, study.controls, *size, conditions) + transplants
    return most * len(model.seeds)


def plan(study: Study, detect: float | None) -> None:
    if detect is not None and not 0.1 <= detect < 100:
        raise UserError("--detect is in points of accuracy, from 0.1 to under 100, such as 5.")
    size = size_of(study)
    try:
        launch = Launch.of(study, online=False)
        current = launch.stamps.current()
        jobs = (Job.of(f"answers/{model.name}", launch) for model in study.asked)
        rows = [_costs(job, launch.study, current, size) for job in jobs]
    except UserError as error:
        say(f"Nothing stored is counted. {error}")
        most = ((model.name, requests_of(model, study, size)) for model in study.asked)
        rows = [[name, f"up to {count:,}", UNMEASURED, UNMEASURED] for name, count in most]
    print(aligned([["Model", "Requests to ask", "Prompt tokens", "Minutes"], *rows]))
    print("Tokens and minutes go by a model's stored answers, and by its last job or its trial.")
    print(f"\n{_for_the_scorecard(study)}")
    if detect:
        print(_enough(detect, study))


def _costs(step: Job, study: Study, current: set[str], size: tuple[int, int]) -> list[str]:
    model, paths = step.model, step.paths
    count, exact, tokens, record = requests_of(model, study, size), False, None, None
    fetched = of_model_offline(model, study.work)
    if "pairs" in current:
        pairs = step.pairs
        count = requests_of(model, study, (pairs.height, images_of(pairs)["image"].n_unique()))
        # A condition may leave pairs out, and share requests with the plain one.
        exact = not (
            study.unswept
            or study.transplants
            or any(p.second_round for p in switched_on(study.controls))
        )
        if fetched:
            unedited = not current.issuperset(step.step.after)
            job = replace(step, has_edits=step.has_edits and not unedited).requests()
            (answers, missing), lookup = asking.stored(job), job.lookup()
            count, exact = (count - answers.height, exact) if missing or unedited else (0, True)
            tokens = answers.select(pl.col("prompt_tokens").mean()).item()
            record = lookup.store.last_job(lookup.key)
    if not record and f"trial/{model.name}" in current:
        record = read_json(paths.trial(model.name))
    if not count:
        return [model.name, "0", "0", "0"]
    pace = record and record.get("answers_per_second")
    minutes = record and pace and math.ceil((record["load_seconds"] + count / pace) / 60)
    return [
        model.name,
        f"{count:,}" if exact else f"up to {count:,}",
        f"about {count * tokens:,.0f}" if tokens else UNMEASURED,
        f"about {minutes:,}" if minutes else UNMEASURED,
    ]


def _for_the_scorecard(study: Study) -> str:
    from faceprobe.analysis.scorecard.questions import POWER, alpha_for, questions_for

    given = {"identity": True, "attributes": study.probes.attributes} | study.controls
    questions = questions_for([name for name, is_on in given.items() if is_on])
    needed = {each.name: each.pairs_needed(alpha_for(questions)) for each in questions}
    rows = [["Scorecard question", "Pairs of each kind"], *([n, f"{needed[n]:,}"] for n in needed)]
    has = f"`pairs.ordinary` is {study.pairs.ordinary:,}"
    return (
        f"{aligned(rows)}\nWith so many, a model that has no effect gets its no in {POWER:.0%} of "
        f"studies. Missing verdicts and people who recur raise it. The scorecard needs "
        f"{max(needed.values()):,} pairs of each kind that are not chosen by their cosine"
        f"{'' if study.pairs.ready_made else f', and {has}'}."
    )


def _enough(points: float, study: Study) -> str:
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
