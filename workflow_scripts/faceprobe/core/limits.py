"""The largest inputs that are taken: well above real ones, and short of hanging a login node."""

from faceprobe.core.errors import UserError

LIMITS = {
    "pixels in an image": 80_000_000,
    "rows in a table": 50_000_000,
    "bytes in a text table": 4_000_000_000,
    "bytes in a workbook": 200_000_000,
    "bytes in a list that holds images": 4_000_000_000,
    "characters in a line of a list": 10_000,
    "questions": 1_000,
    "conditions": 200,
    "worked examples": 16,
    "bytes in a config file": 1_000_000,
    "values in a config": 100_000,
    "levels of nesting in a config": 20,
    "bytes in a file of a model pack": 2_000_000_000,
}


def within(limit: str, count: int, where: object) -> None:
    """Raises an error if `count` is over the named limit. `where` names the file or the setting."""
    if count > LIMITS[limit]:
        raise UserError(
            f"{where} is beyond the limit of {LIMITS[limit]:,} {limit}. Check that it is the "
            "right file, and make it smaller."
        )
