"""The `faceprobe` command."""

import io
import sys
from importlib import import_module

import typer

from faceprobe.base.errors import UserError

# Each command, with its module in this package. Only the one that runs is imported, since an
# engine's environment lacks the libraries of the other stages.
COMMANDS = {"demo": "starting", "init": "starting"} | {
    name: name for name in ("check", "rehearse", "status", "pairs", "ask", "score", "report")
}
STEPS = {
    "fetch-environment": "fetch",
    "fetch-dataset": "fetch",
    "fetch-embedder": "fetch",
    "fetch-model": "fetch",
    "rehearse-here": "rehearse",
    "trial": "trial",
    "trial-summary": "trial",
    "manifest": "manifest",
    "embed": "embed",
    "given-vectors": "embed",
    "gather-vectors": "gather",
    "gather-answers": "gather",
    "contact-sheet": "contact_sheet",
}


def _group(help_: str, commands: dict[str, str], chosen: str) -> typer.Typer:
    group = typer.Typer(
        help=help_,
        callback=lambda: None,  # Without one, typer would take a lone command for the program.
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in [chosen] if chosen in commands else commands:
        module = import_module(f"faceprobe.commands.{commands[name]}")
        group.command(name)(getattr(module, name.replace("-", "_")))
    return group


def _app(first: str = "", second: str = "", *_: str) -> typer.Typer:
    app = _group(
        "Test whether vision-language models reason about faces. Snakemake runs whole studies.",
        {} if first == "step" else COMMANDS,
        first,
    )
    if first not in COMMANDS:
        about = "The workflow's other steps, for debugging. They may change between releases."
        app.add_typer(_group(about, STEPS, second), name="step")
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal may not have d′, or a model's name.
    try:
        _app(*sys.argv[1:])(prog_name="faceprobe")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"Error: Cannot use {error.filename}: {error.strerror}.")
