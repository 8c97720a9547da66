"""A table as plain text, Markdown, LaTeX and CSV. In each of them, users' text stays text."""

import re
from collections.abc import Sequence

import polars as pl

from faceprobe.core.grids import aligned, printable
from faceprobe.report.tables.cells import Table
from faceprobe.tables.writer import to_csv

LATEX_COLUMNS = 95  # A table of more characters a line is shrunk to fit.
LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, these two would be read as options of the line break.
    "*": "{*}",
    "′": "$'$",
    "±": r"$\pm$",
    "†": r"\textdagger{}",
    "‡": r"\textdaggerdbl{}",
}


def plain_text(tables: Sequence[Table], notes: Sequence[str]) -> str:
    blocks = []
    for number, table in enumerate((each for each in tables if not each.is_empty), 1):
        grid = aligned([table.header, *table.rows])
        blocks.append([f"Table {number}. {table.title}", "", grid, *map(printable, table.notes)])
    blocks.append(list(map(printable, notes)))
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(text))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    rule = line([":--", *["--:"] * (len(table.header) - 1)])
    grid = "\n".join([line(table.header), rule, *map(line, table.rows)])
    return f"**{table.title}**\n\n{grid}\n\n{escaped(' '.join(table.notes))}\n"


def latex_text(text: str) -> str:
    text = "".join(LATEX.get(character, character) for character in printable(text))
    return re.sub(r'"([^"]*)"', r"``\1''", re.sub(r"^-(?=[\d.]+$)", "$-$", text))


def latex(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return rf"    {' & '.join(map(latex_text, cells))} \\"

    wide = len(aligned([table.header, *table.rows]).partition("\n")[0]) > LATEX_COLUMNS
    lines = [
        rf"% Needs \usepackage{{booktabs{',graphicx' * wide}}}",
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{\textbf{{{latex_text(table.title)}.}} {latex_text(' '.join(table.notes))}}}",
        rf"  \label{{tab:{table.name}}}",
        *[r"  \resizebox{\linewidth}{!}{%"] * wide,
        rf"  \begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"    \toprule",
        line(table.header),
        r"    \midrule",
        *map(line, table.rows),
        r"    \bottomrule",
        r"  \end{tabular}" + "}" * wide,
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def csv(table: Table) -> str:
    # As a row, the header is kept from running as a formula too.
    cells = pl.DataFrame([table.header, *table.rows], orient="row")
    return to_csv(cells).decode().partition("\n")[2]


BY_EXTENSION = {"md": markdown, "tex": latex, "csv": csv}
