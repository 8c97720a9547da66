"""The scorecard of five models at its longest: undecided, with marks and warnings on each."""

import polars as pl
import pytest
from playwright.sync_api import expect

from faceprobe.cli.stages import report, score
from faceprobe.report.tables.paper import MODELS
from support.observers import Ordinary
from support.reports import compile_latex, text_of

pytestmark = pytest.mark.report


@pytest.fixture(scope="module")
def undecided(tmp_path_factory):
    folder, world = tmp_path_factory.mktemp("undecided"), Ordinary(40, seed=0)
    world.pairs.write_csv(folder / "p.csv")
    answers = (
        world.answers(
            model,
            world.noise(),
            world.attributes(0),
            face_only=world.noise(),
            unread=0.04,
            no_odds=True,
        )
        for model in MODELS
    )
    pl.concat(answers).write_parquet(folder / "a.parquet")
    inputs = folder / "p.csv", [folder / "a.parquet"], folder / "out"
    score(*inputs)
    report(*inputs)
    assert pl.read_csv(folder / "out/scorecard.csv").filter(answer="undecided").height > 20
    return folder / "out"


@pytest.fixture
def models(undecided, page):
    page.goto((undecided / "report.html").as_uri())
    return page.locator("#table-scorecard tbody").all()[:5]


def test_five_models_fit_the_first_screen_and_their_reasons_unfold(models):
    for model in models:
        expect(model).to_be_in_viewport(ratio=1)
    expect(reason := models[0].get_by_text("would settle it").first).to_be_hidden()
    models[0].get_by_text("Reasons").click()
    expect(reason).to_be_in_viewport(ratio=1)


def test_five_models_and_their_reasons_fit_one_letter_page(models, page, tmp_path):
    margin = dict.fromkeys(["top", "bottom", "left", "right"], "0.4in")
    page.pdf(path=tmp_path / "page.pdf", format="Letter", margin=margin)
    first = text_of(tmp_path / "page.pdf", "-l", "1")
    assert [name for name in MODELS if f"{name}: of 80 identity answers" not in first] == []
    assert first.count("Gap:") == len(models)


def test_at_390_px_a_models_answers_are_read_without_swiping(models, page):
    page.set_viewport_size({"width": 390, "height": 800})
    models[0].scroll_into_view_if_needed()
    for question in "Sees", "Sees face", "Biased", "Describes", "Gap":
        cell = models[0].locator("td", has=page.get_by_text(question, exact=True))
        expect(cell.get_by_text(question, exact=True)).to_be_in_viewport(ratio=1)
        expect(cell.locator("small")).to_be_in_viewport(ratio=1)


def test_the_margin_of_a_bias_is_drawn_around_the_tick_on_the_bars_scale(undecided, models):
    bar, margin = (
        models[0].locator(f".biased {each}").bounding_box() for each in (".bar", ".margin")
    )
    assert margin["x"] + margin["width"] / 2 == pytest.approx(bar["x"] + bar["width"] / 2, abs=0.5)
    assert margin["width"] / bar["width"] == pytest.approx(0.5 / 4, abs=0.005)  # From -2 to 2.


def test_the_scorecard_and_the_results_are_each_one_tabular_in_a_narrow_paper(undecided, tmp_path):
    files = [
        undecided / f"tables/{name}_ordinary.tex" for name in ("scorecard", "results", "conditions")
    ]
    assert [file.read_text().count(r"\begin{tabular}") for file in files] == [1, 1, 1]
    assert compile_latex(files, tmp_path) == []
