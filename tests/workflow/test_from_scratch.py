"""After any changes, deletions and kills, a study's results are those of a run from scratch."""

import os
import random
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from faceprobe.config.model_entries import merged
from support.wired import results_of

pytestmark = pytest.mark.reruns

CONDITIONS = {
    "soft": {"image": {"blur": 1}},
    "squeezed": {"image": {"jpeg": [10, 30]}, "attributes": False},
    "terse": {"system": "Be terse."},
}


class Killed(BaseException):
    pass


def change_a_setting(study, chance):
    """Each has few values, so that a study often returns to what it once was."""
    change = chance.choice(
        [
            {"scoring": {"tau_same": chance.choice([0.5, 0.8])}},
            {"scoring": {"group_by": chance.choice([None, ["odd"]])}},
            {"pairs": {"per_setup": chance.choice([1, 2])}},
            {"controls": {"swapped": chance.random() < 0.5}},
            {"probes": {"instruction": chance.choice(["Answer yes or no.", "Yes or no?"])}},
            {"report": {"faces": chance.random() < 0.5}},
        ]
    )
    study.config = merged(study.config, change)


def change_the_models(study, chance):
    names = chance.sample(["eye", "ear"], chance.randint(1, 2))
    study.config["models"] = [study.served(name) for name in names]


def change_the_conditions(study, chance):
    study.config["conditions"] = dict(chance.sample([*CONDITIONS.items()], chance.randint(0, 2)))


def change_an_input(_, chance):
    match chance.randrange(3):
        case 0:
            image = chance.choice(sorted(Path("faces").rglob("*.pgm")))
            image.write_bytes((content := image.read_bytes())[:-1] + bytes([content[-1] ^ 1]))
        case 1:
            np.save("vectors.npy", np.load("vectors.npy")[::-1])
        case 2:
            text = Path("questions.csv").read_text()
            swapped = ("square", "round") if "square" in text else ("round", "square")
            Path("questions.csv").write_text(text.replace(*swapped))


def damage_a_file(study, chance):
    """The folder is drawn first, so that the many tables do not take every blow."""
    files = sorted(path for top in ("results", "work") for path in Path(top).rglob("[!.]*"))
    files = [path for path in files if path.is_file() and "logs" not in path.parts]
    folder = chance.choice(sorted({path.parts[:3] for path in files}))
    path = chance.choice([path for path in files if path.parts[:3] == folder])
    if chance.random() < 0.5:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: chance.choice([0, 50])])


def delete_a_folder(study, chance):
    folders = ["work/store", "work/stimuli", "work/digests", "work/launches", ".snakemake"]
    folders += [f"results/small/{name}" for name in ("tables", "figures", "made_from/pairs")]
    shutil.rmtree(chance.choice(folders), ignore_errors=True)


EVENTS = [
    *(change_a_setting, change_the_models, change_the_conditions, change_an_input),
    *(damage_a_file, damage_a_file, delete_a_folder),
]


def disturb(study, chance):
    for event in chance.choices(EVENTS, k=chance.randint(1, 3)):
        event(study, chance)


def from_scratch(study):
    """In the same place, since the report records where the images are."""
    for top in "results", "work":
        Path(top).rename(f"{top} kept")
    study.run_here()
    results = results_of(study)
    for top in "results", "work":
        shutil.rmtree(top)
        Path(f"{top} kept").rename(top)
    return results


def assert_as_from_scratch(study):
    ours, fresh = results_of(study), from_scratch(study)
    assert [name for name in ours | fresh if ours.get(name) != fresh.get(name)] == []


@pytest.mark.usefixtures("workers_in_this_process")
@pytest.mark.parametrize("seed", [0, 14, 15])
def test_with_runs_that_die_at_a_random_write(wired, seed, monkeypatch):
    for folder in "results", "work/store":  # Answers record the packages of their worker.
        shutil.rmtree(folder)
    wired.run_here()
    chance, replace = random.Random(seed), Path.replace

    def dying_after(writes):
        left = iter(range(writes))

        def write(path, target):
            if next(left, None) is None:
                raise Killed
            return replace(path, target)

        return write

    for _ in range(2):
        for _ in range(4):
            disturb(wired, chance)
            with monkeypatch.context() as patch, suppress(Killed):
                patch.setattr(Path, "replace", dying_after(round(2 ** chance.uniform(1, 7))))
                wired.run_here()
        disturb(wired, chance)
        wired.run_here()
        assert_as_from_scratch(wired)


def test_with_snakemake_and_its_jobs_killed_at_random_moments(wired):
    chance = random.Random(3)
    for _ in range(3):
        disturb(wired, chance)
        run = wired.start("snakemake", "--cores", "1")
        time.sleep(chance.uniform(3, 10))
        with suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
        run.communicate(timeout=60)
    wired.snakemake()
    assert_as_from_scratch(wired)
