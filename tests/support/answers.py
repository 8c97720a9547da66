"""Made-up answers with known counts, put through `faceprobe score`."""

import polars as pl

SETUPS = ["SameDiff", "SameSim", "DiffSim", "DiffDiff"]
SCORE = ("score", "--pairs", "pairs.csv", "--answers", "answers.csv", "--out", "out")


def write_inputs(said):
    """`said` gives each model a (setup, verdict, attributes) per pair.

    Attributes are the count of 50 questions that agree, or a list of two texts per question.
    A verdict of None is left out.
    """
    pairs, answers = {}, []
    for model, responses in said.items():
        for i, (setup, verdict, attributes) in enumerate(responses):
            pairs[i] = (f"p{i}", setup, f"a{i}", f"b{i}", setup.startswith("Same"))
            if verdict is not None:
                answers.append((model, "identity", f"p{i}", None, verdict))
            if isinstance(attributes, int):
                attributes = [("Yes.", "yes")] * attributes + [("No", "Yes")] * (50 - attributes)
            for question, (a, b) in enumerate(attributes):
                answers.append((model, "attribute", f"a{i}", f"q{question}", a))
                answers.append((model, "attribute", f"b{i}", f"q{question}", b))
    columns = ["pair_id", "setup", "image_a", "image_b", "same_identity"]
    pl.DataFrame(list(pairs.values()), columns, orient="row").write_csv("pairs.csv")
    columns = dict.fromkeys(["model", "probe", "item", "question", "text"], pl.String)
    pl.DataFrame(answers, columns, orient="row").write_csv("answers.csv")


def score(faceprobe, said, *options):
    write_inputs(said)
    return faceprobe(*SCORE, *options)
