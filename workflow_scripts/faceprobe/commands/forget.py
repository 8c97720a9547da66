"""`faceprobe forget`: removing all that shows or names some images, but for the stored answers."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.commands.mentions import holds, mentions, table_at
from faceprobe.commands.removals import (
    Known,
    Removal,
    carry_out,
    from_chunks,
    other_edits,
    studies_of,
    vector_keys,
    whole,
)
from faceprobe.config.study import Study
from faceprobe.core.atomic import read_json
from faceprobe.core.contents import last_digest
from faceprobe.core.digests import file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.images import on_disk
from faceprobe.datasets.layout import image_root
from faceprobe.embedding.vectors import write_vectors
from faceprobe.tables.columns import TEXT, plain_path
from faceprobe.workflow.paths import VECTOR_FILES, Paths

PAGES = ("report.html", "pairs.html")
OUR_OWN = ("launch.json", "images.json", "manifest.parquet")  # The rest of a launch is the user's.


def forget(images: Sequence[str], study: Study, yes: bool) -> None:
    work, root, studies = study.work, image_root(study), studies_of(study.work)
    digests = {name: _digests_of(name, study) for name in (_name(i, root) for i in images)}
    if unknown := [name for name, found in digests.items() if not found]:
        raise UserError(
            f"{unknown[0]} is not in {root}, and no study in {work} has used it. Name it as the "
            "manifest does, and give the --configfile of its study."
        )
    contents = set().union(*digests.values())
    removals, names, kept = list[Removal](), set(digests), set[str]()
    for each in studies:
        own = _names_in(each, set(digests), contents, root)
        removals += _of_results(each.results, own, _named_by(each, study)) if own else []
        names, kept = names | own, kept | _edits_without(each.results, own)
    removals += _of_the_stores(study, contents, kept)
    removals += _of_the_records(study, names, {each.folder for each in studies})
    carry_out(removals, yes)
    print(
        "Take these images out of your dataset too, or the next run brings them back. Then run "
        "each study again, to make its tables and pages without them."
    )


def _name(image: str, root: Path) -> str:
    """As the manifest has it, from that or from the path of its file."""
    path, name = Path(image).absolute(), image
    for top in root.absolute(), root.resolve():
        if path.is_relative_to(top) and (Path(image).is_absolute() or not (root / image).exists()):
            name = str(path.relative_to(top))
    return str(pl.select(plain_path(pl.lit(name))).item())


def _digests_of(name: str, study: Study) -> set[str]:
    """Of its file, and of each file that has had its name in this dataset, which may be gone."""
    root, dataset = image_root(study), study.dataset.model_dump(mode="json")
    found = [file_digest(path) if (path := on_disk(root / name)).is_file() else None]
    found.append(last_digest(root, name, study.work))
    for launch in map(read_json, study.work.glob("launches/*/launch.json")):
        if launch.get("config", {}).get("dataset") == dataset:
            found.append(read_json(Path(launch["images_file"])).get(name))
    return set(filter(None, found))


def _names_in(study: Known, names: set[str], contents: set[str], root: Path) -> set[str]:
    """With those of copies. In another dataset, the same name is another image's."""
    if not study.launch:
        return names
    ours = root.resolve()
    with chdir(study.folder):
        copies = {name for name, content in study.launch.images.items() if content in contents}
        return copies | names if study.launch.paths.images.resolve() == ours else copies


def _named_by(known: Known, study: Study) -> set[Path]:
    """The user's own tables. Without its line in a list of exclusions, an image would be back."""
    if not known.launch:
        return Paths(study).named_by_the_config
    with chdir(known.folder):
        return known.launch.paths.named_by_the_config


def _of_results(results: Path, names: set[str], spared: set[Path]) -> Iterator[Removal]:
    manifest, found = table_at(results / "manifest.parquet"), list[Removal]()
    wanted = ~manifest.get_column("image", default=pl.Series(dtype=TEXT)).is_in(list(names))
    if not wanted.all():
        vectors = filter(Path.exists, (results / name for name in VECTOR_FILES.values()))
        found += [_without_rows(path, wanted) for path in vectors]
        # A page may show a part of the face in another's, without its name.
        found += [whole("pages", page) for name in PAGES for page in results.rglob(name)]
    done = spared | {each.path.resolve() for each in found}
    files = (path for path in sorted(results.rglob("*")) if path.is_file())
    others = (path for path in files if path.resolve() not in done)
    yield from found
    yield from mentions("results", others, names, _pairs_with(results, names))


def _without_rows(vectors: Path, wanted: pl.Series) -> Removal:
    array = np.load(vectors, mmap_mode="r")
    if len(array) != len(wanted):  # A run was stopped between the two files.
        return whole("results", vectors)
    rewrite = partial(write_vectors, np.array(array[wanted.to_numpy()]), vectors)
    return Removal("results", vectors, rewrite, f"{(~wanted).sum():,} rows")


def _pairs_with(results: Path, names: Collection[str]) -> set[str]:
    pairs = table_at(results / "pairs.parquet")
    return set(pairs.filter(holds(names))["pair_id"]) if pairs.height else set()


def _edits_without(results: Path, names: Collection[str]) -> set[str]:
    """The edited images that a study uses, and that owe nothing to these."""
    edits = table_at(results / "edits.parquet")
    return set(edits.filter(~holds(names))["file"].drop_nulls()) if edits.height else set()


def _of_the_stores(study: Study, contents: set[str], kept: set[str]) -> Iterator[Removal]:
    """The store does not say whom an edit shows, so those that no study accounts for go too."""
    edits, gone = other_edits(study.stimuli, kept)
    yield from edits
    keys = pl.col("key").is_in(list(contents | vector_keys(gone)))
    yield from from_chunks("vectors", study.work / "vectors", keys)
    yield from from_chunks("landmarks", study.work / "landmarks", keys)
    shown = pl.element().is_in(list(contents | set(gone["file"].drop_nulls())))
    yield from from_chunks(
        "features", study.work / "features", pl.col("images").list.eval(shown).list.any()
    )


def _of_the_records(study: Study, names: set[str], folders: set[Path]) -> Iterator[Removal]:
    work, searched = study.work, []
    for path in sorted(work.glob("launches/*/*")):
        if path.name in OUR_OWN:
            searched.append(path)
        else:  # A workbook cannot be searched, and each launch copies them anew.
            yield whole("copies of your tables", path)
    searched += [*work.glob("digests/*"), *work.glob("studies/**/*.*")]
    searched += [log for folder in folders for log in folder.glob(".snakemake/log/*")]
    yield from mentions("records", filter(Path.is_file, searched), names)
    if (root := image_root(study)).is_relative_to(work / "datasets"):  # faceprobe unpacked them.
        yield from (whole("images", root / name) for name in names if (root / name).is_file())
