"""Whether a table of answers fits a table of pairs, and what in it could not be scored."""

import polars as pl

from faceprobe.analysis.per_pair import readings
from faceprobe.base.errors import UserError

PROBE, ITEM, QUESTION = pl.col("probe"), pl.col("item"), pl.col("question")


def check_answers(pairs: pl.DataFrame, answers: pl.DataFrame, source: str) -> None:
    for probe, wrong, fix in (
        ("identity", QUESTION.is_not_null(), "Leave `question` empty for a pair."),
        ("attribute", QUESTION.is_null(), "Put the question's id in `question`."),
    ):
        for model, item in (
            answers.filter(probe == PROBE, wrong).select("model", "item").iter_rows()
        ):
            raise UserError(f"{source}: the {probe} answer of {model} on {item} is amiss. {fix}")
    if answers.filter(_scored(pairs)).is_empty():
        probe, item = answers.select("probe", "item").row(0)
        pair_id, image = pairs.select("pair_id", "image_a").row(0)
        raise UserError(
            f"No answer in {source} is about these pairs. Its first row has probe {probe!r} and "
            f"item {item!r}; expected identity with a pair_id such as {pair_id!r}, or attribute "
            f"with an image such as {image!r}, and an empty `variant`."
        )


def gaps(pairs: pl.DataFrame, answers: pl.DataFrame) -> list[str]:
    """A sentence for each kind of answer that is absent, unread or left aside."""
    notes = []
    scored = answers.filter(_scored(pairs))
    if aside := answers.height - scored.height:
        notes.append(
            f"{aside:,} answers are not scored: they are about other pairs or images, or belong "
            "to another probe or variant."
        )
    questions = scored["question"].drop_nulls().n_unique()
    expected = {"identity": pairs.height, "attribute": _images(pairs).len() * questions}
    for probe, total in expected.items():
        counts = readings(scored, probe).group_by("model", "reading").len()
        for model in answers["model"].unique(maintain_order=True):
            count = dict(counts.filter(model=model).select("reading", "len").rows())
            kinds = {
                "absent": total - sum(count.values()),
                "refused": count.get("refusal", 0),
                "unclear": count.get("unclear", 0),
            }
            if listed := ", ".join(f"{n:,} {kind}" for kind, n in kinds.items() if n):
                notes.append(f"{model}: of {total:,} {probe} answers, {listed}.")
    return notes


def _images(pairs: pl.DataFrame) -> pl.Series:
    return pl.concat([pairs["image_a"], pairs["image_b"]]).unique()


def _scored(pairs: pl.DataFrame) -> pl.Expr:
    return pl.col("variant").is_null() & (
        (PROBE.eq("identity") & ITEM.is_in(pairs["pair_id"].implode()))
        | (PROBE.eq("attribute") & ITEM.is_in(_images(pairs).implode()))
    )
