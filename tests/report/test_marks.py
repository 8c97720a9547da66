"""Marking pairs as mislabelled, in real Chromium."""

import io

import polars as pl
import pytest
from playwright.sync_api import expect

from support.reports import contact_sheet, downloaded, shown

pytestmark = pytest.mark.report


def mark(page, place):
    card = page.locator(".card").nth(place)
    card.get_by_label("Mislabelled").check()
    return card.get_attribute("data-pair")


def saved(page):
    return downloaded(page, page.locator("#save"))


def test_marks_survive_a_reload_and_a_second_file_keeps_the_first_ones(made, opened):
    first = mark(opened, 3)
    assert pl.read_csv(io.BytesIO(saved(opened))).height == 1
    opened.reload()
    expect(opened.locator(".card").nth(3).get_by_label("Mislabelled")).to_be_checked()
    second = mark(opened, 7)
    expected = made.pairs.filter(pl.col("pair_id").is_in([first, second]))["image_a", "image_b"]
    assert pl.read_csv(io.BytesIO(saved(opened)))["image_a", "image_b"].equals(expected)


def test_marked_pairs_can_be_listed_and_save_stays_in_reach(opened):
    shown(opened)
    marked = [mark(opened, place) for place in (0, 79)]
    for end in "#answer", "#methods":
        opened.locator(end).scroll_into_view_if_needed()
        expect(opened.locator("#save")).to_be_in_viewport()
    opened.get_by_role("link", name="List", exact=True).click()
    expect(opened.locator(".card")).to_have_count(2)
    assert shown(opened) == marked
    opened.locator(".card a").first.click()
    opened.locator("#pair").get_by_label("Mislabelled").uncheck()
    opened.keyboard.press("Escape")
    opened.wait_for_url(lambda url: "pair=" not in url)
    opened.get_by_role("link", name="List", exact=True).click()
    expect(opened.locator(".card")).to_have_count(1)
    assert shown(opened) == marked[1:]


def test_a_double_click_in_the_list_of_marked_pairs_unmarks_no_other(opened):
    for place in range(3):
        mark(opened, place)
    opened.get_by_role("link", name="List", exact=True).click()
    expect(opened.locator(".card")).to_have_count(3)
    opened.locator(".card").first.get_by_label("Mislabelled").dblclick()
    expect(opened.locator("#marked")).to_have_text("3 marked")


def test_the_contact_sheet_shows_its_mix_and_leads_to_the_flagged_pairs(made, page, tmp_path):
    contact_sheet(made.folder / "p.csv", tmp_path / "sheet.html", made.orl, [])
    page.goto((tmp_path / "sheet.html").as_uri())
    misfits = made.pairs.filter(pl.col("flags").str.contains("misfit"))["pair_id"].to_list()
    page.locator("#table-pairs tbody tr").last.get_by_role(
        "link", name=f"{len(misfits)} of"
    ).first.click()
    expect(page.locator("#count")).to_have_text(f"{len(misfits)} of 80 pairs")
    assert shown(page) == misfits
    page.locator(".card a").first.click()
    expect(page.locator("#pair").get_by_text("an image unlike its person's others")).to_be_visible()
    expect(page.locator("#pair img").first).to_be_in_viewport(ratio=1)


def test_saved_exclusions_round_trip_into_a_new_run(made, page, tmp_path):
    excluded, source = [], made.folder / "p.csv"
    (tmp_path / "s.yaml").write_text("study: s")
    for _ in range(2):
        contact_sheet(source, tmp_path / "sheet.html", made.orl, [tmp_path / "s.yaml"])
        page.goto((tmp_path / "sheet.html").as_uri())
        excluded.append(mark(page, 3))
        (tmp_path / "x.csv").write_bytes(saved(page))
        page.evaluate("localStorage.clear()")  # As in a colleague's browser.
        again = made.select(source := tmp_path / "again.csv", exclude=tmp_path / "x.csv")
        assert again.height == made.pairs.height
        assert not set(excluded) & set(again["pair_id"])
        (tmp_path / "s.yaml").write_text(f"pairs: {{exclude: {tmp_path / 'x.csv'}}}")


def test_a_person_can_be_excluded_from_an_open_pair(made, opened, tmp_path):
    person = made.pairs["identity_a"][0]
    opened.locator(".card a").first.click()
    opened.locator("#pair").get_by_label(f"Exclude all images of {person}").check()
    opened.keyboard.press("Escape")
    expect(opened.locator("#marked")).to_have_text("1 marked")
    (tmp_path / "x.csv").write_bytes(saved(opened))
    again = made.select(tmp_path / "again.csv", exclude=tmp_path / "x.csv")
    assert person not in [*again["identity_a"], *again["identity_b"]]
