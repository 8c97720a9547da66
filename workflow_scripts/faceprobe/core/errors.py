"""The error that reaches users as one message, with no traceback."""

import difflib
from collections.abc import Iterable

LONGEST_LINE = 2000


class UserError(Exception):
    """Says what happened, where, and what to do about it."""

    def __init__(self, message: str) -> None:
        """A line that quotes a huge value keeps its start and its end, which hold the advice."""
        half = LONGEST_LINE // 2
        lines = message.split("\n")
        cut = (x if len(x) <= LONGEST_LINE else f"{x[:half]} [...] {x[-half:]}" for x in lines)
        super().__init__("\n".join(cut))


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    by_lower_case = {name.lower(): name for name in known}
    for nearest in difflib.get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."
