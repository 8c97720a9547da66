"""`faceprobe plan`: what is still to ask, what it will cost, and how many pairs would be enough."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.atomic import read_json
from faceprobe.core.errors import UserError
from faceprobe.core.grids import aligned
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.core.progress import say
from faceprobe.datasets.pair_lists import images_of, ready_made_of
from faceprobe.environments.pinned import model_environment
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.finetunes import of_model_offline
from faceprobe.inference.lookup import Lookup
from faceprobe.pairs.setups import setups_of
from faceprobe.probes.catalogue import switched_on
from faceprobe.probes.questions import read_wording
from faceprobe.probes.requests import most_requests
from faceprobe.stimuli.table import PARTS, VERSIONS
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.launch import Launch

UNMEASURED = "not measured"
ACCURACIES = 0.5, 0.85, 0.95, 0.99  # Those for which the pairs that decide a bias are given.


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
        rows = [[name, f"up to {count:,}", UNMEASURED, UNMEASURED, ""] for name, count in most]
    rows.insert(0, ["Model", "Requests to ask", "Prompt tokens", "Minutes", "Cost"])
    print(aligned(rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]))
    print("Tokens and minutes go by a model's earlier answers, and by its last job or its trial.")
    print(f"\n{_for_the_scorecard(study)}")
    if detect:
        print(_enough(detect, study))


def _costs(step: Job, study: Study, current: set[str], size: tuple[int, int]) -> list[str]:
    model, fetched = step.model, of_model_offline(step.model, study.work)
    if "pairs" in current:
        size = step.pairs.height, images_of(step.pairs)["image"].n_unique()
    count, exact, tokens = requests_of(model, study, size), False, None
    if "pairs" in current:
        # A condition may leave pairs out, and share requests with the plain one.
        second_round = any(probe.second_round for probe in switched_on(study.controls))
        exact = not (study.unswept or study.transplants or second_round)
    if "pairs" in current and fetched:
        unedited = not current.issuperset(step.step.after)
        store = replace(step, has_edits=step.has_edits and not unedited).answer_store()
        answers, missing = store.so_far()
        count, exact = (count - answers.height, exact) if missing or unedited else (0, True)
        tokens = answers.select(pl.col("prompt_tokens").mean()).item()
    if not count:
        return [model.name, "0", "0", "0", ""]
    tokens = tokens or _tokens_elsewhere(model, study, size)
    record = _last_job(model, fetched, study) if fetched else None
    if not record and f"trial/{model.name}" in current:
        record = read_json(step.paths.trial(model.name))
    pace = record and record.get("answers_per_second")
    minutes = record and pace and math.ceil((record["load_seconds"] + count / pace) / 60)
    return [
        model.name,
        f"{count:,}" if exact else f"up to {count:,}",
        f"about {count * tokens:,.0f}" if tokens else UNMEASURED,
        f"about {minutes:,}" if minutes else UNMEASURED,
        _price(model, count, tokens),
    ]


def _last_job(model: Model, checkpoint: Checkpoint, study: Study) -> dict[str, Any] | None:
    """With these settings, in any study."""
    pins = model_environment(model, study).pins()
    lookup = Lookup(model, checkpoint, pins, study.store, Path())
    return lookup.store.last_job(lookup.key)


def _tokens_elsewhere(model: Model, study: Study, size: tuple[int, int]) -> float | None:
    """A prompt's, by the latest answers that any study here has under this name and checkpoint.

    A pair's prompt has two images, and this study may have another share of those.
    """
    files = RESULTS_FOLDER.glob(f"*/answers/{model.name}.parquet")
    of_images = requests_of(model, study, (0, size[1])) / requests_of(model, study, size)
    for file in sorted(files, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        with suppress(pl.exceptions.PolarsError):  # It may be a file of the user's own.
            rows = pl.scan_parquet(file, glob=False).filter(checkpoint=model.checkpoint)
            tokens, is_of_a_pair = pl.col("prompt_tokens"), pl.col("question").is_null()
            means = rows.select(
                a=tokens.filter(is_of_a_pair).mean(), b=tokens.filter(~is_of_a_pair).mean()
            )
            pair, image = means.collect().row(0)
            if pair:
                return float((1 - of_images) * pair + of_images * (image or pair / 2))
    return None


def _price(model: Model, count: int, tokens: float | None) -> str:
    """From answers of one token to answers that reach the limit."""
    if not (price := model.server and model.server.price):
        return ""
    if not tokens:
        return UNMEASURED
    least, most = (
        count * (tokens * price.input + n * price.output) / 1e6 for n in (1, model.token_limit)
    )
    return f"about {least:,.2f} to {most:,.2f}"


def _for_the_scorecard(study: Study) -> str:
    from faceprobe.analysis.scorecard import questions

    given = {"identity": True, "attributes": study.probes.attributes} | study.controls
    asked = questions.questions_for([name for name, is_on in given.items() if is_on])
    alpha = questions.alpha_for(asked)
    needed = {q.name: questions.pairs_for_a_no(q.noise, alpha) for q in asked if q.noise}
    for accuracy in ACCURACIES:
        needed[f"biased, if {accuracy:.0%} are right"] = questions.pairs_for_bias(accuracy, alpha)
    rows = [["Scorecard question", "Pairs of each kind"], *([n, f"{needed[n]:,}"] for n in needed)]
    has = "" if study.pairs.ready_made else f" `pairs.ordinary` is {study.pairs.ordinary:,}."
    return (
        f"{aligned(rows)}\nWith so many independent pairs that are not chosen by their cosine, a "
        f"model that has no effect gets its no in {questions.POWER:.0%} of studies. Only errors "
        "can show a bias, so an accurate model needs more. Missing verdicts and people who recur "
        f"raise these counts. Quartets can lower an AUC's, and can double those for a bias.{has}"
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
