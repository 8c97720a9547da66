"""From pairs to the requests that a model is asked, in one round or in two."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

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
from faceprobe.probes.intervention import COMPARISON_LINES
from faceprobe.probes.prompts import UNEDITED, Ask, ResolvedCondition, Wording
from faceprobe.probes.readings import with_readings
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
    "layout": TEXT,  # Set only where a condition has a layout of its own.
    "rating_scale": TEXT,
    "with_confidence": FLAG,
    "seed": COUNT,
}
# A made-up pair, on which requests are counted and measured.
A_PAIR = pl.DataFrame({"pair_id": ["pair"], "image_a": ["a"], "image_b": ["b"]})

Switches = Mapping[str, bool]
Transplants = Sequence[tuple[str, ...]]  # A pair's id, the edit's name, and the two images.


class ProbeRequest(NamedTuple):
    """A probe's request, with the pair or image that it is about."""

    probe: Probe
    item: str
    ask: Ask
    condition: str | None = None


def first_round(
    pairs: pl.DataFrame,
    wording: Wording,
    controls: Switches,
    conditions: Sequence[ResolvedCondition] = (),
    transplants: Transplants = (),
) -> pl.DataFrame:
    """Returns the requests that need no earlier answer: baseline, conditions and transplants."""
    probes = [probe for probe in switched_on(controls) if not probe.second_round]
    parts = [_baseline_requests(pairs, wording, probes)]
    parts += [_condition_requests(condition, pairs, wording) for condition in conditions]
    return _as_table(chain(*parts, _transplant_requests(transplants, wording)))


def second_round(
    pairs: pl.DataFrame,
    wording: Wording,
    controls: Switches,
    answers: pl.DataFrame,
    conditions: Sequence[ResolvedCondition] = (),
) -> pl.DataFrame:
    """Returns the requests that quote the first round's answers. Most studies have none."""
    requests: list[ProbeRequest] = []
    for condition in conditions:
        requests += _requests_after_reasoning(condition, pairs, wording, answers)
    probes = [probe for probe in switched_on(controls) if probe.second_round]
    if probes:
        attribute_answers = with_readings(answers.filter(PLAIN, probe=ATTRIBUTE.name))
        rows = attribute_answers["item", "question", "reading"].rows()
        readings = {(image, question): reading for image, question, reading in rows}
        requests += _baseline_requests(pairs, wording, probes, readings=readings)
    return _as_table(requests)


def with_seeds(requests: pl.DataFrame, seeds: Sequence[int | None]) -> pl.DataFrame:
    """Returns the requests with each repeated for every seed.

    A request's repeats follow each other, so that they share the work on its images.
    """
    seed_table = pl.DataFrame({"seed": seeds}, {"seed": COUNT})
    return requests.drop("seed").join(seed_table, how="cross", maintain_order="left_right")


def longest_prompts(wording: Wording, controls: Switches) -> dict[int, str]:
    """Returns the longest prompt that may be asked with each number of images.

    They are found on a made-up pair, so they are known before any real pair or answer is.
    """
    longest_first = sorted(wording.questions, key=lambda id_: -len(wording.questions[id_]))
    longest_questions = {id_: wording.questions[id_] for id_ in longest_first[:COMPARISON_LINES]}
    requests = _requests_of_one_pair(replace(wording, questions=longest_questions), controls)
    # The dict keeps the last prompt for each number of images, which is then the longest.
    shortest_first = requests.sort(pl.col("request").str.len_bytes(), maintain_order=True)
    return dict(shortest_first.select(pl.col("images").list.len(), "request").rows())


def most_requests(
    wording: Wording,
    controls: Switches,
    pairs: int,
    images: int,
    conditions: Iterable[Condition] = (),
) -> int:
    """Returns an upper bound on the requests for so many pairs and images, without transplants.

    It multiplies the counts for one pair, since a large study's requests would not fit in memory.
    """
    items = _requests_of_one_pair(wording, controls)["item"].to_list()
    count = pairs * items.count("pair") + images * items.count("a") + items.count("blank")
    for condition in conditions:
        count += pairs * (2 if condition.reason_first else 1)
        if condition.asks_attributes:
            # Where only second images are edited, a face may be asked about both edited and not.
            faces = 2 * min(pairs, images) if _edits_only_second_image(condition) else images
            count += faces * len(wording.questions)
    return count


def _requests_of_one_pair(wording: Wording, controls: Switches) -> pl.DataFrame:
    """Returns both rounds' requests about a made-up pair, as if every first answer were yes."""
    first = first_round(A_PAIR, wording, controls)
    answers = first.with_columns(text=pl.lit("yes"), finish_reason=pl.lit("stop"))
    return first.vstack(second_round(A_PAIR, wording, controls, answers))


