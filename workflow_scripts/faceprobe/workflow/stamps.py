"""A step's stamp, made_from/STEP/KEY, which lists the digests of the files that it read and wrote.

It holds nothing of one machine, so it is as true of a copy as of the original.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from faceprobe.core.atomic import read_json, write_json
from faceprobe.core.contents import content_digests
from faceprobe.core.ownership import files_named
from faceprobe.workflow.keys import Step
from faceprobe.workflow.paths import STAMP_NAME, Paths


class Stamps:
    def __init__(self, steps: Mapping[str, Step], paths: Paths, work: Path) -> None:
        self.steps, self.paths, self.work = steps, paths, work

    def path(self, step: str) -> Path:
        return self.paths.made_from / step / self.steps[step].key

    def written(self, step: str) -> dict[str, str]:
        """The digest of each file, by its path under the results."""
        return dict(read_json(self.path(step)).get("wrote", {}))

    def inputs(self, step: str) -> dict[str, str]:
        """Returns the digests of the files that the steps before it wrote.

        A step also reads any file that the config names in the place of the one it would write.
        """
        earlier = list(map(self.written, self.steps[step].after))
        if step.startswith("answers/"):
            name = f"{step}.parquet"
            if (self.paths.results / name).resolve() in self.paths.named_by_the_config:
                earlier.append({name: str(self._digests([name])[name])})
        return {name: digest for files in earlier for name, digest in files.items()}

    def clear(self, step: str) -> None:
        """Removes its stamps under any key, so that none outlives the files that it lists."""
        for stamp in files_named(self.paths.made_from, step, STAMP_NAME):
            stamp.unlink(missing_ok=True)
        # The folder tells of the files of a step that is killed.
        self.path(step).parent.mkdir(parents=True, exist_ok=True)

    def write(self, step: str, read: Mapping[str, str], wrote: Mapping[str, str]) -> None:
        write_json(self.path(step), {"format": 1, "read": read, "wrote": wrote})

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
