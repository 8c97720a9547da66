import csv
import io

import pytest
from markdown_it import MarkdownIt

from faceprobe.report.tables import formats
from faceprobe.report.tables.cells import Table, rounded

NAME = r"=[red]a_b%&|<i>*x*\input{y}"
TABLE = Table("bias", "Bias", ["Model", "d′"], [[NAME, "-1.20"]], ["A note."])


def test_a_name_stays_text_in_the_terminal():
    assert NAME in formats.plain_text([TABLE], [])
    assert "\x1b" not in formats.plain_text([TABLE], ["\x1b[2J"])


def test_a_name_stays_text_in_markdown():
    html = MarkdownIt().enable("table").render(formats.markdown(TABLE))
    assert r">=[red]a_b%&amp;|&lt;i&gt;*x*\input{y}</td>" in html


def test_a_name_stays_text_in_latex():
    assert (
        r"={[}red]a\_b\%\&\textbar{}\textless{}i\textgreater{}{*}x{*}\textbackslash{}input\{y\}"
        r" & $-$1.20 \\"
    ) in formats.latex(TABLE)


def test_a_name_stays_text_in_a_spreadsheet_and_a_number_stays_a_number():
    assert list(csv.reader(io.StringIO(formats.csv(TABLE)))) == [
        ["Model", "d′"],
        [f"'{NAME}", "-1.20"],
    ]


@pytest.mark.parametrize(
    ("value", "text"), [(0.125, "0.13"), (1.005, "1.01"), (-0.001, "0.00"), (None, "n/a")]
)
def test_numbers_round_as_in_print(value, text):
    assert rounded(value, 2) == text
