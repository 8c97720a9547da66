"""A server's test on drawn pictures: it must be shown both images, and do what is asked of it."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from faceprobe.config.models import Layout, Model
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import Answer, Engine, Scene
from faceprobe.inference.pictures import laid_out, textured
from faceprobe.inference.self_test import ONE_BLUE
from faceprobe.inference.server_engine.sameness import Reading
from faceprobe.inference.thinking import CLOSE, OPEN
from faceprobe.tables.schemas import FILTERED

SIZE = 448, 448  # Both alike, since llama.cpp has dropped one of two images of equal size.
PAIRS = [("red", "green"), ("blue", "green"), ("red", "blue")]  # No blue, then on either side.
SURE = 2.0  # The log-odds by which a colour that is there must raise a yes, for it to be seen.
UNCHANGED = 0.05  # In log-odds, from a server with no noise.
ROUNDS, NOISE_MARGIN = 6, 3
OLLAMA = "With Ollama, set `engine_args: {reasoning_effort: none}`, or `high` to make it think."


class ServerTest(NamedTuple):
    result: str  # "passed", or "unverified" where nothing shows that both images arrive.
    served_as: str | None
    layout: Layout
    # Of `drawn_scenes`. They tell one model from another.
    odds: list[float | None]
    verdicts: list[str | None]


class Sight(NamedTuple):
    both: bool  # Whether its answer follows the colour of either image.
    only: str | None = None  # "first" or "second", if it ignores the other image.


def drawn_scenes(layout: Layout) -> list[Scene]:
    """Returns a scene for each of PAIRS, and then the first of them with one image fewer."""
    scenes = _scenes(layout, seed=0)
    return [*scenes, Scene(scenes[0].pictures[:-1], [ONE_BLUE])]


def server_test(model: Model, engine: Engine, layouts: Iterable[Layout]) -> ServerTest:
    """A server that is blind passes, so long as it counts each image."""
    layout: Layout = "separate" if "separate" in layouts else "stitched"
    *answers, fewer = engine.answer(drawn_scenes(layout))
    _require_thinking_as_set(model, answers)
    neither, *with_blue = readings = [Reading.of(vars(each)) for each in answers]
    counts = answers[0].prompt_tokens, fewer.prompt_tokens
    counted = counts[0] > counts[1] if counts[0] and counts[1] else None
    seen = [_seems_seen(each, neither) for each in with_blue]
    sight = Sight(both=False)
    if any(seen) and not (all(seen) and counted):
        sight = _sight(engine, layout, bool(counted))
    sign = None
    if counted is False and not sight.both:
        sign = f"It counts {counts[0]:,} tokens with an image, and {counts[1]:,} without it"
    elif sight.only:
        sign = f"Its answer follows the {sight.only} image's colour alone"
    if sign and model.rehearse:
        raise UserError(
            f"The server of {model.name} drops an image. {sign}. No answer was stored. Update the "
            "server, check that its model takes images, or show it a pair as one image with "
            "`layout: stitched`. If you know that it is sound, give it `rehearse: false`."
        )
    result = "passed" if not sign and (counted or sight.both) else "unverified"
    readings.append(Reading.of(vars(fewer)))
    odds, verdicts = [each.odds for each in readings], [each.verdict for each in readings]
    return ServerTest(result, answers[0].served_as, layout, odds, verdicts)


@cache
def _scenes(layout: Layout, seed: int) -> list[Scene]:
    pictures = {colour: textured(colour, SIZE, seed) for colour in ("red", "green", "blue")}
    return [Scene(laid_out([pictures[c] for c in pair], layout), [ONE_BLUE]) for pair in PAIRS]


def _seems_seen(there: Reading, absent: Reading) -> bool:
    if there.odds is not None and absent.odds is not None:
        return there.odds - absent.odds > SURE
    return (there.verdict, absent.verdict) == ("yes", "no")


def _sight(engine: Engine, layout: Layout, counts_both: bool) -> Sight:
    """Asks about more pictures, and about those without blue twice, to measure the noise.

    One image counts as followed alone only if all of its ROUNDS beat all of the other's. Where the
    two are treated alike, that has a chance of 2 in 924.
    """
    rounds = [_scenes(layout, seed) for seed in range(1, ROUNDS + 1)]
    scenes = [scene for each in rounds for scene in (*each, each[0])]
    readings = [Reading.of(vars(answer)) for answer in engine.answer(scenes)]
    has_odds = all(each.odds is not None for each in readings)
    scores = [each.odds if has_odds else each.verdict == "yes" for each in readings]
    neither, first, second, again = np.array(scores, float).reshape(ROUNDS, -1).T
    if min(first.min(), second.min()) > neither.max():
        return Sight(both=True)
    if counts_both and not has_odds:  # A weak model may merely have missed the colour.
        return Sight(both=False)
    noise = UNCHANGED + NOISE_MARGIN * np.abs(again - neither).mean()
    for side, seen, other in ("first", first, second), ("second", second, first):
        if seen.min() > max(other.max(), neither.max()) and np.abs(other - neither).mean() < noise:
            return Sight(both=False, only=side)
    return Sight(both=False)


def _require_thinking_as_set(model: Model, answers: Sequence[Answer]) -> None:
    answers = [each for each in answers if each.finish_reason != FILTERED]
    variables = model.chat_template_kwargs
    wanted = variables.get("enable_thinking", variables.get("thinking"))
    thinks = any(each.reasoning_tokens or _has_thoughts(each.text) for each in answers)
    # Reasoning may have other markers, or none, so only bare answers show that there is none.
    is_direct = answers and not thinks and all(len(each.text.split()) < 3 for each in answers)
    if (wanted is False and thinks) or (wanted is True and is_direct):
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
    before, closed, _ = text.rpartition(CLOSE)
    return bool((before if closed else text.partition(OPEN)[2]).replace(OPEN, "").strip())


def _spent_on_reasoning(answer: Answer) -> bool:
    is_unfinished = answer.text.startswith(OPEN) and CLOSE not in answer.text
    return answer.finish_reason == "length" and (is_unfinished or not answer.text.strip())
