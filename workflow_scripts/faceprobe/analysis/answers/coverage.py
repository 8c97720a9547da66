"""Whether a table of answers fits a table of pairs, and what in it could not be scored."""

from collections.abc import Collection, Iterator, Mapping

import polars as pl

from faceprobe.analysis.answers.pair_sets import MEMBER, is_pooled
from faceprobe.analysis.answers.readings import RATING
from faceprobe.analysis.cautions import Caution
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import images_of
from faceprobe.probes.catalogue import ATTRIBUTE, PAPERS_PROBES, PROBES, REASONING, names_about
from faceprobe.probes.conditions import UNEDITED
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import PLAIN
from faceprobe.tables.spellings import twins

PROBE, ITEM, QUESTION = pl.col("probe").cast(TEXT), pl.col("item").cast(TEXT), pl.col("question")
ABOUT_A_PAIR = PROBE.is_in(names_about("pair"))
ABOUT_AN_IMAGE = PROBE.is_in(names_about("image", "blank", "edit"))

MANY_ABSENT = 0.1
SELF_TESTS = {
    "poor": "could not tell colours apart in its self-test, so it may not see faces either",
    "untested": "gave no odds of yes and no in its self-test, which therefore showed nothing",
    "unverified": "was not shown to get both images of a pair, so an image may be lost",
}


def check_answers(answers: pl.DataFrame, source: str) -> None:
    for wrong, fix in (
        (ABOUT_A_PAIR & QUESTION.is_not_null(), "Leave `question` empty for a pair."),
        (ABOUT_AN_IMAGE & QUESTION.is_null(), "Put the question's id in `question`."),
        (~pl.col("p_yes").fill_nan(None).is_between(0, 1), "Its `p_yes` must be from 0 to 1."),
    ):
        if (amiss := answers.filter(wrong)).height:
            model, probe, item = amiss["model", "probe", "item"].row(0)
            raise UserError(f"{source}: the {probe} answer of {model} on {item} is amiss. {fix}")


def scored(pairs: pl.DataFrame) -> pl.Expr:
    """Whether an answer is to a known probe, about these pairs or their images."""
    about_these = (
        (PROBE.is_in(names_about("pair", "edit")) & ITEM.is_in(pairs["pair_id"].implode()))
        | (PROBE.is_in(names_about("image")) & ITEM.is_in(images_of(pairs)["image"].implode()))
        | PROBE.is_in(names_about("blank"))
    )
    varied = PROBE.is_in([name for name, probe in PROBES.items() if probe.variants])
    varied |= ~PLAIN & (ATTRIBUTE.name == PROBE) & pl.col("variant").eq_missing(UNEDITED)
    in_place = ~PLAIN | (REASONING.name != PROBE)
    return about_these & in_place & (varied | pl.col("variant").is_null())


def unrelated(pairs: pl.DataFrame, answers: pl.DataFrame, source: str) -> UserError:
    probe, item = answers.select("probe", "item").row(0)
    pair_id, image = pairs.select("pair_id", "image_a").row(0)
    return UserError(
        f"No answer in {source} is about these pairs. One has probe {probe!r} and "
        f"item {item!r}; expected identity with a pair_id such as {pair_id!r}, or attribute "
        f"with an image such as {image!r}, and an empty `variant`."
    )


def gaps(
    pairs: pl.DataFrame,
    readings: Mapping[str, pl.DataFrame],
    aside: int,
    shown_some: Collection[str] = (),
) -> Iterator[Caution]:
    """A sentence for each kind of answer that is absent, unread or left aside."""
    if aside:
        yield Caution(
            "not_scored",
            f"{aside:,} answers are not scored: they are about other pairs or images, or belong "
            "to another probe or variant.",
        )
    asked = pl.concat(
        each.filter(probe="attribute")["question"].unique() for each in readings.values()
    )
    images = images_of(pairs)["image"].n_unique()
    expected = {"identity": pairs.height, "attribute": images * asked.drop_nulls().n_unique()}
    incomplete = []
    for probe, most in expected.items():
        for model, each in readings.items():
            rows = each.filter(probe=probe)
            members = each.n_unique(MEMBER)
            given = rows.n_unique(["item", "question", *MEMBER]) if is_pooled(rows) else rows.height
            excused = model in shown_some or (probe == "attribute" and not given)
            absent = 0 if excused else most * members - given
            if probe == "identity" and excused and (shown := rows["item"].n_unique()) < most:
                yield Caution(
                    "shown_some",
                    f"{model} was shown {shown:,} of {most:,} pairs, and is scored on them.",
                    [model],
                )
            if probe == "identity" and given and absent:
                incomplete.append(model)
            unclear = rows.filter(reading="unclear")
            level = unclear.filter(graded=RATING)["evidence"].count()
            total, kinds = (
                rows.height + absent,
                {
                    "absent": absent,
                    "refused": rows.filter(reading="refusal").height,
                    "unclear": unclear.height - level,
                    "at the midpoint of the scale, which counts half": level,
                },
            )
            if listed := ", ".join(f"{n:,} {kind}" for kind, n in kinds.items() if n):
                yield Caution(
                    "unread", f"{model}: of {total:,} {probe} answers, {listed}.", [model]
                )
    if incomplete:
        yield Caution(
            "absent_is_wrong",
            "An absent verdict counts as wrong. If those pairs were not shown, say so with "
            "`absent: not_shown`, or `--absent not_shown`.",
            incomplete,
        )


