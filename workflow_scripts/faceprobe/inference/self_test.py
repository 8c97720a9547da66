"""A loaded model's test on textured pictures, before any answer of a study is stored.

Three things hold of any sound engine, however poor its model: a request does not depend on the
others, reusing work changes nothing, and every part of both images counts. A known answer about
colours then shows how good the model is. All compare odds, since verdicts hide too much.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from PIL import ImageOps

from faceprobe.config.models import Layout, Model
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.images import Size
from faceprobe.core.progress import say
from faceprobe.inference.engine import Answer, LocalEngine, Picture, Scene, Streaming
from faceprobe.inference.pictures import laid_out, textured
from faceprobe.inference.thinking import OPEN
from faceprobe.inference.tolerance import if_it_is_rounding, odds_limit, other_kernels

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
SECOND_SEED = 3  # No other check uses its pictures, so no cache has them.
UNCHANGED = 1e-6


@dataclass(frozen=True)
class SelfTest:
    result: str  # "passed", "poor" if it got a known answer wrong, or "untested" without odds.
    path: str  # "fast" or "plain".
    tolerance: float  # The limit for the drift and the leak.
    pair_features: float | None  # How far an image's features in a pair are from those alone.
    drift: float | None = None  # The fast path's largest distance from a cold pass, in log-odds.
    leak: float | None = None  # Likewise, of a request from itself among other pictures.
    least_change: float | None = None  # In log-probability, by a quarter of an image.
    margins: list[float] | None = None  # Of KNOWN, in log-odds. Each should be above 0.


def self_test(
    model: Model,
    engine: LocalEngine,
    size: Size,
    layouts: Iterable[Layout] = (),
    most_pictures: int = 0,
) -> SelfTest:
    """Raises if the engine is unsound, or leaves it on the plain path if that mends it.

    The study's conditions use `layouts`, and show up to `most_pictures` in one request.
    """
    shown, limit = dict.fromkeys([model.layout, *layouts]), odds_limit(model)
    features = None
    if "separate" in shown or most_pictures > 1:
        features = engine.check_pair_features()
    with _briefly(engine):
        usual, drift = _ask(model, engine, size, SCENES.items()), None
        if not all(map(_log_odds, usual.values())):
            return SelfTest("untested", _path(engine), limit, features)
        leak = _among_other_pictures(engine, size, usual)
        _require_no_leak(model, leak)
        if not engine.plain:
            drift, cold = _drift(model, engine, size, usual)
            if drift > limit:  # Rounding seldom does so twice, and the plain path takes hours.
                again = _ask(model, engine, size, SCENES.items(), SECOND_SEED)
                drift = min(drift, _drift(model, engine, size, again, SECOND_SEED)[0])
            if drift > limit:
                usual = _fall_back(model, engine, size, drift, cold)
        least = min(_require_every_quarter(model, engine, size, layout) for layout in shown)
    outcome = SelfTest("passed", _path(engine), limit, features, drift, leak, least)
    thinks = model.thinking_tokens or usual[COLD[0]].prompt.rstrip().endswith(OPEN)
    if thinks:  # Its first tokens are no answer yet.
        return outcome
    margins = [_first(usual[there]) - _first(usual[absent]) for there, absent in KNOWN]
    return replace(outcome, result="passed" if min(margins) > 0 else "poor", margins=margins)


def _path(engine: LocalEngine) -> str:
    return "plain" if engine.plain else "fast"


def _ask(
    model: Model,
    engine: LocalEngine,
    size: Size,
    scenes: Collection[tuple[tuple[str, ...], list[str]]],
    seed: int = 0,
) -> Answers:
    shown = [
        Scene(laid_out([textured(each, size, seed) for each in colours], model.layout), prompts)
        for colours, prompts in scenes
    ]
    cases = [(colours, prompt) for colours, prompts in scenes for prompt in prompts]
    return dict(zip(cases, engine.answer(shown), strict=True))


def _drift(
    model: Model, engine: LocalEngine, size: Size, fast: Answers, seed: int = 0
) -> tuple[float, Answers]:
    """Returns how far the fast path's answers are from cold passes, and the answers of those."""
    with _plainly(engine):
        cold = _ask(model, engine, size, [(colours, [prompt]) for colours, prompt in COLD], seed)
    return max(_distance(fast[case], cold[case]) for case in COLD), cold


def _fall_back(
    model: Model, engine: LocalEngine, size: Size, drift: float, cold: Answers
) -> Answers:
    """Puts the engine on its plain path, and returns its answers there."""
    engine.plain = True
    plain = _ask(model, engine, size, SCENES.items())
    # Both are cold passes now, and differ only in what came before them.
    _require_no_leak(model, max(abs(_first(plain[case]) - _first(cold[case])) for case in COLD))
    say(
        f"Warning: when it reuses work on an image, {model.name} is off from a cold pass by "
        f"{drift:.3g} or more in log-odds, on two sets of pictures. It now takes one cold pass per "
        f"question, which can take hours. {if_it_is_rounding(model)}"
    )
    return plain


def _among_other_pictures(engine: LocalEngine, size: Size, usual: Answers) -> float:
    """The red picture came between a blue one and a green one. Now its neighbours are yellow."""
    red = replace(textured("red", size), digest=digest("red, to be encoded again", size))
    pictures = textured("yellow", size, seed=1), red, textured("yellow", size, seed=2)
    prompts = SCENES["red",]
    answers = engine.answer([Scene([picture], prompts) for picture in pictures])[len(prompts) :]
    both = zip(prompts, answers, strict=False)
    return max(abs(_first(usual[("red",), prompt]) - _first(again)) for prompt, again in both)


def _require_no_leak(model: Model, leak: float) -> None:
    if leak > odds_limit(model):
        raise UserError(
            f"Changing the images of other requests moves an answer of {model.name} by {leak:.3g} "
            f"in log-odds, as if {model.engine} mixes up their images. No answer was stored. "
            f"{other_kernels(model)} {if_it_is_rounding(model)}"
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
            f"{other_kernels(model)}"
        )
    quarter, place = ignored[0]
    raise UserError(
        f"Changing the {quarter} quarter of a pair's {place} image, in the layout `{layout}`, "
        f"changes nothing in the answer of {model.name}, so it does not see all of a face. No "
        f"answer was stored. Check that its `processor` does not crop. {other_kernels(model)}"
    )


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
