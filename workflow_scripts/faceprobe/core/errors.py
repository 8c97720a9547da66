"""The error that reaches users as one message, with no traceback."""

import difflib
from collections.abc import Iterable

LONGEST_LINE = 2000


class UserError(Exception):
    """Says what happened, where, and what to do about it."""

    def __init__(self, message: str) -> None:
        """A line that quotes a huge value keeps its start and its end, which hold the advice."""
        half = LONGEST_LINE // 2
        lines = [
            line if len(line) <= LONGEST_LINE else f"{line[:half]} [...] {line[-half:]}"
            for line in message.split("\n")
        ]
        super().__init__("\n".join(lines))


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest known word, or else all of them."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."
