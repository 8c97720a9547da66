"""The checks on a study's answers: what is absent or unread, and log-odds that are implausible."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit

from faceprobe.analysis.answers.pair_sets import MEMBER, is_pooled
from faceprobe.analysis.answers.readings import LARGEST_LOG_ODDS, RATING
from faceprobe.analysis.reasons import NOT_SAMPLED, REPEATED_ODDS, Caution
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import images_of
from faceprobe.inference.tolerance import GREED_THRESHOLD, evidence_of_greed
from faceprobe.probes.catalogue import PAPERS_PROBES
from faceprobe.tables.columns import TEXT, spelling_variants

MANY_ABSENT = 0.1  # A greater share of absent verdicts needs the user to say what they mean.
SELF_TESTS = {
    "poor": "could not tell colours apart in its self-test, so it may not see faces either",
    "untested": "gave no odds of yes and no in its self-test, which therefore showed nothing",
    "unverified": "was not shown to get both images of a pair, so an image may be lost",
}

# Repeated log-odds are suspicious only if they reach all three of these limits.
FEWEST_REPEATS = 8
REPEATED_SHARE = 0.1  # The share of the pairs that repeat a value.
REPEAT_MARGIN = 5  # How many times more often than is usual among the model's own log-odds.

A_PARAMETER = r"(\w+) (\d+(?:\.\d+)?)"  # As in "temperature 0.7, top_p 1".
WITH_ODDS = pl.col("evidence").is_not_null() & pl.col("graded").is_null()


def gaps(
    pairs: pl.DataFrame,
    readings: Mapping[str, pl.DataFrame],
    unscored: int,
    scored_on_shown: Collection[str] = (),
) -> Iterator[Caution]:
    """Yields warnings about answers that are not scored, absent, refused or unclear.

    The models in `scored_on_shown` are scored only on the pairs that they were shown, so none of
    their answers counts as absent.
    """
    if unscored:
        yield Caution(
            "not_scored",
            f"{unscored:,} answers are not scored: they are about other pairs or images, or belong "
            "to another probe or variant.",
        )
    questions = pl.concat(
        table.filter(probe="attribute")["question"].unique() for table in readings.values()
    )
    images = images_of(pairs)["image"].n_unique()
    requests = {"identity": pairs.height, "attribute": images * questions.drop_nulls().n_unique()}
    incomplete = []
    for probe, expected in requests.items():
        for model, table in readings.items():
            rows = table.filter(probe=probe)
            answered = rows.height
            if is_pooled(rows):  # A repeated trial answers no further request.
                answered = rows.n_unique(["item", "question", *MEMBER])
            excused = model in scored_on_shown or (probe == "attribute" and not answered)
            absent = 0 if excused else expected * table.n_unique(MEMBER) - answered
            if probe == "identity":
                shown = rows["item"].n_unique()
                if excused and shown < expected:
                    text = (
                        f"{model} was shown {shown:,} of {expected:,} pairs, and is scored on them."
                    )
                    yield Caution("shown_some", text, [model])
                if answered and absent:
                    incomplete.append(model)
            yield from _unread(model, probe, rows, absent)
    if incomplete:
        yield Caution(
            "absent_is_wrong",
            "An absent verdict counts as wrong. If those pairs were not shown, say so with "
            "`absent: not_shown`, or `--absent not_shown`.",
            incomplete,
        )


def _unread(model: str, probe: str, readings: pl.DataFrame, absent: int) -> Iterator[Caution]:
    """Yields a warning that counts a model's answers to a probe that are neither yes nor no."""
    unclear = readings.filter(reading="unclear")
    at_midpoint = unclear.filter(graded=RATING)["evidence"].count()
    counts = {
        "absent": absent,
        "refused": readings.filter(reading="refusal").height,
        "unclear": unclear.height - at_midpoint,
        "at the midpoint of the scale, which counts half": at_midpoint,
    }
    listed = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    if listed:
        total = readings.height + absent
        yield Caution("unread", f"{model}: of {total:,} {probe} answers, {listed}.", [model])


