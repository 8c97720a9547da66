"""From pairs to the requests that a model is asked, in one round or in two."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from faceprobe.config.conditions import Condition
from faceprobe.core.images import BLANK
from faceprobe.probes.catalogue import (
    ATTRIBUTE,
    IDENTITY,
    REASONING,
    TRANSPLANT,
    TRANSPLANT_ATTRIBUTE,
    Probe,
    switched_on,
)
from faceprobe.probes.conditions import UNEDITED, Setting
from faceprobe.probes.intervention import LINES
from faceprobe.probes.reading import with_readings
from faceprobe.probes.wording import Ask, Wording
from faceprobe.tables.columns import COUNT, FLAG, TEXT
from faceprobe.tables.schemas import FAILED, PLAIN

REQUESTS: dict[str, pl.DataType] = {
    "probe": TEXT,
    "item": TEXT,
    "condition": TEXT,
    "images": pl.List(TEXT),
    "request": TEXT,
    "question": TEXT,
    "variant": TEXT,
    "conversation": TEXT,  # As JSON, where there is more to it than the images and the `request`.
    "layout": TEXT,  # A condition's own.
    "rating_scale": TEXT,
    "with_confidence": FLAG,
    "seed": COUNT,
}
A_PAIR = pl.DataFrame({"pair_id": ["pair"], "image_a": ["a"], "image_b": ["b"]})

Switches = Mapping[str, bool]
Transplants = Sequence[tuple[str, ...]]  # A pair's id, the edit's name, and the two images.


class Request(NamedTuple):
    probe: Probe
    item: str
    ask: Ask
    condition: str | None = None


def first_round(
    pairs: pl.DataFrame,
    words: Wording,
    controls: Switches,
    settings: Sequence[Setting] = (),
    transplants: Transplants = (),
) -> pl.DataFrame:
    probes = [probe for probe in switched_on(controls) if not probe.second_round]
    conditioned = (request for each in settings for request in _under(each, pairs, words))
    return _as_table(
        [*_requests(pairs, words, probes), *conditioned, *_of_transplants(transplants, words)]
    )


def second_round(
    pairs: pl.DataFrame,
    words: Wording,
    controls: Switches,
    answers: pl.DataFrame,
    settings: Sequence[Setting] = (),
) -> pl.DataFrame:
    """The requests that quote the first round's answers. Mostly there are none."""
    requests = [request for each in settings for request in _reasoned(each, pairs, words, answers)]
    if probes := [probe for probe in switched_on(controls) if probe.second_round]:
        read = with_readings(answers.filter(PLAIN, probe=ATTRIBUTE.name))
        said = {
            (image, id_): word for image, id_, word in read["item", "question", "reading"].rows()
        }
        requests += _requests(pairs, words, probes, said=said)
    return _as_table(requests)


def with_seeds(requests: pl.DataFrame, seeds: Sequence[int | None]) -> pl.DataFrame:
    """A request's seeds follow each other, so that they share the work on its images."""
    each = pl.DataFrame({"seed": seeds}, {"seed": COUNT})
    return requests.drop("seed").join(each, how="cross", maintain_order="left_right")


def longest_prompts(words: Wording, controls: Switches) -> dict[int, str]:
    """By the number of images that each follows. They are known before any pair or answer is."""
    by_length = sorted(words.questions.items(), key=lambda each: -len(each[1]))
    requests = _of_one_pair(replace(words, questions=dict(by_length[:LINES])), controls)
    shortest_first = requests.sort(pl.col("request").str.len_bytes(), maintain_order=True)
    return dict(shortest_first.select(pl.col("images").list.len(), "request").rows())


def most_requests(
    words: Wording,
    controls: Switches,
    pairs: int,
    images: int,
    conditions: Iterable[Condition] = (),
) -> int:
    """Counted on one pair, since a large study's requests would not fit in memory."""
    items = _of_one_pair(words, controls)["item"].to_list()
    count = pairs * items.count("pair") + images * items.count("a") + items.count("blank")
    for condition in conditions:
        count += pairs * (2 if condition.reason_first else 1)
        second_only = condition.image and condition.image.apply_to == "second"
        faces = 2 * min(pairs, images) if second_only else images  # One may be on either side.
        count += faces * len(words.questions) * condition.asks_attributes
    return count


def _of_one_pair(words: Wording, controls: Switches) -> pl.DataFrame:
    first = first_round(A_PAIR, words, controls)
    answers = first.with_columns(text=pl.lit("yes"), finish_reason=pl.lit("stop"))
    return first.vstack(second_round(A_PAIR, words, controls, answers))


def _requests(
    pairs: pl.DataFrame, words: Wording, probes: list[Probe], **known: object
) -> Iterator[Request]:
    """A pair follows its two images, so that an engine still holds what it computed for them."""

    def about(subject: str, item: str, *images: str) -> list[Request]:
        found = [
            Request(probe, item, ask)
            for probe in probes
            if probe.about == subject
            for ask in probe.requests(words, *images, **known)
        ]
        return sorted(found, key=lambda request: tuple(request.ask.images) != images)

    asked: set[str] = set()
    for pair_id, a, b in pairs.select(A_PAIR.columns).rows():
        for image in a, b:
            if image not in asked:
                asked.add(image)
                yield from about("image", image, image)
        yield from about("pair", pair_id, a, b)
    yield from about("blank", "blank", BLANK)


def _under(setting: Setting, pairs: pl.DataFrame, words: Wording) -> Iterator[Request]:
    condition, asked = setting.condition, set()
    variants = UNEDITED if condition.image and condition.image.apply_to == "second" else None, None
    for pair_id, *own in pairs.select(A_PAIR.columns).rows():
        if not (shown := setting.images(pair_id, *own)):
            continue
        for item, image, variant in zip(own, shown, variants, strict=True):
            if condition.asks_attributes and (item, variant) not in asked:
                asked.add((item, variant))
                for ask in setting.attributes(words, image, variant):
                    yield Request(ATTRIBUTE, item, ask, setting.name)
        probe = REASONING if condition.reason_first else IDENTITY
        yield Request(probe, pair_id, setting.opening(words, *shown), setting.name)


def _of_transplants(transplants: Transplants, words: Wording) -> Iterator[Request]:
    for pair_id, name, a, edited in transplants:
        for probe, images in (TRANSPLANT_ATTRIBUTE, [edited]), (TRANSPLANT, [a, edited]):
            for ask in probe.requests(words, *images):
                yield Request(probe, pair_id, ask._replace(variant=name))


def _reasoned(
    setting: Setting, pairs: pl.DataFrame, words: Wording, answers: pl.DataFrame
) -> Iterator[Request]:
    given = answers.filter(pl.col("finish_reason") != FAILED, probe=REASONING.name)
    said = dict(given.filter(condition=setting.name)["item", "text"].rows())
    for pair_id, *own in pairs.select(A_PAIR.columns).rows():
        if pair_id in said and (shown := setting.images(pair_id, *own)):
            ask = setting.after_reasoning(words, *shown, said[pair_id])
            yield Request(IDENTITY, pair_id, ask, setting.name)


def _as_table(requests: Iterable[Request]) -> pl.DataFrame:
    rows = []
    for probe, item, ask, condition in requests:
        if ask.variant and not (probe.variants or condition):  # Its answers would not be scored.
            raise ValueError(f"The probe {probe.name} has variants, so give it `variants=True`.")
        conversation: Any = ask.conversation and ask.conversation.as_json()
        rows.append((probe.name, item, condition, *ask._replace(conversation=conversation), None))
    return pl.DataFrame(rows, schema=REQUESTS, orient="row")
