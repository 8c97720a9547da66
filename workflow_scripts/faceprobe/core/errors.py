"""The error that reaches users as one message, with no traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Says what happened, where, and what to do about it."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    by_lower_case = {name.lower(): name for name in known}
    for nearest in difflib.get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."
