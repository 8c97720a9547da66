"""The `faceprobe` command."""

import io
import sys
from typing import Annotated

import typer

from faceprobe.cli import stages, study
from faceprobe.cli.options import CONFIGFILE_FLAGS
from faceprobe.core.errors import UserError
from faceprobe.core.progress import keep_talking, say
from faceprobe.core.version import VERSION

# The commands, in the order that `--help` lists them.
COMMANDS = (
    study.demo,
    study.init,
    study.check,
    study.rehearse,
    study.plan,
    study.status,
    study.clean,
    study.forget,
    study.export,
    stages.pairs,
    stages.ask,
    stages.score,
    stages.report,
    study.compare,
    study.step,
)
# These commands speak of what Snakemake would run, so they must read --configfile as it does.
LIKE_SNAKEMAKE = ("check", "rehearse", "plan", "status", "clean")

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in COMMANDS:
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
    """Runs the command in `sys.argv`. A user's mistake ends in a message, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal's encoding may lack d′, or the letters of a model's name.
        sys.stdout.reconfigure(errors="replace")
    arguments = sys.argv[1:]
    command_name = arguments[0] if arguments else None
    # A step runs under Snakemake, which says for itself that it is still at work.
    stop_heartbeat = None if command_name == "step" else keep_talking()
    try:
        last_flag_only = command_name in LIKE_SNAKEMAKE
        app(_one_flag_per_configfile(arguments, last_flag_only), prog_name="faceprobe")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"Error: Cannot use {error.filename}: {error.strerror}.")
    finally:
        if stop_heartbeat:
            stop_heartbeat()


def _one_flag_per_configfile(arguments: list[str], last_flag_only: bool) -> list[str]:
    """Rewrites `--configfile a b`, which Snakemake accepts and typer does not, as two flags.

    Snakemake also ignores every `--configfile` but the last. `last_flag_only` does the same.
    """
    other_arguments, files_by_flag = _split_off_configfiles(arguments)
    if not all(files_by_flag):
        raise UserError("--configfile needs the name of a file after it.")
    if last_flag_only and len(files_by_flag) > 1:
        dropped = [file for files in files_by_flag[:-1] for file in files]
        say(
            f"Warning: Snakemake keeps only the last --configfile, so this leaves out "
            f"{', '.join(dropped)} too. To use several files, put them after one flag."
        )
        files_by_flag = files_by_flag[-1:]
    return other_arguments + [f"--configfile={file}" for files in files_by_flag for file in files]


def _split_off_configfiles(arguments: list[str]) -> tuple[list[str], list[list[str]]]:
    """Returns the other arguments, and for each `--configfile` flag the files that follow it."""
    other_arguments: list[str] = []
    files_by_flag: list[list[str]] = []
    is_after_flag = False
    for argument in arguments:
        flag, equals_sign, value = argument.partition("=")
        if flag in CONFIGFILE_FLAGS:
            files_by_flag.append([value] if equals_sign else [])
            is_after_flag = not equals_sign  # `--configfile=a` takes no further file.
        elif is_after_flag and not argument.startswith("-"):
            files_by_flag[-1].append(argument)
        else:
            other_arguments.append(argument)
            is_after_flag = False
    return other_arguments, files_by_flag
