"""Checks a server by asking it questions.

The self-test shows it drawn pictures: it must get both images, and do what is asked of it.
`has_changed` tells whether it still runs the model that gave some earlier answers, allowing for
its own noise.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from faceprobe.config.models import Layout, Model
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import (
    CLOSE,
    OPEN,
    Answer,
    Engine,
    PromptGroup,
    first_log_odds,
    verdict_of,
)
from faceprobe.inference.pictures import laid_out, textured
from faceprobe.inference.self_test import ONE_BLUE
from faceprobe.tables.schemas import FAILED, FILTERED

SIZE = 448, 448  # Both images have it, since llama.cpp has dropped one of two images of equal size.
# The first pair has no blue, and the others have it on either side.
COLOUR_PAIRS = [("red", "green"), ("blue", "green"), ("red", "blue")]
CLEAR_RISE = 2.0  # A colour counts as seen if it raises the log-odds of yes by more than this.
NOISELESS_DRIFT = 0.05  # The log-odds may move this much even on a server with no noise.
SIGHT_ROUNDS = 6
NOISE_MARGIN = 3
OLLAMA = "With Ollama, set `engine_args: {reasoning_effort: none}`, or `high` to make it think."

REPEATS = 7  # Each request is asked this often, to measure the noise.
ALPHA = 0.004  # An unchanged server may be stopped in this share of jobs.
SHUFFLES = 20_000


class Reading(NamedTuple):
    """An answer's first word and its log-odds of yes, by which two answers are compared."""

    verdict: str | None
    odds: float | None

    @classmethod
    def of(cls, answer: Mapping[str, Any]) -> "Reading":
        """Reads an answer's fields. A failed or filtered answer has no verdict and no log-odds."""
        if answer["finish_reason"] in (FAILED, FILTERED):
            return cls(None, None)
        return cls(verdict_of(answer["text"]), first_log_odds(answer))

    def verdict_differs(self, other: "Reading") -> bool:
        """Tells whether both readings have a verdict, and the two differ."""
        return None not in (self.verdict, other.verdict) and self.verdict != other.verdict

    def log_odds_distance(self, other: "Reading") -> float | None:
        return None if self.odds is None or other.odds is None else abs(self.odds - other.odds)


class ServerTest(NamedTuple):
    result: str  # It is "passed", or "unverified" where nothing shows that both images arrive.
    served_as: str | None
    layout: Layout
    # These have an entry for each of `self_test_groups`. They tell one model from another.
    odds: list[float | None]
    verdicts: list[str | None]


class Sight(NamedTuple):
    """Which of a pair's images a server's answer was shown to follow."""

    both: bool
    only: str | None = None  # It is "first" or "second" if the other image is ignored.


class RepeatedRequests(NamedTuple):
    """Some requests that were answered before, and have just been answered again."""

    groups: Sequence[PromptGroup]
    before: Sequence[Reading]  # An earlier release recorded only the first three of a self-test.
    now: Sequence[Reading]


def self_test_groups(layout: Layout) -> list[PromptGroup]:
    """Returns a group for each of COLOUR_PAIRS, and then the first of them with one image fewer."""
    groups = _colour_groups(layout, seed=0)
    return [*groups, PromptGroup(groups[0].pictures[:-1], [ONE_BLUE])]


