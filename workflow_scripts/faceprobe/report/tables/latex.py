"""Tables, captions and paragraphs as LaTeX.

A table needs only booktabs, and fits the page without being shrunk. One that is too wide has its
cells broken into lines, and then its columns split into panels. One that is too long is continued
in further floats.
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
LINES = 40  # The lines that a float holds, beside its caption.
BREAKS = None, 32, 24, 18, 12  # The characters to a cell's line that are tried.
WIDTHS = dict.fromkeys(".,:;'[]il", 0.28) | dict.fromkeys(" -_()fjrst", 0.39)
WIDTHS |= (
    dict.fromkeys("bdhknpquvxy", 0.56) | dict.fromkeys("mw%&@#", 0.84) | {"M": 0.92, "W": 1.03}
)
INTERVAL = re.compile(r"\[-?[\d.]+, -?[\d.]+\]")  # On a line of its own, it is set smaller.
HEADING, GROUP_HEADING = 9, 32  # The characters to a line above a column, and above a group.
# A line may break only after one of these. A long word breaks at an underscore, or else anywhere.
PIECE = re.compile(r"[^ -]{0,18}[ -]|[^ -]{1,18}$|[^ -]{0,17}_|[^ -]{1,18}")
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

TextColumn = list[list[str]]  # The lines of its header, and then of each cell.


class Block(NamedTuple):
    """A block is code that stays together in one float."""

    code: list[str]
    height: float  # In lines.
    width: float = 0


@lru_cache(maxsize=2**16)
def latex_text(text: str) -> str:
    """Escapes text for LaTeX, and sets its minus signs and quotation marks properly."""
    text = MINUS.sub("\N{MINUS SIGN}", printable(text))
    text = "".join(ESCAPES.get(character, character) for character in text)
    return re.sub(r'(?<![^\s(])"(?=\S)', "``", text).replace('"', "''")


def latex_prose(text: str) -> str:
    """Escapes prose, sets what is between backticks as code, and lets long names break."""
    breakable = re.sub(r"\S{12}[-/_](?=[A-Za-z])|\w{24}(?=\w)", "\\g<0>\N{HYPHENATION POINT}", text)
    pieces = map(latex_text, re.split(r"`([\w.: -]+)`", breakable))
    return "".join(
        rf"\texttt{{{piece}}}" if place % 2 else piece for place, piece in enumerate(pieces)
    )


def latex_paragraph(text: str, caution: str) -> str:
    return f"{_comment(caution)}\n\\begin{{sloppypar}}\n{latex_prose(text)}\n\\end{{sloppypar}}\n"


def _comment(text: str) -> str:
    return f"% {printable(text)}".replace("`", "")


def latex_figure(name: str, caption: str, height: float, caution: str) -> str:
    """Returns a float that shrinks a figure to a narrower column, and never enlarges it."""
    size = rf"width=\columnwidth,height={height:.2f}in,keepaspectratio"
    lines = [
        r"% Needs \usepackage{graphicx}",
        _comment(caution),
        r"\begin{figure}",
        r"  \centering",
        rf"  \includegraphics[{size}]{{figures/{name}.pdf}}",
        rf"  \caption{{{latex_prose(caption)}}}",
        rf"  \label{{fig:{name}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def latex(table: Table, cautions: Sequence[str] = ()) -> str:
    """Returns a table as one or more LaTeX floats.

    The study's `cautions` are for its author to weigh, and so are comments. The notes stand under
    the last rows, or follow as a paragraph if they are too long for that.
    """
    notes = " ".join(table.all_notes)
    notes_height = math.ceil(_width(notes) / COLUMN)
    notes_fit = notes_height <= LINES / 2
    capacity = LINES - notes_height if notes_fit else LINES
    blocks = _layout(table, capacity)
    width = max(block.width for block in blocks)
    kind = "table*" if width > COLUMN else "table"
    notes_width = f"{min(width, PAGE):.0f}em" if width > COLUMN else r"\linewidth"
    lines = [r"% Needs \usepackage{booktabs}", *map(_comment, cautions)]
    floats = _floats(blocks, capacity)
    for content in floats:
        title = rf"\textbf{{{latex_text(table.title)}.}}"
        if content is floats[0]:
            caption = rf"\caption{{{title} {latex_prose(table.pairs)}}}"
            caption += rf"\label{{tab:{table.file or table.name}}}"
        else:
            lines.append(r"\clearpage\addtocounter{table}{-1}")
            caption = rf"\caption{{{title} Continued.}}"
        lines += [
            rf"\begin{{{kind}}}",
            r"  \centering",
            f"  {caption}",
            rf"  \smallskip\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2}em}}",
            *(f"  {line}" for block in content for line in block.code),
        ]
        if content is floats[-1] and notes and notes_fit:
            lines.append(rf"  \parbox{{{notes_width}}}{{\raggedright {latex_prose(notes)}}}")
        lines.append(rf"\end{{{kind}}}")
    if not notes_fit:
        lines.append(rf"{{\footnotesize\raggedright {latex_prose(f'{table.title}: {notes}')}\par}}")
    return "\n".join(lines) + "\n"


@lru_cache(maxsize=2**16)
def _width(text: str) -> float:
    """Estimates a text's width in ems of Computer Modern, which is wider than Times."""
    letters = (
        WIDTHS.get(letter, 0.5 if letter.islower() or letter.isdigit() else 0.78) for letter in text
    )
    width = sum(letters) + 0.4 * len(MINUS.findall(text))
    return 0.9 * width if INTERVAL.fullmatch(text) else width


