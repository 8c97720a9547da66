"""What `clean` and `forget` share: the studies of a work folder, and removing from its stores."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from faceprobe.core.atomic import read_json
from faceprobe.core.errors import UserError
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.stages.edited_vectors import edited_key
from faceprobe.tables.chunks import rewrite
from faceprobe.workflow.launch import Launch

LISTED = 8  # Of one kind. The others are counted.


class Removal(NamedTuple):
    kind: str
    path: Path
    do: Callable[[], object]
    part: str | None = None  # Such as "3 rows", where the rest of the file stays.


class Known(NamedTuple):
    """A study that has results, or has been launched."""

    folder: Path  # Where it is run.
    results: Path
    launch: Launch | None  # Its latest. Earlier releases did not note it.
    launch_file: Path | None = None


def studies_of(work: Path) -> list[Known]:
    """Those of this folder, and those of any other that shares the work folder."""
    found = {}
    for record in sorted(work.glob("studies/*/latest/*.json")):
        if not (noted := read_json(record)):
            continue
        folder = Path(noted["folder"])
        results, file = folder / RESULTS_FOLDER / record.parents[1].name, folder / noted["launch"]
        # A copy of a study has the records of the original, which has a work folder of its own.
        if results.is_dir() and file.resolve().is_relative_to(work.resolve()):
            launch = Launch.open(file) if read_json(file) else None
            found[results.resolve()] = Known(folder, results, launch, file)
    for results in Path.cwd().glob(f"{RESULTS_FOLDER}/*/"):
        if any((results / name).exists() for name in ("made_from", "pairs.parquet")):
            found.setdefault(results.resolve(), Known(Path.cwd(), results, None))
    for each in found.values():
        if any(each.folder.glob(".snakemake/locks/*")):
            raise UserError(
                f"Snakemake is running in {each.folder}. Wait for it, or if it was killed, run "
                "`snakemake --unlock` there."
            )
    return list(found.values())


def whole(kind: str, path: Path) -> Removal:
    is_a_folder = path.is_dir() and not path.is_symlink()
    return Removal(kind, path, partial(shutil.rmtree, path) if is_a_folder else path.unlink)


def from_chunks(kind: str, folder: Path, unwanted: pl.Expr) -> Iterator[Removal]:
    """Of all stores under a folder. A damaged file cannot be searched, and so goes."""

    def without_them(path: Path) -> None:
        rewrite(path, pl.read_parquet(path, glob=False).filter(~unwanted))

    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        try:
            marks = pl.scan_parquet(path, glob=False).select(unwanted).collect().to_series()
        except pl.exceptions.PolarsError:
            marks = pl.Series([True])
        if marks.all() or path.suffix != ".parquet":
            yield whole(kind, path)
        elif marks.any():
            yield Removal(kind, path, partial(without_them, path), f"{marks.sum():,} rows")


def vector_keys(edits: pl.DataFrame) -> set[str]:
    """Of edited images, for either embedder."""
    rows = edits.drop_nulls("file")["file", "landmarks"].rows()
    return {edited_key(file, each) for file, points in rows for each in (points, None)}


def other_edits(stimuli: Path, kept: Collection[str]) -> tuple[list[Removal], pl.DataFrame]:
    """All but the edited images that are kept, with the `file` and `landmarks` of those that go."""
    columns = {"file": pl.String(), "landmarks": pl.List(pl.Float32())}
    unwanted = ~pl.col("file").is_in(list(kept)).fill_null(False)
    removals = list(from_chunks("edits", stimuli / "index", unwanted))
    gone = [pl.DataFrame(schema=columns)]
    for path in (each.path for each in removals if each.path.suffix == ".parquet"):
        with suppress(pl.exceptions.PolarsError):
            gone.append(pl.read_parquet(path, columns=[*columns], glob=False).filter(unwanted))
    for record in stimuli.glob("transplants/*"):
        rows = pl.DataFrame(read_json(record).get("rows", []), columns).drop_nulls("file")
        if rows.is_empty() or rows.filter(unwanted).height:
            removals.append(whole("edits", record))
            gone.append(rows.filter(unwanted))
    removals += [whole("edits", path) for path in stimuli.glob("??/*") if path.stem not in kept]
    return removals, pl.concat(gone)


def carry_out(removals: Sequence[Removal], yes: bool) -> None:
    """Lists them, and does them only if told to."""
    if not removals:
        print("There is nothing to delete.")
        return
    for kind, group in groupby(
        sorted(removals, key=lambda each: each.kind), lambda each: each.kind
    ):
        own = list(group)
        freed = sum(_size(each.path) for each in own if not each.part)
        print(f"{kind.capitalize()}, {freed / 1e6:,.1f} MB in whole files:")
        for each in own[:LISTED]:
            print(f"  {f'{each.part} of ' if each.part else ''}{os.path.relpath(each.path)}")
        if own[LISTED:]:
            print(f"  and {len(own) - LISTED:,} more")
    for each in removals if yes else ():
        each.do()
    print("These are deleted." if yes else "Nothing was deleted. To delete these, add --yes.")


def _size(path: Path) -> int:
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size
    return sum(each.lstat().st_size for each in path.rglob("*"))