def server_test(model: Model, engine: Engine, layouts: Iterable[Layout]) -> ServerTest:
    """Runs a server's self-test, and raises if it drops an image or does not think as it is set to.

    Either of two things shows that both images arrive: an image adds to the prompt's count of
    tokens, or the answer follows each image's colour. So a blind model passes if its server counts
    each image.
    """
    layout: Layout = "separate" if "separate" in layouts else "stitched"
    *answers, with_one_fewer = engine.answer(self_test_groups(layout))
    _require_thinking_as_set(model, answers)
    readings = [Reading.of(vars(answer)) for answer in answers]
    without_blue, *with_blue = readings
    tokens, fewer_tokens = answers[0].prompt_tokens, with_one_fewer.prompt_tokens
    counts_each_image = tokens > fewer_tokens if tokens and fewer_tokens else None
    seen = [_seems_seen(reading, without_blue) for reading in with_blue]
    sight = Sight(both=False)
    if any(seen) and not (all(seen) and counts_each_image):
        sight = _measure_sight(engine, layout, bool(counts_each_image))
    sign_of_loss = None
    if counts_each_image is False and not sight.both:
        sign_of_loss = f"It counts {tokens:,} tokens with an image, and {fewer_tokens:,} without it"
    elif sight.only:
        sign_of_loss = f"Its answer follows the {sight.only} image's colour alone"
    if sign_of_loss and model.rehearse:
        raise UserError(
            f"The server of {model.name} drops an image. {sign_of_loss}. No answer was stored. "
            "Update the server, check that its model takes images, or show it a pair as one image "
            "with `layout: stitched`. If you know that it is sound, give it `rehearse: false`."
        )
    passed = not sign_of_loss and (counts_each_image or sight.both)
    readings.append(Reading.of(vars(with_one_fewer)))
    return ServerTest(
        result="passed" if passed else "unverified",
        served_as=answers[0].served_as,
        layout=layout,
        odds=[reading.odds for reading in readings],
        verdicts=[reading.verdict for reading in readings],
    )


@cache
def _colour_groups(layout: Layout, seed: int) -> list[PromptGroup]:
    """Returns a group for each of COLOUR_PAIRS, which asks whether one of its images is blue."""
    pictures = {colour: textured(colour, SIZE, seed) for colour in ("red", "green", "blue")}
    return [
        PromptGroup(laid_out([pictures[first], pictures[second]], layout), [ONE_BLUE])
        for first, second in COLOUR_PAIRS
    ]


def _seems_seen(with_blue: Reading, without_blue: Reading) -> bool:
    """Tells whether a blue image clearly moved the answer towards yes."""
    if with_blue.odds is not None and without_blue.odds is not None:
        return with_blue.odds - without_blue.odds > CLEAR_RISE
    return (with_blue.verdict, without_blue.verdict) == ("yes", "no")


def _measure_sight(engine: Engine, layout: Layout, counts_each_image: bool) -> Sight:
    """Finds whether a server's answer follows the colour of both images of a pair, or of one.

    Each round shows new pictures: no blue, blue first, blue second, and no blue again to measure
    the noise. One image counts as followed alone only if all of its rounds beat all of the other's.
    Where the two are treated alike, that has a chance of 2 in 924.
    """
    groups: list[PromptGroup] = []
    for seed in range(1, SIGHT_ROUNDS + 1):
        one_round = _colour_groups(layout, seed)
        groups += [*one_round, one_round[0]]
    readings = [Reading.of(vars(answer)) for answer in engine.answer(groups)]
    has_odds = all(reading.odds is not None for reading in readings)
    scores = [reading.odds if has_odds else reading.verdict == "yes" for reading in readings]
    neither, first, second, neither_again = np.array(scores, float).reshape(SIGHT_ROUNDS, -1).T
    if min(first.min(), second.min()) > neither.max():
        return Sight(both=True)
    if counts_each_image and not has_odds:  # A weak model may merely have missed the colour.
        return Sight(both=False)
    noise = NOISELESS_DRIFT + NOISE_MARGIN * np.abs(neither_again - neither).mean()
    for side, this, other in ("first", first, second), ("second", second, first):
        follows_this = this.min() > max(other.max(), neither.max())
        ignores_the_other = np.abs(other - neither).mean() < noise
        if follows_this and ignores_the_other:
            return Sight(both=False, only=side)
    return Sight(both=False)


def _require_thinking_as_set(model: Model, answers: Sequence[Answer]) -> None:
    """Raises if the server ignores the switch for thinking, or thinking uses up every answer."""
    answers = [answer for answer in answers if answer.finish_reason != FILTERED]
    variables = model.chat_template_kwargs
    should_think = variables.get("enable_thinking", variables.get("thinking"))
    thinks = any(answer.reasoning_tokens or _has_thoughts(answer.text) for answer in answers)
    # Reasoning may have other markers, or none, so only bare answers show that there is none.
    is_direct = answers and not thinks and all(len(answer.text.split()) < 3 for answer in answers)
    if (should_think is False and thinks) or (should_think is True and is_direct):
        raise UserError(
            f"The server of {model.name} ignores `chat_template_kwargs`: the model "
            f"{'still thinks' if thinks else 'does not think'}. No answer was stored. {OLLAMA} "
            "Then remove that variable."
        )
    if model.stop_if_unreadable and answers and all(map(_spent_on_reasoning, answers)):
        raise UserError(
            f"{model.name} spends all of its {model.token_limit:,} tokens on reasoning, and never "
            "answers. No answer was stored. Give it more `thinking_tokens`, such as 2000, or a "
            "lower `engine_args.reasoning_effort`."
        )


