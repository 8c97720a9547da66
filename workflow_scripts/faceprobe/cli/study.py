"""The commands about whole studies. Most import their work late, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from faceprobe.cli.options import Configfiles
from faceprobe.commands.init import init as lay_out_study
from faceprobe.workflow.studies import load_study

Yes = Annotated[bool, Option("--yes", help="Delete it. Without this, it is only listed.")]


def demo(configfiles: Configfiles = None) -> None:
    """Run a small study on the CPU, into work/ and results/demo/ in this folder."""
    from faceprobe.commands.demo import run_demo

    raise Exit(run_demo(configfiles or []))


def init(folder: Annotated[Path, Argument(help="Where the study is to be.")]) -> None:
    """Lay out a study: a config, the SLURM profile, and a Snakefile that uses this workflow."""
    lay_out_study(folder)


def check(configfiles: Configfiles = None) -> None:
    """Find what would fail later in the study of config.yaml, before anything is queued."""
    from faceprobe.commands import check

    check.check(load_study(configfiles or []))


def rehearse(
    model: Annotated[
        str | None, Option(help="One model of the config, a known name or a Hugging Face id.")
    ] = None,
    configfiles: Configfiles = None,
) -> None:
    """Take each model through its real template and processor, with no GPU and no weights."""
    from faceprobe.stages import rehearsals

    rehearsals.rehearse(load_study(configfiles or []), model)


def plan(
    detect: Annotated[
        float | None,
        Option(metavar="POINTS", help="Also give the pairs needed to show this gap in accuracy."),
    ] = None,
    configfiles: Configfiles = None,
) -> None:
    """Show what each model is still to be asked, and what that will cost."""
    from faceprobe.commands import plan

    plan.plan(load_study(configfiles or []), detect)


def status(configfiles: Configfiles = None) -> None:
    """Show each model's progress, failures and log, for the study of config.yaml."""
    from faceprobe.commands import status

    status.status(load_study(configfiles or []))


def clean(yes: Yes = False, configfiles: Configfiles = None) -> None:
    """Free what faceprobe made and no study uses. Answers are never deleted."""
    from faceprobe.commands import clean

    clean.clean(load_study(configfiles or []), yes)


def forget(
    images: Annotated[list[str], Argument(help="Each by its file, or by its name in the dataset.")],
    yes: Yes = False,
    configfiles: Configfiles = None,
) -> None:
    """Delete what faceprobe derived from these images, and list what is left."""
    from faceprobe.commands import forget

    forget.forget(images, load_study(configfiles or []), yes)


def export(
    results: Annotated[Path, Argument(help="A finished study's folder, such as results/paper.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="A new or empty folder to write to.")],
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="ID",
            help="A model's id, or a name from an imported file, to publish. Repeat it for more.",
        ),
    ] = None,
) -> None:
    """Write what can be published of a study, with no faces, paths or servers."""
    from faceprobe.commands.export.folder import export

    export(results, out, keep or [])


def compare(
    results: Annotated[list[Path], Argument(help="Two or more folders, such as results/paper.")],
    out: Annotated[Path, Option(help="The folder for comparison.html and the tables.")],
) -> None:
    """Put studies side by side: each model's scorecard, and the differences with intervals."""
    from faceprobe.commands import compare

    compare.compare(results, out)


def step(
    launch: Path, rule: str, step: str, arguments: Annotated[list[str] | None, Argument()] = None
) -> None:
    """Run one rule's job of a launch, for debugging. This may change between releases."""
    from faceprobe.workflow import runner
    from faceprobe.workflow.launch import Launch

    runner.run(Launch.open(launch), rule, step, *(arguments or []))
