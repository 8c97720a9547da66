import re

import polars as pl
import pytest

from faceprobe.config.probes import Probes
from faceprobe.core.images import BLANK
from faceprobe.probes.catalogue import PROBES, SWITCHES
from faceprobe.probes.questions import read_wording
from faceprobe.probes.readings import read_answer
from faceprobe.probes.requests import first_round, most_requests, second_round

PAIR = pl.DataFrame({"pair_id": ["p"], "image_a": ["a"], "image_b": ["b"]})
WORDS = read_wording(Probes())
ALL_ON = dict.fromkeys(SWITCHES, True)
FIRST = first_round(PAIR, WORDS, ALL_ON)


@pytest.fixture(scope="module")
def second():
    """The model says yes to everything on a, and on b only where the question starts with "Is"."""
    yes = (pl.col("item") == "a") | pl.col("request").str.starts_with("Is")
    unclear = (pl.col("item") == "b") & pl.col("request").str.contains("nose")
    text = pl.when(unclear).then(pl.lit("Hm")).when(yes).then(pl.lit("Yes")).otherwise(pl.lit("No"))
    return second_round(
        PAIR, WORDS, ALL_ON, FIRST.with_columns(text=text, finish_reason=pl.lit("stop"))
    )


def lines(prompt):
    return re.findall(r"^(.*) First: (\w+)\. Second: (\w+)\.$", prompt, re.M)


def test_each_control_changes_one_thing():
    found = {probe: rest for probe, *rest in FIRST["probe", "images", "request"].rows()}
    same = found["identity"][1]
    assert found["swapped"] == [["b", "a"], same]
    assert found["itself"] == [["a", "a"], same]
    assert found["inverted"] == [["a", "b"], same.replace("the same person", "different people")]
    assert found["blank"] == [[BLANK], found["attribute"][1]]
    assert FIRST.filter(probe="paraphrase")["variant"].to_list() == ["1", "2", "3"]


def test_the_switches_turn_on_every_probe_and_their_requests_can_be_counted_ahead(second):
    assert {*FIRST["probe"], *second["probe"]} == set(PROBES) - {
        "reasoning",
        "transplant",
        "transplant_attribute",
    }
    assert most_requests(WORDS, ALL_ON, pairs=1, images=2) == FIRST.height + second.height == 175


def test_each_arm_shows_the_agreement_that_its_variant_names(second):
    asked = second.filter(probe="intervention")
    assert asked.height == 15
    for variant, images, prompt in asked["variant", "images", "request"].rows():
        arm, level = variant.split(":")
        assert sum(a == b for _, a, b in lines(prompt)) == float(level) * 20
        assert images == ([] if arm == "no_images" else ["a", "b"])
        assert prompt.endswith(f"\n{WORDS.identity}")
    prompts = dict(asked["variant", "request"].rows())
    assert prompts["no_images:0.5"] == prompts["graded:0.5"]
    assert len(prompts["irrelevant:0.5"].split()) == pytest.approx(
        len(prompts["graded:0.5"].split()), rel=0.1
    )


def test_the_own_comparison_holds_only_what_the_model_said(second):
    [prompt] = second.filter(probe="own_comparison")["request"]
    assert 10 < len(lines(prompt)) < 20
    for question, a, b in lines(prompt):
        assert "nose" not in question
        assert (a, b) == ("yes", "yes" if question.startswith("Is") else "no")


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("Yes.", "yes"),
        ("These are different people.", "yes"),
        ("No, they are the same person.", "no"),
        ("Yes, they are the same person.", "unclear"),
        ('{"same_person": false}', "yes"),
        ("Different people: no", "no"),
    ],
)
def test_a_statement_answers_the_inverted_question_the_other_way(text, reading):
    assert read_answer(text, "different").reading == reading