def require_few_absent(model: str, readings: pl.DataFrame, pairs: int) -> None:
    """Refuses a model that lacks verdicts on many pairs, or one of whose observers does.

    This is for a model with no `absent` setting. To count so many as wrong would be a guess.
    """
    verdicts = readings.filter(probe="identity")
    fewest = min(verdicts.group_by(MEMBER).agg(pl.col("item").n_unique())["item"], default=pairs)
    if pairs - fewest > MANY_ABSENT * pairs:
        who = f"An observer of {model}" if verdicts["observer"].count() else model
        raise UserError(
            f"{who} has answers on only {fewest:,} of the {pairs:,} pairs. If the others were not "
            "shown, give its entry `absent: not_shown`. To count them as wrong, give it `absent: "
            "wrong`. `scoring.absent` and --absent say so for all."
        )


def near_duplicates(readings: Mapping[str, pl.DataFrame]) -> Iterator[Caution]:
    """Yields a warning where two models, observers or questions differ only in spelling."""
    questions = pl.concat(
        table["question"].unique().cast(TEXT).sort() for table in readings.values()
    )
    observers = pl.concat(
        table["observer"].unique().cast(TEXT).sort() for table in readings.values()
    )
    for kind, names in ("models", readings), ("observers", observers), ("questions", questions):
        if variants := spelling_variants(names):
            yield Caution(
                "near_duplicates",
                f"Warning: {variants[0]!r} and {variants[1]!r} are scored as two {kind}. "
                "Spell them alike if they are one.",
            )


def ties(readings: Mapping[str, pl.DataFrame]) -> Iterator[Caution]:
    """Yields a warning for each model and probe where rounding decided between yes and no."""
    for model, table in readings.items():
        for probe in PAPERS_PROBES:
            asked = table.filter(probe=probe)
            tied = asked.filter("tied", pl.col("reading").is_in(["yes", "no"]))
            if tied.height:
                noes = tied.filter(reading="no").height
                yield Caution(
                    "ties",
                    f"{model}: yes and no tied in {tied.height:,} of {asked.height:,} {probe} "
                    f"answers, of which {tied.height - noes:,} came out as yes and {noes:,} as no.",
                    [model],
                )


def lost_odds(readings: Mapping[str, pl.DataFrame], origins: pl.DataFrame) -> Iterator[Caution]:
    """Yields a warning for each served model whose server withheld the log-odds of verdicts."""
    for model in origins.filter(device="server")["model"].unique(maintain_order=True):
        verdicts = readings[model].filter(pl.col("reading").is_in(["yes", "no"]), probe="identity")
        if lost := verdicts.filter(pl.col("graded").is_null())["evidence"].null_count():
            yield Caution(
                "lost_odds",
                f"Warning: {model} has no odds for {lost:,} of its {verdicts.height:,} verdicts, "
                "which are ranked at their verdict's extreme if others have odds. Its server must "
                "give logprobs: see `server.top_logprobs`.",
                [model],
            )


def failures(readings: Mapping[tuple[str, str | None], pl.DataFrame]) -> Iterator[Caution]:
    """Yields a warning for each model and condition with requests that its server failed on."""
    for (model, condition), table in readings.items():
        if (failed := table.filter("failed")).height:
            items = failed["item"].unique(maintain_order=True).cast(TEXT)
            text = (
                f"its server failed on {failed.height:,} requests, which count as unclear until a "
                f"later run gets them answered. They are about {', '.join(items.head(10))}"
                f"{', and more' if len(items) > 10 else ''}."
            )
            yield Caution.on_answers("failed_requests", text, [model], condition)


def self_tests(origins: pl.DataFrame) -> list[Caution]:
    """Returns a warning for each model that did not pass its self-test."""
    doubtful = origins.filter(pl.col("self_test").is_in(SELF_TESTS)).select("model", "self_test")
    return [
        Caution("self_test", f"Warning: {model} {SELF_TESTS[result]}.", [model])
        for model, result in doubtful.unique(maintain_order=True).rows()
    ]


def implausible_odds(
    readings: Mapping[str, pl.DataFrame], origins: pl.DataFrame, pairs: pl.DataFrame
) -> Iterator[Caution]:
    """Yields warnings about log-odds that no model would give.

    They point to a cache, a mix-up of models, or a server that does not sample as it was asked to.
    """
    odds_by_model = {model: _odds_by_pair(table, pairs) for model, table in readings.items()}
    for model, table in odds_by_model.items():
        if count := repeated_odds(table["evidence"].to_numpy()):
            text = (
                f"Warning: {model} has exactly the same odds for different pairs, in {count:,} of "
                f"{table.height:,}. A cache that ignores the images does that. Turn it off, and "
                "ask again under a new `revision`."
            )
            yield Caution(REPEATED_ODDS, text, [model])
    yield from _identical_models(odds_by_model, origins)
    yield from _not_sampled(readings, origins)


