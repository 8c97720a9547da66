"""A step's stamp, made_from/STEP/KEY, which lists the digests of the files that it read and wrote.

It holds nothing of one machine, so it is as true of a copy as of the original.
"""

import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from faceprobe.core.atomic import read_json, write_json
from faceprobe.core.contents import content_digests
from faceprobe.workflow.keys import Step
from faceprobe.workflow.paths import Paths


class Stamps:
    def __init__(self, steps: Mapping[str, Step], paths: Paths, work: Path) -> None:
        self.steps, self.paths, self.work = steps, paths, work

    def path(self, step: str) -> Path:
        return self.paths.made_from / step / self.steps[step].key

    def written(self, step: str) -> dict[str, str]:
        """The digest of each file, by its path under the results."""
        return dict(read_json(self.path(step)).get("wrote", {}))

    def clear(self, step: str) -> None:
        """Under any key, before its files change. So no stamp outlives the files that it lists."""
        folder = self.path(step).parent
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)  # It tells of the files of a step that is killed.

    def write(self, step: str, files: Iterable[Path]) -> None:
        names = [path.relative_to(self.paths.results).as_posix() for path in files]
        read = {k: v for each in self.steps[step].after for k, v in self.written(each).items()}
        write_json(self.path(step), {"format": 1, "read": read, "wrote": self._digests(names)})

    def current(self, without: Collection[str] = ()) -> set[str]:
        """The steps whose stamps still match, and that follow only such steps."""
        stamps = {step: read_json(self.path(step)) for step in self.steps if step not in without}
        listed = {
            step: [*stamp["read"].items(), *stamp["wrote"].items()]
            for step, stamp in stamps.items()
            if stamp.keys() >= {"read", "wrote"}
        }
        found = self._digests({name for files in listed.values() for name, _ in files})
        current: set[str] = set()
        for step, files in listed.items():
            matches = all(found[name] == digest for name, digest in files)
            if matches and current.issuperset(self.steps[step].after):
                current.add(step)
        return current

    def _digests(self, names: Collection[str]) -> dict[str, str | None]:
        return content_digests(self.paths.results, sorted(names), self.work)
