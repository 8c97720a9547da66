"""Reading the page of a study that holds, with long names and no faces, in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from support.reports import text_of, unfold
from support.whole_study import SHARP, TURNS

pytestmark = pytest.mark.report


@pytest.fixture
def report(whole, page):
    page.goto((whole / "report.html").as_uri())
    return page


def test_each_section_opens_with_its_finding_and_only_the_main_ones_show_more(report):
    expect(report.get_by_text("This study holds")).to_be_in_viewport()
    findings = {}
    for section in report.locator("section:has(.finding)").all():
        expect(first := section.locator("h2 + p")).to_be_visible()
        findings[name := section.get_attribute("id")] = first.inner_text()
        is_open = section.locator("figure:visible, table:visible").count() > 0
        assert is_open == (name in ("paper", "blind", "coherent"))
    assert len(findings) == 12
    assert [text for text in findings.values() if not re.search(r"\d", text)] == []
    assert f'{TURNS} leaned to "different".' in findings["blind"]
    assert re.search(
        rf'"no_face" lowers the (accuracy|AUC) of {SHARP} from (99.3%|1.00) to ',
        findings["conditions"],
    )


def test_all_that_can_be_read_says_its_pairs_and_what_each_condition_did(report):
    unfold(report)
    for each in report.locator(".table, figure[id]").all():
        expect(each.locator(".pairs")).to_be_visible()
        expect(each.locator(".pairs")).to_contain_text(re.compile("^On th.* pairs"))
    report.get_by_text("Provenance").click()
    text = report.locator("main").inner_text()
    assert not re.search(r"male = |`|Coupling|\bLink\b", text)
    assert '"blurred" is asked with both images blurred by 2 and 4% of the width.' in text
    assert not re.search("Almost any|fails the inverted", text)
    expect(report.locator("#table-transplants th", has_text="Follows edits")).to_be_visible()


def test_the_papers_tables_are_numbered_and_have_its_labels_and_counts(report):
    headings = report.locator("#paper h3").all_inner_texts()
    assert [each[:8] for each in headings] == [f"Table {number}." for number in (1, 2, 3, 4)]
    bias = report.locator("#table-bias_intervals")
    expect(bias.locator("tbody tr", has_text=TURNS).get_by_text("Yes-bias")).to_be_visible()
    expect(bias.get_by_text("The scorecard's c is of the 140 ordinary pairs")).to_be_visible()
    cell = report.locator("#table-coherence_intervals tbody tr", has_text=TURNS).locator("a").nth(2)
    count = re.fullmatch(r"[\d.]+ \((\d+)\)", cell.inner_text())[1]
    cell.click()
    report.get_by_label("Incoherent").check()
    expect(report.locator("#count")).to_have_text(f"{count} of 260 pairs")


def test_without_faces_a_pair_still_opens_with_its_conditions_in_words(report):
    report.locator(".card a").first.click()
    pair = report.locator("#pair")
    pair.get_by_text("Under each condition").first.click()
    expect(
        pair.get_by_text("blurred:2, with both images blurred by 2% of the width").first
    ).to_be_visible()
    assert report.locator("#explorer img, #pair img").count() == 0


def test_a_panel_shows_its_majority_each_observers_answer_and_its_spread(report):
    report.locator("#table-scorecard").get_by_role("link", name="people").click()
    report.locator(".card a").first.click()
    said = report.locator(".said[open]")
    lines = said.locator(".raw").inner_text().splitlines()
    assert sorted(line[:2] for line in lines) == ["a:", "b:", "c:"]
    majority = "same" if sum(line.endswith("Yes") for line in lines) > 1 else "different"
    expect(said.locator(".tag").first).to_contain_text(f"{majority}: ")
    report.keyboard.press("Escape")
    report.locator("#pooled").get_by_text("The evidence").click()
    expect(report.locator("#table-spread tbody tr")).to_contain_text(re.compile(r"people\s*3"))


def test_the_four_setups_together_are_a_choice_that_names_them(report):
    report.locator("[name=setup]").select_option(label="SameDiff + SameSim + DiffSim + DiffDiff")
    expect(report.locator("#count")).to_have_text("120 of 260 pairs")


def test_at_390_px_every_figure_is_whole_on_the_screen(report):
    report.set_viewport_size({"width": 390, "height": 800})
    unfold(report)
    assert report.evaluate("document.documentElement.scrollWidth") == 390
    boxes = [each.bounding_box() for each in report.locator("figure[id] img").all()]
    assert len(boxes) == 7
    assert [box for box in boxes if box["x"] < 0 or not 350 < box["x"] + box["width"] <= 390] == []


def test_on_us_letter_the_first_page_has_the_scorecard(report, tmp_path):
    margin = dict.fromkeys(["top", "bottom", "left", "right"], "0.4in")
    report.pdf(path=tmp_path / "page.pdf", format="Letter", margin=margin)
    first = text_of(tmp_path / "page.pdf", "-l", "1")
    assert [
        each for each in ("study holds", "Conclusion", "tied 1 to 2") if each not in first
    ] == []
