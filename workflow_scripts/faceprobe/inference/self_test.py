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
from faceprobe.inference.engine import OPEN, Answer, LocalEngine, Picture, PromptGroup
from faceprobe.inference.pictures import laid_out, textured
from faceprobe.inference.tolerance import kernel_advice, odds_limit, rounding_advice

IS_BLUE = "Is this image blue? Answer yes or no."
IS_GREEN = "Is this image green? Answer yes or no."
ONE_BLUE = "Is one of the images blue? Answer yes or no."
ONE_GREEN = "Is one of the images green? Answer yes or no."
Case = tuple[tuple[str, ...], str]  # The colours shown, and the prompt.
Answers = dict[Case, Answer]

# As in a study, each image comes alone before its pair, so that an engine reuses its work.
QUESTIONS = {
    ("blue",): [IS_GREEN, IS_BLUE],
    ("red",): [IS_GREEN, IS_BLUE],
    ("green",): [IS_GREEN, IS_BLUE],
    ("red", "blue"): [ONE_BLUE, ONE_GREEN],
    ("red", "green"): [ONE_BLUE, ONE_GREEN],
}
# The odds of yes must be higher in the first case of each than in the second.
KNOWN_ORDERS: list[tuple[Case, Case]] = [
    ((("blue",), IS_BLUE), (("green",), IS_BLUE)),
    ((("green",), IS_GREEN), (("blue",), IS_GREEN)),
    ((("red", "blue"), ONE_BLUE), (("red", "green"), ONE_BLUE)),
    ((("red", "green"), ONE_GREEN), (("red", "blue"), ONE_GREEN)),
]
# These are asked again in an uncached pass. Each follows one that it could be mistaken for.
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
    leak: float | None = None  # How far other requests' pictures move an answer, in log-odds.
    least_change: float | None = None  # The least that a quarter moves a log-probability.
    margins: list[float] | None = None  # Each of KNOWN_ORDERS should be above 0, in log-odds.


def self_test(
    model: Model,
    engine: LocalEngine,
    size: Size,
    layouts: Iterable[Layout] = (),
    most_pictures: int = 0,
) -> SelfTest:
    """Tests a loaded engine on textured pictures, and raises if it is unsound.

    An engine whose fast path drifts from uncached passes is left on its plain path instead.
    The study's conditions use `layouts`, and show up to `most_pictures` in one request.
    """
    all_layouts = dict.fromkeys([model.layout, *layouts])
    limit = odds_limit(model)
    features = None
    if "separate" in all_layouts or most_pictures > 1:
        features = engine.check_pair_features()
    with _short_answers(engine):
        baseline = _ask(model, engine, size, QUESTIONS.items())
        if not all(map(_log_odds, baseline.values())):
            return SelfTest("untested", _path(engine), limit, features)
        leak = _leak(engine, size, baseline)
        _require_no_leak(model, leak)
        drift = None
        if not engine.plain:
            drift, cold = _drift(model, engine, size, baseline)
            if drift > limit:  # Rounding seldom does so twice, and the plain path takes hours.
                again = _ask(model, engine, size, QUESTIONS.items(), SECOND_SEED)
                drift = min(drift, _drift(model, engine, size, again, SECOND_SEED)[0])
            if drift > limit:
                baseline = _fall_back_to_plain(model, engine, size, drift, cold)
        least_change = min(
            _require_every_quarter(model, engine, size, layout) for layout in all_layouts
        )
    outcome = SelfTest("passed", _path(engine), limit, features, drift, leak, least_change)
    thinks = model.thinking_tokens or baseline[COLD[0]].prompt.rstrip().endswith(OPEN)
    if thinks:  # A thinking model's first tokens are no answer yet.
        return outcome
    margins = [
        _first_log_odds(baseline[present]) - _first_log_odds(baseline[absent])
        for present, absent in KNOWN_ORDERS
    ]
    return replace(outcome, result="passed" if min(margins) > 0 else "poor", margins=margins)


def _path(engine: LocalEngine) -> str:
    return "plain" if engine.plain else "fast"


def _ask(
    model: Model,
    engine: LocalEngine,
    size: Size,
    questions: Collection[tuple[tuple[str, ...], list[str]]],
    seed: int = 0,
) -> Answers:
    """Asks prompts about textured pictures of the named colours. Returns the answers by case."""
    groups = [
        PromptGroup(
            laid_out([textured(colour, size, seed) for colour in colours], model.layout), prompts
        )
        for colours, prompts in questions
    ]
    cases = [(colours, prompt) for colours, prompts in questions for prompt in prompts]
    return dict(zip(cases, engine.answer(groups), strict=True))


def _drift(
    model: Model, engine: LocalEngine, size: Size, fast: Answers, seed: int = 0
) -> tuple[float, Answers]:
    """Returns how far the fast path's answers are from uncached ones, and the uncached ones."""
    with _uncached(engine):
        cold = _ask(model, engine, size, [(colours, [prompt]) for colours, prompt in COLD], seed)
    return max(_distance(fast[case], cold[case]) for case in COLD), cold


def _fall_back_to_plain(
    model: Model, engine: LocalEngine, size: Size, drift: float, cold: Answers
) -> Answers:
    """Puts the engine on its plain path, and returns its answers there."""
    engine.plain = True
    plain = _ask(model, engine, size, QUESTIONS.items())
    # Both are cold passes now, and differ only in what came before them.
    leak = max(abs(_first_log_odds(plain[case]) - _first_log_odds(cold[case])) for case in COLD)
    _require_no_leak(model, leak)
    say(
        f"Warning: when it reuses work on an image, {model.name} is off from a cold pass by "
        f"{drift:.3g} or more in log-odds, on two sets of pictures. It now takes one cold pass per "
        f"question, which can take hours. {rounding_advice(model)}"
    )
    return plain


