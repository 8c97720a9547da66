"""What the report's files hold, without a browser."""

import re

from support.reports import contact_sheet


def test_the_published_figures_are_marked_as_such(made):
    published = re.findall(r'class="published">(.*?)</tr>', made.html, re.S)
    assert [re.findall(r"<td>(.*?)</td>", row) for row in published[::3]] == [
        ["74.0", "100.0", "42.0", "90.0", "76.5"],
        ["0.87", "0.34", "1.52", "-0.35"],
    ]
    assert made.html.count("measured on other pairs and questions") == len(published) == 4


def test_each_figure_of_the_page_is_saved_as_pdf_and_png(made):
    names = re.findall(r'<figure id="figure-(\w+)"', made.html)
    assert {"bias", "roc", "accuracy"} < set(names)
    saved = {path.name for path in (made.out / "figures").iterdir()}
    assert saved == {f"{name}.{kind}" for name in names for kind in ("pdf", "png")}


def test_a_setting_leaves_every_face_out(made, tmp_path):
    (tmp_path / "s.yaml").write_text("report: {faces: false}")
    contact_sheet(made.folder / "p.csv", tmp_path / "p.html", made.orl, [tmp_path / "s.yaml"])
    webp = '"UklGR'
    assert (made.html.count(webp), (tmp_path / "p.html").read_text().count(webp)) == (160, 0)


def test_scores_of_other_pairs_are_refused(made, faceprobe):
    made.pairs[1:].write_csv("other.csv")
    files = "--pairs", "other.csv", "--answers", made.inputs[1][0], "--scores", made.out
    assert "scores of other pairs" in faceprobe("report", *files, fails=True)
