"""What the report says of a study comes from the tables that were scored."""

import html
import json
import re
from pathlib import Path

import polars as pl
import pytest

import faceprobe as api
from support.answers import SCORE, score, write_inputs

REPORT = "report", "--pairs", "pairs.csv", "--answers", "answers.csv", "--scores", "out"
TWO_PAIRS = [("Same", "Yes", 3), ("Diff", "No", 3)]
INTERVALS = (
    "We computed d′ and c with the log-linear correction. "
    "Intervals are 95%: modified Wilson for proportions, "
    "from Jeffreys posteriors for d′ and c, and from a Bayesian bootstrap otherwise, allowing for "
    "people who recur across pairs. The scorecard's are widened by Bonferroni's rule over all its "
    "models and questions, and to every filling of the missing verdicts."
)


def methods(folder):
    page = Path(folder, "report.html").read_text()
    return html.unescape(re.search(r'<p class="paste">(.*?)</p>', page)[1])


def test_the_workflows_methods_tell_its_study(first_run):
    revision = first_run.answers("quick")["revision"][0][:12]
    flagged = 4 - pl.read_parquet(first_run.results / "pairs.parquet")["flags"].null_count()
    assert methods(first_run.results) == (
        f"We followed Khoshnoodi and Bargal, with faceprobe {api.__version__}. We used 4 pairs: "
        "1 SameDiff, 1 SameSim, 1 DiffSim and 1 DiffDiff. They were chosen at the extremes of "
        "cosine similarity, by ArcFace (w600k_mbf), with no image used twice. An automatic audit "
        f"of labels and copies flagged {flagged} of 4 pairs. We evaluated quick (HuggingFaceTB/"
        f"SmolVLM-256M-Instruct at revision {revision}). Each model was asked whether a pair "
        "shows the same person and, in separate conversations, 2 yes-or-no questions about each "
        "face. Decoding was greedy, and the generated text decided each answer. Coherence used "
        f"thresholds of 0.8 and 0.88. {INTERVALS}"
    )


def test_a_config_lends_its_thresholds_and_not_its_dataset_or_models(faceprobe):
    asked = {"all": 3, "one": [("Yes", "No")], "none": []}
    write_inputs({m: [("Same", "Yes", each), ("Diff", "No", each)] for m, each in asked.items()})
    with Path("answers.csv").open("a") as file:
        file.write("one,swapped,p0,,Yes\n")
    Path("t.yaml").write_text("scoring: {tau_same: 0.7}")
    assert "Missing" not in faceprobe(*SCORE, "--configfile", "t.yaml")
    faceprobe(*REPORT, "--configfile", "t.yaml")
    identity = "whether a pair shows the same person"
    assert methods("out") == (
        f"We followed Khoshnoodi and Bargal, with faceprobe {api.__version__}. We used 2 pairs: "
        f"1 Same and 1 Diff. We evaluated all, one and none. all was asked {identity} and, in "
        f"separate conversations, 50 yes-or-no questions about each face. one was asked {identity} "
        "and, in separate conversations, 1 yes-or-no question about each face. none was asked "
        f"only {identity}. The controls for one were: swapped. Coherence used thresholds of 0.7 "
        f"and 0.88. {INTERVALS}"
    )
    assert not re.search("CelebA|Molmo|Study: paper", Path("out/report.html").read_text())


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("answers.csv", {"text": pl.col("text").replace("No", "Yes")}, "other answers of m"),
        ("answers.csv", {"log_odds": pl.lit(1.5)}, "other answers of m"),
        ("answers.csv", {"model": pl.lit("n")}, "scores of m, but its answers were not given"),
        ("pairs.csv", {"same_identity": pl.lit(True)}, "scores of other pairs"),
    ],
)
def test_tables_that_were_not_scored_are_refused(faceprobe, file, change, message):
    score(faceprobe, {"m": TWO_PAIRS})
    pl.read_csv(file).with_columns(**change).write_csv(file)
    assert message in faceprobe(*REPORT, fails=True)


def test_the_scored_answers_are_known_in_another_order_and_format(faceprobe):
    score(faceprobe, {"m": TWO_PAIRS})
    pl.read_csv("answers.csv").reverse().write_parquet("a.parquet")
    assert "Wrote" in faceprobe(*REPORT[:4], "a.parquet", *REPORT[5:])


def test_scores_without_digests_get_a_report_that_does_not_trust_their_config(faceprobe):
    score(faceprobe, {"m": TWO_PAIRS})
    provenance = json.loads((path := Path("out/provenance.json")).read_text())
    del provenance["digests"]
    provenance["config"]["dataset"] = {"kind": "celebamask-hq"}
    path.write_text(json.dumps(provenance))
    faceprobe(*REPORT)
    assert "We used 2 pairs: " in methods("out")
