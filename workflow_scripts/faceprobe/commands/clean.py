"""`faceprobe clean`: freeing what no study used when it was last launched."""

from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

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
from faceprobe.core.errors import UserError
from faceprobe.environments.pinned import (
    editing_environments,
    embedding_environment,
    model_environment,
)
from faceprobe.inference.finetunes import of_model_offline
from faceprobe.inside.models import for_hooks
from faceprobe.inside.store import feature_store
from faceprobe.stages.embedding import store_of
from faceprobe.stages.looking import features_key
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.launch import Launch


@dataclass
class Used:
    paths: set[Path] = field(default_factory=set)  # Resolved.
    images: set[str] = field(default_factory=set)  # By their digests.
    edits: set[str] = field(default_factory=set)
    edited_vectors: set[str] = field(default_factory=set)


def clean(study: Study, yes: bool) -> None:
    used, studies = Used(), studies_of(study.work)
    for each in studies:
        _add(each, used)
    names = ", ".join(each.results.name for each in studies) or "no study"
    print(f"Kept: all answers, and what these use: {names}.")
    carry_out(list(_unused(study, used)), yes)


def _add(known: Known, used: Used) -> None:
    if not (launch := known.launch):
        raise UserError(
            f"It is not known what {known.results} uses. Run `snakemake --dry-run` with its config "
            "once, or delete that folder if you are done with it."
        )
    with chdir(known.folder):
        used.paths |= {
            path.resolve() for path in [Path(str(known.launch_file)).parent, *_paths(launch)]
        }
        used.images |= set(filter(None, launch.images.values()))
        if launch.paths.edits.exists():
            edits = pl.read_parquet(launch.paths.edits)
            used.edits |= set(edits["file"].drop_nulls())
            used.edited_vectors |= vector_keys(edits)


def _paths(launch: Launch) -> Iterator[Path]:
    study = launch.study
    copies = (copy for _, copy in launch.copies.values())
    yield from (Path(file).parent for file in [launch.manifest_file, launch.images_file, *copies])
    if launch.paths.images == study.unpacked:
        yield from (study.unpacked / name for name in launch.images)
    yield from (model_environment(model, study).folder for model in study.asked)
    yield from (each.folder for each in editing_environments(study))
    for role, settings in study.embedders.items():
        yield embedding_environment(settings, settings.model, study).folder
        yield store_of(role, Job.of("vectors", launch).weights(role), study).folder
    for hooked in (for_hooks(study.model(name)) for name in study.looked_inside):
        if checkpoint := of_model_offline(hooked, study.work):
            yield feature_store(study.work, features_key(hooked, checkpoint, study)).folder


def _unused(study: Study, used: Used) -> Iterator[Removal]:
    work, key = study.work, pl.col("key")
    folders = {"launches": work / "launches", "fine-tunes": work / "finetunes"}
    folders["unpacked images"] = study.unpacked
    if not (work / "envs").is_symlink():  # Other work folders may link to the same one.
        folders["environments"] = work / "envs"
    for kind, folder in folders.items():
        yield from (
            whole(kind, p) for p in sorted(folder.glob("*")) if p.resolve() not in used.paths
        )
    yield from other_edits(study.stimuli, used.edits)[0]
    yield from from_chunks("landmarks", work / "landmarks", ~key.is_in(list(used.images)))
    known = pl.col("images").list.eval(pl.element().is_in(list(used.images | used.edits)))
    for kind, unwanted in (
        ("vectors", ~key.is_in(list(used.images | used.edited_vectors))),
        ("features", ~known.list.all()),
    ):
        for store in sorted((work / kind).glob("*")):
            is_used = store.resolve() in used.paths
            yield from from_chunks(kind, store, unwanted) if is_used else [whole(kind, store)]
