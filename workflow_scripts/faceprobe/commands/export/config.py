"""The settings that are published: as a record of the study, and as a config to score with."""

from collections.abc import Iterable
from typing import Any

import yaml

from faceprobe.commands.export.names import WITHHELD, Names, holds_any
from faceprobe.commands.export.results import StudyResults
from faceprobe.config.conditions import OF_THE_PROMPT
from faceprobe.config.edits import KINDS
from faceprobe.config.models import SAMPLING_ARGUMENTS
from faceprobe.config.scoring import Scoring

Settings = dict[str, Any]

LEFT_OUT = "left-out"  # This replaces a user's file, or other text that may name the user.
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


def public_config(study: StudyResults, names: Names) -> Settings:
    """Returns the settings for the export's provenance, with no section that the study's lacks."""
    config = study.config
    public: Settings = {}
    if "study" in config:
        public["study"] = "study" if holds_any(config["study"], names.logins) else config["study"]
    for section, (kept, marked) in SECTIONS.items():
        if section in config:
            public[section] = _only(config[section], kept) | _marked(config[section], marked)
    if study.questions is not None:  # The file has only the questions that `question_count` chose.
        public["probes"] = public.get("probes", {}) | {"questions": "questions.csv"}
    if "controls" in config:
        public["controls"] = config["controls"]
    if "conditions" in config:
        public["conditions"] = {
            name: _public_condition(condition, names)
            for name, condition in config["conditions"].items()
        }
    if "models" in config:
        entries = sorted(config["models"], key=lambda entry: names.place(entry["name"]))
        public["models"] = [_public_model(entry, names) for entry in entries]
    return public | {"scoring": _public_scoring(study), "report": {"faces": False}}


def config_file(public: Settings, entries: Iterable[str]) -> bytes:
    """Returns the export's config.yaml, which lists each model as the file of its answers.

    It leaves out the user's metrics, and each condition's `skip`, which may name a series of asked
    models.
    """
    absent = {entry["name"]: entry.get("absent") for entry in public.get("models", [])}
    config = _only(public, ["study", "probes", "controls"])
    config["conditions"] = {
        name: {key: value for key, value in condition.items() if key != "skip"}
        for name, condition in public.get("conditions", {}).items()
    }
    config["models"] = [
        {"name": name, "answers": f"answers/{name}.parquet", "absent": absent.get(name)}
        for name in entries
    ]
    config |= {"scoring": public["scoring"] | {"metrics": []}, "report": public["report"]}
    return (HEADER + yaml.safe_dump(config, sort_keys=False, allow_unicode=True)).encode()


def _public_scoring(study: StudyResults) -> Settings:
    """Returns the `scoring` section, with settled.csv in place of the user's table of readings.

    settled.csv holds only those rows of the user's table that settled an answer.
    """
    scoring = study.config.get("scoring", {})
    return (
        Scoring(absent=None).model_dump(mode="json")
        | _only(scoring, OF_SCORING)
        | {"readings": "settled.csv" if study.tables["settled"].height else None}
        | {"metrics": [_without_its_file(function) for function in scoring.get("metrics", [])]}
    )


def _public_condition(condition: Settings, names: Names) -> Settings:
    """Returns a condition's settings without the user's files, and with the export's names."""
    public = _only(condition, [*OF_THE_PROMPT, "attributes"]) | _marked(condition, ["examples"])
    if edit := condition.get("image"):
        public["image"] = _only(edit, [*KINDS, "apply_to"])
        if edit.get("custom"):
            public["image"]["custom"] = _without_its_file(edit["custom"])
    return public | {"skip": [names.of_entry(name) for name in condition.get("skip", [])]}


def _public_model(entry: Settings, names: Names) -> Settings:
    """Returns an entry of `models` without the ids, files and texts that may name its authors."""
    model = {key: names.of_entry(entry[key]) for key in ("name", "series") if entry.get(key)}
    for key in "checkpoint", "adapter", "processor_from":
        if entry.get(key):
            model[key] = entry[key] if entry[key] in names.public else WITHHELD
    arguments = {key: entry.get(key) for key in ("processor", "chat_template_kwargs")}
    arguments["engine_args"] = _only(entry.get("engine_args", {}), sorted(SAMPLING_ARGUMENTS))
    return (
        model
        | _only(entry, OF_A_MODEL)
        | _marked(entry, ["answers", "server", "chat_template"])
        | {key: _only_numbers(value) for key, value in arguments.items() if value}
    )


def _only_numbers(value: object) -> object:
    """Returns a library's arguments with LEFT_OUT for every value that is not a number or None."""
    if isinstance(value, dict):
        return {key: _only_numbers(nested) for key, nested in value.items()}
    return value if isinstance(value, int | float | None) else LEFT_OUT


def _without_its_file(function: str) -> str:
    """Hides the file in `file.py:name`. The name stays, since the tables and the methods use it."""
    return f"{LEFT_OUT}:{function.rpartition(':')[2]}"


def _only(settings: Settings, keys: Iterable[str]) -> Settings:
    return {key: settings[key] for key in keys if key in settings}


def _marked(settings: Settings, keys: Iterable[str]) -> Settings:
    """Returns LEFT_OUT for each of the keys that is set, to record its use but not its value."""
    return {key: LEFT_OUT for key in keys if settings.get(key)}