def _leak(engine: LocalEngine, size: Size, baseline: Answers) -> float:
    """Returns how far the red picture's log-odds move when its neighbours in the batch change.

    In `baseline`, it came between a blue picture and a green one. Now both of them are yellow.
    """
    red = replace(textured("red", size), digest=digest("red, to be encoded again", size))
    pictures = textured("yellow", size, seed=1), red, textured("yellow", size, seed=2)
    prompts = QUESTIONS["red",]
    answers = engine.answer([PromptGroup([picture], prompts) for picture in pictures])
    red_answers = answers[len(prompts) : 2 * len(prompts)]
    return max(
        abs(_first_log_odds(baseline[("red",), prompt]) - _first_log_odds(answer))
        for prompt, answer in zip(prompts, red_answers, strict=False)
    )


def _require_no_leak(model: Model, leak: float) -> None:
    if leak > odds_limit(model):
        raise UserError(
            f"Changing the images of other requests moves an answer of {model.name} by {leak:.3g} "
            f"in log-odds, as if {model.engine} mixes up their images. No answer was stored. "
            f"{kernel_advice(model)} {rounding_advice(model)}"
        )


def _require_every_quarter(model: Model, engine: LocalEngine, size: Size, layout: Layout) -> float:
    """Raises unless inverting any quarter of either image of a pair changes the answer.

    Returns the smallest of those changes. Each request is computed apart and in the same shape,
    so a quarter that the model ignores changes no digit.
    """
    whole = textured("red", size, seed=1)
    pairs = {}
    for quarter in QUARTERS:
        changed = _inverted(whole, quarter)
        pairs[quarter, "first"], pairs[quarter, "second"] = [changed, whole], [whole, changed]
    changes = dict.fromkeys(pairs, 0.0)
    ignored = list(pairs)
    # Rounding can swallow a small change under one question, but hardly under all of them.
    for prompt in ONE_BLUE, ONE_GREEN, IS_BLUE, IS_GREEN:
        shown = [[whole, whole], *(pairs[where] for where in ignored)]
        same, *others = engine.answer_apart(
            [PromptGroup(laid_out(pair, layout), [prompt]) for pair in shown]
        )
        for where, answer in zip(ignored, others, strict=True):
            changes[where] = _change(same, answer)
        ignored = [where for where in ignored if changes[where] < UNCHANGED]
        if not ignored:
            return min(changes.values())
    if all((quarter, "second") in ignored for quarter in QUARTERS) and layout == "separate":
        raise UserError(
            f"Changing a pair's second image changes nothing in the answer of {model.name}, so it "
            "cannot compare two. No answer was stored. Check its `chat_template` and its weights. "
            f"{kernel_advice(model)}"
        )
    quarter, place = ignored[0]
    raise UserError(
        f"Changing the {quarter} quarter of a pair's {place} image, in the layout `{layout}`, "
        f"changes nothing in the answer of {model.name}, so it does not see all of a face. No "
        f"answer was stored. Check that its `processor` does not crop. {kernel_advice(model)}"
    )


def _inverted(picture: Picture, quarter: str) -> Picture:
    """Returns the picture with the middle of one quarter inverted.

    The quarter's edges are left alone, since resizing would smear a change over them.
    """
    column, row = QUARTERS[quarter]
    pixels = picture.pixels.copy()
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
def _short_answers(engine: LocalEngine) -> Iterator[None]:
    """Limits the engine's answers to TOKENS tokens for the time of the block."""
    previous = engine.token_limit
    engine.token_limit = min(previous, TOKENS)
    try:
        yield
    finally:
        engine.token_limit = previous


@contextmanager
def _uncached(engine: LocalEngine) -> Iterator[None]:
    """Puts the engine on its plain, uncached path for the time of the block."""
    previous = engine.plain
    engine.plain = True
    try:
        yield
    finally:
        engine.plain = previous


def _log_odds(answer: Answer) -> list[float]:
    """Returns the log-odds of yes at each token, as far as the engine reported both words."""
    odds = []
    for yes, no in zip(answer.log_yes, answer.log_no, strict=True):
        if yes is None or no is None:
            break
        odds.append(yes - no)
    return odds


def _first_log_odds(answer: Answer) -> float:
    return next(iter(_log_odds(answer)), 0.0)


def _distance(a: Answer, b: Answer) -> float:
    """Returns the largest difference between the log-odds of two answers.

    The second tokens count only if the first ones agree, since they else follow different texts.
    """
    steps = TOKENS if a.tokens[:1] == b.tokens[:1] else 1
    both = zip(_log_odds(a)[:steps], _log_odds(b), strict=False)
    return max((abs(x - y) for x, y in both), default=math.inf)


def _change(a: Answer, b: Answer) -> float:
    """Returns the largest difference between two answers' log-probabilities of yes or of no.

    Log-odds would not serve, since rounding can make two of them equal by chance.
    """
    both = [*zip(a.log_yes, b.log_yes, strict=False), *zip(a.log_no, b.log_no, strict=False)]
    return max((abs((x or 0) - (y or 0)) for x, y in both), default=math.inf)
