"""Reading the manual as its reader does: its commands, its files and its examples."""

import re

from support.locations import REPOSITORY

FENCED = r"^```(\w*)\n(.*?)^```"


def page(name):
    return (REPOSITORY / "docs" / name).read_text(encoding="utf-8")


def steps_of(text):
    """In order, (None, a command line), or (a name, the text to save under it)."""
    for block in re.finditer(FENCED, text, re.M | re.S):
        language, content = block.groups()
        if language == "sh":
            yield from ((None, line) for line in content.splitlines())
        else:
            [name] = re.findall(r"Save\sthis\sas\s`([^`]+)`:\s+\Z", text[: block.start()])
            yield name, content


def section(text, heading):
    """From that heading to the next one of any level."""
    [body] = re.findall(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#+ |\Z)", text, re.M | re.S)
    return body


def tables(text):
    """Each as its rows of cells, without its header."""
    return [
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
        for table in re.findall(r"(?:^\|.*\n)+", text, re.M)
    ]
