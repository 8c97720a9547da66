"""What the scorecard says about each model, in sentences, and what bears on that."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from faceprobe.analysis.paper import UNINFORMATIVE
from faceprobe.analysis.scorecard import NOT_ASKED, QUESTIONS, REFERENCE
from faceprobe.report.cells import with_interval
from faceprobe.tables.schemas import ALL

FEW_PAIRS = 30
LABELS = {question.name: question.label for question in QUESTIONS}
# What a yes says, and what a no says.
SENTENCES = {
    "sees": ("It tells one person from two", "It tells one person from two hardly or not at all"),
    "biased": ('It leans to "{}"', "It leans to neither verdict"),
    "describes": (
        "Its attribute answers tell one person from two",
        "Its attribute answers tell one person from two hardly or not at all",
    ),
    "tracks": (
        "Its verdicts go with its attribute answers",
        "Its verdicts go with its attribute answers hardly or not at all",
    ),
    "obeys": (
        "A stated comparison flips its verdicts",
        "A stated comparison seldom flips a verdict",
    ),
    "follows_edits": (
        "Its verdicts follow the edits that change its answers",
        "Its verdicts follow the edits that change its answers hardly or not at all",
    ),
}


def findings(scorecard: pl.DataFrame) -> dict[str, list[str]]:
    return {
        model: [f"Conclusion: {rows['conclusion'][0]}.", *_sentences(rows.to_dicts())]
        for (model,), rows in scorecard.partition_by("model", as_dict=True).items()
        if not rows["reason"].str.contains(REFERENCE).any()
    }


def _sentences(rows: list[dict[str, Any]]) -> Iterator[str]:
    for row in (each for each in rows if each["answer"] in ("yes", "no")):
        sentence = SENTENCES[row["question"]][row["answer"] == "no"]
        sentence = sentence.format("different" if row["value"] > 0 else "same")
        yield f"{sentence}: {LABELS[row['question']]} {with_interval(row)}."
    for answer in "undecided", NOT_ASKED:
        if names := [row["question"] for row in rows if row["answer"] == answer]:
            yield f"{answer.capitalize()}: {', '.join(names)}."


def cautions(results: Mapping[str, pl.DataFrame], pairs: pl.DataFrame) -> Iterator[str]:
    """What bears on the findings, beyond the warnings under every table."""
    if (fewest := min(pairs["setup"].value_counts()["count"])) < FEW_PAIRS:
        yield f"Too few pairs for firm conclusions: the smallest setup has {fewest}."
    pooled = results["metrics"].filter(pl.col("reason").is_in(UNINFORMATIVE), setup=ALL)
    for metric, spoiled in (
        ("d_prime", "d′ and c"),
        ("agreement", "agreement and coherence"),
    ):
        for model, reason in pooled.filter(metric=metric)["model", "reason"].rows():
            yield f"{model}: its {spoiled} are {reason.replace(':', ', since')}."
    for model, count in (
        results["readings"]
        .group_by("model", maintain_order=True)
        .agg(pl.col("cut_off").sum())
        .rows()
    ):
        if count:
            yield f"{model}: the token limit cut off {count:,} answers."
