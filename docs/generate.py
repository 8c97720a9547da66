"""`make docs`: writes config.md from the config's schema, and architecture.md's rule graph."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from faceprobe.config.data import Embedding
from faceprobe.config.imported import Answered
from faceprobe.config.models import Model
from faceprobe.config.sections import Section
from faceprobe.config.study import Study
from faceprobe.core.limits import LIMITS
from faceprobe.core.locations import WORKFLOW
from faceprobe.probes.catalogue import SWITCHES

DOCS = Path(__file__).parent
PAGE = """\
# Config

<!-- Written by `make docs`, from the schema in workflow_scripts/faceprobe/config/. -->

`config.yaml` describes the default study. For a study of your own, write only the differences in
another file, and name it with `--configfile FILE`. Its mappings are merged into those of
`config.yaml`, and its lists replace them. [The tutorial](tutorial.md) has an example.

A key such as `pairs.seed` is written `pairs: {{seed: 1}}` in the file. Relative paths start at the
folder where you run. The whole config is validated before anything runs, and an unknown or repeated
key is an error. The defaults below apply where neither file sets a key.

The files are read as YAML 1.2. A key that takes text gets it as you wrote it, so `account: 2024_01`
needs no quotes. In `processor`, `engine_args` and `chat_template_kwargs`, write `true` and `false`,
since a bare `yes` or `off` could be either a switch or a text. A path may hold an environment
variable, as in `$SCRATCH/work`.

## A study

{study}

## A model

These are the keys of an entry in `models`. A [known model](models.md) has its own defaults.

{model}

## A model that comes with its answers

An entry in `models` that has the key `answers` is not asked anything. Its answers are
[imported from a file](sharing.md#answers-from-elsewhere).

{answered}

## Limits

A larger input is refused, with the name of its file. An image that is too large is left out.
A pair that would be too large once stitched stops the study before any model is asked.

| At most | Of |
| --: | --- |
{limits}
"""


def rows(section: type[Section], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        kinds: list[Any] = [field.annotation, *get_args(field.annotation)]
        if get_origin(field.annotation) is dict and name == "conditions":
            name += ".NAME"
        inner = next((k for k in kinds if isinstance(k, type) and issubclass(k, Section)), None)
        if section is Study and name == "controls":
            yield from (f"| `{name}.{key}` | `false` | {said} |" for key, said in SWITCHES.items())
        elif not isinstance(field.default, Section):
            unset = field.is_required() or field.default is None
            default = "" if unset else json.dumps(field.default, default=str).strip('"')
            choices = [c for kind in kinds if get_origin(kind) is Literal for c in get_args(kind)]
            named = ", ".join(f"`{choice}`" for choice in choices)
            lead = "Choose from" if len(choices) > 1 else "The only choice is"
            among = f" {lead} {named}." * bool(choices)
            default = default and f"`{default}`"
            meaning = " ".join(str(field.description).split())
            yield f"| `{prefix}{name}` | {default} | {meaning}{among} |"
        if inner and not (inner is Embedding and prefix):  # Those keys are listed once.
            yield from rows(inner, f"{prefix}{name}.")


def config_page() -> str:
    header = ["| Key | Default | Meaning |", "| --- | --- | --- |"]
    study, model, answered = ("\n".join([*header, *rows(s)]) for s in (Study, Model, Answered))
    limits = "\n".join(f"| {most:,} | {what} |" for what, most in LIMITS.items())
    return PAGE.format(study=study, model=model, answered=answered, limits=limits)


def architecture_page() -> str:
    """Returns the page with Snakemake's graph of every step, in a fixed order and uncoloured."""
    command = [
        *(sys.executable, "-m", "snakemake", "all", "contact_sheet", "--rulegraph=mermaid-js"),
        *(f"--snakefile={WORKFLOW}/Snakefile", "--configfile"),
        *(f"{WORKFLOW}/studies/{name}.yaml" for name in ("conditions", "demo")),
        *("--config", "controls={inside: true}", "pairs={ready_made: null}"),
    ]
    with tempfile.TemporaryDirectory() as folder:
        graph = subprocess.check_output(command, cwd=folder, text=True)
    names = dict(re.findall(r"(id\d+)\[(\w+)\]", graph))
    edges = sorted(
        f"  {names[a]} --> {names[b]}\n" for a, b in re.findall(r"(\w+) --> (\w+)", graph)
    )
    page = (DOCS / "architecture.md").read_text(encoding="utf-8")
    return re.sub(r"(?<=flowchart TB\n)[^`]*", "".join(edges), page)


PAGES = {"config.md": config_page, "architecture.md": architecture_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
