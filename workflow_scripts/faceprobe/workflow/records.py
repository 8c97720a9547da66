"""What each result was made from, which is kept beside it.

A record holds only digests of content, so it is as true of a copy as of the original.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from faceprobe.core.atomic import write_json
from faceprobe.core.contents import content_digest

Facts = Mapping[str, str | None]  # None for one that cannot be known without the network.


@dataclass(frozen=True)
class Step:
    name: str
    record: Path
    files: Sequence[Path] = ()  # That it writes. One without a suffix is a folder.
    after: Sequence["Step"] = ()  # Those whose files it reads.
    guarded: bool = False  # Whether it must run again once something else has written its files.

    def note(self, facts: Facts, work: Path) -> None:
        write_json(self.record, {"format": 1, "made_from": self._with_files(facts, work)})

    def noted(self) -> dict[str, str]:
        try:
            return dict(json.loads(self.record.read_bytes())["made_from"])
        except (OSError, ValueError, KeyError, TypeError):
            return {}

    def was_made_from(self, facts: Facts, work: Path) -> bool:
        noted = self.noted()
        return (
            bool(noted)
            and all(path.exists() for path in self.files)
            and all(v in (None, noted.get(k)) for k, v in self._with_files(facts, work).items())
        )

    def _with_files(self, facts: Facts, work: Path) -> Facts:
        paths = [path for step in self.after for path in step.files]
        paths += self.files if self.guarded else []
        files = [path for path in paths if path.suffix]
        return {
            **facts,
            **{path.as_posix(): content_digest(path, work) or "absent" for path in files},
        }
