"""`faceprobe compare`, on folders that were really scored."""

import json
import math
import os
import re
import shutil
from pathlib import Path

import polars as pl
import pytest

from support.comparing import observers, scored

ODD = "=a_b | 100% <img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    top, a, b = tmp_path_factory.mktemp("studies"), observers(0), observers(1)
    scored(
        top / "famous",
        a.pairs,
        a.answers(ODD, a.sight(3), [each[:, :4] for each in a.attributes(2)]),
        a.answers("served", a.sight(1)),
        a.answers("stuck", a.sight(1, c=-20)),
    )
    scored(
        top / "strangers",
        b.pairs,
        b.answers(ODD, b.sight(0.3), [each[:, :3] for each in b.attributes(2)]),
        b.answers("served", b.sight(1), no_odds=True),
        b.answers("stuck", b.sight(1)),
        b.answers("new", b.sight(1)),
    )
    return top


@pytest.fixture
def compare(folders, faceprobe, tmp_path):
    shutil.copytree(folders, tmp_path, dirs_exist_ok=True)

    def run(*names, out="out", fails=False):
        return faceprobe("compare", *(names or ("famous", "strangers")), "--out", out, fails=fails)

    return run


def difference(model, question):
    table = pl.read_csv("out/differences.csv").with_columns(pl.col("model").str.strip_prefix("'"))
    [row] = table.filter(model=model, question=question).to_dicts()
    return row


def edit(path, change):
    record = json.loads(Path(path).read_text())
    change(record)
    Path(path).write_text(json.dumps(record))


def test_a_difference_is_the_later_study_less_the_earlier(compare):
    output = compare()
    assert output.startswith("People are told apart worse in strangers than in famous, for =a_b")
    assert "famous: on the 200 ordinary pairs. strangers: on the 200 ordinary pairs." in output
    assert re.search(r"strangers minus famous +Sees +lower -0.4\d \[", output)
    a, b = (
        pl.read_csv(f"{name}/scorecard.csv")
        .filter(model=f"'{ODD}", question="sees")
        .row(0, named=True)
        for name in ("famous", "strangers")
    )
    row = difference(ODD, "sees")
    assert row["difference"] == b["value"] - a["value"]
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(
        (b["ci_low"] - a["ci_high"], b["ci_high"] - a["ci_low"])  # They have the same pairs.
    )
    assert (row["change"], row["reason"]) == ("lower", None)
    assert r"=a\_b \| 100% \<img" in Path("out/tables/differences.md").read_text()
    assert r"=a\_b" in Path("out/tables/scorecards.tex").read_text()
    assert "\n'=a_b" in Path("out/tables/differences.csv").read_text()
    assert "told apart better in famous than in strangers" in compare("strangers", "famous")


def test_the_margins_of_studies_on_other_pairs_add_in_quadrature(compare):
    world = observers(1)
    pairs = world.pairs.with_columns(pl.col("image_a", "image_b") + ".png")
    scored("others", pairs, world.answers("served", world.sight(1)))
    compare("famous", "others")
    a, b = (
        pl.read_csv(f"{name}/scorecard.csv").filter(model="served").row(0, named=True)
        for name in ("famous", "others")
    )
    margin = math.hypot(a["ci_high"] - a["value"], b["value"] - b["ci_low"])
    assert difference("served", "sees")["ci_low"] == pytest.approx(b["value"] - a["value"] - margin)


def test_unlike_measures_are_not_subtracted(compare):
    compare()
    notes = Path("out/tables/differences.md").read_text()
    beside = Path("out/tables/scorecards.md").read_text()
    assert re.search("† for served .strangers.*: of the verdicts", beside)
    for model, question, reason in [
        ("served", "sees", "it is measured by its odds in famous and by its verdicts in strangers"),
        ("new", "sees", "famous does not have this model"),
        ("served", "describes", "it was not asked in famous"),
        ("stuck", "biased", "in famous it is uninformative"),
    ]:
        row = difference(model, question)
        assert (row["difference"], row["ci_low"], row["change"]) == (None, None, None)
        assert reason in row["reason"]
        assert reason in notes
    assert difference("served", "biased")["change"] == "undecided"
    for question in "describes", "gap":
        assert "the attribute questions differ" in difference(ODD, question)["reason"]


def test_pairs_chosen_by_cosine_and_ratings_are_told_from_real_scorecards(compare):
    world = observers(2, each=40)
    answers = world.answers(ODD, world.sight(3), [each[:, :4] for each in world.attributes(2)])
    scored("chosen", world.pairs.with_columns(by_cosine=True), answers)
    assert "chosen: The scorecard does not hold as it stands." in compare("famous", "chosen")
    assert difference(ODD, "sees")["difference"] is None
    assert "withheld in chosen" in difference(ODD, "sees")["reason"]
    assert "chosen: The scorecard does not hold" in Path("out/tables/differences.tex").read_text()

    ratings = pl.Series((4 + world.sight(3)).round().clip(1, 7)).cast(int).cast(str)
    rated = world.answers(ODD, world.sight(3), no_odds=True)
    scored("rated", world.pairs, rated.with_columns(text=ratings, rating_scale=pl.lit("1 to 7")))
    compare("famous", "rated")
    assert "by its odds in famous and by its rating in rated" in difference(ODD, "sees")["reason"]
    assert "only in rated are its verdicts made from ratings" in difference(ODD, "biased")["reason"]


