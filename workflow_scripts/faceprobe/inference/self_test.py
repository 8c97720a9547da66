"""A loaded model's known-answer test on plain colours, before any answer of a study is stored.

It compares odds and not verdicts, since a small model can see a colour and still say no.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.core.images import Size
from faceprobe.core.progress import say
from faceprobe.inference.engine import Answer, LocalEngine, Scene
from faceprobe.inference.pictures import drawn, laid_out
from faceprobe.inference.thinking import OPEN

IS_BLUE, IS_GREEN, ONE_BLUE, ONE_GREEN, SECOND_BLUE = (
    f"Is {what}? Answer yes or no."
    for what in (
        *("this image blue", "this image green"),
        *("one of the images blue", "one of the images green", "the second image blue"),
    )
)
Case = tuple[tuple[str, ...], str]  # The colours shown, and the prompt.
Answers = dict[Case, Answer]

# As in a study, each image comes alone before its pair, so that an engine reuses its work.
SCENES = {
    ("red",): [IS_GREEN, IS_BLUE],
    ("blue",): [IS_GREEN, IS_BLUE],
    ("green",): [IS_GREEN, IS_BLUE],
    ("red", "blue"): [ONE_BLUE, ONE_GREEN, SECOND_BLUE],
    ("red", "green"): [ONE_BLUE, ONE_GREEN, SECOND_BLUE],
}
# The odds of yes must be higher in the first case of each than in the second.
KNOWN: list[tuple[Case, Case]] = [
    ((("blue",), IS_BLUE), (("green",), IS_BLUE)),
    ((("green",), IS_GREEN), (("blue",), IS_GREEN)),
    ((("red", "blue"), ONE_BLUE), (("red", "green"), ONE_BLUE)),
    ((("red", "green"), ONE_GREEN), (("red", "blue"), ONE_GREEN)),
]
# Asked again in a plain cold pass. The last two differ only in their second image.
COLD: list[Case] = [
    (("blue",), IS_BLUE),
    (("red", "blue"), SECOND_BLUE),
    (("red", "green"), SECOND_BLUE),
]

TOKENS = 2  # The second token shows whether decoding goes on from the right state.
ROUNDING = {"float32": 0.01, "float16": 0.15, "bfloat16": 0.75}  # In log-odds: docs/checks.md.
UNCHANGED = 1e-5


@dataclass(frozen=True)
class SelfTest:
    result: str  # "passed", "poor" if it got a known answer wrong, or "untested" without odds.
    path: str = "fast"  # Or "plain".
    drift: float | None = None  # The fast path's largest distance from a cold pass, in log-odds.
    margins: list[float] | None = None  # Of KNOWN, in log-odds. Each should be above 0.


def self_test(model: Model, engine: LocalEngine, size: Size) -> SelfTest:
    """Leaves the engine on the plain path if its fast one is wrong, and raises if both are."""

    def ask(scenes: Sequence[tuple[tuple[str, ...], list[str]]]) -> Answers:
        shown = [
            Scene(laid_out([drawn(colour, size) for colour in colours], model.layout), prompts)
            for colours, prompts in scenes
        ]
        cases = [(colours, prompt) for colours, prompts in scenes for prompt in prompts]
        return dict(zip(cases, engine.answer(shown), strict=True))

    with _briefly(engine):
        usual, was_plain = ask(list(SCENES.items())), engine.plain
        engine.plain = True
        cold = usual if was_plain else ask([(colours, [prompt]) for colours, prompt in COLD])
        engine.plain = was_plain
        if not all(map(_log_odds, [*usual.values(), *cold.values()])):
            return SelfTest("untested", "plain" if was_plain else "fast")
        if _ignores_second_image(cold):
            raise UserError(
                f"Changing a pair's second image changes nothing in the answer of {model.name}, "
                "so it cannot compare two. No answer was stored. Check its `chat_template` and "
                "its weights, or show it a pair as one image with `layout: stitched`."
            )
        drift = None if was_plain else max(_distance(usual[case], cold[case]) for case in COLD)
        if drift is not None and (drift > ROUNDING[model.dtype] or _ignores_second_image(usual)):
            say(
                f"Warning: when it reuses work on an image, {model.name} is off from a cold pass "
                f"by {drift:.3g} in log-odds, which {model.dtype} does not explain. It now takes "
                "one cold pass per question, which is slower."
            )
            engine.plain = True
            usual = ask(list(SCENES.items()))
    outcome = SelfTest("passed", "plain" if engine.plain else "fast", drift)
    thinks = model.thinking_tokens or usual[COLD[0]].prompt.rstrip().endswith(OPEN)
    if thinks:  # Its first tokens are no answer yet.
        return outcome
    margins = [_first(usual[there]) - _first(usual[absent]) for there, absent in KNOWN]
    return replace(outcome, result="passed" if min(margins) > 0 else "poor", margins=margins)


@contextmanager
def _briefly(engine: LocalEngine) -> Iterator[None]:
    usual, engine.token_limit = engine.token_limit, min(engine.token_limit, TOKENS)
    try:
        yield
    finally:
        engine.token_limit = usual


def _log_odds(answer: Answer) -> list[float]:
    """At each token, as far as the engine reported both words."""
    odds = []
    for yes, no in zip(answer.log_yes, answer.log_no, strict=True):
        if yes is None or no is None:
            break
        odds.append(yes - no)
    return odds


def _first(answer: Answer) -> float:
    return next(iter(_log_odds(answer)), 0.0)


def _distance(a: Answer, b: Answer) -> float:
    """After different first tokens, the second ones are answers to different prompts."""
    steps = TOKENS if a.tokens[0] == b.tokens[0] else 1
    return max(abs(x - y) for x, y in zip(_log_odds(a)[:steps], _log_odds(b), strict=False))


def _ignores_second_image(answers: Answers) -> bool:
    """By both words' own probabilities, since rounding can make two odds equal by chance."""
    blue, green = (answers[case] for case in COLD[1:])
    pairs = zip(
        blue.log_yes[:1] + blue.log_no[:1], green.log_yes[:1] + green.log_no[:1], strict=True
    )
    return all(abs((x or 0) - (y or 0)) < UNCHANGED for x, y in pairs)
