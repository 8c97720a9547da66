"""Reading the report, taking things from it and printing it, in real Chromium."""

import base64
import io
import re

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

from faceprobe.cli.stages import report, score
from faceprobe.report.figures.style import COLOURS
from support.observers import Ordinary
from support.reports import ODD, compile_latex, downloaded, shown, unfold
from support.responders import World, responders

pytestmark = pytest.mark.report


def report_of(pairs, answers, folder, image_root=None):
    pairs.write_csv(folder / "p.csv")
    answers.write_parquet(folder / "a.parquet")
    inputs = folder / "p.csv", [folder / "a.parquet"], folder / "out"
    score(*inputs)
    report(*inputs, image_root)
    return folder / "out" / "report.html"


def test_the_first_screen_says_whether_it_holds_who_is_best_and_who_is_biased(opened):
    for part in "#trust", "#headline", "#table-scorecard tbody >> nth=2":
        expect(opened.locator(part)).to_be_in_viewport(ratio=1)
    expect(opened.locator("#trust p")).to_contain_text(
        "does not hold as it stands. In the scorecard and the paper's tables, the audit suspects"
    )
    expect(opened.locator("#headline")).to_contain_text(
        "biased, Qwen2.5-VL-7B and reader are tied as best at telling people apart. "
        'biased and always no leaned to "different".'
    )
    with_warnings = opened.locator("#table-scorecard tbody", has=opened.locator(".cautions"))
    expect(with_warnings.filter(has_text="1 unclear").locator("th b")).to_have_text(ODD)
    constant = with_warnings.filter(has=opened.get_by_text("always no", exact=True))
    expect(constant).to_contain_text("uninformative")
    assert "unclear" not in opened.locator("#trust").text_content()


def test_terms_are_explained_in_place_and_empty_sections_are_absent(opened):
    header = opened.locator("#table-accuracy_intervals thead th").nth(1)
    expect(header).to_have_text("SameDiff one person, unlike N = 20")
    expect(opened.locator("#table-bias_intervals thead th").nth(1)).to_contain_text("H hits")
    for table in opened.locator(".table:has(td:has-text('†'))").all():
        assert re.search("† for|Reasons", table.text_content())
    assert opened.locator("#benchmark, #conditions, #transplants, #groups").count() == 0


def test_tables_figures_and_methods_can_be_taken_from_the_page(made, opened):
    table = opened.locator("#table-accuracy_intervals")
    rows = pl.read_csv(io.BytesIO(downloaded(opened, table.get_by_text("CSV"))))
    accuracy = pl.read_csv(made.out / "metrics.csv").filter(metric="accuracy", setup="All")
    value = accuracy.filter(model="reader")["value"].item()
    assert rows.filter(Model="reader")["All"].item() == pytest.approx(100 * value, abs=0.051)
    verdict = opened.locator("#trust").inner_text()
    assert rows["Notes"][0].startswith(verdict)
    figure = downloaded(opened, opened.locator("#figure-roc").get_by_text("PDF"))
    assert figure.startswith(b"%PDF")
    assert b"/Subtype /Image" not in figure
    caption = downloaded(opened, opened.locator("#figure-roc").get_by_text("Caption"))
    assert caption == (made.out / "figures/roc_setups.tex").read_bytes()

    opened.get_by_text("A paragraph for your paper").click()
    paragraph = opened.locator("#paragraph").inner_text()
    text = opened.get_by_role("link", name="Download methods.txt")
    assert downloaded(opened, text).decode() == f"{paragraph}\n\nNote to the authors: {verdict}\n"
    opened.click("#copy")
    expect(opened.locator("#copy")).to_have_text("Copied")
    opened.locator("[name=q]").press("Control+V")
    expect(opened.locator("[name=q]")).to_have_value(paragraph)


def test_all_latex_compiles_from_the_page_and_from_the_folder(made, page, tmp_path):
    page.goto((made.out / "report.html").as_uri())
    links = page.locator(":is(.table, #methods) a[download$='.tex']").evaluate_all(
        "all => all.map(a => a.href)"
    )
    assert len(links) == page.locator(".table").count() + 1
    for number, link in enumerate(links):
        (tmp_path / f"{number}.tex").write_bytes(base64.b64decode(link.partition(",")[2]))
    files = [*tmp_path.glob("*.tex"), *(made.out / "tables").glob("*.tex")]
    assert compile_latex(files, tmp_path) == []
    assert r"a\_b 100\% \&" in (tmp_path / "0.tex").read_text()


