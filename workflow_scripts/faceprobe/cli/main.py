"""The `faceprobe` command."""

import io
import sys
from typing import Annotated

import typer

from faceprobe.cli import compare, export, stages, study
from faceprobe.cli.options import with_a_flag_for_each_configfile
from faceprobe.core.errors import UserError
from faceprobe.core.progress import keep_talking
from faceprobe.core.version import VERSION

# These speak of what Snakemake would run, so they must read its flag just as it does.
LIKE_SNAKEMAKE = ("check", "rehearse", "plan", "status", "clean")

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(study.demo, study.init, study.check, study.rehearse, study.plan, study.status),
    *(study.clean, study.forget, export.export),
    *(stages.pairs, stages.ask, stages.score, stages.report, compare.compare, study.step),
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Test whether vision-language models reason about faces. Snakemake runs whole studies."""
    if version:
        print(f"faceprobe {VERSION}")
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal may not have d′, or a model's name.
    # A step runs under Snakemake, which says for itself that it is still at work.
    stop_talking = None if sys.argv[1:2] == ["step"] else keep_talking()
    try:
        last_only = any(name in LIKE_SNAKEMAKE for name in sys.argv[1:2])
        app(with_a_flag_for_each_configfile(sys.argv[1:], last_only), prog_name="faceprobe")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"Error: Cannot use {error.filename}: {error.strerror}.")
    finally:
        if stop_talking:
            stop_talking()
