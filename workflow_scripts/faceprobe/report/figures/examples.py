"""Two pairs with a model's verdicts and answers, as in the paper's Figure 1."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import ImageOps

from faceprobe.core.images import load_image, on_disk
from faceprobe.report.figures.style import BLUE, LINE, RED, WIDTH, text_height, wrapped
from faceprobe.report.scored import PairScope, Scored, by_majority, by_pair
from faceprobe.report.tables.cells import Row
from faceprobe.report.text.phrases import spaced

SIDE, PIXELS = 0.92, 384  # A face's side on the paper, in inches, and in the file.
FACES = 1.28, 2.24  # Where the left and the right face start, in inches.
BESIDE = 18  # The characters to a line beside the faces.
QUESTIONS = 4
CANDIDATES = 20  # The best so many are tried, since an image may be absent.


def examples(
    scored: Scored, readings: Mapping[str, pl.DataFrame], image_root: Path | None
) -> Figure | None:
    """Draws a pair of one person and a pair of two, each with a verdict and some answers.

    `readings` are each model's plain answers. Without an `image_root` no face may be shown.
    """
    if not image_root:
        return None
    starkest = [_starkest(scored, same, image_root) for same in (True, False)]
    chosen = [pair for pair in starkest if pair]
    if not chosen:
        return None
    answers = [_telling_answers(pair, readings[pair["model"]]) for pair in chosen]
    heights = [
        _height(pair, pair_answers) for pair, pair_answers in zip(chosen, answers, strict=True)
    ]
    figure = Figure((WIDTH, sum(heights)))
    panels = figure.subplots(len(chosen), squeeze=False, height_ratios=heights)[:, 0]
    for panel, height, pair, pair_answers in zip(panels, heights, chosen, answers, strict=True):
        panel.set_axis_off()
        _draw(panel, pair, pair_answers, image_root)
        panel.set(xlim=(0, WIDTH), ylim=(height, 0))
    return figure


def _starkest(scored: Scored, same: bool, image_root: Path) -> Row | None:
    """Returns the unflagged pair of this kind whose wrong verdict goes most against its answers.

    If no verdict was wrong, it is a pair with a right one.
    """
    by_model = scored.per_pair_of(PairScope.SCORECARD).partition_by("model")
    columns = "model", "pair_id", "verdict", "agreed", "compared"
    verdicts = pl.concat(by_pair(rows)[columns] for rows in by_model)
    pairs = scored.pairs.filter(pl.col("flags").is_null(), same_identity=same)
    rows = verdicts.filter(pl.col("verdict").is_in(["same", "different"])).join(
        pairs["pair_id", "image_a", "image_b", "same_identity"], "pair_id", maintain_order="left"
    )
    rows = rows.with_columns(
        is_right=pl.col("verdict").eq("same") == same,
        agreement=(pl.col("agreed") / pl.col("compared")).fill_nan(None),
    )
    rows = rows.sort(
        "is_right", "agreement", descending=[False, same], nulls_last=True, maintain_order=True
    )
    for row in rows.head(CANDIDATES).to_dicts():
        if all(on_disk(image_root / row[side]).exists() for side in ("image_a", "image_b")):
            return row
    return None


def _telling_answers(pair: Row, readings: pl.DataFrame) -> list[tuple[str, str, str]]:
    """Returns a few questions with both answers: alike for one person, and unlike for two."""
    images = [pair["image_a"], pair["image_b"]]
    said = by_majority(readings.filter(pl.col("item").is_in(images), probe="attribute"))
    said = said.select(pl.col("item", "question", "reading").cast(pl.String))
    said = said.filter(pl.col("reading").is_in(["yes", "no"]))
    left, right = (said.filter(item=image)["question", "reading"] for image in images)
    both = left.join(right, "question")
    is_alike = pl.col("reading") == pl.col("reading_right")
    order = is_alike != pair["same_identity"], pl.col("reading") != "yes", "question"
    return [(spaced(question), a, b) for question, a, b in both.sort(order).head(QUESTIONS).rows()]


def _beside(pair: Row) -> list[tuple[str, dict[str, str]]]:
    """Returns the texts that stand beside the faces, each with its style."""
    outcome, colour = ("right", BLUE) if pair["is_right"] else ("wrong", RED)
    texts = [
        ("One person" if pair["same_identity"] else "Two people", {"weight": "bold"}),
        (pair["model"], {}),
        (f'says "{pair["verdict"]}", which is {outcome}', {"color": colour}),
    ]
    if pair["compared"]:
        texts.append((f"{pair['agreed']} of {pair['compared']} answers are alike", {}))
    return texts


def _top_of_answers(pair: Row) -> float:
    """Returns the inches from a panel's top to its answers, below the faces and their text."""
    return 0.05 + max(SIDE, sum(text_height([text], BESIDE) + 0.03 for text, _ in _beside(pair)))


def _height(pair: Row, answers: list[tuple[str, str, str]]) -> float:
    return _top_of_answers(pair) + sum(text_height([question]) for question, *_ in answers) + LINE


def _draw(panel: Axes, pair: Row, answers: list[tuple[str, str, str]], image_root: Path) -> None:
    """Draws a pair's faces, verdict and answers, in inches from the panel's top left corner."""
    for left, side in zip(FACES, ("image_a", "image_b"), strict=True):
        image = load_image(image_root / pair[side], PIXELS).convert("RGB")
        square = ImageOps.pad(image, (PIXELS, PIXELS), color="white")
        panel.imshow(square, extent=(left, left + SIDE, SIDE, 0), interpolation="none")
    top = 0.0
    for text, style in _beside(pair):
        panel.text(0, top, wrapped(text, BESIDE), dict(style), va="top", fontsize=7)
        top += text_height([text], BESIDE) + 0.03
    top = _top_of_answers(pair)
    for question, *said in answers:
        panel.text(0, top, wrapped(question), va="top", fontsize=7, color="0.3")
        for left, answer in zip(FACES, said, strict=True):
            panel.text(left + SIDE / 2, top, answer, va="top", ha="center", fontsize=7)
        top += text_height([question])
