"""The report of simulated models on real faces. The tests marked `report` drive real Chromium."""

import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from faceprobe.cli.stages import pairs as select
from faceprobe.cli.stages import report, score
from faceprobe.config.study import validate
from faceprobe.datasets.folders import read_folders
from faceprobe.report.writing import write_contact_sheet, write_report
from faceprobe.workflow import editing
from faceprobe.workflow.studies import load_study
from support.responders import World, responders

HOSTILE = '</script><img src=x onerror="document.title=1">'
ODD = r"a_b 100% & $\x$ <i>"
NAMES = {"parallel": "Qwen2.5-VL-7B", "coin": ODD}


def contact_sheet(pairs, out, image_root, configfiles):
    write_contact_sheet(pairs, out, image_root, load_study(configfiles))


class Made:
    """The simulated responders' answers, moved onto pairs chosen among the ORL faces."""

    def __init__(self, folder, orl):
        self.folder, self.out, self.orl = folder, folder / "out", orl
        manifest, _ = read_folders(orl)
        manifest.write_csv(folder / "m.csv")
        random = np.random.default_rng(0)
        person = manifest["identity"].rank("dense").to_numpy()
        vectors = random.normal(size=(41, 64))[person] + random.normal(size=(len(person), 64))
        vectors[::50] = vectors[25::50]  # A few misfiled images, to be flagged.
        np.save(folder / "e.npy", vectors)
        self.pairs = self.select("p.csv")

        world = World(per_setup=20)
        moved = {
            old: new
            for column in ("pair_id", "image_a", "image_b")
            for old, new in zip(world.pairs[column], self.pairs[column], strict=True)
        }
        hostile = pl.col("item").is_in(["p0", "a0"]) & pl.col("model").eq("coin")
        responders(world).with_columns(
            pl.col("item").replace(moved),
            pl.col("model").replace(NAMES),
            text=pl.when(hostile).then(pl.lit(HOSTILE)).otherwise("text"),
        ).write_parquet(folder / "a.parquet")
        self.inputs = folder / "p.csv", [folder / "a.parquet"], self.out
        score(*self.inputs)
        report(*self.inputs, orl, folder / "m.csv", folder / "e.npy")
        self.html = (self.out / "report.html").read_text()

    def select(self, name, **options):
        files = (self.folder / each for each in (name, "m.csv", "e.npy"))
        select(*files, per_setup=20, **options)
        return pl.read_csv(self.folder / name)


@pytest.fixture(scope="module")
def made(tmp_path_factory, orl):
    return Made(tmp_path_factory.mktemp("report"), orl)


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on the PATH."
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        yield page
        assert problems == []


def shown(page):
    while page.locator("#more").is_visible():
        page.click("#more")
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.pair)")


@pytest.mark.report
def test_filters_show_the_pairs_that_the_tables_count(made, page):
    page.goto((made.out / "report.html").as_uri())
    assert shown(page) == made.pairs["pair_id"].to_list()
    rows = pl.read_csv(made.out / "per_pair.csv").filter(model="ignorant")
    wrong = pl.col("verdict").eq("same") != pl.col("same_identity")
    flagged = made.pairs.drop_nulls("flags")["pair_id"].to_list()
    page.select_option("#model", "ignorant")
    for control, kept in [
        (lambda: page.check("#incoherent"), ~pl.col("coherent")),
        (lambda: page.check("#wrong"), wrong),
        (lambda: page.select_option("#setup", "SameSim"), pl.col("setup") == "SameSim"),
    ]:
        control()
        before, rows = rows, rows.filter(kept)
        assert 0 < rows.height < before.height
        assert shown(page) == rows["pair_id"].to_list()

    page.locator("#accuracy_intervals tr", has_text="reader").locator("a").nth(2).click()
    assert shown(page) == made.pairs.filter(setup="DiffSim")["pair_id"].to_list()
    assert set(page.locator(".said b").all_text_contents()) == {"reader"}
    expect(page.locator("#filters")).to_be_in_viewport()
    page.select_option("#setup", "")
    page.select_option("#flagged", "yes")
    assert shown(page) == flagged != []


@pytest.mark.report
def test_a_card_shows_faces_differences_and_raw_text_as_text(made, page):
    page.goto((made.out / "report.html").as_uri())
    card = page.locator(".card").first
    assert card.locator("img").evaluate_all("all => all.map(i => i.naturalWidth)") == [92, 92]
    hostile, reader = (card.locator(".said", has_text=name) for name in (ODD, "reader"))
    assert hostile.locator(".raw").text_content() == HOSTILE
    hostile.locator("summary").click()
    expect(hostile.locator("td").first).to_have_text(f"unclear: {HOSTILE}")
    reader.locator("summary").click()
    expect(reader.locator("tbody tr")).to_have_count(50)
    agreed = pl.read_csv(made.out / "per_pair.csv").filter(model="reader")["agreed"][0]
    assert reader.locator(".differs").count() == 50 - agreed > 0
    assert page.locator("img[src=x], main i").count() == 0


