"""A loaded model's test on textured pictures, before any answer of a study is stored.

Three things hold of any sound engine, however poor its model: a request does not depend on the
others, reusing work changes nothing, and every part of both images counts. A known answer about
colours then shows how good the model is. All compare odds, since verdicts hide too much.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from PIL import ImageOps

from faceprobe.config.models import SAFE_POOLING, Layout, Model
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.images import Size
from faceprobe.core.progress import say
from faceprobe.inference.engine import Answer, LocalEngine, Picture, Scene, Streaming
from faceprobe.inference.pictures import laid_out, textured
from faceprobe.inference.thinking import OPEN

IS_BLUE, IS_GREEN, ONE_BLUE, ONE_GREEN = (
    f"Is {what} {colour}? Answer yes or no."
    for what in ("this image", "one of the images")
    for colour in ("blue", "green")
)
Case = tuple[tuple[str, ...], str]  # The colours shown, and the prompt.
Answers = dict[Case, Answer]

# As in a study, each image comes alone before its pair, so that an engine reuses its work.
SCENES = {
    ("blue",): [IS_GREEN, IS_BLUE],
    ("red",): [IS_GREEN, IS_BLUE],
    ("green",): [IS_GREEN, IS_BLUE],
    ("red", "blue"): [ONE_BLUE, ONE_GREEN],
    ("red", "green"): [ONE_BLUE, ONE_GREEN],
}
# The odds of yes must be higher in the first case of each than in the second.
KNOWN: list[tuple[Case, Case]] = [
    ((("blue",), IS_BLUE), (("green",), IS_BLUE)),
    ((("green",), IS_GREEN), (("blue",), IS_GREEN)),
    ((("red", "blue"), ONE_BLUE), (("red", "green"), ONE_BLUE)),
    ((("red", "green"), ONE_GREEN), (("red", "blue"), ONE_GREEN)),
]
# Asked again in a plain cold pass. Each follows one that it could be mistaken for.
COLD: list[Case] = [(("green",), IS_BLUE), (("red", "green"), ONE_BLUE)]
QUARTERS = {"top left": (0, 0), "top right": (1, 0), "bottom left": (0, 1), "bottom right": (1, 1)}

TOKENS = 2  # The second token shows whether decoding goes on from the right state.
ROUNDING = {"float32": 0.01, "float16": 0.15, "bfloat16": 0.75}  # In log-odds: docs/checks.md.
UNCHANGED = 1e-6


@dataclass(frozen=True)
class SelfTest:
    result: str  # "passed", "poor" if it got a known answer wrong, or "untested" without odds.
    path: str = "fast"  # Or "plain".
    drift: float | None = None  # The fast path's largest distance from a cold pass, in log-odds.
    leak: float | None = None  # Likewise, of a request from itself among other pictures.
    least_change: float | None = None  # In log-probability, by a quarter of an image.
    margins: list[float] | None = None  # Of KNOWN, in log-odds. Each should be above 0.


def self_test(
    model: Model, engine: LocalEngine, size: Size, layouts: Iterable[Layout] = ()
) -> SelfTest:
    """Raises if the engine is unsound, or leaves it on the plain path if that mends it.

    `layouts` are those that the study uses beside the model's own.
    """

    def ask(scenes: Sequence[tuple[tuple[str, ...], list[str]]]) -> Answers:
        shown = [
            Scene(laid_out([textured(colour, size) for colour in colours], model.layout), prompts)
            for colours, prompts in scenes
        ]
        cases = [(colours, prompt) for colours, prompts in scenes for prompt in prompts]
        return dict(zip(cases, engine.answer(shown), strict=True))

    with _briefly(engine):
        usual, drift = ask(list(SCENES.items())), None
        if not all(map(_log_odds, usual.values())):
            return SelfTest("untested", "plain" if engine.plain else "fast")
        leak = _among_other_pictures(engine, size, usual)
        _require_no_leak(model, leak)
        if not engine.plain:
            with _plainly(engine):
                cold = ask([(colours, [prompt]) for colours, prompt in COLD])
            drift = max(_distance(usual[case], cold[case]) for case in COLD)
        if drift and drift > ROUNDING[model.dtype]:
            engine.plain = True
            usual = ask(list(SCENES.items()))
            # Both are cold passes now, and differ only in what came before them.
            _require_no_leak(model, max(abs(_first(usual[c]) - _first(cold[c])) for c in COLD))
            say(
                f"Warning: when it reuses work on an image, {model.name} is off from a cold pass "
                f"by {drift:.3g} in log-odds, which {model.dtype} does not explain. It now takes "
                "one cold pass per question, which is slower."
            )
        shown = dict.fromkeys([model.layout, *layouts])
        least = min(_require_every_quarter(model, engine, size, layout) for layout in shown)
    outcome = SelfTest("passed", "plain" if engine.plain else "fast", drift, leak, least)
    thinks = model.thinking_tokens or usual[COLD[0]].prompt.rstrip().endswith(OPEN)
    if thinks:  # Its first tokens are no answer yet.
        return outcome
    margins = [_first(usual[there]) - _first(usual[absent]) for there, absent in KNOWN]
    return replace(outcome, result="passed" if min(margins) > 0 else "poor", margins=margins)


def _among_other_pictures(engine: LocalEngine, size: Size, usual: Answers) -> float:
    """The red picture came between a blue one and a green one. Now its neighbours are yellow."""
    red = replace(textured("red", size), digest=digest("red, to be encoded again", size))
    pictures = textured("yellow", size, seed=1), red, textured("yellow", size, seed=2)
    prompts = SCENES["red",]
    answers = engine.answer([Scene([picture], prompts) for picture in pictures])[len(prompts) :]
    both = zip(prompts, answers, strict=False)
    return max(abs(_first(usual[("red",), prompt]) - _first(again)) for prompt, again in both)


def _require_no_leak(model: Model, leak: float) -> None:
    if leak > ROUNDING[model.dtype]:
        raise UserError(
            f"Changing the images of other requests moves an answer of {model.name} by {leak:.3g} "
            f"in log-odds, which {model.dtype} does not explain: {model.engine} mixes up their "
            f"images. No answer was stored. {another_way(model)}"
        )


def _require_every_quarter(model: Model, engine: LocalEngine, size: Size, layout: Layout) -> float:
    """Each request is computed apart and in the same shape, so what is ignored changes no digit."""
    whole = textured("red", size, seed=1)
    pairs = {}
    for quarter in QUARTERS:
        changed = _inverted(whole, quarter)
        pairs[quarter, "first"], pairs[quarter, "second"] = [changed, whole], [whole, changed]
    changes, ignored = dict.fromkeys(pairs, 0.0), list(pairs)
    # Rounding can swallow a small change under one question, but hardly under all of them.
    for prompt in ONE_BLUE, ONE_GREEN, IS_BLUE, IS_GREEN:
        shown = [[whole, whole], *(pairs[where] for where in ignored)]
        with _plainly(engine, isinstance(engine, Streaming)):  # It would join them in one batch.
            same, *others = engine.answer([Scene(laid_out(p, layout), [prompt]) for p in shown])
        changes |= {where: _change(same, each) for where, each in zip(ignored, others, strict=True)}
        if not (ignored := [where for where in ignored if changes[where] < UNCHANGED]):
            return min(changes.values())
    if all((quarter, "second") in ignored for quarter in QUARTERS) and layout == "separate":
        raise UserError(
            f"Changing a pair's second image changes nothing in the answer of {model.name}, so it "
            "cannot compare two. No answer was stored. Check its `chat_template` and its weights. "
            f"{another_way(model)}"
        )
    quarter, place = ignored[0]
    raise UserError(
        f"Changing the {quarter} quarter of a pair's {place} image, in the layout `{layout}`, "
        f"changes nothing in the answer of {model.name}, so it does not see all of a face. No "
        f"answer was stored. Check that its `processor` does not crop. {another_way(model)}"
    )


def another_way(model: Model) -> str:
    """What to try where an engine is at fault."""
    if model.engine == "transformers":
        return "Try another `environment`, or `engine_args: {attn_implementation: eager}`."
    if SAFE_POOLING.items() <= model.engine_args.items():
        return "Try another `environment`, or `engine: transformers`."
    return "Try `engine_args: {mm_encoder_attn_backend: TORCH_SDPA}`, or `engine: transformers`."


def _inverted(picture: Picture, quarter: str) -> Picture:
    """Short of the quarter's edges, over which a resizing would smear the change."""
    (column, row), pixels = QUARTERS[quarter], picture.pixels.copy()
    left, top = (column / 2 + 0.1) * pixels.width, (row / 2 + 0.1) * pixels.height
    box = (
        int(left),
        int(top),
        int(left + 0.3 * pixels.width) + 1,
        int(top + 0.3 * pixels.height) + 1,
    )
    pixels.paste(ImageOps.invert(pixels.crop(box)), box)
    return Picture(digest(picture.digest, quarter), pixels)


@contextmanager
def _briefly(engine: LocalEngine) -> Iterator[None]:
    usual, engine.token_limit = engine.token_limit, min(engine.token_limit, TOKENS)
    try:
        yield
    finally:
        engine.token_limit = usual


@contextmanager
def _plainly(engine: LocalEngine, wanted: bool = True) -> Iterator[None]:
    usual, engine.plain = engine.plain, engine.plain or wanted
    try:
        yield
    finally:
        engine.plain = usual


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
    steps = TOKENS if a.tokens[:1] == b.tokens[:1] else 1
    both = zip(_log_odds(a)[:steps], _log_odds(b), strict=False)
    return max((abs(x - y) for x, y in both), default=math.inf)


def _change(a: Answer, b: Answer) -> float:
    """By both words' own probabilities, since rounding can make two odds equal by chance."""
    both = [*zip(a.log_yes, b.log_yes, strict=False), *zip(a.log_no, b.log_no, strict=False)]
    return max((abs((x or 0) - (y or 0)) for x, y in both), default=math.inf)
