"""What the report says of a study comes from the tables that were scored."""

import html
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import faceprobe as api
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.studies import study_of
from support.answers import SCORE, score, write_inputs
from support.steps import run_step, stale_steps

REPORT = "report", "--pairs", "pairs.csv", "--answers", "answers.csv", "--scores", "out"
TWO_PAIRS = [("Same", "Yes", 3), ("Diff", "No", 3)]
COHERENT = (
    'A verdict of "same" was coherent where at least {}% of the attribute answers agreed, and '
    'one of "different" where at most 88% did.'
)
INTERVALS = (
    "We computed d′ and c with the log-linear correction. The 95% intervals allow for people who "
    "recur. They rest on a modified Wilson interval for proportions; on Jeffreys posteriors for d′ "
    "and c; on DeLong's variance for AUCs and their differences"
)
OF_THE_SCORECARD = "The scorecard's intervals rest on Jeffreys posteriors for Biased; on DeLong's"


def methods(folder):
    """As the file has them, and the page too."""
    text = Path(folder, "methods.txt").read_text().splitlines()[0]
    assert text in html.unescape(Path(folder, "report.html").read_text())
    return text


def test_the_workflows_methods_tell_its_study(first_run):
    revision = first_run.answers("quick")["revision"][0][:12]
    pairs = pl.read_parquet(first_run.results / "pairs.parquet")
    people = len({*pairs["identity_a"], *pairs["identity_b"]})
    assert OF_THE_SCORECARD in methods(first_run.results)
    assert methods(first_run.results).startswith(
        f"We followed Khoshnoodi and Bargal, with faceprobe {api.__version__}. We used 4 pairs: "
        "1 of one person looking unlike (SameDiff), 1 of one person looking alike (SameSim), 1 of "
        "two people looking alike (DiffSim) and 1 of two people looking unlike (DiffDiff). They "
        f"show 8 images of {people} people. The pairs "
        "were chosen at the extremes of cosine similarity among those that no check flagged, by "
        "ArcFace (w600k_mbf), with no image used twice. An automatic audit checked every pair for "
        "copies of a photograph, misfiled images, one person under two labels, two people under "
        "one label, labels with few images and images with several faces. It flagged none. "
        "We evaluated quick (HuggingFaceTB/SmolVLM-256M-Instruct at "
        f"revision {revision}). We asked each model whether a pair shows the same person and, in "
        "separate conversations, 2 yes-or-no questions about each face. The prompt for a pair was "
        '"Do these two images show the same person? Answer yes or no." The questions about a face '
        'were our own. Each was followed by "Answer yes or no." Decoding was greedy, to at most 1 '
        f"token. The generated text decided each answer. {COHERENT.format(80)} {INTERVALS}"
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
    assert "bootstrap" not in methods("out").partition("The scorecard's")[2]
    assert methods("out").startswith(
        f"We followed Khoshnoodi and Bargal, with faceprobe {api.__version__}. We used 2 pairs: "
        "1 of one person and 1 in the set Diff. They show 4 images. "
        "The identity labels were not checked. "
        "We evaluated all, one and none. We asked all "
        f"{identity} and, in separate conversations, 50 yes-or-no questions about each face. We "
        f"asked one {identity} and, in separate conversations, 1 yes-or-no question about each "
        f"face. We asked none only {identity}. As controls, we gave one the two images in the "
        f"other order. {COHERENT.format(70)} {INTERVALS}"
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


def test_the_methods_name_the_checks_that_were_made_and_the_users_own_dataset_and_vectors(
    faceprobe, orl
):
    images = [f"s{person}/{number}.pgm" for person in range(1, 5) for number in range(1, 5)]
    pl.DataFrame({"image": images, "identity": [each[:2] for each in images]}).write_csv("m.csv")
    np.save("v.npy", np.random.default_rng(0).normal(size=(16, 8)))
    config = {
        "dataset": {"kind": "manifest", "manifest": "m.csv", "root": orl, "name": "Our Faces"},
        "embedding": {"vectors": "v.npy", "name": "OurNet 2"},
        "pairs": {"per_setup": 1},
        "models": [{"name": "m", "answers": "a.csv"}],
    }
    Path("a.csv").write_text("pair_id,text")
    run_step(launch := Launch.of(study_of(config, "the test")), "vectors")
    run_step(launch, "pairs")
    pl.read_parquet("results/paper/pairs.parquet").select("pair_id", text=pl.lit("Yes")).write_csv(
        "a.csv"
    )
    for step in stale_steps(launch := Launch.of(study_of(config, "the test"))):
        run_step(launch, step)
    faceprobe("export", "results/paper", "--out", "public")
    for text in map(methods, ["results/paper", "public"]):
        assert "We used 4 pairs from Our Faces: " in text
        assert ", by OurNet 2, " in text
        assert "every pair for copies of a photograph and labels with few images." in text
        assert "The identity labels were not checked." in text
