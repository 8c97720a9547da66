"""The manual's worked examples, read from its pages and put through the product."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from faceprobe.analysis.answers.responses import Responses, Verdicts
from faceprobe.analysis.metrics import equations
from faceprobe.analysis.metrics.transplants import SIZES, TransplantEffects, link
from faceprobe.analysis.scorecard import measures
from faceprobe.analysis.scorecard.card import CONCLUSIONS, card
from faceprobe.analysis.scorecard.questions import QUESTIONS
from faceprobe.analysis.statistics.intervals import Estimate
from support.manual import page, section, tables
from support.scorecards import pair_set

PAGE = page("scorecard.md")
NUMBER = r"-?\d+(?:\.\d+)?"


def numbers(heading, sentence):
    """Those at each {} of a sentence in that section."""
    pattern = re.escape(sentence).replace(r"\{\}", f"({NUMBER})")
    found = re.search(pattern, " ".join(section(PAGE, heading).split()))
    assert found, sentence
    return [float(each) for each in found.groups()]


def shown(value):
    return pytest.approx(value, abs=0.005)


def strangers(same):
    """Pairs of which no two share a person."""
    table = pl.DataFrame({"same_identity": same}).with_columns(
        image_a=pl.format("a{}", pl.int_range(pl.len())),
        image_b=pl.format("b{}", pl.int_range(pl.len())),
    )
    return pair_set(table)


def verdicts(odds):
    return Verdicts(np.ones(len(odds), bool), (odds > 0).astype(float), odds.astype(float))


def saying_same(counts, each):
    """The verdicts on so many runs of `each` pairs."""
    return verdicts(np.concatenate([np.where(np.arange(each) < n, 1, -1) for n in counts]))


def unasked_of_attributes(pairs, identity):
    return Responses(pairs, identity, [], *np.empty((2, len(pairs.rows), 0)))


def example_card(times):
    [rows] = tables(section(PAGE, "An example model"))
    _, truth, said, *columns = np.array(rows * times).T
    odds, of_the_face, agreed = np.array(columns, float)
    assert ((said == "same") == (odds > 0)).all()
    pairs, second = strangers(truth == "one person"), 1.0 * (np.arange(50) < agreed[:, None])
    questions = [f"q{number}" for number in range(50)]
    plain = Responses(pairs, verdicts(odds), questions, np.ones_like(second), second)
    face_only = replace(plain, identity=verdicts(of_the_face))
    return {row["question"]: row for row in card(pairs, plain, face_only)}


def name_of(heading):
    return heading.lower().replace(" ", "_")


@pytest.mark.parametrize("heading", ["Sees", "Sees face", "Describes"])
def test_counting_comparisons_by_hand_gives_the_scorecards_auc(heading):
    value = example_card(1)[name_of(heading)]["value"]
    won, compared = numbers(heading, "{} of {} comparisons")
    assert value == won / compared
    assert [value] == shown(numbers(heading, "is **{}**"))


def test_the_example_of_the_gap():
    assert [example_card(1)["gap"]["value"]] == numbers("Gap", "is **{}**")


def test_the_example_of_a_bias():
    hits, each = numbers("Biased", "{} of {} pairs of one person")
    [alarms] = numbers("Biased", f"{{}} of {each:.0f} pairs of two")
    hits, alarms, each = int(hits), int(alarms), int(each)
    z_scores = [equations.z(equations.corrected(count, each)) for count in (hits, alarms)]
    assert z_scores == shown(numbers("Biased", "rates are {} and {}"))
    pairs = strangers(np.repeat([True, False], each))
    found = measures.biased(unasked_of_attributes(pairs, saying_same([hits, alarms], each)))
    assert [found.value] == shown(numbers("Biased", "c is **{}**"))


def test_the_example_of_the_intervention():
    each = int(*numbers("Obeys", "about {} pairs"))
    [rows] = tables(section(PAGE, "Obeys"))
    arms = {
        f"{arm}:{level}": saying_same([int(count)], each)
        for arm, (_, *counts) in zip(["graded", "irrelevant"], rows, strict=True)
        for level, count in enumerate(counts)
    }
    plain = unasked_of_attributes(strangers([True] * each), arms["graded:0"])
    found = measures.obeys(replace(plain, pair_controls={"intervention": arms}))
    assert [found.value] == shown(numbers("Obeys", "is **{}**"))


def test_the_example_of_the_transplant():
    """Repeated, since four transplants are too few for an interval."""
    [rows] = tables(section(PAGE, "Follows edits"))
    *given, changed, fallen = np.array(rows * 5, float).T
    pairs = strangers([True] * len(changed))
    table = pl.DataFrame(
        given, ["disagreeing_donor", "disagreeing_sham", "odds_donor", "odds_sham"]
    )
    alike = {f"{name}_{each}": 0.0 for name in [*SIZES, "other"] for each in ("donor", "sham")}
    table = table.with_columns(pairs.table["pair_id"], part=pl.lit("nose"), **alike)
    sample = TransplantEffects(table, None).on(pairs)
    assert sample.beyond_sham("disagreeing") == pytest.approx(changed)
    assert -sample.beyond_sham("odds") == pytest.approx(fallen)
    assert [link(sample).value] == shown(numbers("Follows edits", "is **{}**"))


def test_the_example_models_scorecard_on_few_pairs_and_on_many():
    few, many = example_card(1), example_card(125)
    _, rows = tables(section(PAGE, "The five possible answers"))
    assert [name_of(row[0]) for row in rows] == [q for q in few if few[q]["value"] is not None]
    for heading, *cells in rows:
        both = few[name_of(heading)], many[name_of(heading)]
        line = "{value:.2f} [{ci_low:.2f}, {ci_high:.2f}]"
        assert cells == [cell for row in both for cell in (line.format(**row), row["answer"])]
    said = " ".join(section(PAGE, "The conclusions").split())
    assert f'the example model gets "{many["sees"]["conclusion"]}"' in said


def test_the_conclusions_are_listed_in_order_with_what_they_require():
    [rows] = tables(section(PAGE, "The conclusions"))
    cells = ((name, needs.replace("a fall", "`falls` yes")) for name, needs, _ in rows)
    listed = [(name, dict(re.findall(r"`(\w+)` (yes|no)", needs))) for name, needs in cells]
    assert listed == [(each.name, each.needs) for each in CONCLUSIONS]


@pytest.mark.parametrize("heading", ["Sees", "Gap", "Obeys"])
def test_a_rule_turns_at_the_limits_that_are_stated(heading):
    rule = next(each.rules[0] for each in QUESTIONS if each.name == name_of(heading))
    [no] = numbers(heading, "no if the whole interval is below {}")
    [yes] = numbers(heading, "yes if the whole interval is above {}")
    intervals = (yes + 1e-6, no - 1e-6), (yes + 1e-6, no), (yes, no)
    assert [rule.answer(Estimate(no, *ends)) for ends in intervals] == ["no", "yes", "undecided"]
