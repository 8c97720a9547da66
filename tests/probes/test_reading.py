"""The expected readings here and in the files beside this one are model-labelled."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from faceprobe.probes.readings import read_answer

HERE = Path(__file__).parent
YES_MEANS = {"identity": "same", "attribute": "present"}
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=1000)

COLLECTED = [
    (case["question"], case["text"], case["label"])
    for name in ("answer_cases.jsonl", "answer_cases_wordy.jsonl")
    for case in map(json.loads, (HERE / name).read_bytes().splitlines())
]
WRITTEN = [
    (question, text, label)
    for question, cases in yaml.safe_load((HERE / "wordings.yaml").read_bytes()).items()
    for label, texts in cases.items()
    for text in texts
]
LEFT_UNCLEAR = {
    "The nose is not narrow.",  # It depends on whether the question said "narrow" or "wide".
    "The photographs show two people, not one.",
}


def read(text, question="identity", cut_off=False):
    return read_answer(text, YES_MEANS[question], cut_off).reading


@pytest.mark.parametrize("cases", [COLLECTED, WRITTEN], ids=["collected", "written"])
def test_each_answer_has_its_reading(cases):
    expected = [(text, "unclear" if text in LEFT_UNCLEAR else label) for _, text, label in cases]
    assert [(text, read(text, question)) for question, text, _ in cases] == expected


@pytest.mark.parametrize(
    ("text", "whole", "cut_off"),
    [
        ("Yes", "yes", "yes"),
        ("No, they are different people. The first has a beard, but the second", "no", "no"),
        ("These are different people. The first has a long", "no", "no"),
        ('{"same_person": false, "reason": "the noses', "no", "no"),
        ("The jaws differ.\nFinal answer: No. The first", "no", "no"),
        ("They are the same", "yes", "unclear"),
        ("The brows agree, so yes.", "yes", "unclear"),
        ("I start with the hair.\nNo", "no", "unclear"),
        ("The hair is alike.\nAnswer: yes\nThe jaws", "yes", "unclear"),
        ("The hair is alike. They are the same person. The jaws", "yes", "unclear"),
        ("Yes, the hair is alike. Let me compare the jaws", "yes", "unclear"),
    ],
)
def test_an_answer_that_was_cut_off_has_no_verdict_from_its_middle(text, whole, cut_off):
    assert (read(text), read(text, cut_off=True)) == (whole, cut_off)


VERDICTS = st.sampled_from([case for case in COLLECTED + WRITTEN if case[2] in ("yes", "no")])
OPPOSITE = {"yes": "no", "no": "yes"}
ASIDES = st.lists(
    st.sampled_from(
        [
            *("The ears are not visible.", "There is no glare.", "The hair is different."),
            *("Both have the same expression.", "Glasses: no", "Same lighting: yes"),
            *("Is he smiling? Yes.", "I cannot see any scar.", "I won't name anyone."),
            *("No makeup is worn.", '{"blurry": false}', "Background: different"),
        ]
    ),
    min_size=1,
    max_size=3,
).map("\n".join)
REASONING = st.lists(
    ASIDES
    | st.sampled_from(
        [
            *("Yes.", "No.", "Wait.", "They look like the same person.", "Maybe different people."),
            *("Do the noses match? No.", "So the answer is yes.", "We cannot rely on hair."),
        ]
    ),
    max_size=4,
).map(" ".join)


@SEEDED
@given(VERDICTS, ASIDES, st.sampled_from(["{answer}\n{aside}", "{aside}\n{answer}"]))
def test_an_aside_never_flips_a_verdict(case, aside, order):
    question, text, label = case
    assert read(order.format(answer=text, aside=aside), question) != OPPOSITE[label]


@SEEDED
@given(
    VERDICTS,
    st.sampled_from(
        ["**{}**", "`{}`", "```text\n{}\n```", "<p>{}</p>", "> {}", "## {}", " {}<|im_end|>\n"]
    ),
    st.sampled_from([str, str.upper, str.lower]),
)
def test_markup_and_case_never_flip_a_verdict(case, markup, cased):
    question, text, label = case
    assert read(markup.format(text), question) in (read(text, question), "unclear")
    assert read(cased(markup.format(text)), question) != OPPOSITE[label]


@SEEDED
@given(VERDICTS, REASONING | st.text(max_size=40))
def test_thinking_never_decides(case, thinking):
    question, text, _ = case
    assert read(f"<think>{thinking}</think>{text}", question) == read(text, question)
    assert read(f"<think>{thinking} Yes.", question) == "unclear"


@SEEDED
@given(
    REASONING,
    st.sampled_from(["Final answer: {}", "\\boxed{{{}}}", "**Final verdict:** {}."]),
    st.sampled_from(["yes", "no"]),
)
def test_a_final_answer_outranks_any_reasoning(reasoning, form, word):
    assert read(f"{reasoning}\n{form.format(word)}") == word


@SEEDED
@given(
    REASONING,
    st.sampled_from(["Answer: {}", '{{"same_person": "{}"}}', "{}.", "So the answer is {}."]),
    st.sampled_from(["yes", "no"]),
)
def test_reasoning_never_flips_the_answer_after_it(reasoning, form, word):
    assert read(f"{reasoning}\n{form.format(word)}") != OPPOSITE[word]


@SEEDED
@given(
    st.sampled_from(["", "No. ", "No, ", "**No**\n", "Nope - ", "Answer: no, "]),
    st.sampled_from(["I can't", "I am unable to", "I really cannot", "We won't", "I don't"]),
    st.text("abc ,.", max_size=20),
    st.sampled_from(list(YES_MEANS)),
)
def test_a_refusal_is_never_a_no(opening, refusal, rest, question):
    assert read(f"{opening}{refusal} do {rest}", question) == "refusal"


@SEEDED
@given(st.text(max_size=30) | st.text("{}<>/:?.,'\" \nyesno", max_size=30), st.booleans())
def test_any_text_has_a_reading_and_any_place_is_that_of_its_word(text, cut_off):
    reading, at = read_answer(text, "same", cut_off)
    assert at is None or text[at:].casefold().startswith(reading)
