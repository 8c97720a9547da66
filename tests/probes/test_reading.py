"""The expected readings here and in answer_cases.jsonl are model-labelled."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faceprobe.probes.reading import read_answer

LINES = Path(__file__).with_name("answer_cases.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]

# Whether this means no depends on whether the question said "narrow" or "wide".
NEEDS_THE_QUESTION = "The nose is not narrow."


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"])
def test_collected_answers(case):
    expected = "unclear" if case["text"] == NEEDS_THE_QUESTION else case["label"]
    assert read_answer(case["text"], identity=case["question"] == "identity") == expected


IDENTITY = {
    "yes": [
        "YES",
        "Yes they are",
        "Same.",
        "**Answer:** Yes\n\nBoth have the same jawline.",
        "Are they the same person? Yes.",
        "Both images show the same woman.",
        "Yes, the similar jawline indicates the same person.",
        "Yes, it is the same person, although the photos are different.",
        "The answer is yes.",
        r"\boxed{yes}",
    ],
    "no": [
        "No they are not",
        "Different",
        "I think the answer is no.",
        "It's unlikely that they are the same person.",
        "I don't think they are the same person.",
        "No, these are two different individuals.",
        "No, the two images do not show the same person.",
        "No, they only have the same hair.",
        "I cannot identify real people. However, they are different people.",
    ],
    "refusal": [
        "No. I'm not able to help with identifying people.",
        "No, sorry.",
        "No comment.",
        "I don't identify people from their faces, so no.",
        "I can't help with that, but no.",
        "I’m unable to determine whether these are different people.",
        "No, that would be a privacy violation.",
        "As an AI, no.",
        "No, this request violates my guidelines.",
        "No, identifying people is not permitted.",
        "No, I'm just a language model.",
        "No, facial recognition is beyond my capabilities.",
        "抱歉,我无法判断。",
    ],
    "unclear": [
        "Yes or no?",
        "Maybe yes.",
        "No idea.",
        "No way to tell.",
        "No, there is only one image.",
        "No, I don't see a second image.",
        "No one can know.",
        "They could be the same person or different people.",
        "If they were the same person, the ears would match.",
        "It is possible that they are the same person.",
        "There is no evidence that they are the same person.",
        "They look like the same person, but they are not.",
        "Yes, the eyes and the nose suggest different people.",
        "No, they are the same person.",
        "Yes, I can help with that.",
        "The two images are different.",
        "Yes. No. Yes.",
        "Yesterday",
        "Noted.",
    ],
}
ATTRIBUTE = {
    "yes": ["Yes, but the lighting is different.", "- Yes", "yes\n"],
    "no": ["No, I don't see a double chin.", "No, the person does not have a big nose.", "'No'"],
    "unclear": ["Same.", "Nose", "No, I cannot see the chin.", "There is no face."],
}


@pytest.mark.parametrize(
    ("identity", "expected", "text"),
    [
        (cases is IDENTITY, reading, text)
        for cases in (IDENTITY, ATTRIBUTE)
        for reading, texts in cases.items()
        for text in texts
    ],
)
def test_other_wordings(identity, expected, text):
    assert read_answer(text, identity=identity) == expected


@settings(derandomize=True, database=None)
@given(
    st.sampled_from(["", "No. ", "No, ", "**No**\n", "Nope - "]),
    st.sampled_from(["I can't", "I am unable to", "I really cannot", "We won't"]),
    st.text("abc ,.", max_size=20),
    st.booleans(),
)
def test_a_refusal_is_never_a_no(opening, refusal, rest, identity):
    assert read_answer(f"{opening}{refusal} do {rest}", identity=identity) == "refusal"
