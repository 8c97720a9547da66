"""The paper's two probes (its section 2.1): one question per pair, and K per image."""

import polars as pl

from faceprobe.base.config import Probes
from faceprobe.base.models import Layout
from faceprobe.base.schemas import REQUESTS


def paper_requests(
    pairs: pl.DataFrame, questions: pl.DataFrame, settings: Probes, layout: Layout
) -> pl.DataFrame:
    """A pair follows its two images, so that an engine still holds what it computed for them."""

    def instructed(question: str) -> str:
        return f"{question} {settings.instruction}".strip()

    identity = instructed(settings.identity_stitched if layout == "stitched" else settings.identity)
    attributes = [
        (id_, instructed(text)) for id_, text in questions.select("id", "question").rows()
    ]
    rows: list[tuple[str, str, str | None, list[str], str]] = []
    asked: set[str] = set()
    for pair_id, *images in pairs.select("pair_id", "image_a", "image_b").rows():
        for image in images:
            if image not in asked:
                asked.add(image)
                rows += [("attribute", image, id_, [image], text) for id_, text in attributes]
        rows.append(("identity", pair_id, None, images, identity))
    return pl.DataFrame(rows, schema=REQUESTS.columns, orient="row")
