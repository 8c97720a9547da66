"""Ratings and confidence as models write them. The cases are model-written."""

import pytest

from faceprobe.config.conditions import Condition
from faceprobe.config.probes import Probes
from faceprobe.probes.prompts import ResolvedCondition, Wording
from faceprobe.probes.ratings import confidence_in
from faceprobe.probes.readings import read_answer, read_rating
from faceprobe.probes.requests import A_PAIR, first_round

RATED = {
    5: [
        *("5", " 5.", "**5**", "5/7", "5 / 7", "5 out of 7", "Five.", "5.0", "Rating: 5/7"),
        "On a scale from 1 to 7, I'd say 5",
        "On a scale of 1-7, I would rate their similarity as a 5.",
        "On a 7-point scale, where 1 is least alike and 7 is most alike, I give them a 5.",
        "From 1 (least alike) to 7 (most alike): 5",
        "5. The 2 faces share a jaw, but image 1 is darker.",
        "5 (fairly alike)",
        '{"rating": 5, "features_compared": 3}',
        "1. The eyes match.\n2. The noses differ.\nRating: 5",
        "Eyes score: 3. Nose score: 6. Overall: 5",
        "<think>Perhaps 2, or 3.</think>5",
        "The faces are similar.\n\n5",
        "They are both about 30 years old. I'd say 5.",
        "\\boxed{5}",
        "USER: How alike are they? Give 1 number. ASSISTANT: 5",
    ],
    1: ["1", "1/7", "1.", "I would rate them 1 out of 7."],
    7: ["7", "7/7", "On a scale of 1 to 7, they are a 7."],
    4.5: ["4.5", "4,5", "Score: 4.5/7"],
    None: [
        *("Yes", "No.", "8", "0", "5/10", "5 out of 10", "5 or 6", "5-6", "Between 4 and 5", "75%"),
        *("1 to 7", "1-7", "", "2024", "-5", "<think>It is a 5"),
        "I would not say 7.",
        "At least 5, I would say.",
        "I see 3 differences.",
        "There are 2 people.",
        "Image 2 is blurred.",
        "1. The eyes match.\n2. The noses differ.",
        "Eyes: 3. Nose: 6.",
        "I cannot rate faces, so take 4 as a placeholder.",
    ],
}


@pytest.mark.parametrize(("text", "value"), [(t, v) for v, texts in RATED.items() for t in texts])
def test_a_rating_is_read_as_written_or_not_at_all(text, value):
    found = read_rating(text, 1, 7)
    assert found.rating == value
    assert found.reading in (
        ["unclear", "refusal"] if not value else ["yes" if value > 4 else "no"]
    )
    if value in (1, 5, 7) and "Five" not in text:
        assert text[found.at] == str(value)


def test_the_midpoint_is_a_rating_with_no_verdict_and_a_refusal_is_neither():
    assert read_rating("4", 1, 7)[::2] == ("unclear", 4)
    assert read_rating("-2", -3, 3)[::2] == ("no", -2)
    assert read_rating("10/10", 1, 10)[::2] == ("yes", 10)
    assert read_rating("I can't help with identifying people.", 1, 7).reading == "refusal"


@pytest.mark.parametrize(
    ("text", "high", "value"),
    [("5. The jaws", 7, 5), ("The eyes score 5, but the", 7, None), ("1", 10, None), ("5", 7, 5)],
)
def test_a_rating_that_was_cut_off_counts_only_if_it_opens_whole(text, high, value):
    assert read_rating(text, 1, high, cut_off=True).rating == value


@pytest.mark.parametrize(
    ("text", "reading", "confidence"),
    [
        ("No. Confidence: 98%", "no", 0.98),
        ("Yes\n**Confidence:** 85 %", "yes", 0.85),
        ("Yes (90%)", "yes", 0.9),
        ("No, 75%.", "no", 0.75),
        ("Yes, I am 95% sure.", "yes", 0.95),
        ("Confidence: 60%. Answer: no", "no", 0.6),
        ('{"same_person": true, "confidence": 0.8}', "yes", 0.8),
        ("No. Confidence: 8/10", "no", 0.8),
        ("Yes. Confidence: 70", "yes", 0.7),
        ("Yes. Confidence: 4", "yes", None),
        ("Yes. Confidence: 80-90%", "yes", None),
        ("Yes. Confidence: 150%", "yes", None),
        ("Yes. Confidence: N%", "yes", None),
        ("<think>Confidence: 20%</think>No.", "no", None),
    ],
)
def test_a_confidence_is_read_beside_its_verdict(text, reading, confidence):
    found, rest = confidence_in(text)
    assert (read_answer(rest).reading, found) == (reading, confidence)


def asked(probes, **conditions):
    settings = [
        ResolvedCondition(name, Condition(**each), [], {}) for name, each in conditions.items()
    ]
    words = Wording(Probes(**probes), "separate", {"q": "Is the jaw wide?"})
    rows = first_round(A_PAIR, words, {"swapped": True, "inverted": True}, settings)
    return {c or p: tuple(r) for p, c, *r in rows[["probe", "condition", *COLUMNS]].rows()}


COLUMNS = "request", "rating_scale", "with_confidence"
SAME = "Do these two images show the same person?"
RATE = "Answer with one number, from 1 (least alike) to 7 (most alike)."
SURE = 'Answer yes or no. Then say how sure you are, as "Confidence: N%".'


def test_only_the_identity_question_is_rated():
    conditions = {"expert": {"system": "Be exact."}, "binary": {"identity": "One person?"}}
    found = asked({"identity": "How alike?", "scale": [1, 7]}, **conditions)
    assert found["identity"] == found["swapped"] == (f"How alike? {RATE}", "1 to 7", None)
    assert found["expert"] == found["identity"]
    assert found["binary"] == ("One person? Answer yes or no.", None, None)
    assert found["attribute"] == ("Is the jaw wide? Answer yes or no.", None, None)
    assert found["inverted"][1:] == (None, None)


def test_a_condition_asks_for_a_rating_or_a_confidence():
    rated, sure = {"identity": "How alike?", "scale": [1, 7]}, {"confidence": True}
    found = asked({}, rated=rated, sure=sure, reasoned=sure | {"reason_first": "Compare."})
    assert found["identity"] == (f"{SAME} Answer yes or no.", None, None)
    assert found["rated"] == (f"How alike? {RATE}", "1 to 7", None)
    assert found["sure"] == (f"{SAME} {SURE}", None, True)
    assert found["reasoned"] == (f"{SAME} Compare.", None, None)
