"""A table as LaTeX that needs only booktabs, and fits the page without being shrunk.

One that is too wide has its cells broken into lines, and then its columns split into panels. One
that is too long is continued in further floats.
"""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from faceprobe.core.grids import printable
from faceprobe.report.tables.cells import Cell, Number, Table

# In ems of \footnotesize: the text of the class `article`, one of two columns, and the gap
# between a table's columns.
PAGE, COLUMN, GAP = 39, 25, 0.8
LINES = 40  # Of a float, beside its caption.
BREAKS = None, 32, 24, 18, 12  # The characters to a cell's line that are tried.
WIDTHS = dict.fromkeys(".,:;'[]il", 0.28) | dict.fromkeys(" -_()fjrst", 0.39)
WIDTHS |= (
    dict.fromkeys("bdhknpquvxy", 0.56) | dict.fromkeys("mw%&@#", 0.84) | {"M": 0.92, "W": 1.03}
)
MINUS = re.compile(r"(?<![^\s(\[])-(?=[\d ])")

ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\`{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, these two would be read as options of the line break.
    "*": "{*}",
    "′": "$'$",
    "\N{MINUS SIGN}": "$-$",
    "\N{HYPHENATION POINT}": r"\allowbreak{}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
}

Column = list[list[str]]  # The lines of its header, and then of each cell.


class Block(NamedTuple):
    """What stays together in one float."""

    code: list[str]
    height: float  # In lines.
    width: float = 0


@lru_cache(maxsize=2**16)
def latex_text(text: str) -> str:
    text = MINUS.sub("\N{MINUS SIGN}", printable(text))
    text = "".join(ESCAPES.get(character, character) for character in text)
    return re.sub(r'(?<![^\s(])"(?=\S)', "``", text).replace('"', "''")


def latex_prose(text: str) -> str:
    """Our own notes put a config's keys between backticks. A long name may break anywhere."""

    breakable = re.sub(r"\S{12}[-/_](?=[A-Za-z])|\w{24}(?=\w)", "\\g<0>\N{HYPHENATION POINT}", text)
    pieces = map(latex_text, re.split(r"`([\w.: -]+)`", breakable))
    return "".join(rf"\texttt{{{p}}}" if place % 2 else p for place, p in enumerate(pieces))


def latex_paragraph(text: str, caution: str) -> str:
    return f"{_comment(caution)}\n\\begin{{sloppypar}}\n{latex_prose(text)}\n\\end{{sloppypar}}\n"


def _comment(text: str) -> str:
    return f"% {printable(text)}".replace("`", "")


def latex(table: Table, cautions: Sequence[str] = ()) -> str:
    """The study's `cautions` are for its author to weigh, and so are comments."""
    blocks = _layout(table)
    is_wide = max(block.width for block in blocks) > COLUMN
    kind, room = ("table*", PAGE) if is_wide else ("table", COLUMN)
    blocks += [
        Block([rf"\par{{\raggedright {latex_prose(note)}\par}}"], math.ceil(_width(note) / room))
        for note in table.all_notes
    ]
    lines = [
        r"% Needs \usepackage{booktabs}",
        *map(_comment, cautions),
    ]
    for place, content in enumerate(_filled(blocks)):
        about = "Continued." if place else latex_prose(table.pairs)
        lines += [
            *[r"\clearpage\addtocounter{table}{-1}"] * bool(place),
            rf"\begin{{{kind}}}",
            r"  \centering",
            rf"  \caption{{\textbf{{{latex_text(table.title)}.}} {about}}}",
            *[rf"  \label{{tab:{table.name}}}"] * (not place),
            rf"  \smallskip\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2}em}}",
            *(f"  {line}" for block in content for line in block.code),
            rf"\end{{{kind}}}",
        ]
    return "\n".join(lines) + "\n"


@lru_cache(maxsize=2**16)
def _width(text: str) -> float:
    """In ems of Computer Modern, which is wider than Times."""
    letters = (WIDTHS.get(c, 0.5 if c.islower() or c.isdigit() else 0.78) for c in text)
    return sum(letters) + 0.4 * len(MINUS.findall(text))


def _width_of(columns: Sequence[Column]) -> float:
    widths = (max(_width(line) for cell in column for line in cell) for column in columns)
    return sum(widths) + GAP * (len(columns) - 1)


def _columns(table: Table, characters: int | None) -> list[Column]:
    def broken(cell: Cell, most: int | None) -> list[str]:
        if most is None:
            return [str(cell)]
        if isinstance(cell, Number):
            return textwrap.wrap(cell.lines[0], 12) + cell.lines[1:]
        return textwrap.wrap(cell, most) or [""]

    return [
        [broken(name, characters and 12), *(broken(cell, characters) for cell in cells)]
        for name, *cells in zip(table.header, *table.rows, strict=True)
    ]


def _layout(table: Table) -> list[Block]:
    """The shortest that fits. A split into panels counts as that many times as long."""
    layouts = []
    for characters in BREAKS:
        panels = _panels(_columns(table, characters), table.labels)
        blocks = [block for panel in panels for block in _tabulars(panel, table.labels)]
        if characters is None and len(panels) == 1:
            return blocks
        excess = max(0, *(block.width - PAGE for block in blocks))
        layouts.append((excess, len(panels) * sum(block.height for block in blocks), blocks))
    return min(layouts, key=lambda layout: layout[:2])[2]


def _panels(columns: list[Column], count: int) -> list[list[Column]]:
    """Each has the first `count` columns, which name the rows."""
    labels, (first, *others) = columns[:count], columns[count:]
    panels = [[*labels, first]]
    for column in others:
        if _width_of([*panels[-1], column]) > PAGE:
            panels.append([*labels])
        panels[-1].append(column)
    return panels


def _tabulars(columns: list[Column], labels: int) -> Iterator[Block]:
    def code(cells: Sequence[list[str]]) -> list[str]:
        lines = zip_longest(*cells, fillvalue="")
        return [rf"  {' & '.join(map(latex_text, line))} \\" for line in lines]

    header, *rows = map(code, zip(*columns, strict=True))
    space = [r"  \addlinespace"] * any(len(row) > 1 for row in rows)
    body = [Block([*space, *row], len(row) + len(space) / 2) for row in rows]
    alignment, width = "l" * labels + "r" * (len(columns) - labels), _width_of(columns)
    for part in _filled(body, LINES - len(header) - 2):
        lines = [line for row in part for line in row.code][len(space) :]
        tabular = [
            rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
            *(r"  \toprule", *header, r"  \midrule", *lines, r"  \bottomrule"),
            r"\end{tabular}\par\medskip",
        ]
        yield Block(tabular, len(header) + 2 + sum(row.height for row in part), width)


def _filled(blocks: Sequence[Block], room: float = LINES) -> list[list[Block]]:
    parts: list[list[Block]] = [[]]
    for block in blocks:
        if parts[-1] and block.height + sum(each.height for each in parts[-1]) > room:
            parts.append([])
        parts[-1].append(block)
    return parts
