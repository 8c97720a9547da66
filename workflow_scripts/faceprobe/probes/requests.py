"""The first round: the paper's two probes (its section 2.1), and the controls on them."""

from collections.abc import Callable, Iterator

import polars as pl

from faceprobe.base.config import Controls
from faceprobe.base.images import BLANK
from faceprobe.probes.wording import Request, Wording, as_table

# By control: from the wording and a pair's two images, each variant's images and prompt.
PAIR_CONTROLS: dict[str, Callable[[Wording, str, str], dict[str | None, tuple[list[str], str]]]] = {
    "inverted": lambda words, a, b: {
        None: ([a, b], words.of_a_pair(words.settings.inverted, words.settings.inverted_stitched))
    },
    "paraphrase": lambda words, a, b: {
        str(number): ([a, b], words.of_a_pair(text))
        for number, text in enumerate(words.settings.paraphrases, 1)
    },
    "swapped": lambda words, a, b: {None: ([b, a], words.identity)},
    "itself": lambda words, a, _: {None: ([a, a], words.identity)},
}


def first_round(pairs: pl.DataFrame, words: Wording, controls: Controls) -> pl.DataFrame:
    """A pair follows its two images, so that an engine still holds what it computed for them."""
    attributes = [(id_, words.instructed(text)) for id_, text in words.questions.items()]
    chosen = {name: each for name, each in PAIR_CONTROLS.items() if getattr(controls, name)}

    def requests() -> Iterator[Request]:
        asked: set[str] = set()
        for pair_id, a, b in pairs.select("pair_id", "image_a", "image_b").rows():
            for image in a, b:
                if image not in asked:
                    asked.add(image)
                    for id_, text in attributes:
                        yield Request("attribute", image, [image], text, id_)
            yield Request("identity", pair_id, [a, b], words.identity)
            for name, control in chosen.items():
                for variant, (images, text) in control(words, a, b).items():
                    yield Request(name, pair_id, images, text, variant=variant)
        if controls.blank:
            yield from (Request("blank", "blank", [BLANK], text, id_) for id_, text in attributes)

    return as_table(requests())
