"""Listing removals, and carrying them out."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path

from faceprobe.commands.work_folder import WorkFolder
from faceprobe.core.ownership import Removal, delete


def without_the_named(
    removals: Iterable[Removal], work: WorkFolder
) -> tuple[list[Removal], list[Path]]:
    """Returns the removals that may be done, and the files that a config names and so protects."""
    named, resolved = work.named_by_a_config(), cache(Path.resolve)

    @cache
    def is_in_a_named_folder(folder: Path) -> bool:
        return not named.isdisjoint([resolved(folder), *resolved(folder).parents])

    allowed, protected = [], []
    for removal in removals:
        folder = removal.path.parent
        if is_in_a_named_folder(folder) or resolved(folder) / removal.path.name in named:
            protected.append(removal.path)
        else:
            allowed.append(removal)
    return allowed, protected


def carry_out(removals: Sequence[Removal], work: WorkFolder, yes: bool) -> None:
    """Lists every removal, and does them in their order if told to."""
    if not removals:
        print("There is nothing to delete.")
        return
    by_kind = defaultdict(list)
    for removal in removals:
        by_kind[removal.kind].append(removal)
    for kind, group in by_kind.items():
        whole = {removal.path for removal in group if not removal.rewrite}
        megabytes = sum(path.lstat().st_size for path in whole) / 1e6
        parts = [
            f"{os.path.relpath(each.path)} ({each.rows:,} of its rows)"
            for each in group
            if each.rewrite
        ]
        show(f"{kind.capitalize()}, {megabytes:,.1f} MB in whole files", [*as_lines(whole), *parts])
    if not yes:
        print("Nothing was deleted. To delete these, add --yes.")
        return
    for group in by_kind.values():
        delete((removal.path for removal in group if not removal.rewrite), work.tops())
        for removal in group:
            if removal.rewrite:
                removal.rewrite()
    print("These are deleted.")


def show(heading: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"{heading}:", *lines, sep="\n  ")


def as_lines(files: Collection[Path]) -> list[str]:
    """Returns a line for each file, or one for a folder that holds several and no others."""
    listed = set(files)

    @cache
    def holds_no_others(folder: Path) -> bool:
        return all(
            path in listed or (path.is_dir() and not path.is_symlink() and holds_no_others(path))
            for path in folder.iterdir()
        )

    @cache
    def widest(folder: Path) -> Path:
        return widest(folder.parent) if holds_no_others(folder.parent) else folder

    groups = defaultdict(list)
    for file in listed:
        groups[widest(file.parent) if holds_no_others(file.parent) else file].append(file)
    return sorted(map(_line, groups.values()))


def _line(files: list[Path]) -> str:
    if len(files) > 1:
        return f"{os.path.relpath(os.path.commonpath(files))}/ (all {len(files):,} files)"
    return os.path.relpath(files[0]) + (" (a link)" if files[0].is_symlink() else "")
