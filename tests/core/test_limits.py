"""What is too large is refused, and no input at all gives anything but a result or a message."""

import struct
import subprocess
import sys
import zlib

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.PngImagePlugin import putchunk

from faceprobe.config.loader import read_config
from faceprobe.config.models import Model
from faceprobe.config.probes import Probes
from faceprobe.config.sections import Section
from faceprobe.config.servers import Server
from faceprobe.config.study import Study, validate
from faceprobe.core.errors import UserError
from faceprobe.core.images import load_image
from faceprobe.core.limits import LIMITS
from faceprobe.probes.questions import read_questions
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import MANIFEST, PAIRS

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)
LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * 1_000_001, "bytes in a config file"),
        ("a: " + "[" * 100_000, "levels of nesting"),
        ("a: &a [*a]", "levels of nesting"),
        (LAUGHS, "values in a config"),
    ],
    ids=["long", "deep", "endless", "aliases"],
)
def test_a_config_beyond_a_limit_is_refused(tmp_path, text, limit):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=rf"c\.yaml is beyond the limit of [\d,]+ {limit}"):
        read_config(tmp_path / "c.yaml")


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_a_huge_image_is_refused_from_its_header_alone(tmp_path, side):
    (tmp_path / "huge.pgm").write_bytes(f"P5\n{side} {side}\n255\n".encode())
    with pytest.raises(UserError, match="beyond the limit of 80,000,000 pixels"):
        load_image(tmp_path / "huge.pgm")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_table_may_reach_its_limit_and_not_pass_it(tmp_path, monkeypatch, kind):
    table = pl.DataFrame({"image": list("abc"), "identity": list("abc")})
    getattr(table, f"write_{kind}")(path := tmp_path / f"m.{kind}")
    monkeypatch.setitem(LIMITS, "rows in a table", 3)
    assert read_table(path, MANIFEST).equals(table)
    monkeypatch.setitem(LIMITS, "rows in a table", 2)
    with pytest.raises(UserError, match="limit of 2 rows"):
        read_table(path, MANIFEST)


def test_too_many_questions_are_refused(tmp_path):
    rows = (f"{n},nose,Why?" for n in range(1001))
    (tmp_path / "q.csv").write_text("\n".join(["id,region,question", *rows]))
    with pytest.raises(UserError, match="limit of 1,000 questions"):
        read_questions(Probes(questions=tmp_path / "q.csv"))


HEADER = b"pair_id,setup,image_a,image_b,same_identity,cosine\n"
PIECES = [
    HEADER,
    b"p,S,a,b,yes,0.5\n",
    *(bytes([c]) for c in b',;"\n\r\t\0\xff1'),
    b"__row__",
    b"\xff\xfe",
]


@SEEDED
@given(st.sampled_from([b"", HEADER, HEADER[:-1]]), st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_bytes_give_a_whole_table_or_a_message_with_the_file(tmp_path_factory, start, pieces):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(start + b"".join(pieces))
    try:
        outcome = (
            read_table(path, PAIRS).select(*PAIRS.required).null_count().sum_horizontal().item()
            == 0
        )
    except UserError as error:
        outcome = "any.csv" in str(error)
    assert outcome


def mappings(section, values):
    return st.dictionaries(st.sampled_from([*section.model_fields, "other", 1]), values, max_size=3)


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 2)
    | st.floats()
    | st.sampled_from(["", "a/b", "cpu", "~x", "band"]),
    lambda inner: st.lists(inner, max_size=2) | mappings(Server, inner),
    max_leaves=4,
)
SECTIONS = {
    name: mappings(type(field.default), VALUES)
    for name, field in Study.model_fields.items()
    if isinstance(field.default, Section)
}
MODELS = st.lists(
    VALUES | mappings(Model, VALUES).map(lambda m: {"checkpoint": "a/b"} | m), max_size=2
)


@SEEDED
@given(
    mappings(Study, VALUES)
    | st.one_of(st.fixed_dictionaries({name: each}) for name, each in SECTIONS.items())
    | st.fixed_dictionaries({"models": MODELS})
)
def test_any_config_is_refused_with_a_message_or_reads_back_unchanged(values):
    try:
        study = validate(values, "c.yaml")
    except UserError as error:
        study = str(error)
    if isinstance(study, str):
        assert study.startswith("In c.yaml:")
    else:
        assert (
            validate(study.model_dump(mode="json"), "").model_dump_json() == study.model_dump_json()
        )


UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from faceprobe.core.errors import UserError
from faceprobe.core.images import image_size
from faceprobe.inference.pictures import Pictures
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import PAIRS

resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
pictures = Pictures(Path())
try:
    {}
except UserError as error:
    print(error)
status = Path("/proc/self/status").read_text()
print(int(status.partition("VmHWM:")[2].split()[0]) // 1024)
"""


def write_huge_png(path, side=13_000):
    """Sixteen bits of grey, without ever holding its pixels."""
    packer = zlib.compressobj(1)
    data = b"".join(packer.compress(bytes(1 + 2 * side)) for _ in range(side)) + packer.flush()
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        header = struct.pack(">IIBBBBB", side, side, 16, 0, 0, 0, 0)
        for kind, content in (b"IHDR", header), (b"IDAT", data), (b"IEND", b""):
            putchunk(file, kind, content)


@pytest.mark.parametrize(
    ("code", "cause", "megabytes"),
    [
        ('image_size(Path("huge.png")); pictures.shown(["huge.png"])', "80,000,000 pixels", 250),
        ('pictures.shown(["wide.png", "tall.png"], "stitched")', "wide.png beside tall.png", 250),
        ('read_table(Path("pairs.csv"), PAIRS)', "It must be true or false", 1500),
    ],
    ids=["image", "stitched", "cell"],
)
def test_a_refusal_is_short_and_takes_little_memory_and_time(tmp_path, code, cause, megabytes):
    Image.new("L", (6000, 10)).save(tmp_path / "wide.png")
    Image.new("L", (10, 3000)).save(tmp_path / "tall.png")
    if "huge" in code:
        write_huge_png(tmp_path / "huge.png")
    if "pairs.csv" in code:
        (tmp_path / "pairs.csv").write_bytes(HEADER + b"p,S,a,b," + b"x" * 50_000_000 + b",0\n")
    command = sys.executable, "-c", UNDER_A_CAP.format(code)
    message, peak = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert cause in message
    assert len(message) < 2100
    assert int(peak) < megabytes
