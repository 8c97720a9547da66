"""`faceprobe ask`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from faceprobe.base import checkpoints
from faceprobe.base.pair_lists import read_pairs
from faceprobe.base.tables import check_output_name, write_table
from faceprobe.commands.options import Configfiles, Pairs, Shard, study_from
from faceprobe.inference.asking import Asker
from faceprobe.probes.intervention import second_round
from faceprobe.probes.legibility import LegibilityWatch
from faceprobe.probes.requests import first_round
from faceprobe.probes.wording import Wording
from faceprobe.wiring.environments import Environment


def ask(
    model: Annotated[str, Option(help="A known name, such as smolvlm-256m, or one in the config.")],
    pairs: Pairs,
    image_root: Annotated[Path, Option(help="The folder that holds the pairs' images.")],
    out: Annotated[Path, Option(help="The table of answers to write, .csv or .parquet.")],
    store: Annotated[Path | None, Option(help="The answer store. [default: work/store]")] = None,
    configfiles: Configfiles = None,
    shard: Shard = (0, 1),
) -> None:
    """Ask one model the identity and attribute probes, and any controls in the config."""
    study = study_from(configfiles)
    settings = study.model(model)
    environment = Environment(settings.environment, study.work)
    if environment.ready.exists():
        environment.enter()
    check_output_name(out)
    table = read_pairs(pairs)[shard[0] :: shard[1]]
    words = Wording.read(study.probes, settings.layout)
    checkpoint = checkpoints.of_model(settings, study.work)
    asker = Asker(settings, checkpoint, environment.pins(), store or study.store, image_root)
    asker.before_loading = environment.enter  # It is installed only once there is work for it.
    watch = LegibilityWatch(settings)
    answers = asker.ask(first_round(table, words, study.controls), watch)
    if study.controls.intervention:
        answers = answers.vstack(asker.ask(second_round(table, words, answers), watch))
    write_table(answers, out)