def _has_thoughts(text: str) -> bool:
    """Tells whether an answer has any text inside its markers of reasoning, closed or not."""
    if CLOSE in text:
        thoughts, _, _ = text.rpartition(CLOSE)
    else:
        _, _, thoughts = text.partition(OPEN)
    return bool(thoughts.replace(OPEN, "").strip())


def _spent_on_reasoning(answer: Answer) -> bool:
    """Tells whether an answer met its limit on tokens before anything but reasoning came."""
    is_unfinished = answer.text.startswith(OPEN) and CLOSE not in answer.text
    return answer.finish_reason == "length" and (is_unfinished or not answer.text.strip())


def asked_again(
    groups: Sequence[PromptGroup], engine: Engine, times: int, sampled: bool
) -> list[list[Reading]]:
    """Asks each group's one prompt `times` times, and returns the readings by group.

    A sampled model gets a new seed for every request.
    """
    repeated = [
        replace(
            group,
            prompts=[*group.prompts] * times,
            seeds=range(index * times, (index + 1) * times) if sampled else (),
        )
        for index, group in enumerate(groups)
    ]
    readings = [Reading.of(vars(answer)) for answer in engine.answer(repeated)]
    return [readings[start : start + times] for start in range(0, len(readings), times)]


def has_changed(
    samples: Sequence[RepeatedRequests], engine: Engine, tolerance: float, sampled: bool
) -> bool:
    """Tells whether a server's answers differ from its earlier ones by more than its own noise.

    The noise is measured, by asking again, only if some sample's answers look different.
    """
    if all(_look_alike(sample, tolerance) for sample in samples):
        return False
    groups = [group for sample in samples for group in sample.groups[: len(sample.before)]]
    before = [reading for sample in samples for reading in sample.before]
    return _earlier_stand_out(before, asked_again(groups, engine, REPEATS, sampled), tolerance)


def _look_alike(sample: RepeatedRequests, tolerance: float) -> bool:
    """Tells whether at most one verdict changed, and the median move in log-odds is tolerable."""
    old_and_new = list(zip(sample.before, sample.now, strict=False))
    changed_verdicts = sum(old.verdict_differs(new) for old, new in old_and_new)
    distances = [old.log_odds_distance(new) for old, new in old_and_new]
    moves = [distance for distance in distances if distance is not None]
    return changed_verdicts < 2 and median(moves or [0]) <= tolerance


def _earlier_stand_out(
    before: Sequence[Reading], repeats: Sequence[Sequence[Reading]], tolerance: float
) -> bool:
    """Tells whether the earlier answers lie further from the new ones than those from each other.

    This is a permutation test: with one model, any of a request's answers could be the earlier one.
    """
    # A row is one request. Its first column is the earlier answer, and the others are the repeats.
    distances = np.array(
        [_distances([old, *new], tolerance) for old, new in zip(before, repeats, strict=True)]
    )
    requests, columns = len(distances), distances.shape[1]
    picks = np.random.default_rng(0).integers(columns, size=(SHUFFLES, requests))
    shuffled = distances[np.arange(requests), picks].sum(1)
    observed = distances[:, 0].sum()
    p_value = (shuffled >= observed - 1e-9).mean()
    return bool(p_value <= ALPHA)


def _distances(readings: Sequence[Reading], tolerance: float) -> list[float]:
    """Returns each reading's summed distance from the others.

    Another verdict counts 1, and log-odds count by how far they differ beyond the tolerance, since
    hardware alone can move them that much.
    """
    totals = []
    for reading in readings:
        total = 0.0
        for other in readings:
            excess = max(0, (reading.log_odds_distance(other) or 0) - tolerance)
            total += int(reading.verdict_differs(other)) + excess
        totals.append(total)
    return totals
