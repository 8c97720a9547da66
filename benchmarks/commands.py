"""The CPU time of each command, with two models on the default's pairs and on ten times as many."""

import resource
import shutil
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from PIL import Image

from benchmarks.timing import measured
from faceprobe.core.locations import WORKFLOW
from faceprobe.inference.store import CHUNK
from faceprobe.stages.rounds import first_requests
from faceprobe.workflow import runner
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.steps.step import Job
from faceprobe.workflow.studies import load_study
from faceprobe.workflow.usage import note_usage
from support.steps import run_step, stale_steps

IMAGES, PEOPLE = 30_000, 6_000  # CelebA-HQ has about so many.
MATCHED = {"male": 0.37, "young": 0.78, "pale": 0.05}  # The share of people who are.
IN_A_CHUNK = 800  # answers
# What each of the two models says. The second's answers seldom repeat.
TEXTS = {"terse": "{}.", "wordy": "{}, going by the {} pixels around the eyes."}
SCORED = "--pairs results/s/pairs.parquet " + " ".join(
    f"--answers results/s/answers/{model}.parquet" for model in TEXTS
)
COMMANDS = {
    "check": "faceprobe check",
    "plan": "faceprobe plan",
    "status": "faceprobe status",
    "pairs": "faceprobe pairs --manifest ../images.csv --embeddings ../vectors.npy --out pairs.csv "
    "--configfile config.yaml",
    "score": f"faceprobe score {SCORED} --out scores",
    "report": f"faceprobe report {SCORED} --scores scores --image-root ../faces",
    "export": "faceprobe export results/s --out exported",
    "compare": "faceprobe compare results/s results/twin --out compared",
    "clean": "faceprobe clean",
    "forget": "faceprobe forget 0.jpg",
    "rerun": "snakemake --cores 1 --snakefile {snakefile}",
}


def write_dataset(random: np.random.Generator) -> None:
    """Writes small images of noise, with vectors that are alike for one person."""
    people = random.integers(PEOPLE, size=IMAGES)
    names = [f"{number}.jpg" for number in range(IMAGES)]
    labels = {name: (random.random(PEOPLE) < share)[people] for name, share in MATCHED.items()}
    pl.DataFrame({"image": names, "identity": people, **labels}).write_csv("images.csv")
    noise = random.standard_normal((IMAGES + PEOPLE, 512), np.float32)
    np.save("vectors.npy", noise[:IMAGES] + noise[IMAGES + people])
    Path("faces").mkdir()
    for name in names:
        Image.fromarray(random.integers(256, size=(16, 16), dtype=np.uint8)).save(f"faces/{name}")


def store_answers(job: Job, random: np.random.Generator) -> None:
    """Fills the store with random answers, as if the job's model had been asked."""
    task = job.answer_store().job
    lookup = task.lookup()
    keys = lookup.find(first_requests(task))[1]["key"]
    p_yes, numbers = random.random(len(keys)), random.integers(20_000, size=len(keys))
    answers = pl.DataFrame({"key": keys, "p": p_yes, "number": numbers, "finish_reason": "stop"})
    word = pl.when(pl.col("p") > 0.5).then(pl.lit("Yes")).otherwise(pl.lit("No"))
    text = TEXTS[job.model_name]
    answers = answers.with_columns(
        text=pl.format(text, *(word, "number")[: text.count("{}")]),
        tokens=pl.concat_list(word),
        log_yes=pl.concat_list(pl.col("p").log()),
        log_no=pl.concat_list((1 - pl.col("p")).log()),
    )
    chunks = pl.concat([pl.DataFrame(schema=CHUNK), answers.drop("p", "number")], how="diagonal")
    for chunk in chunks.iter_slices(IN_A_CHUNK):
        lookup.store.add(chunk)


def finish_study(times: int, random: np.random.Generator) -> None:
    """Runs a study with so many times the default's pairs in this folder, and asks no model."""
    for model in TEXTS:
        Path(model).mkdir()
        for name in "config", "tokenizer_config", "preprocessor_config":
            Path(model, f"{name}.json").write_text("{}")
    config = {
        "study": "s",
        "dataset": {"kind": "manifest", "manifest": "../images.csv", "root": "../faces"},
        "embedding": {"vectors": "../vectors.npy"},
        "audit": {"copy_above": 1},
        "pairs": {"per_setup": 50 * times, "ordinary": 500 * times, "match": list(MATCHED)},
        "controls": {"face_only": False},
        "models": [{"checkpoint": model, "engine": "transformers"} for model in TEXTS],
    }
    Path("config.yaml").write_text(yaml.safe_dump(config))
    with redirect_stderr(StringIO()), redirect_stdout(StringIO()):
        steps = stale_steps(launch := Launch.of(load_study([])))
        launch.register(launch.save())
        note_usage(launch, is_scored=False)
        for step in steps:
            if step.startswith("answers"):
                store_answers(Job.of(step, launch), random)
                runner.run(launch, "gather_answers", step)
            else:
                run_step(launch, step)
    shutil.copytree("results/s", "results/twin")


def cpu_seconds(command: str) -> float:
    program, *arguments = (
        word.format(snakefile=WORKFLOW / "Snakefile") for word in command.split()
    )
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measured(Path(sys.executable).with_name(program), *arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    random = np.random.default_rng(0)
    write_dataset(random)
    for times in 1, 10:
        Path(str(times)).mkdir()
        with chdir(str(times)):
            finish_study(times, random)
            seconds = (f"{name} {cpu_seconds(command):.1f}" for name, command in COMMANDS.items())
            print(f"  CPU seconds on {1200 * times:,} pairs: {', '.join(seconds)}.", flush=True)


if __name__ == "__main__":
    with chdir(sys.argv[1]):
        main()
