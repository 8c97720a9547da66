"""From pairs to the requests that a model is asked, in one round or in two."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from faceprobe.core.images import BLANK
from faceprobe.probes.catalogue import ATTRIBUTE, Probe, switched_on
from faceprobe.probes.intervention import LINES
from faceprobe.probes.reading import with_readings
from faceprobe.probes.wording import Ask, Wording
from faceprobe.tables.columns import TEXT

REQUESTS: dict[str, pl.DataType] = {
    "probe": TEXT,
    "item": TEXT,
    "images": pl.List(TEXT),
    "request": TEXT,
    "question": TEXT,
    "variant": TEXT,
}
A_PAIR = pl.DataFrame({"pair_id": ["pair"], "image_a": ["a"], "image_b": ["b"]})

Switches = Mapping[str, bool]
Request = tuple[Probe, str, Ask]  # With its item.


def first_round(pairs: pl.DataFrame, words: Wording, controls: Switches) -> pl.DataFrame:
    probes = [probe for probe in switched_on(controls) if not probe.second_round]
    return _as_table(_requests(pairs, words, probes))


def second_round(
    pairs: pl.DataFrame, words: Wording, controls: Switches, answers: pl.DataFrame
) -> pl.DataFrame:
    """The requests that quote the first round's answers. Mostly there are none."""
    if not (probes := [probe for probe in switched_on(controls) if probe.second_round]):
        return _as_table([])
    read = with_readings(answers.filter(probe=ATTRIBUTE.name))["item", "question", "reading"]
    said = {(image, question): reading for image, question, reading in read.rows()}
    return _as_table(_requests(pairs, words, probes, said=said))


def longest_prompts(words: Wording, controls: Switches) -> dict[int, str]:
    """By the number of images that each follows. They are known before any pair or answer is."""
    by_length = sorted(words.questions.items(), key=lambda each: -len(each[1]))
    requests = _of_one_pair(replace(words, questions=dict(by_length[:LINES])), controls)
    shortest_first = requests.sort(pl.col("request").str.len_bytes(), maintain_order=True)
    return dict(shortest_first.select(pl.col("images").list.len(), "request").rows())


def most_requests(words: Wording, controls: Switches, pairs: int, images: int) -> int:
    """Counted on one pair, since a large study's requests would not fit in memory."""
    items = _of_one_pair(words, controls)["item"].to_list()
    return pairs * items.count("pair") + images * items.count("a") + items.count("blank")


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
            (probe, item, ask)
            for probe in probes
            if probe.about == subject
            for ask in probe.requests(words, *images, **known)
        ]
        return sorted(found, key=lambda request: tuple(request[2].images) != images)

    asked: set[str] = set()
    for pair_id, a, b in pairs.select("pair_id", "image_a", "image_b").rows():
        for image in a, b:
            if image not in asked:
                asked.add(image)
                yield from about("image", image, image)
        yield from about("pair", pair_id, a, b)
    yield from about("blank", "blank", BLANK)


def _as_table(requests: Iterable[Request]) -> pl.DataFrame:
    rows = []
    for probe, item, ask in requests:
        if ask.variant and not probe.variants:  # Its answers would not be scored.
            raise ValueError(f"The probe {probe.name} has variants, so give it `variants=True`.")
        rows.append((probe.name, item, *ask))
    return pl.DataFrame(rows, schema=REQUESTS, orient="row")
