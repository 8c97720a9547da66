import csv
import io
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from faceprobe.report.tables import formats
from faceprobe.report.tables.cells import Number, Table, p_value, rounded
from faceprobe.report.tables.latex import latex
from faceprobe.report.tables.paper import MODELS
from faceprobe.tables.schemas import PAPERS_SETUPS

NAME = r"=[red]a_b%&|<i>*x*\input{y}"
CELL = Number("-1.20", ("-1.50", "0.19"), "†")
TABLE = Table("bias", "Bias", "On 9 pairs.", ["Model", "d′"], [[NAME, CELL]], ["See `a.b`."])


def test_a_name_stays_text_in_the_terminal():
    assert NAME in formats.plain_text(TABLE)
    assert "\x1b" not in formats.plain_text(TABLE.noting(["\x1b[2J"]))


def test_a_reason_names_its_column_where_another_cell_is_missing_without_one():
    rows = [["m", Number(reasons=["it has no odds"]), Number()]]
    table = replace(TABLE, header=["Model", "AUC", "Swapped"], rows=rows)
    assert table.reason_notes == ["n/a for m under AUC: it has no odds."]


def test_a_name_stays_text_in_markdown():
    html = MarkdownIt().enable("table").render(formats.markdown(TABLE))
    assert r">=[red]a_b%&amp;|&lt;i&gt;*x*\input{y}</td>" in html


def test_a_name_stays_text_in_latex():
    assert (
        r"={[}red]a\_b\%\&\textbar{}\textless{}i\textgreater{}{*}x{*}\textbackslash{}input\{y\}"
    ) in latex(TABLE)
    assert "\n\\input" not in latex(TABLE, ["A caution.\n\\input{y}"])


def test_latex_has_minus_signs_and_no_backticks_and_keeps_hyphens():
    assert r"$-$1.20$^\dagger$ {[}$-$1.50, 0.19]" in latex(TABLE)
    assert r"See \texttt{a.b}." in latex(TABLE)
    assert "Qwen2.5-VL-7B &" in latex(replace(TABLE, rows=[["Qwen2.5-VL-7B", CELL]]))


def test_the_papers_models_with_their_intervals_fit_one_panel():
    cell = Number("100.0", ("92.9", "100.0"))
    rows = [[name, *[cell] * 5] for name in MODELS]
    table = replace(TABLE, header=["Model", *PAPERS_SETUPS, "All"], rows=rows)
    assert latex(table).count(r"\begin{tabular}") == 1


@pytest.mark.parametrize(("rows", "words"), [(1, 2000), (37, 60), (38, 200), (200, 10)])
def test_no_float_is_only_a_caption_and_no_note_is_lost(rows, words):
    code = latex(replace(TABLE, rows=[["m", "1"]] * rows, notes=["Word. " * words]))
    floats = code.split(r"\begin{table}")[1:]
    assert [each for each in floats if "m & 1" not in each] == []
    assert (code.count("m & 1"), code.count("Word.")) == (rows, words)


def test_a_name_stays_text_in_a_spreadsheet_and_a_number_stays_a_number():
    assert list(csv.reader(io.StringIO(formats.csv(TABLE)))) == [
        ["Model", "d′", "d′ low", "d′ high", "d′ mark"],
        [f"'{NAME}", "-1.20", "-1.50", "0.19", "†"],
    ]


def test_a_spreadsheet_gets_a_small_p_as_a_number_and_a_missing_one_as_an_empty_cell():
    table = replace(TABLE, header=["Model", "p"], rows=[["a", p_value(2e-5)], ["b", p_value(None)]])
    assert formats.csv(table) == "Model,p\na,2e-05\nb,\n"


@pytest.mark.parametrize(
    ("value", "text"), [(0.125, "0.13"), (1.005, "1.01"), (-0.001, "0.00"), (None, "n/a")]
)
def test_numbers_round_as_in_print(value, text):
    assert rounded(value, 2) == text
