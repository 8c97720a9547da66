"""Every relative link of the manual leads to a file, and to a heading in it."""

import re

import pytest

from support.locations import REPOSITORY
from support.manual import FENCED

PAGES = [REPOSITORY / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")]
PAGES += sorted((REPOSITORY / "docs").glob("*.md"))


def prose(path):
    return re.sub(FENCED, "", path.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(path):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)$", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(path):
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(path)):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_resolves(path):
    assert list(broken_links(path)) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    links = "#whats-new", "a.md#whats-new", "https://example.com", "b.md", "a.md#old", "#comment"
    text = "# What's `new`?\n```sh\n# comment\n```\n" + " ".join(f"[x]({to})" for to in links)
    (tmp_path / "a.md").write_text(text)
    assert list(broken_links(tmp_path / "a.md")) == ["b.md", "a.md#old", "#comment"]