def repeated_odds(log_odds: NDArray[np.float64]) -> int:
    """Returns how many pairs' log-odds repeat beyond what rounding explains, or 0.

    bfloat16 gives many equal log-odds, but spreads them over neighbouring values, in no order.
    What is suspicious is one value for all pairs, one dominant value, or runs of equal values.
    """
    pair_count = len(log_odds)
    values, counts = np.unique(log_odds, return_counts=True)
    if len(values) < 2:
        # A probability of 0 or 1 is only a verdict.
        is_suspicious = pair_count >= FEWEST_REPEATS and abs(values[0]) < LARGEST_LOG_ODDS
        return pair_count if is_suspicious else 0

    enough = max(FEWEST_REPEATS, REPEATED_SHARE * pair_count)
    runner_up, commonest = np.sort(counts)[-2:]
    dominates = commonest >= max(enough, REPEAT_MARGIN * runner_up)
    if dominates and not _is_rounded(values, int(counts.argmax())):
        return int(commonest)

    in_a_row = int((log_odds[1:] == log_odds[:-1]).sum())
    by_chance = float(counts @ (counts - 1)) / pair_count
    # With few distinct values, sorted pairs may well have runs of one value.
    has_many_values = len(values) > pair_count / 3
    if has_many_values and in_a_row >= max(enough, REPEAT_MARGIN * by_chance):
        return in_a_row
    return 0


def _is_rounded(values: NDArray[np.float64], place: int) -> bool:
    """Tells whether the log-odds at this place among the sorted `values` may stand for a range.

    It may if it is a large value at either end, or if all log-odds or all their probabilities have
    only two decimals.
    """
    in_decimals = (
        np.allclose(numbers, numbers.round(2), rtol=0, atol=1e-9)
        for numbers in (values, expit(values))
    )
    is_a_limit = place in (0, len(values) - 1) and abs(values[place]) > 4
    return is_a_limit or any(in_decimals)


def _odds_by_pair(readings: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Returns the log-odds of one verdict for each two images, in the order of the pairs."""
    verdicts = readings.filter(WITH_ODDS, probe="identity")
    verdicts = verdicts.select(pl.col("item").cast(TEXT), "evidence").unique("item", keep="first")
    distinct = pairs.unique(["image_a", "image_b"], keep="first", maintain_order=True)
    return distinct.select(item="pair_id").join(verdicts, on="item", maintain_order="left")


def _identical_models(
    odds_by_model: Mapping[str, pl.DataFrame], origins: pl.DataFrame
) -> Iterator[Caution]:
    """Yields a warning for models with equal log-odds on every pair, unless they share weights."""
    models_by_odds = defaultdict(list)
    for model, table in odds_by_model.items():
        if table["evidence"].n_unique() >= FEWEST_REPEATS:
            models_by_odds[tuple(table.rows())].append(model)
    for models in models_by_odds.values():
        if len(models) < 2:
            continue
        weights = origins.filter(pl.col("model").is_in(models))["checkpoint", "revision", "adapter"]
        if weights.n_unique() > 1 or weights["checkpoint"].has_nulls():
            text = (
                f"Warning: {' and '.join(models)} have the same odds on every pair, so one model "
                "may have answered for all of them."
            )
            yield Caution("same_odds", text, models)


def _not_sampled(readings: Mapping[str, pl.DataFrame], origins: pl.DataFrame) -> Iterator[Caution]:
    """Yields a warning for each served model whose answers are too greedy for its sampling."""
    sampled = origins.filter(device="server").drop_nulls("sampling")
    for model, words in sampled["model", "sampling"].unique(maintain_order=True).rows():
        sampling = {name: float(value) for name, value in re.findall(A_PARAMETER, words)}
        drawn = readings[model].filter(WITH_ODDS, pl.col("reading").is_in(["yes", "no"]))
        draws = drawn["evidence"], drawn["reading"] == "yes"
        if "temperature" in sampling and evidence_of_greed(*draws, sampling) > GREED_THRESHOLD:
            text = f"Warning: {model} gave the likelier answer far too often for {words}."
            yield Caution(NOT_SAMPLED, text, [model])
