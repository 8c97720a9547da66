"""Where the tests find things. Code that runs in a pinned environment imports this too."""

from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
CACHE = REPOSITORY / "work" / "tests"
