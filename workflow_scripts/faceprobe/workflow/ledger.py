"""The ledger of a study: the digest of every file that a step has written in its results.

A stamp goes as soon as its step is stale. The ledger still tells faceprobe's files from a user's.
"""

from collections.abc import Mapping
from pathlib import Path

from faceprobe.core.atomic import read_json
from faceprobe.core.digests import file_digest
from faceprobe.core.ownership import files_named, is_behind_a_link
from faceprobe.workflow.paths import LEDGER, STAMP_NAME


def note_written(results: Path, digests: Mapping[str, str]) -> None:
    """Adds files by their paths under the results. Steps may do so at the same time."""
    lines = "".join(f"{digest} {name}\n" for name, digest in digests.items())
    (results / LEDGER).parent.mkdir(parents=True, exist_ok=True)
    with (results / LEDGER).open("ab", buffering=0) as file:
        file.write(lines.encode())


def ever_written(results: Path) -> set[tuple[str, str]]:
    """Returns each file's path with each digest that it has been written with.

    The stamps are read too, since a release before the ledger left only those.
    """
    ledger = results / LEDGER
    lines = ledger.read_text(errors="replace").splitlines() if ledger.exists() else []
    written = {(name, digest) for digest, _, name in (line.partition(" ") for line in lines)}
    for stamp in files_named(results, "made_from", f".+/{STAMP_NAME}"):
        written |= set(read_json(stamp).get("wrote", {}).items())
    return written


def own_results(results: Path, folder: str = "") -> list[Path]:
    """Returns the files that are still as a step wrote them. A `folder` ends with a slash."""
    written = ever_written(results)
    names = sorted(
        {name for name, _ in written if name.startswith(folder) and ".." not in name.split("/")}
    )
    return [
        results / name
        for name in names
        if (results / name).is_file() and not is_behind_a_link(results, name)
        if (name, file_digest(results / name)) in written
    ]