def _width_of(columns: Sequence[TextColumn]) -> float:
    widths = (max(_width(line) for cell in column for line in cell) for column in columns)
    return sum(widths) + GAP * (len(columns) - 1)


def _lines(text: str, most: int) -> list[str]:
    """Breaks a text into lines. Unlike `textwrap`, it breaks at the hyphen before a digit too."""
    lines = [""]
    for piece in PIECE.findall(text):
        if lines[-1] and len(lines[-1] + piece.rstrip()) > most:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines]


def _columns(table: Table, characters: int | None) -> list[TextColumn]:
    """Returns a table's columns, with cells broken into lines of `characters` unless it is None."""

    def broken(cell: Cell, most: int | None) -> list[str]:
        if most is None:
            return [str(cell)]
        if isinstance(cell, Number):
            return textwrap.wrap(cell.lines[0], 12) + cell.lines[1:]
        return _lines(cell, most)

    return [
        [
            broken(name, HEADING if characters else None),
            *(broken(cell, characters) for cell in cells),
        ]
        for name, *cells in zip(table.header, *table.rows, strict=True)
    ]


def _layout(table: Table, capacity: float) -> list[Block]:
    """Returns the blocks of the shortest layout that fits the page, or that overflows it least.

    A layout of n panels counts as n times as long. Where several columns name a row, the first
    becomes a line above each group of rows.
    """
    is_grouped = table.labels > 1
    groups = [str(row[0]) if is_grouped else None for row in table.rows]
    labels = table.labels - 1 if is_grouped else table.labels
    layouts = []
    for characters in BREAKS:
        panels = _panels(_columns(table, characters)[table.labels - labels :], labels)
        blocks = [block for panel in panels for block in _tabulars(panel, labels, groups, capacity)]
        if characters is None and len(panels) == 1:
            return blocks
        excess = max(0, *(block.width - PAGE for block in blocks))
        layouts.append((excess, len(panels) * sum(block.height for block in blocks), blocks))
    return min(layouts, key=lambda layout: layout[:2])[2]


def _panels(columns: list[TextColumn], count: int) -> list[list[TextColumn]]:
    """Splits the columns into panels. Each has the first `count`, which name the rows."""
    labels = columns[:count]
    first, *others = columns[count:]
    panels = [[*labels, first]]
    for column in others:
        if _width_of([*panels[-1], column]) > PAGE:
            panels.append([*labels])
        panels[-1].append(column)
    return panels


def _tabulars(
    columns: list[TextColumn], labels: int, groups: Sequence[str | None], capacity: float
) -> Iterator[Block]:
    """Yields one panel as tabulars, each of at most `capacity` lines where its rows allow."""
    header, *rows = map(_row, zip(*columns, strict=True))
    space = [r"  \addlinespace[0.3em]"] if any(len(row) > 1 for row in rows) else []
    alignment = "l" * labels + "r" * (len(columns) - labels)
    width = _width_of(columns)

    def tabular(body: list[str]) -> Block:
        code = [
            rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
            *(r"  \toprule", *header, r"  \midrule", *body, r"  \bottomrule"),
            r"\end{tabular}\par\smallskip",
        ]
        return Block(code, len(header) + 2 + _height(body), width)

    body: list[str] = []
    above = None
    for group, row in zip(groups, rows, strict=True):
        heading = _group_heading(group, len(columns)) if group else []
        if body and tabular([*body, *space, *heading, *row]).height > capacity:
            yield tabular(body)
            body, above = [], None
        if body:
            body += space
        body += row if group == above else [*heading, *row]
        above = group
    yield tabular(body)


def _row(cells: Sequence[list[str]]) -> list[str]:
    """Returns the lines of code for one row, whose cells may each have several lines."""
    lines = zip_longest(*cells, fillvalue="")
    return [rf"  {' & '.join(map(_cell_line, line))} \\" for line in lines]


def _cell_line(text: str) -> str:
    return rf"{{\scriptsize {latex_text(text)}}}" if INTERVAL.fullmatch(text) else latex_text(text)


def _group_heading(group: str, columns: int) -> list[str]:
    return [
        rf"  \multicolumn{{{columns}}}{{@{{}}l}}{{\itshape {latex_text(line)}}} \\"
        for line in _lines(group, GROUP_HEADING)
    ]


def _height(code: Sequence[str]) -> float:
    """Returns the height of a tabular's body in lines, where a space between rows counts 0.3."""
    return sum(1 if line.endswith(r"\\") else 0.3 for line in code)


def _floats(blocks: Sequence[Block], capacity: float) -> list[list[Block]]:
    """Packs the blocks in order into floats of `capacity` lines."""
    floats: list[list[Block]] = [[]]
    for block in blocks:
        if floats[-1] and block.height + sum(packed.height for packed in floats[-1]) > capacity:
            floats.append([])
        floats[-1].append(block)
    return floats
