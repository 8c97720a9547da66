"""The data behind the page's pair explorer, kept small enough for one file."""

import base64
import io
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.reader import Answers
from faceprobe.config.study import Study
from faceprobe.core.images import load_image, on_disk
from faceprobe.datasets.pair_lists import images_of
from faceprobe.report.scored import Scored, by_majority, by_pair
from faceprobe.report.text.phrases import of_a_condition
from faceprobe.stimuli.table import edited_file
from faceprobe.tables.columns import TEXT

THUMBNAILS = {1000: 224, 2500: 144, math.inf: 96}  # Up to so many images, so many pixels a side.
EDIT_THUMBNAIL = 112  # pixels a side
# With the tables and figures, these must pass as an email's attachment.
FACE_BYTES, PAIR_BYTES = 9_000_000, 5_000_000
MOST_PAIRS = 12_000
AT_ONCE = 200  # So many thumbnails are made between two checks of their size.
LONGEST_VERDICT, LONGEST_ATTRIBUTE = 4000, 80  # characters
LETTERS = {"yes": "y", "no": "n", "refusal": "r", "unclear": "u"}


def image_names(pairs: pl.DataFrame) -> list[str]:
    return images_of(pairs)["image"].unique(maintain_order=True).to_list()


def with_answers(
    scored: Scored, answers: Answers, questions: Mapping[str, str]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Returns as many pairs as fit the page, and the explorer's data on them and their answers.

    `questions` has the text of each attribute question, by its id.
    """
    per_pair = scored["per_pair"].partition_by("model", as_dict=True)
    verdicts = {model: by_pair(rows) for (model,), rows in per_pair.items()}
    plain = {model: by_majority(answers.readings[model]) for model in verdicts}
    conditioned = {
        (model, _named(name, scored)): by_majority(readings)
        for (model, name), readings in answers.conditioned.items()
    }
    asked = scored["per_question"]["question"].unique(maintain_order=True).to_list()

    def data_of(pairs: pl.DataFrame) -> dict[str, Any]:
        grid = _grid(image_names(pairs), asked)
        kept = pl.col("pair_id").is_in(pairs["pair_id"].implode())
        models = [
            model_data(rows.filter(kept), plain[model], grid)
            | {"conditions": condition_data(pairs, conditioned, model)}
            for model, rows in verdicts.items()
        ]
        texts = [questions.get(question, question) for question in asked]
        return pair_data(pairs) | {"models": models, "questions": texts}

    return as_many_as_fit(scored.pairs, data_of)


def _named(condition: str, scored: Scored) -> str:
    """Returns a condition's name, followed by what was done if the config tells."""
    words = scored.conditions.get(condition)
    if words and scored.described_conditions([condition]):
        return f"{condition}, with {words}"
    return condition


def as_many_as_fit(
    pairs: pl.DataFrame, data_of: Callable[[pl.DataFrame], dict[str, Any]]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Returns a sample of the pairs whose data fits in PAIR_BYTES, and that data.

    The sample takes equally many at random from each setup, flagged and not, and keeps their order.
    """
    turn = pl.int_range(pl.len()).shuffle(0).over("setup", pl.col("flags").is_null())
    order = pairs.select(turn.rank("ordinal")).to_series()
    count = min(pairs.height, MOST_PAIRS)
    while True:
        sample = pairs.filter(order <= count)
        data = data_of(sample)
        size = len(as_json(data))
        if size <= PAIR_BYTES or count == 1:
            return sample, data
        count = max(1, int(0.95 * count * PAIR_BYTES / size))


def as_json(data: dict[str, Any]) -> str:
    """Returns JSON for a script element, with `<` escaped so that no text can end the element."""
    return json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")


def pair_data(pairs: pl.DataFrame) -> dict[str, Any]:
    """Returns the names of the images, and a record for each pair that gives them by index."""
    names = image_names(pairs)
    number = {name: index for index, name in enumerate(names)}
    rows = pairs.select(
        "setup",
        "checks",
        "flags",
        cosine=pl.col("cosine").cast(pl.Float64).round(4),
        id="pair_id",
        same="same_identity",
        a=pl.col("image_a").replace_strict(number),
        b=pl.col("image_b").replace_strict(number),
        people=pl.concat_list("identity_a", "identity_b"),
    )
    return {"images": names, "pairs": rows.to_dicts()}


def face_data(pairs: pl.DataFrame, root: Path | None) -> list[str | None]:
    """Returns a thumbnail for each image, in the order of `image_names`, or None if it has none.

    Thumbnails are made until FACE_BYTES is reached, those of flagged pairs first. Without a `root`
    none is made.
    """
    by_need = pairs.sort(pl.col("flags").is_null(), maintain_order=True)
    names = list(dict.fromkeys(chain(*by_need["image_a", "image_b"].rows())))
    side = next(side for most, side in THUMBNAILS.items() if len(names) <= most)
    faces: dict[str, str | None] = {}
    size = 0
    with ThreadPoolExecutor(2) as threads:
        while size < FACE_BYTES and len(faces) < len(names):
            batch = names[len(faces) : len(faces) + AT_ONCE]
            thumbnails = list(threads.map(lambda name: _thumbnail(root, name, side), batch))
            faces.update(zip(batch, thumbnails, strict=True))
            size += sum(len(thumbnail or "") for thumbnail in thumbnails)
    return list(map(faces.get, image_names(pairs)))


def edit_data(pairs: pl.DataFrame, edits: pl.DataFrame, study: Study) -> list[list[Any]]:
    """Returns each pair's edits. An edit has a caption, and a thumbnail or a problem per image."""
    root = study.stimuli if study.report.faces else None
    rows = edits.filter(pl.col("image").is_in(image_names(pairs)))
    files = rows["file"].drop_nulls().unique().to_list()
    with ThreadPoolExecutor(2) as threads:
        thumbnails = threads.map(
            lambda file: _thumbnail(root, edited_file(Path(), file), EDIT_THUMBNAIL), files
        )
    faces = dict(zip(files, thumbnails, strict=True))
    by_image = rows.filter(pl.col("pair_id").is_null()).rows_by_key(
        ["condition", "image"], named=True, unique=True
    )
    of_pairs = rows.drop_nulls("pair_id").rows_by_key("pair_id", named=True)

    settings = {
        name: condition.model_dump(mode="json") for name, condition in study.conditions.items()
    }

    def shown(*edited: dict[str, Any]) -> list[dict[str, str | None]]:
        return [{"face": faces.get(row["file"]), "problem": row["problem"]} for row in edited]

    def of_pair(pair_id: str, a: str, b: str) -> Iterator[Any]:
        for name, edit in study.edits.items():
            images = [b] if edit.apply_to == "second" else [a, b]
            yield (
                of_a_condition(name, settings),
                shown(*(by_image[name, image] for image in images)),
            )
        transplants = of_pairs.get(pair_id, [])
        for part, versions in groupby(transplants, lambda row: row["condition"].split(":")[0]):
            donor, sham = versions
            yield f"{part}: donor, sham", shown(donor, sham) if sham["file"] else shown(sham)

    return [list(of_pair(*pair)) for pair in pairs["pair_id", "image_a", "image_b"].rows()]


def _thumbnail(root: Path | None, name: str | Path, side: int) -> str | None:
    """Returns an image as a small WebP in base64, or None if its file is absent."""
    if not root or not on_disk(root / name).exists():
        return None
    image = load_image(root / name, side)
    image.thumbnail((side, side))
    image.info.clear()
    file = io.BytesIO()
    image.save(file, "WEBP", quality=60, method=2)  # The default is half as fast, and 6% smaller.
    return base64.b64encode(file.getvalue()).decode()


def _grid(images: Sequence[str], questions: Sequence[str]) -> pl.DataFrame:
    """Returns each image as `item` with each `question`, numbered by `index`."""
    items = pl.DataFrame({"item": images}, {"item": pl.Categorical})
    asked = pl.DataFrame({"question": questions}, {"question": pl.Categorical})
    return items.join(asked, how="cross", maintain_order="left_right").with_row_index()


def model_data(per_pair: pl.DataFrame, answers: pl.DataFrame, grid: pl.DataFrame) -> dict[str, Any]:
    """Returns the explorer's data on one model. `answers` are its readings, with their texts."""
    answers = answers.select(
        pl.col("probe", "item", "question", "reading").cast(pl.Categorical), "text"
    )
    texts = answers.filter(probe="identity").select(
        pair_id=pl.col("item").cast(TEXT), text=_cut(LONGEST_VERDICT)
    )
    verdicts = per_pair.with_columns(pl.col("shown").fill_null(True)).join(
        texts, on="pair_id", how="left", maintain_order="left"
    )
    attributes = answers.filter(probe="attribute")
    grid = grid.join(attributes, on=["item", "question"], how="left", maintain_order="left")
    unread = grid.filter(pl.col("reading").is_in(["refusal", "unclear"]))
    return {
        "name": per_pair["model"][0],
        **verdicts["verdict", "text", "agreed", "compared", "coherent", "shown"].to_dict(
            as_series=False
        ),
        # A letter for each image and question, and by that place any text that was unreadable.
        "attributes": _letters(grid["reading"]),
        "unread": dict(unread.select("index", _cut(LONGEST_ATTRIBUTE)).rows()),
    }


def condition_data(
    pairs: pl.DataFrame, conditioned: Mapping[tuple[str, str], pl.DataFrame], model: str
) -> list[dict[str, Any]]:
    """Returns for each of a model's conditions its verdicts, a letter a pair, and any reasoning."""
    conditions = []
    for (responder, name), readings in conditioned.items():
        if responder != model:
            continue
        readings = readings.with_columns(pl.col(pl.Categorical).cast(TEXT))
        verdicts, reasoning = (
            pairs.select(item="pair_id").join(
                readings.filter(probe=probe), on="item", how="left", maintain_order="left"
            )
            for probe in ("identity", "reasoning")
        )
        texts = reasoning.select(_cut(LONGEST_VERDICT))["text"]
        letters = _letters(verdicts["reading"])
        conditions.append(
            {"name": name, "said": letters, "reasoning": texts.to_list() if texts.count() else []}
        )
    return conditions


def _letters(readings: pl.Series) -> str:
    """Returns a letter for each reading, or a dash where there is none."""
    return str(readings.cast(TEXT).replace(LETTERS).fill_null("-").str.join().item())


def _cut(length: int) -> pl.Expr:
    """Cuts the middle out of a long `text`. The end stays, since the verdict comes last."""
    text = pl.col("text")
    short = text.str.head(length // 2) + " […] " + text.str.tail(length // 2)
    return pl.when(text.str.len_chars() > length).then(short).otherwise(text).alias("text")
