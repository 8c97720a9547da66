"""`faceprobe ask`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from faceprobe.base import checkpoints
from faceprobe.base.pair_lists import read_pairs
from faceprobe.base.schemas import QUESTIONS
from faceprobe.base.tables import check_output_name, read_table, write_table
from faceprobe.commands.options import Configfiles, Shard, study_from
from faceprobe.inference.asking import Asker
from faceprobe.probes.legibility import LegibilityWatch
from faceprobe.probes.questions import questions_file
from faceprobe.probes.requests import paper_requests
from faceprobe.wiring.environments import Environment


def ask(
    model: Annotated[str, Option(help="A known name, such as smolvlm-256m, or one in the config.")],
    pairs: Annotated[Path, Option(help="The table of pairs.")],
    image_root: Annotated[Path, Option(help="The folder that holds the pairs' images.")],
    out: Annotated[Path, Option(help="The table of answers to write, .csv or .parquet.")],
    store: Annotated[Path | None, Option(help="The answer store. [default: work/store]")] = None,
    configfiles: Configfiles = None,
    shard: Shard = (0, 1),
) -> None:
    """Ask one model the identity and attribute probes."""
    study = study_from(configfiles)
    settings = study.model(model)
    environment = Environment(settings.environment, study.work)
    if environment.ready.exists():
        environment.enter()
    check_output_name(out)
    requests = paper_requests(
        read_pairs(pairs)[shard[0] :: shard[1]],
        read_table(questions_file(study.probes), QUESTIONS),
        study.probes,
        settings.layout,
    )
    checkpoint = checkpoints.resolve(settings.checkpoint, settings.revision, study.work)
    store = store or study.work / "store"
    asker = Asker(settings, checkpoint, environment.pins(), store, image_root)
    if not environment.ready.exists() and asker.count_stored(requests) < requests.height:
        environment.enter()  # It is installed only once there is something to ask.
    write_table(asker.ask(requests, LegibilityWatch(settings)), out)
