"""A condition of each kind, and what a local engine must have been given under it."""

import re

import polars as pl

EXAMPLES = "image_a,image_b,same_identity,identity_a,identity_b\n{0}/1.pgm,{0}/2.pgm,1,{0},{0}\n"
EACH_KIND = {
    "expert": {"system": "You are an examiner."},
    "reworded": {"identity": "Is this one person?", "instruction": "Say yes or no."},
    "shown": {"examples": "examples.csv"},
    "reasoned": {"reason_first": "Compare them.", "max_tokens": 6},
    "turned": {"image": {"rotate": 180, "apply_to": "second"}, "attributes": False},
}
SAME = "Do these two images show the same person?"


def assert_smolvlm_was_given_each_kind(answers):
    """By the prompts that its engine reports, with each picture as a dot."""
    first = answers.filter(item=answers.filter(probe="identity")["item"][0])
    first = first.with_columns(pl.col("condition").fill_null("plain"))
    verdicts = first.filter(probe="identity").rows_by_key("condition", named=True, unique=True)

    def given(name):
        text = re.sub(r"<\|im_start\|>|<end_of_utterance>|\s", "", verdicts[name]["prompt"])
        return re.sub(r"(<fake_\w+><global-img>(<image>)+<fake_\w+>|<image>)", "•", text)

    reasoning = first.filter(probe="reasoning").row(0, named=True)
    ask = f"{SAME} Answer yes or no. Assistant:"
    expected = {
        "plain": f"User: •• {ask}",
        "expert": f"System: You are an examiner. User: •• {ask}",
        "reworded": "User: •• Is this one person? Say yes or no. Assistant:",
        "shown": f"User: •• {ask} Yes User: •• {ask}",
        "reasoned": f"User: •• {SAME} Compare them. Assistant: {reasoning['text']} User: {ask}",
        "turned": f"User: •• {ask}",
    }
    assert {name: given(name) for name in verdicts} == {
        name: re.sub(r"\s", "", text) for name, text in expected.items()
    }
    assert reasoning["text"].strip()
    assert verdicts["turned"]["log_odds"] != verdicts["plain"]["log_odds"]
