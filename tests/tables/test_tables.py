import json
import unicodedata

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faceprobe.core.errors import UserError
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import ANSWERS, PAIRS
from faceprobe.tables.writer import write_table

CLEAN = """\
pair_id,setup,image_a,image_b,same_identity,cosine
007,SameSim,zoë/1.jpg,zoë/2.jpg,true,0.5
7,DiffDiff,a b.jpg,c.jpg,false,-0.25
"""
ROWS = [
    ("007", "SameSim", "zoë/1.jpg", "zoë/2.jpg", True, 0.5),
    ("7", "DiffDiff", "a b.jpg", "c.jpg", False, -0.25),
]
FORMS = {
    "clean": CLEAN.encode(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "decimal commas": CLEAN.replace(",", ";").replace("0.", "0,").encode(),
    "header case and spaces": CLEAN.replace("pair_id,setup", "Pair ID, SETUP ").encode(),
    "title and blank rows": ("My pairs\n\n" + CLEAN.replace("\n7", "\n,,,,,\n\n7")).encode(),
    "yes and 0": CLEAN.replace("true", "Yes").replace("false", "0").encode(),
    "TRUE and -1": CLEAN.replace("true", "TRUE").replace("false", "-1").encode(),
    "Windows paths": CLEAN.replace("zoë/", ".\\zoë\\").encode(),
    "accents as macOS splits them": unicodedata.normalize("NFD", CLEAN).encode(),
    "empty cells to spare in one row": CLEAN.replace("0.5", "0.5,,").encode(),
    "a title with an open quote": f'"Mine\n{CLEAN}'.encode(),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "an empty last column": CLEAN.replace("\n", ",\n").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "p.csv").write_bytes(FORMS[form])
    assert read_table(tmp_path / "p.csv", PAIRS).select(*PAIRS.required, "cosine").rows() == ROWS


HEADER = CLEAN.partition("\n")[0].split(",")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_reads_as_its_csv_would(tmp_path):
    rows = [["My pairs"], [], [None, *HEADER], [None, *ROWS[0]], [], [None, 7, *ROWS[1][1:]]]
    path = workbook(tmp_path / "p.XLSX", notes=[["setup"], ["is described here"]], pairs=rows)
    assert read_table(path, PAIRS).select(HEADER).rows() == ROWS


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"old": [HEADER, *ROWS], "new": [HEADER, *ROWS]}, "both the sheets 'old' and 'new'"),
        ({"pairs": [[], HEADER, ["#REF!", *ROWS[0][1:]]]}, "row 3: 'pair_id' is empty"),
        ({}, "has no column 'pair_id'"),
    ],
)
def test_a_mistake_in_a_workbook_is_named(tmp_path, sheets, message):
    with pytest.raises(UserError, match=f"p.xlsx.*{message}"):
        read_table(workbook(tmp_path / "p.xlsx", **sheets), PAIRS)


def test_json_lines_may_mix_types_and_leave_out_keys(tmp_path):
    first, second = (dict(zip(HEADER, row, strict=True)) for row in ROWS)
    lines = [first, second | {"pair_id": 7, "same_identity": "no", "extra": {"a": [1]}}]
    lines[0]["threshold"] = float("nan")
    (tmp_path / "p.jsonl").write_text("\r\n\r\n".join(map(json.dumps, lines)), "utf-8-sig")
    assert read_table(tmp_path / "p.jsonl", PAIRS).select(HEADER).rows() == ROWS


@pytest.mark.parametrize("name", ["p.xlsx", "p.xls", "p.jsonl"])
@pytest.mark.parametrize("content", [CLEAN, ""])
def test_a_file_that_is_not_what_its_name_says_is_named(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=name):
        read_table(tmp_path / name, PAIRS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("setup", "stage"), "has no column 'setup'"),
        (CLEAN.replace("false", "maybe"), "row 3: 'same_identity' is 'maybe'"),
        (CLEAN.replace("0.5", "high"), "row 2: 'cosine' is 'high'"),
        (CLEAN.replace("c.jpg", " "), "row 3: 'image_b' is empty"),
        (CLEAN.replace("007", "7"), "rows 2 and 3 both have pair_id '7'"),
        (CLEAN.replace("a b", "a,b"), "row 3: it has 7 cells"),
        (CLEAN[:-14], "row 3: it has 4 cells"),
        (CLEAN.replace("a b", '"a b'), "row 3: a cell opens with a double quote"),
        (CLEAN.replace("-0.25", '"-0.25'), "row 3: a cell opens with a double quote"),
        (CLEAN.replace("0.5", '"0.5').replace("-0.25", '"-0.25"'), "row 2: a cell opens"),
        ("A title\n\n" + CLEAN.replace("\n7", "\n\n,\n7").replace("false", "?"), "row 7: 'same_id"),
        (CLEAN.replace("cosine", "Setup"), "two columns named 'setup'"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("", "has no column 'pair_id'"),
        (CLEAN.encode("cp1252"), "row 2: this is not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_row(tmp_path, content, message):
    (tmp_path / "p.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(UserError, match=f"p.csv.*{message}"):
        read_table(tmp_path / "p.csv", PAIRS)


def test_answers_name_images_and_probes_as_pairs_do(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Model;Probe;Item;Question;Text;P yes\n"
        "m;Attribute;a\\1.jpg;q;No;0,25\nm;IDENTITY;p\\1;;No;\n"
    )
    assert read_table(tmp_path / "a.csv", ANSWERS).select("probe", "item", "p_yes").rows() == [
        ("attribute", "a/1.jpg", 0.25),
        ("identity", "p\\1", None),
    ]


def answers(texts):
    items = [str(item) for item in range(len(texts))]
    constant = dict.fromkeys(["model", "probe", "question"], "x")
    return pl.DataFrame({"item": items, "text": texts}).with_columns(
        **{name: pl.lit(value) for name, value in constant.items()}
    )


@pytest.mark.parametrize("extension", ["csv", "parquet"])
@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("'=+-@\t\r\n\",; 1aé", max_size=5), min_size=1, max_size=5))
def test_any_text_survives_a_round_trip(tmp_path_factory, extension, texts):
    path = tmp_path_factory.getbasetemp() / f"a.{extension}"
    write_table(answers(texts), path)
    assert read_table(path, ANSWERS)["text"].to_list() == texts


def test_text_cannot_run_as_a_spreadsheet_formula(tmp_path):
    write_table(answers(["=1+1", "@A1", "-2+3", "-2.5"]), tmp_path / "a.csv")
    assert pl.read_csv(tmp_path / "a.csv")["text"].to_list() == ["'=1+1", "'@A1", "'-2+3", "-2.5"]


def test_a_table_from_a_newer_release_is_refused(tmp_path):
    answers(["Yes"]).write_parquet(tmp_path / "a.parquet", metadata={"faceprobe.format": "2"})
    with pytest.raises(UserError, match="newer faceprobe"):
        read_table(tmp_path / "a.parquet", ANSWERS)
