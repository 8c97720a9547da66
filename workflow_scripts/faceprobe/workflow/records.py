"""The records under a study's made_from/: its steps' stamps, its ledger and its lock.

A stamp, made_from/STEP/KEY, lists the digests of the files that its step read and wrote. It holds
nothing of one machine, so it is as true of a copy as of the original. It goes as soon as its step
is stale. The ledger has the digest of every file that a step has ever written, and so it still
tells faceprobe's files from a user's.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from faceprobe.core.contents import content_digests
from faceprobe.core.digests import file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import files_named, is_behind_a_link, read_json, write_json
from faceprobe.workflow.paths import LEDGER, LOCK, STAMP_NAME, Paths
from faceprobe.workflow.steps.step import KeyedStep


class Stamps:
    def __init__(self, steps: Mapping[str, KeyedStep], paths: Paths, work: Path) -> None:
        self.steps, self.paths, self.work = steps, paths, work

    def path(self, step: str) -> Path:
        return self.paths.made_from / step / self.steps[step].key

    def written(self, step: str) -> dict[str, str]:
        """Returns the digest of each file that a step wrote, by its path under the results."""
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
        """Removes a step's stamps under any key, so that none outlives the files that it lists."""
        for stamp in files_named(self.paths.made_from, step, STAMP_NAME):
            stamp.unlink(missing_ok=True)
        # If the step is killed, this folder still shows that it may have left files.
        self.path(step).parent.mkdir(parents=True, exist_ok=True)

    def write(self, step: str, read: Mapping[str, str], wrote: Mapping[str, str]) -> None:
        write_json(self.path(step), {"format": 1, "read": read, "wrote": wrote})

    def current(self, without: Collection[str] = ()) -> set[str]:
        """Returns the steps whose stamps match the files, and that follow only such steps."""
        listed = {}
        for step in self.steps:
            stamp = {} if step in without else read_json(self.path(step))
            if "read" in stamp and "wrote" in stamp:
                listed[step] = [*stamp["read"].items(), *stamp["wrote"].items()]
        on_disk = self._digests({name for files in listed.values() for name, _ in files})
        current: set[str] = set()
        for step, files in listed.items():
            matches = all(on_disk[name] == digest for name, digest in files)
            if matches and current.issuperset(self.steps[step].after):
                current.add(step)
        return current

    def _digests(self, names: Collection[str]) -> dict[str, str | None]:
        return content_digests(self.paths.results, sorted(names), self.work)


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


def lock(results: Path) -> BaseFileLock:
    """Takes the lock on a study's results, until it is released or is no longer referred to.

    The kernel releases it when its process ends, even by a kill.
    """
    held = FileLock(results.resolve() / LOCK, is_singleton=True, thread_local=False)
    try:
        held.acquire(blocking=False)
    except Timeout as error:
        raise UserError(
            f"{results} is in use by a run of Snakemake, or by `faceprobe clean` or `forget`. "
            "Wait for that to end. To run another config beside it, give it another `study`."
        ) from error
    return held
