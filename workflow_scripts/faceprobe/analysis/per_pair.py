"""Each model's verdict, agreement and coherence on each pair."""

from fractions import Fraction

import polars as pl

from faceprobe.analysis.equations import agr, coh
from faceprobe.base.config import Scoring
from faceprobe.base.reading import read_answer
from faceprobe.base.schemas import FLAG, NUMBER, PAIRS, PER_PAIR, TEXT

VERDICTS = {"yes": "same", "no": "different"}


def readings(answers: pl.DataFrame, probe: str) -> pl.DataFrame:
    """A probe's answers in its plain form, with a `reading`. Each distinct text is parsed once."""
    answers = answers.filter(pl.col("probe") == probe, pl.col("variant").is_null())
    texts = answers["text"].unique()
    read = [read_answer(text, identity=probe == "identity") for text in texts]
    reading = pl.col("text").replace_strict(texts, pl.Series(read, dtype=TEXT), return_dtype=TEXT)
    return answers.select("model", "item", "question", reading=reading)


def score_pairs(pairs: pl.DataFrame, answers: pl.DataFrame, settings: Scoring) -> pl.DataFrame:
    """One row for every model and pair, whether or not the model answered."""
    verdicts = readings(answers, "identity").select(
        "model", pair_id="item", verdict=pl.col("reading").replace(VERDICTS)
    )
    table = (
        answers.select(pl.col("model").unique(maintain_order=True))
        .join(pairs.select(*PAIRS.required), how="cross", maintain_order="left_right")
        .join(verdicts, on=["model", "pair_id"], how="left", maintain_order="left")
        .join(_counts(pairs, answers), on=["model", "pair_id"], how="left", maintain_order="left")
        .with_columns(
            pl.col("verdict").fill_null("unclear"),
            pl.col("agreed", "compared").fill_null(0),
            asked=pl.col("verdict").is_not_null(),
        )
    )
    tau_s, tau_d = Fraction(str(settings.tau_same)), Fraction(str(settings.tau_different))
    agreements, coherent = [], []
    for verdict, agreed, compared in table.select("verdict", "agreed", "compared").iter_rows():
        agreement = agr(agreed, compared) if compared else None
        agreements.append(None if agreement is None else float(agreement))
        coherent.append(
            coh(verdict == "same", agreement, tau_s, tau_d)
            if agreement is not None and verdict in VERDICTS.values()
            else None
        )
    return table.with_columns(
        agreement=pl.Series(agreements, dtype=NUMBER), coherent=pl.Series(coherent, dtype=FLAG)
    ).select(pl.col(name).cast(kind) for name, kind in PER_PAIR.columns.items())


def _counts(pairs: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """Per pair, the questions answered yes or no for both images, and those answered alike."""
    said = readings(answers, "attribute").lazy().filter(pl.col("reading").is_in(["yes", "no"]))
    return (
        pairs.lazy()
        .select("pair_id", "image_a", "image_b")
        .join(said.rename({"item": "image_a", "reading": "a"}), on="image_a")
        .join(said.rename({"item": "image_b", "reading": "b"}), on=["model", "image_b", "question"])
        .group_by("model", "pair_id")
        .agg(agreed=(pl.col("a") == pl.col("b")).sum(), compared=pl.len())
        .collect()
    )