def require_few_absent(model: str, readings: pl.DataFrame, pairs: int) -> None:
    """Where `absent` is not stated. To count many as wrong would be a guess."""
    verdicts = readings.filter(probe="identity")
    fewest = min(verdicts.group_by(MEMBER).agg(pl.col("item").n_unique())["item"], default=pairs)
    if pairs - fewest > MANY_ABSENT * pairs:
        who = f"An observer of {model}" if verdicts["observer"].count() else model
        raise UserError(
            f"{who} has answers on only {fewest:,} of the {pairs:,} pairs. If the others were not "
            "shown, give its entry `absent: not_shown`. To count them as wrong, give it `absent: "
            "wrong`. `scoring.absent` and --absent say so for all."
        )


def near_duplicates(readings: Mapping[str, pl.DataFrame]) -> Iterator[Caution]:
    asked = pl.concat(each["question"].unique().cast(TEXT).sort() for each in readings.values())
    people = pl.concat(each["observer"].unique().cast(TEXT).sort() for each in readings.values())
    for kind, names in ("models", readings), ("observers", people), ("questions", asked):
        if found := twins(names):
            yield Caution(
                "near_duplicates",
                f"Warning: {found[0]!r} and {found[1]!r} are scored as two {kind}. "
                "Spell them alike if they are one.",
            )


def ties(readings: Mapping[str, pl.DataFrame]) -> Iterator[Caution]:
    """A sentence for each model and probe where rounding, and not the model, gave some answers."""
    for model, each in readings.items():
        for probe in PAPERS_PROBES:
            asked = each.filter(probe=probe)
            tied = asked.filter("tied", pl.col("reading").is_in(["yes", "no"]))
            if tied.height:
                noes = tied.filter(reading="no").height
                yield Caution(
                    "ties",
                    f"{model}: yes and no tied in {tied.height:,} of {asked.height:,} {probe} "
                    f"answers, of which {tied.height - noes:,} came out as yes and {noes:,} as no.",
                    [model],
                )


def lost_odds(readings: Mapping[str, pl.DataFrame], origins: pl.DataFrame) -> Iterator[Caution]:
    """A server may withhold them, which a reader of the tables must learn too."""
    for model in origins.filter(device="server")["model"].unique(maintain_order=True):
        verdicts = readings[model].filter(pl.col("reading").is_in(["yes", "no"]), probe="identity")
        if lost := verdicts.filter(pl.col("graded").is_null())["evidence"].null_count():
            yield Caution(
                "lost_odds",
                f"Warning: {model} has no odds for {lost:,} of its {verdicts.height:,} verdicts, "
                "which are ranked at their verdict's extreme if others have odds. Its server must "
                "give logprobs: see `server.top_logprobs`.",
                [model],
            )


def failures(readings: Mapping[tuple[str, str | None], pl.DataFrame]) -> Iterator[Caution]:
    """`readings` are by model and condition."""
    for (model, condition), each in readings.items():
        if (failed := each.filter("failed")).height:
            items = failed["item"].unique(maintain_order=True).cast(TEXT)
            text = (
                f"its server failed on {failed.height:,} requests, which count as unclear until a "
                f"later run gets them answered. They are about {', '.join(items.head(10))}"
                f"{', and more' if len(items) > 10 else ''}."
            )
            yield Caution.on_answers("failed_requests", text, [model], condition)


def self_tests(origins: pl.DataFrame) -> list[Caution]:
    found = origins.filter(pl.col("self_test").is_in(SELF_TESTS)).select("model", "self_test")
    return [
        Caution("self_test", f"Warning: {model} {SELF_TESTS[result]}.", [model])
        for model, result in found.unique(maintain_order=True).rows()
    ]
