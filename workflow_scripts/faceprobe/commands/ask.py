"""`faceprobe ask`."""

from pathlib import Path
from typing import Annotated

import polars as pl
from typer import Option

from faceprobe.base import checkpoints
from faceprobe.base.config import Study
from faceprobe.base.pair_lists import read_pairs
from faceprobe.base.tables import check_output_name, write_table
from faceprobe.commands.options import Configfiles, Pairs, Shard, study_from
from faceprobe.inference.asking import Asker
from faceprobe.probes.intervention import second_round
from faceprobe.probes.legibility import LegibilityWatch
from faceprobe.probes.longest import longest_prompts
from faceprobe.probes.requests import first_round
from faceprobe.probes.wording import Wording
from faceprobe.wiring.engines import with_engine
from faceprobe.wiring.environments import model_environment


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
    settings = with_engine(study.model(model), study.work)
    environment = model_environment(settings, study)
    if environment.ready.exists():
        environment.enter()
    check_output_name(out)
    table = read_pairs(pairs)[shard[0] :: shard[1]]
    checkpoint = checkpoints.of_model(settings, study.work)
    asker = Asker(settings, checkpoint, environment.pins(), store or study.store, image_root)
    asker.before_loading = environment.enter  # It is installed only once there is work for it.
    write_table(answers_about(table, asker, study), out)


def answers_about(pairs: pl.DataFrame, asker: Asker, study: Study) -> pl.DataFrame:
    words, watch = Wording.read(study.probes, asker.model.layout), LegibilityWatch(asker.model)
    asker.longest_prompts = longest_prompts(words, study.controls)
    answers = asker.ask(first_round(pairs, words, study.controls), watch)
    if study.controls.intervention:
        answers = answers.vstack(asker.ask(second_round(pairs, words, answers), watch))
    return answers