def test_degenerate_answers_and_the_embedder_are_told_from_real_scorecards(compare):
    world = observers(3, each=40)
    attributes = [each[:, :4] for each in world.attributes(2)]
    constant = world.answers(ODD, world.sight(0, c=-20), attributes, no_odds=True)
    sure = world.answers("served", world.sight(12))
    sure = sure.with_columns(pl.when(pl.col("log_odds") < 6).then("log_odds"))
    pairs = world.pairs.with_columns(cosine=pl.Series(0.3 + world.sight(-1) / 9))
    scored("odd", pairs, constant, sure)
    output = compare("famous", "odd")
    assert "it has no value in odd (uninformative" in difference(ODD, "gap")["reason"]
    assert "in odd some verdicts lack" in difference("served", "sees")["reason"]
    assert "in odd it rests on a rate of 0 or 1" in difference("served", "biased")["reason"]
    assert difference("Embedder", "sees")["change"] == "lower"
    assert "Embedder" not in output.partition("famous: on the")[0]
    assert "threshold was fitted" in difference("Embedder", "biased")["reason"]


def test_another_model_or_prompt_under_one_name_is_marked(compare):
    for name, revision in ("famous", "abc"), ("strangers", "def"):

        def change(record, revision=revision):
            record["models"][0] |= {"checkpoint": "a/b", "revision": revision}
            record["config"]["probes"] = {"identity": f"{revision}?", "instruction": "Say."}
            entry = {"name": ODD, "dtype": revision, "shards": revision}
            record["config"]["models"] = [
                entry | {"server": {"url": revision}, "correction": revision},
                {"name": "stuck", "server": {"url": "one", "timeout": revision}},
            ]

        edit(f"{name}/provenance.json", change)
    said = " ".join(compare().split())
    assert f"† For {ODD}, the cause may be that its `revision` is abc in famous and def" in said
    assert difference(ODD, "sees")["reason"].split("; ") == [
        "its `revision` is abc in famous and def in strangers",
        "its `dtype` differs between famous and strangers",
        "its `server` differs between famous and strangers",
        "its `correction` differs between famous and strangers",
        "`probes.identity` differs between famous and strangers",
    ]
    assert "server" not in difference("stuck", "sees")["reason"]
    assert "probes.identity" not in difference(ODD, "describes")["reason"]


def test_three_studies_are_compared_two_by_two_and_namesakes_by_their_paths(compare):
    for name in "one", "two":
        shutil.copytree("strangers", f"{name}/results/x")
    compare("famous", "one/results/x", "two/results/x")
    rows = pl.read_csv("out/differences.csv").filter(model="new", question="sees")
    assert rows["study_a", "study_b", "difference"].rows() == [
        ("famous", "one/results/x", None),
        ("famous", "two/results/x", None),
        ("one/results/x", "two/results/x", 0),
    ]
    assert compare("one/results/x", "two/results/x").startswith("No difference is shown")


def test_what_cannot_be_compared_is_refused_and_nothing_is_written(compare):
    Path("link").symlink_to("famous")
    Path("empty").mkdir()
    assert "at least two" in compare("famous", fails=True)
    assert "famous and link are the same folder" in compare("famous", "link", fails=True)
    assert "There is no folder absent" in compare("famous", "absent", fails=True)
    assert "empty has no metrics.csv" in compare("famous", "empty", fails=True)
    assert "link holds a study's results" in compare(out="link", fails=True)
    Path("strangers/scorecard.json").write_text("{")
    assert "damaged. Score again" in compare(fails=True)
    Path("strangers/UNFINISHED.txt").touch()
    assert "Scoring did not finish" in compare(fails=True)
    assert not [*Path().glob("out"), *Path().rglob("differences.*")]


@pytest.mark.samples
@pytest.mark.parametrize("release", ["db6f337", "e3794a9", "50fdfca"])
def test_a_releases_results_are_refused_with_a_step_that_works(compare, faceprobe, release):
    old = Path(os.environ["FACEPROBE_RELEASES"], release, "results")
    assert "`faceprobe score`" in compare("famous", old, fails=True)
    answers = old / "answers/smolvlm-256m.parquet"
    faceprobe("score", "--pairs", old / "pairs.parquet", "--answers", answers, "--out", "again")
    assert "no model has the same name in two studies" in compare("famous", "again")


@pytest.mark.report
def test_the_page_leads_with_its_finding_and_fits_a_phone(compare, page):
    compare()
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(Path("out/comparison.html").resolve().as_uri())
    headline = page.locator("#headline")
    assert f"worse in strangers than in famous, for {ODD}." in headline.inner_text()
    assert headline.bounding_box()["y"] < 200
    table = page.locator("#table-differences")
    assert "strangers: on the 200 ordinary pairs." in table.locator(".pairs").inner_text()
    cells = table.locator("tr", has_text=ODD).locator("td").all_inner_texts()
    assert cells[0] == "strangers minus famous"
    assert cells[1].startswith(f"lower {difference(ODD, 'sees')['difference']:.2f}")
    assert table.get_by_text("by its verdicts in strangers").is_visible()
    assert page.locator("#table-scorecards").get_by_text("not in this study").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
