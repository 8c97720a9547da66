"""The `faceprobe` command."""

import io
import sys

import typer

from faceprobe.base.errors import UserError
from faceprobe.commands import ask, check, embed, fetch, gather, manifest, pairs, score, status

app = typer.Typer(
    help="Test whether vision-language models reason about faces. Snakemake runs whole studies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(check.check)
app.command()(status.status)
app.command()(pairs.pairs)
app.command()(ask.ask)
app.command()(score.score)

steps = typer.Typer(
    help="The workflow's other steps, for debugging. They may change between releases.",
    no_args_is_help=True,
)
app.add_typer(steps, name="step")
for step in (
    fetch.fetch_environment,
    fetch.fetch_dataset,
    fetch.fetch_embedder,
    fetch.fetch_model,
    manifest.manifest,
    embed.embed,
    gather.gather_vectors,
    gather.gather_answers,
):
    steps.command()(step)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal may not have d′, or a model's name.
    try:
        app(prog_name="faceprobe")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"Error: Cannot use {error.filename}: {error.strerror}.")