@pytest.mark.report
def test_marked_pairs_are_saved_and_a_rerun_leaves_them_out(made, page, tmp_path):
    excluded, source = [], made.folder / "p.csv"
    (tmp_path / "s.yaml").write_text("study: s")
    for _ in range(2):  # The second file must keep what the first excluded.
        contact_sheet(source, tmp_path / "sheet.html", made.orl, [tmp_path / "s.yaml"])
        page.goto((tmp_path / "sheet.html").as_uri())
        excluded.append(shown(page)[3])
        page.locator(".card").nth(3).get_by_label("Mislabelled").check()
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / "x.csv")
        again = made.select(source := tmp_path / "again.csv", exclude=tmp_path / "x.csv")
        assert again.height == made.pairs.height
        assert not set(excluded) & set(again["pair_id"])
        (tmp_path / "s.yaml").write_text(f"pairs: {{exclude: {tmp_path / 'x.csv'}}}")


@pytest.mark.report
def test_a_narrow_screen_needs_no_sideways_scrolling(made, page):
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto((made.out / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 380


@pytest.mark.report
def test_every_latex_table_compiles(made, tmp_path):
    tables = sorted((made.out / "tables").glob("*.tex"))
    body = "".join(f"\\input{{{table}}}\\clearpage\n" for table in tables)
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{start}\n{body}\\end{{document}}\n")
    command = "pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert r"a\_b 100\% \&" in tables[0].read_text()


def test_the_page_warns_and_marks_the_published_figures(made):
    warnings = made.html.partition('id="warnings"')[2].partition("</ul>")[0]
    for expected in "pairs are flagged", "1 unclear", "uninformative", "Too few pairs":
        assert expected in warnings
    published = re.findall(r'class="published">(.*?)</tr>', made.html, re.S)
    assert [re.findall(r"<td>(.*?)</td>", row) for row in published[::3]] == [
        ["74.0", "100.0", "42.0", "90.0", "76.5"],
        ["0.87", "0.34", "1.52", "-0.35"],
    ]
    assert made.html.count("measured on other pairs and questions") == len(published) == 4
    assert len(list((made.out / "figures").iterdir())) == 2 * 7


def test_a_setting_leaves_every_face_out(made, tmp_path):
    (tmp_path / "s.yaml").write_text("report: {faces: false}")
    contact_sheet(made.folder / "p.csv", tmp_path / "p.html", made.orl, [tmp_path / "s.yaml"])
    webp = '"UklGR'
    assert (made.html.count(webp), (tmp_path / "p.html").read_text().count(webp)) == (160, 0)


def test_scores_of_other_pairs_are_refused(made, faceprobe):
    made.pairs[1:].write_csv("other.csv")
    files = "--pairs", "other.csv", "--answers", made.inputs[1][0], "--scores", made.out
    assert "scores of other pairs" in faceprobe("report", *files, fails=True)


@pytest.mark.report
def test_a_condition_shows_its_reasoning_as_text_and_its_edits_only_with_the_faces(
    made, page, tmp_path
):
    pairs, answers = made.pairs.head(2), tmp_path / "a.csv"
    pairs.write_csv(tmp_path / "p.csv")
    said = [("identity", None, "No"), ("identity", "why", "Yes"), ("reasoning", "why", HOSTILE)]
    said = pl.DataFrame(said, ["probe", "condition", "text"], orient="row")
    items = pairs.select(item="pair_id", model=pl.lit("m"), question=None)
    items.join(said, how="cross").write_csv(answers)
    inputs = tmp_path / "p.csv", [answers], tmp_path / "out"
    score(*inputs)
    for faces in True, False:
        config = {"conditions": {"grey": {"image": {"greyscale": True}}}, "work": tmp_path}
        study = validate(
            config | {"embedding": {"model": "dinov2"}, "report": {"faces": faces}}, ""
        )
        edits = editing.edit(pairs, made.orl, study)
        page.goto(write_report(*inputs, made.orl, None, None, study, edits).as_uri())
        assert page.locator(".edits img").count() == 4 * faces
        assert page.locator(".under .raw").all_text_contents() == [HOSTILE] * 2
        assert page.locator(".under .tag").all_text_contents() == ["same"] * 2
        assert page.locator("#conditions tbody td").first.text_content() == "why"
