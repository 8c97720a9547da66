"""The README of an export."""

from collections.abc import Iterator

from faceprobe.commands.export.config import LEFT_OUT, Settings
from faceprobe.commands.export.names import WITHHELD, Names
from faceprobe.commands.export.scoring import COSINES, MANIFEST, PAIRS
from faceprobe.commands.export.source import Finished
from faceprobe.core.version import VERSION

README = """\
# Do these models reason about faces?

This is a study that was made with faceprobe. Open `report.html` to read it.

## Score it again

With faceprobe {version} installed, run this command in this folder. It needs no images and no GPU.

```sh
{command}
```

`again/scorecard.csv` then equals `scorecard.csv`.{earlier}

## What is here

| File | Holds |
| --- | --- |
{files}

## What was left out

{left_out}
"""
EARLIER = (
    "An earlier release of faceprobe scored this study. The export's tables were scored anew from "
    "the same answers, so its scorecard and some intervals differ from the earlier ones, and "
    "nothing that was read inside a model is here."
)


def readme(study: Finished, names: Names, public: Settings) -> bytes:
    cosines = "" if study.cosines is None else f" --cosines {COSINES}"
    inputs = f"--pairs {PAIRS} --manifest {MANIFEST}{cosines}"
    return README.format(
        version=VERSION,
        command=f"faceprobe score {inputs} --configfile config.yaml --out again",
        earlier=f"\n\n{EARLIER}" if study.is_earlier else "",
        files="\n".join(f"| {file} | {holds} |" for file, holds in _files(study)),
        left_out="\n".join(f"- {each}" for each in _left_out(study, names, public)),
    ).encode()


def _files(study: Finished) -> Iterator[tuple[str, str]]:
    yield "`report.html`, `figures/`, `tables/`", "The report, and its figures and tables"
    yield "`scorecard.csv` and the other CSV files", "The numbers, unrounded"
    yield f"`{PAIRS}`, `{MANIFEST}`", "The pairs, and the labels of their images"
    yield "`answers/`", "Each model's answers, with their text as it was given"
    if study.questions is not None:
        yield "`questions.csv`", "The attribute questions, with their regions"
    if study.cosines is not None:
        yield f"`{COSINES}`", "The embedder's cosines for the edited images"
    yield "`config.yaml`", "The wording of the prompts, and the settings for scoring"
    yield "`provenance.json`", "The other settings, the versions, the warnings and the digests"


def _left_out(study: Finished, names: Names, public: Settings) -> Iterator[str]:
    yield "The images, their vectors and their landmarks. The pairs name the dataset's files."
    yield "Paths, servers, environments, cluster settings, logs, and prompts as they were sent."
    yield f"Other files and texts of the authors, which the settings show as `{LEFT_OUT}`."
    if names.withheld:
        yield f"The ids of models that may name their authors, which show as `{WITHHELD}`."
    if names.imported:
        yield "The names of responders whose answers were imported. Each has a number instead."
    if names.observers:
        yield "The observers' ids. Each observer has a number instead."
    edits = (each.get("image", {}).get("custom") for each in public.get("conditions", {}).values())
    for kind, functions, effect in (
        ("metrics", public["scoring"]["metrics"], "Scoring again leaves out their rows."),
        ("edits", list(filter(None, edits)), "The answers to the edited images are here."),
    ):
        if functions:
            listed = ", ".join(f"`{each.rpartition(':')[2]}`" for each in functions)
            yield f"The Python code of the authors' own {kind}: {listed}. {effect}"
    if "inside" in study.tables and study.tables["inside"].height:
        yield "The models' features. Scoring again cannot give `inside.csv` and `diagnosis.csv`."
