import shutil

import pytest

from faceprobe.workflow.sources import source_digest


def changes_with(tmp_path, code, edited):
    """Whether an edit to that file changes the digest of a module with this code."""
    before, after = tmp_path / "before/faceprobe", tmp_path / "after/faceprobe"
    for name in "a/__init__.py", "a/near.py", "a/data.csv", "b/__init__.py", "b/far.py", "b/c.py":
        (before / name).parent.mkdir(parents=True, exist_ok=True)
        (before / name).touch()
    (before / "b/c.py").write_text("from . import far")
    (before / "a/step.py").write_text(code)
    (shutil.copytree(before, after) / edited).write_text("edited = True")
    return source_digest("a.step", package=before) != source_digest("a.step", package=after)


@pytest.mark.parametrize(
    ("code", "edited"),
    [
        ("from faceprobe.b.far import thing", "b/far.py"),
        ("from faceprobe.b import far as other", "b/far.py"),
        ("from faceprobe.b import (\n    thing,  # why\n    far,\n)", "b/far.py"),
        ("import os, faceprobe.b.far as far", "b/far.py"),
        ("import faceprobe.b.far", "b/__init__.py"),
        ("from . import near", "a/near.py"),
        ("from .near import *", "a/near.py"),
        ("from ..b.far import thing", "b/far.py"),
        ("def later():\n\tfrom faceprobe.b import c", "b/far.py"),
        ("DATA = Path(__file__).with_name(\n    'data.csv'\n)", "a/data.csv"),
    ],
)
def test_every_form_of_import_is_followed(tmp_path, code, edited):
    assert changes_with(tmp_path, code, edited)


@pytest.mark.parametrize(
    "code", ["from . import near", '"""\nfrom faceprobe.b import far\n"""', "import other.b.far"]
)
def test_what_is_not_imported_does_not_count(tmp_path, code):
    assert not changes_with(tmp_path, code, "b/far.py")
