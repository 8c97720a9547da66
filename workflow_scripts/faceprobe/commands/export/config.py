"""The settings that are published: as a record of the study, and as a config to score with."""

from collections.abc import Iterable
from typing import Any

import yaml

from faceprobe.commands.export.names import WITHHELD, Names, holds_any
from faceprobe.commands.export.source import Finished
from faceprobe.config.conditions import OF_THE_PROMPT
from faceprobe.config.edits import KINDS
from faceprobe.config.models import OF_SAMPLING
from faceprobe.config.study import Scoring

Settings = dict[str, Any]

LEFT_OUT = "left-out"  # In place of a file of the user's, or of other text that may name them.
# By section, the keys that are kept as they are, and those of which only the use is recorded.
SECTIONS = {
    "dataset": (("kind", "name", "person_level"), ()),
    "embedding": (("model", "name", "aligned"), ("vectors",)),
    "pairs": (
        (
            *("strategy", "per_setup", "match", "balance", "equal_groups", "ordinary", "bands"),
            *("skip_flagged", "spread", "seed", "max_per_identity", "format"),
        ),
        ("exclude", "ready_made"),
    ),
    "audit": (
        ("min_images", "misfit_below", "split_above", "merged_below", "copy_above", "check_labels"),
        ("embedding",),
    ),
    "probes": (
        (
            *("attributes", "identity", "scale", "confidence", "identity_stitched", "inverted"),
            *("inverted_stitched", "paraphrases", "familiar", "instruction"),
            *("rating_instruction", "confidence_instruction"),
        ),
        (),
    ),
}
OF_SCORING = ("tau_same", "tau_different", "calibration", "group_by", "absent")
OF_A_MODEL = (
    *("step", "device", "engine", "dtype", "trust_remote_code", "layout", "also_stitched"),
    *("max_tokens", "thinking_tokens", "sampling", "absent", "scale", "confidence", "panel"),
    *("correction", "self_test_tolerance"),
)
HEADER = """\
# The settings that scored this study. Each model is listed as the file of its answers.
# provenance.json has how the pairs were chosen and how the models were asked.
"""


def public_config(study: Finished, names: Names) -> Settings:
    """For the provenance. It has no section that the study's own provenance lacks."""
    config, public = study.config, Settings()
    if "study" in config:
        public["study"] = "study" if holds_any(config["study"], names.logins) else config["study"]
    for section, (kept, marked) in SECTIONS.items():
        if section in config:
            public[section] = _only(config[section], kept) | _marked(config[section], marked)
    if study.questions is not None:  # They are only those that `question_count` chose.
        public["probes"] = public.get("probes", {}) | {"questions": "questions.csv"}
    if "controls" in config:
        public["controls"] = config["controls"]
    if "conditions" in config:
        public["conditions"] = {n: _condition(c, names) for n, c in config["conditions"].items()}
    if "models" in config:
        entries = sorted(config["models"], key=lambda entry: names.place(entry["name"]))
        public["models"] = [_model(entry, names) for entry in entries]
    return public | {"scoring": _scoring(study), "report": {"faces": False}}


def config_file(public: Settings, entries: Iterable[str]) -> bytes:
    """Without the user's metrics, and without `skip`, which may name a series of asked models."""
    absent = {entry["name"]: entry.get("absent") for entry in public.get("models", [])}
    config = _only(public, ["study", "probes", "controls"])
    config["conditions"] = {
        name: {key: value for key, value in each.items() if key != "skip"}
        for name, each in public.get("conditions", {}).items()
    }
    config["models"] = [
        {"name": name, "answers": f"answers/{name}.parquet", "absent": absent.get(name)}
        for name in entries
    ]
    config |= {"scoring": public["scoring"] | {"metrics": []}, "report": public["report"]}
    return (HEADER + yaml.safe_dump(config, sort_keys=False, allow_unicode=True)).encode()


def _scoring(study: Finished) -> Settings:
    """settled.csv holds just the rows of the user's own readings that settled an answer."""
    given = study.config.get("scoring", {})
    has_settled = "settled" in study.tables and study.tables["settled"].height
    return (
        Scoring(absent="wrong" if study.is_earlier else None).model_dump(mode="json")
        | _only(given, OF_SCORING)
        | {"readings": "settled.csv" if has_settled else None}
        | {"metrics": [_function(each) for each in given.get("metrics", [])]}
    )


def _condition(given: Settings, names: Names) -> Settings:
    condition = _only(given, [*OF_THE_PROMPT, "attributes"]) | _marked(given, ["examples"])
    if edit := given.get("image"):
        custom = {"custom": _function(edit["custom"])} if edit.get("custom") else {}
        condition["image"] = _only(edit, [*KINDS, "apply_to"]) | custom
    return condition | {"skip": list(map(names.of_entry, given.get("skip", [])))}


def _model(given: Settings, names: Names) -> Settings:
    model = {key: names.of_entry(given[key]) for key in ("name", "series") if given.get(key)}
    for key in "checkpoint", "adapter", "processor_from":
        if given.get(key):
            model[key] = given[key] if given[key] in names.public else WITHHELD
    arguments = {key: given.get(key) for key in ("processor", "chat_template_kwargs")}
    arguments["engine_args"] = _only(given.get("engine_args", {}), sorted(OF_SAMPLING))
    return (
        model
        | _only(given, OF_A_MODEL)
        | _marked(given, ["answers", "server", "chat_template"])
        | {key: _numbers(each) for key, each in arguments.items() if each}
    )


def _numbers(value: object) -> object:
    """A library's arguments, without their texts."""
    if isinstance(value, dict):
        return {key: _numbers(each) for key, each in value.items()}
    return value if isinstance(value, int | float | None) else LEFT_OUT


def _function(given: str) -> str:
    """Its name stays, since the tables and the methods call it by that."""
    return f"{LEFT_OUT}:{given.rpartition(':')[2]}"


def _only(settings: Settings, keys: Iterable[str]) -> Settings:
    return {key: settings[key] for key in keys if key in settings}


def _marked(settings: Settings, keys: Iterable[str]) -> Settings:
    return {key: LEFT_OUT for key in keys if settings.get(key)}