def test_just_the_underlined_numbers_lead_to_their_pairs(made, opened):
    unfold(opened)
    looks = opened.locator(".table tbody td").evaluate_all(
        """cells => cells.map((cell) => {
          const link = cell.querySelector("a");
          return `${Boolean(link)} ${getComputedStyle(link ?? cell).textDecorationLine}`;
        })"""
    )
    assert set(looks) == {"true underline", "false none"}
    assert opened.locator("#controls td a, .published a").count() == 0
    opened.locator("#table-bias_intervals tr", has_text="reader").locator("a").nth(1).click()
    expect(opened.locator("[name=truth]")).to_have_value("different")
    assert shown(opened) == made.pairs.filter(~pl.col("same_identity"))["pair_id"].to_list()


def test_a_dagger_says_its_reason_in_place(opened):
    for name in "scorecard", "accuracy_intervals":
        row = opened.locator(
            f"#table-{name} tbody tr", has=opened.get_by_text("always no", exact=True)
        )
        cell = row.locator("td", has_text="†").first
        expect(reason := cell.get_by_text('since every verdict is "different"')).to_be_hidden()
        cell.get_by_text("†").click()
        expect(reason).to_be_in_viewport()


def test_models_with_equal_values_are_tied_and_all_show_in_the_figure(page, tmp_path):
    world = World(per_setup=20)
    one = responders(world).filter(model="parallel", probe="identity")
    answers = pl.concat([one.with_columns(model=pl.lit(name)) for name in "abc"])
    page.goto(report_of(world.pairs.with_columns(by_cosine=False), answers, tmp_path).as_uri())
    expect(page.locator("#headline")).to_contain_text(
        "All 3 models told people apart. a, b and c are tied"
    )
    assert page.locator(".rank").all_text_contents() == ["tied 1 to 3"] * 3
    source = page.locator("#figure-roc img").get_attribute("src").partition(",")[2]
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(source))).convert("RGB"))
    above_the_legend = pixels[: len(pixels) * 3 // 4]
    for colour in COLOURS[:3]:
        assert (above_the_legend == ImageColor.getrgb(colour)).all(2).sum() > 20


def test_on_pairs_chosen_by_their_cosine_the_page_names_no_winner(page, tmp_path):
    world = World(per_setup=20)
    answers = responders(world).filter(probe="identity")
    page.goto(report_of(world.pairs, answers, tmp_path).as_uri())
    answer = page.locator("#answer")
    expect(answer.get_by_text("Conclusions and ranks are withheld")).to_be_in_viewport()
    assert set(page.locator(".rank").all_inner_texts()) == {"not ranked"}
    assert not re.search("best|biased to|tells people apart", answer.inner_text())
    expect(page.locator("#table-accuracy_intervals")).to_be_visible()


def test_both_layouts_stand_under_the_row_of_a_model_that_was_asked_in_both(page, tmp_path):
    pairs = Ordinary(40, seed=0).pairs
    never = pairs.select(model=pl.lit("llama"), item="pair_id", text=pl.lit("No"))
    right = pairs["same_identity"].replace_strict({True: "Yes", False: "No"})
    stitched = never.with_columns(text=right, condition=pl.lit("also stitched"))
    answers = pl.concat(
        [never, stitched, never.with_columns(model=pl.lit("other"))], how="diagonal"
    )
    page.goto(report_of(pairs, answers, tmp_path).as_uri())
    rows = page.locator("#table-scorecard tbody")
    line = rows.filter(has_text="llama").get_by_text("shown as two images")
    expect(line).to_be_in_viewport()
    assert re.search(
        r"two images: Accuracy \(%\) 50.0 .* one: Accuracy \(%\) 100.0", line.inner_text()
    )
    expect(rows.filter(has_text="other")).not_to_contain_text("Stitched")


def test_refusals_and_flags_are_said_on_the_first_screen_and_lead_to_their_pairs(page, tmp_path):
    world = Ordinary(40, seed=0)
    flagged = pl.when(pl.int_range(pl.len()) < 6).then(pl.lit("misfit"))
    pairs = world.pairs.with_columns(checks=pl.lit("misfit"), flags=flagged)
    refused = pl.when(pl.int_range(pl.len()) % 10 == 0).then(pl.lit("I can't identify people."))
    answers = world.answers("shy", world.likeness).with_columns(text=refused.otherwise("text"))
    page.goto(report_of(pairs, answers, tmp_path).as_uri())
    for text in "suspects 6 of 80 pairs", "verdicts are missing for shy", "8 refused":
        expect(page.locator("#answer").get_by_text(text)).to_be_in_viewport()
    page.get_by_label("Audit").select_option("yes")
    page.get_by_role("searchbox").fill("identify")
    assert shown(page) == ["p0"]
    expect(page.locator(".card").get_by_text("refusal: wrong")).to_be_visible()


def test_notes_are_sentences_about_columns_that_are_there(opened):
    notes = opened.locator(".table .notes li").all_text_contents()
    assert len(notes) > 20
    assert [note for note in notes if re.search(r": [^.]*: ", note) or note[-1] != "."] == []
    table = opened.locator("#table-response_bias").text_content()
    assert "Bias to yes" in table
    assert not re.search("Itself|blank", table)


def test_the_methods_can_go_into_a_paper_as_they_are(made, opened):
    text = opened.locator("#paragraph").text_content()
    flagged = made.pairs["flags"].count()
    assert f"It flagged {flagged}, and we kept those in the analysis." in text
    assert not re.search(r"[^(]SameDiff|\w_\w|`", text.replace(ODD, ""))
    [swapped] = [each for each in text.split(". ") if "other order" in each]
    assert swapped.startswith("As controls, we gave Qwen2.5-VL-7B the ")


def test_at_390_px_the_row_names_stay_while_a_table_scrolls(opened):
    opened.set_viewport_size({"width": 390, "height": 800})
    unfold(opened)
    assert opened.evaluate("document.documentElement.scrollWidth") == 390
    row = opened.locator("#table-accuracy_intervals tbody tr").first
    row.locator("td").last.scroll_into_view_if_needed()
    assert (
        opened.locator("#table-accuracy_intervals .scroll").evaluate("box => box.scrollLeft") > 100
    )
    expect(row.locator("th")).to_be_in_viewport(ratio=0.99)


def test_print_keeps_every_column(opened):
    opened.emulate_media(media="print")
    opened.set_viewport_size({"width": 680, "height": 1000})  # A4, within its margins.
    unfold(opened)
    ends = opened.locator(".table :is(th, td)").evaluate_all(
        "all => all.map(cell => cell.getBoundingClientRect().left + cell.scrollWidth)"
    )
    assert 670 < max(ends) <= 681


def test_a_large_study_makes_a_page_that_can_be_sent(orl, page, tmp_path):
    world = World(per_setup=3500)
    faces = sorted(orl.glob("s*/*.pgm"))
    for number, name in enumerate(pl.concat([world.pairs["image_a"], world.pairs["image_b"]])):
        (tmp_path / name).symlink_to(faces[number % len(faces)])
    said = world.pairs.select(item="pair_id", probe=pl.lit("identity"), text=pl.lit("Yes. " * 99))
    answers = said.join(pl.DataFrame({"model": ["a", "b"]}), how="cross")
    path = report_of(world.pairs, answers, tmp_path, tmp_path)
    assert path.stat().st_size < 18_000_000
    page.goto(path.as_uri())
    expect(page.locator("#partial")).to_contain_text("of the 14,000 pairs")
    expect(page.locator("#table-accuracy_intervals thead th").last).to_contain_text("N = 14,000")
    assert page.locator(".card img").count() == 24
    page.locator("#table-accuracy_intervals tbody tr").first.locator("a").nth(2).click()
    expect(page.locator("#partial")).to_be_in_viewport()
    page.locator(".card a").first.click()
    expect(page.locator("#pair").get_by_text("DiffSim", exact=True)).to_be_visible()
