"""A study from its config files and options, with its switches held against the controls."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from faceprobe.config.conditions import FACE_ONLY
from faceprobe.config.loader import base_configfile, laid_over, read_config
from faceprobe.config.model_entries import merged, with_series
from faceprobe.config.models import without_nulls
from faceprobe.config.study import Study, check_size, validate
from faceprobe.core.errors import UserError, suggestion
from faceprobe.core.progress import say
from faceprobe.embedding.packs import OFFICIAL, official_in_place
from faceprobe.probes.catalogue import SWITCHES


def study_of(values: dict[str, Any], source: str) -> Study:
    """Validates a config, and gives every control that it does not name as switched off."""
    check_size(values, source)
    study = validate(with_series(values), source)
    if unknown := [name for name in study.controls if name not in SWITCHES]:
        hint = suggestion(unknown[0], SWITCHES)
        raise UserError(f"In {source}:\n  controls: unknown key {unknown[0]!r}. {hint}")
    return study.model_copy(update={"controls": dict.fromkeys(SWITCHES, False) | study.controls})


def load_study(overlays: Sequence[Path], options: dict[str, Any] | None = None) -> Study:
    """Returns the study that `snakemake --configfile OVERLAYS` would run, under any options."""
    sources = [str(path) for path in (base_configfile(), *overlays)]
    if options:
        sources.append("the options")
    return study_of(merged(laid_over(overlays), options or {}), " + ".join(sources))


def study_or_defaults(overlays: Sequence[Path] | None, section: str = "", **flags: Any) -> Study:
    """Returns the study for a stage on its own, with any flags laid over one section."""
    given = without_nulls(flags)
    options = {section: given} if given else {}
    return load_study(overlays, options) if overlays else study_of(options, "the options")


def study_to_ask(overlays: Sequence[Path] | None) -> Study:
    """Turns `face_only` off if the user did not ask for it and its pack would be downloaded."""
    study = study_or_defaults(overlays)
    switches: dict[str, bool] = {}
    for path in overlays or []:
        switches |= read_config(path).get("controls") or {}
    lacks_the_pack = study.embedding.pack == OFFICIAL and not official_in_place(study.work)
    if study.controls[FACE_ONLY] and FACE_ONLY not in switches and lacks_the_pack:
        say(
            f"`controls.{FACE_ONLY}` is not asked, since {study.work} lacks InsightFace's pack. "
            "To download it, turn that control on in your own config file."
        )
        return study.model_copy(update={"controls": study.controls | {FACE_ONLY: False}})
    return study


def column_list(names: str | Sequence[str] | None) -> list[str] | None:
    """Returns the columns that an option names, which may be one text with commas."""
    if isinstance(names, str):
        return [name for name in names.split(",") if name.strip()]
    return None if names is None else list(names)
