"""Knowing a local checkpoint by the content of the files that can change its answers."""

import re
from pathlib import Path

from faceprobe.core.atomic import read_json, write_json
from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest, visible_files
from faceprobe.core.errors import UserError
from faceprobe.migrations import released_revision

# No engine reads these. A file of any other kind may be read by the checkpoint's own code.
UNREAD = re.compile(
    r"""
    (.*/)?(readme|licen[cs]e|notice|notes|citation)(\.txt|\.cff)?
    | .*\.(md|rst|pdf|html|ipynb|log|out|err|png|jpe?g|gif|svg|pyc)
    | (optimizer|scheduler|scaler|rng_state|trainer_state|training_args|events\.out)[^/]*
    | (all|train|eval)_results\.json
    | (checkpoint-\d+|global_step\d+|runs|wandb|logs)/.*
    """,
    re.IGNORECASE | re.VERBOSE,
)


def fingerprint(folder: Path, work: Path) -> str:
    """A file is read again only once it has been written to."""
    names = visible_files(folder)
    files = content_digests(folder, [name for name in names if not UNREAD.fullmatch(name)], work)
    if unreadable := [name for name, content in files.items() if not content]:
        raise UserError(f"Cannot read {folder / unreadable[0]}. Check it and its permissions.")
    own = digest(files)
    record = work / "revisions" / "local" / f"{own[:16]}.json"
    if revision := read_json(record).get("revision"):
        return str(revision)
    revision = released_revision(folder, work) or own
    write_json(record, {"format": 1, "revision": revision})
    return revision
