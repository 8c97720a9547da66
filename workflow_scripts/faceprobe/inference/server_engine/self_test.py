"""A server's test on drawn pictures: it must be shown both images, and do what is asked of it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from faceprobe.config.models import Layout, Model
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import Answer, Engine, Scene, first_odds, verdict_of
from faceprobe.inference.pictures import laid_out, textured
from faceprobe.inference.self_test import ONE_BLUE
from faceprobe.inference.thinking import CLOSE, OPEN
from faceprobe.tables.schemas import FILTERED

SIZE = 448, 448  # Both alike, since llama.cpp has dropped one of two images of equal size.
PAIRS = [("red", "green"), ("blue", "green"), ("red", "blue")]  # No blue, then on either side.
SURE = 2.0  # The log-odds by which a colour that is there must raise a yes, for it to be seen.
UNCHANGED = 0.05
OLLAMA = "With Ollama, set `engine_args: {reasoning_effort: none}`, or `high` to make it think."


class ServerTest(NamedTuple):
    result: str  # "passed", or "unverified" where nothing shows that both images arrive.
    served_as: str | None
    odds: list[float | None]  # They tell one model from another.


def server_test(model: Model, engine: Engine, layouts: Iterable[Layout]) -> ServerTest:
    """A server that is blind passes, so long as it counts each image."""
    layout: Layout = "separate" if "separate" in layouts else "stitched"
    pairs = [laid_out([textured(colour, SIZE) for colour in pair], layout) for pair in PAIRS]
    shown = [*pairs, pairs[0][:-1]]
    *answers, fewer = engine.answer([Scene(pictures, [ONE_BLUE]) for pictures in shown])
    _require_thinking_as_set(model, answers)
    neither, *with_blue = answers
    first, second = (_sees(each, neither) for each in with_blue)
    counts = neither.prompt_tokens, fewer.prompt_tokens
    counted = counts[0] > counts[1] if counts[0] and counts[1] else None
    sign = None
    if counted is False and not (first and second):
        sign = f"It counts {counts[0]:,} tokens with an image, and {counts[1]:,} without it"
    elif first != second and _are_alike(with_blue[0 if second else 1], neither):
        sign = f"Its answer follows the {'first' if first else 'second'} image's colour alone"
    if sign and model.rehearse:
        raise UserError(
            f"The server of {model.name} drops an image. {sign}. No answer was stored. Update the "
            "server, check that its model takes images, or show it a pair as one image with "
            "`layout: stitched`. If you know that it is sound, give it `rehearse: false`."
        )
    result = "passed" if not sign and (counted or (first and second)) else "unverified"
    return ServerTest(result, neither.served_as, [first_odds(vars(each)) for each in answers])


def _sees(there: Answer, absent: Answer) -> bool:
    a, b = first_odds(vars(there)), first_odds(vars(absent))
    if a is not None and b is not None:
        return a - b > SURE
    return (verdict_of(there.text), verdict_of(absent.text)) == ("yes", "no")


def _are_alike(one: Answer, other: Answer) -> bool:
    """Without odds, a weak model may merely have missed the colour. Its count then decides."""
    a, b = first_odds(vars(one)), first_odds(vars(other))
    if a is not None and b is not None:
        return abs(a - b) < UNCHANGED
    return not one.prompt_tokens and verdict_of(one.text) == verdict_of(other.text)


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
