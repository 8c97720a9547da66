"""Finding a pair, reading it and coming back to it, in real Chromium."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect

from faceprobe.cli.stages import score
from faceprobe.config.study import validate
from faceprobe.report.documents import write_report
from faceprobe.stages import edited_images
from faceprobe.tables.schemas import PAPERS_SETUPS
from support.reports import HOSTILE, ODD, shown

pytestmark = pytest.mark.report


def test_filters_show_the_pairs_that_the_tables_count(made, opened):
    assert shown(opened) == made.pairs["pair_id"].to_list()
    rows = pl.read_csv(made.out / "per_pair.csv").filter(model="ignorant")
    wrong = pl.col("verdict").eq("same") != pl.col("same_identity")
    opened.select_option("[name=model]", "ignorant")
    for control, kept in [
        (lambda: opened.check("[name=incoherent]"), ~pl.col("coherent")),
        (lambda: opened.check("[name=wrong]"), wrong),
        (lambda: opened.select_option("[name=setup]", "SameSim"), pl.col("setup") == "SameSim"),
    ]:
        control()
        before, rows = rows, rows.filter(kept)
        assert 0 < rows.height < before.height
        assert shown(opened) == rows["pair_id"].to_list()


def test_a_search_finds_pairs_by_image_and_by_answer(made, opened):
    pair = made.pairs.row(41, named=True)
    opened.fill("[name=q]", f" {pair['image_b'].upper()} {pair['image_a']}")
    assert shown(opened) == [pair["pair_id"]]
    opened.fill("[name=q]", "onerror")
    assert shown(opened) == [made.pairs["pair_id"][0]]
    opened.fill("[name=q]", "")
    opened.select_option("[name=flagged]", "yes")
    assert shown(opened) == made.pairs.drop_nulls("flags")["pair_id"].to_list() != []


def test_a_view_and_a_pair_survive_a_reload_back_and_a_middle_click(made, opened):
    number = opened.locator("#table-accuracy_intervals tr", has_text="reader").locator("a").nth(2)
    number.click()
    expect(opened.locator("#filters")).to_be_in_viewport()
    wanted = made.pairs.filter(setup="DiffSim")["pair_id"].to_list()
    assert shown(opened) == wanted
    card = opened.locator(".card a").nth(15)
    with opened.context.expect_page() as tab:
        card.click(button="middle")
    expect(tab.value.locator("#place")).to_have_text(f"{wanted[15]}: 16 of 20")

    card.click()
    opened.reload()
    expect(opened.locator("#place")).to_have_text(f"{wanted[15]}: 16 of 20")
    expect(opened.locator(".said[open] b")).to_have_text("reader")
    opened.go_back()
    expect(opened.locator("#pair")).to_be_hidden()
    expect(opened.locator("[name=setup]")).to_have_value("DiffSim")
    expect(card).to_be_in_viewport()
    opened.go_back()
    expect(number).to_be_in_viewport()


def test_an_open_pair_is_short_leads_with_its_differences_and_closes_by_escape(made, opened):
    opened.select_option("[name=model]", "reader")
    opened.locator(".card a").first.click()
    agreed = pl.read_csv(made.out / "per_pair.csv").filter(model="reader")["agreed"][0]
    rows = opened.locator(".said[open] tbody tr")
    expect(rows).to_have_count(50)
    visible = rows.locator("visible=true").evaluate_all("all => all.map(row => row.className)")
    assert visible == ["differs"] * (50 - agreed) != []
    assert opened.locator("#pair").evaluate("pair => pair.scrollHeight") < 800
    opened.keyboard.press("ArrowRight")
    expect(opened.locator("#place")).to_contain_text("2 of 80")
    opened.keyboard.press("Escape")
    expect(opened.locator("#pair")).to_be_hidden()
    expect(opened.locator(".card a").nth(1)).to_be_focused()
    opened.wait_for_url(lambda url: "pair=" not in url)


def test_arrows_go_on_from_a_fold_and_each_pair_opens_at_its_top(opened):
    opened.set_viewport_size({"width": 390, "height": 600})
    opened.select_option("[name=model]", "reader")
    opened.locator(".card a").first.click()
    opened.locator(".said[open] .alike summary").click()
    expect(opened.locator(".said[open] tbody tr:visible")).to_have_count(50)
    opened.locator(".said[open] tbody tr").last.scroll_into_view_if_needed()
    for place in 2, 3:
        opened.keyboard.press("ArrowRight")
        expect(opened.locator("#place")).to_contain_text(f"{place} of 80")
        expect(opened.locator("#opened .faces").first).to_be_in_viewport(ratio=1)


def test_a_number_takes_the_focus_to_its_pairs_and_closing_them_adds_no_history(opened):
    number = opened.locator("#table-accuracy_intervals tr", has_text="reader").locator("a").nth(2)
    number.press("Enter")
    expect(opened.locator("#count")).to_have_text("20 of 80 pairs")
    opened.keyboard.press("Tab")
    expect(opened.get_by_label("Search")).to_be_focused()
    for place in 0, 1:
        opened.locator(".card a").nth(place).click()
        opened.get_by_role("button", name="Close").click()
        opened.wait_for_url(lambda url: "pair=" not in url)
    opened.go_back()
    expect(number).to_be_in_viewport()


def test_a_step_keeps_the_open_model_its_folds_and_the_focus(opened):
    opened.locator(".card a").first.click()
    reader = opened.locator(".said", has=opened.get_by_text("reader", exact=True))
    reader.locator("summary").first.click()
    reader.get_by_text(re.compile(r"^\d+ answered alike")).click()
    opened.keyboard.press("ArrowRight")
    expect(opened.locator("#place")).to_contain_text("2 of 80")
    expect(reader.locator("tbody tr:visible")).to_have_count(50)
    expect(reader.get_by_text(re.compile(r"^\d+ answered alike"))).to_be_focused()

    box = opened.locator("#pair").get_by_label("Mislabelled")
    box.check()
    opened.keyboard.press("ArrowRight")
    expect(box).to_be_focused()
    expect(box).not_to_be_checked()


def test_closing_returns_to_the_last_pair_that_was_open(made, opened):
    opened.locator(".card a").first.click()
    for _ in range(30):
        opened.keyboard.press("ArrowRight")
    expect(opened.locator("#place")).to_contain_text("31 of 80")
    opened.keyboard.press("Escape")
    card = opened.locator(f".card[data-pair={made.pairs['pair_id'][30]}] a")
    expect(card).to_be_focused()
    expect(card).to_be_in_viewport(ratio=0.9)


def test_under_wrong_every_pair_opens_on_a_model_that_was_wrong(opened):
    opened.get_by_label("Wrong").check()
    opened.get_by_label("Truth").select_option("two people")
    opened.locator(".card a").first.click()
    for place in range(1, 9):
        expect(opened.locator("#place")).to_contain_text(f": {place} of")
        expect(opened.locator(".said[open] > summary")).to_contain_text(": wrong")
        opened.keyboard.press("ArrowRight")


def test_a_search_finds_a_models_verdict(made, opened):
    opened.get_by_role("searchbox").fill("reader different")
    rows = pl.read_csv(made.out / "per_pair.csv").filter(model="reader", verdict="different")
    assert shown(opened) == rows["pair_id"].to_list()
    opened.locator(".card a").first.click()
    expect(opened.locator(".said[open] b")).to_have_text("reader")


def test_the_menu_of_setups_has_one_choice_for_every_pair(opened):
    choices = opened.locator("[name=setup]").locator("option").all_inner_texts()
    assert [each.partition(":")[0] for each in choices] == ["any", *PAPERS_SETUPS]
    opened.locator("#table-accuracy_intervals tr", has_text="reader").locator("a").last.click()
    expect(opened.locator("[name=setup] :checked")).to_have_text("any")
    expect(opened.locator("#count")).to_have_text("80 of 80 pairs")


def test_the_link_to_the_pairs_keeps_their_filters(opened):
    opened.select_option("[name=setup]", "DiffSim")
    for name in "Methods", "Pairs":
        opened.locator("nav").get_by_role("link", name=name).click()
    opened.reload()
    expect(opened.locator("#count")).to_have_text("20 of 80 pairs")


def test_a_link_to_a_pair_that_is_gone_says_so(opened):
    opened.goto(opened.url.partition("#")[0] + "#pairs?pair=older-7")
    expect(notice := opened.get_by_text("This page has no pair older-7")).to_be_in_viewport()
    opened.check("[name=wrong]")
    expect(notice).to_be_hidden()


def test_tab_reaches_the_new_pairs_after_show_more(opened):
    before = opened.locator(".card").count()
    opened.locator("#more").press("Enter")
    opened.keyboard.press("Tab")
    expect(opened.locator(".card").nth(before).get_by_label("Mislabelled")).to_be_focused()


def test_a_pair_shows_its_faces_and_raw_text_as_text(opened):
    opened.locator(".card a").first.click()
    faces = opened.locator("#opened .faces img")
    assert faces.evaluate_all("all => all.map(i => i.naturalWidth)") == [92, 92]
    hostile = opened.locator(".said", has_text=ODD)
    hostile.locator("summary").first.click()
    assert hostile.locator(".raw:visible").text_content() == HOSTILE
    assert f"unclear: {HOSTILE}" in hostile.locator("td:visible").all_text_contents()
    assert opened.locator("img[src=x], i").count() == 0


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
        edits = edited_images.EditStore(pairs, made.orl, study).read()
        write_report(*inputs, made.orl, None, None, study, edits)
        page.goto((inputs[2] / "report.html").as_uri())
        page.locator(".card a").first.click()
        assert page.locator(".edits img").count() == 2 * faces
        page.get_by_text("Under each condition", exact=True).click()
        assert page.locator(".under .raw:visible").all_text_contents() == [HOSTILE]
        assert page.locator(".under .tag").all_text_contents() == ["same"]
        assert page.locator("#table-conditions tbody th").first.text_content() == "why"
        page.set_viewport_size({"width": 390, "height": 700})
        page.get_by_role("button", name="Next").click()
        expect(page.locator(".said summary").first).to_be_in_viewport(ratio=1)
        assert (
            page.locator(".edits").bounding_box()["y"] > page.locator(".said").bounding_box()["y"]
        )
        page.keyboard.press("Escape")
        page.wait_for_url(lambda url: "pair=" not in url)
        page.fill("[name=q]", "onerror")
        expect(page.locator("#count")).to_have_text("2 of 2 pairs")