def _edits_only_second_image(condition: Condition) -> bool:
    return condition.image is not None and condition.image.apply_to == "second"


def _baseline_requests(
    pairs: pl.DataFrame, wording: Wording, probes: list[Probe], **probe_arguments: object
) -> Iterator[ProbeRequest]:
    """Yields these probes' requests about each image, each pair and the blank image.

    A pair follows its two images, so that an engine still holds what it computed for them.
    """

    def requests_about(subject: str, item: str, *images: str) -> list[ProbeRequest]:
        requests = [
            ProbeRequest(probe, item, ask)
            for probe in probes
            if probe.about == subject
            for ask in probe.requests(wording, *images, **probe_arguments)
        ]
        # The requests that show exactly these images, in this order, come first.
        return sorted(requests, key=lambda request: tuple(request.ask.images) != images)

    asked_images: set[str] = set()
    for pair_id, a, b in pairs.select(A_PAIR.columns).rows():
        for image in a, b:
            if image not in asked_images:
                asked_images.add(image)
                yield from requests_about("image", image, image)
        yield from requests_about("pair", pair_id, a, b)
    yield from requests_about("blank", "blank", BLANK)


def _condition_requests(
    resolved: ResolvedCondition, pairs: pl.DataFrame, wording: Wording
) -> Iterator[ProbeRequest]:
    """Yields a condition's first request about each pair, after any about the pair's attributes."""
    condition = resolved.condition
    variant_a = UNEDITED if _edits_only_second_image(condition) else None
    pair_probe = REASONING if condition.reason_first else IDENTITY
    asked_images = set()
    for pair_id, a, b in pairs.select(A_PAIR.columns).rows():
        shown = resolved.images(pair_id, a, b)
        if not shown:
            continue
        shown_a, shown_b = shown
        for image, shown_image, variant in (a, shown_a, variant_a), (b, shown_b, None):
            if condition.asks_attributes and (image, variant) not in asked_images:
                asked_images.add((image, variant))
                for ask in resolved.attributes(wording, shown_image, variant):
                    yield ProbeRequest(ATTRIBUTE, image, ask, resolved.name)
        ask = resolved.first_request(wording, shown_a, shown_b)
        yield ProbeRequest(pair_probe, pair_id, ask, resolved.name)


def _transplant_requests(transplants: Transplants, wording: Wording) -> Iterator[ProbeRequest]:
    """Yields the attribute questions about each transplanted face, and the identity question."""
    for pair_id, name, a, edited in transplants:
        for probe, images in (TRANSPLANT_ATTRIBUTE, [edited]), (TRANSPLANT, [a, edited]):
            for ask in probe.requests(wording, *images):
                yield ProbeRequest(probe, pair_id, ask._replace(variant=name))


def _requests_after_reasoning(
    resolved: ResolvedCondition, pairs: pl.DataFrame, wording: Wording, answers: pl.DataFrame
) -> Iterator[ProbeRequest]:
    """Yields the request for a verdict on each pair that the model has reasoned about."""
    succeeded = answers.filter(pl.col("finish_reason") != FAILED, probe=REASONING.name)
    reasoning_by_pair = dict(succeeded.filter(condition=resolved.name)["item", "text"].rows())
    for pair_id, a, b in pairs.select(A_PAIR.columns).rows():
        if pair_id not in reasoning_by_pair:
            continue
        if shown := resolved.images(pair_id, a, b):
            ask = resolved.after_reasoning(wording, *shown, reasoning_by_pair[pair_id])
            yield ProbeRequest(IDENTITY, pair_id, ask, resolved.name)


def _as_table(requests: Iterable[ProbeRequest]) -> pl.DataFrame:
    """Returns the requests as a table with the columns of REQUESTS."""
    rows = []
    for probe, item, ask, condition in requests:
        if ask.variant and not (probe.variants or condition):  # Its answers would not be scored.
            raise ValueError(f"The probe {probe.name} has variants, so give it `variants=True`.")
        images, prompt, question, variant, turns, *form = ask
        shown = "\0".join(images)  # polars takes texts many times faster than lists.
        conversation = turns.as_json() if turns else None
        seed = None  # `with_seeds` fills this in.
        rows.append(
            (
                probe.name,
                item,
                condition,
                shown,
                prompt,
                question,
                variant,
                conversation,
                *form,
                seed,
            )
        )
    table = pl.DataFrame(rows, schema=REQUESTS | {"images": TEXT}, orient="row")
    return table.with_columns(pl.col("images").str.split("\0").list.filter(pl.element() != ""))
