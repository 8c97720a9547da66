"""Which steps each kind of change makes stale, and that a step reads only what its key covers."""

import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from faceprobe.config.model_entries import merged
from faceprobe.core.errors import UserError
from faceprobe.workflow import runner
from faceprobe.workflow.steps import catalogue
from faceprobe.workflow.steps.catalogue import missing_jobs
from faceprobe.workflow.steps.step import Job
from support.steps import run_step

JOIN = "scores report"
SCORING = f"model_scores/eye {JOIN}"
ASKING = f"answers/eye {SCORING}"
CHOOSING = f"pairs {ASKING}"
EVERYTHING = f"vectors {CHOOSING}"


def config(**sections):
    def change(study):
        study.config = merged(study.config, sections)

    return change


def model(**settings):
    def change(study):
        study.config["models"][0] = merged(study.config["models"][0], settings)

    return change


def appended(name, text):
    return lambda _: Path(name).write_bytes(Path(name).read_bytes() + text.encode())


def deleted(name):
    return lambda _: (shutil.rmtree if Path(name).is_dir() else os.unlink)(name)


def file_times_reversed(study):
    for age, path in enumerate(sorted(study.results.rglob("*"), key=os.path.getmtime)):
        os.utime(path, (10**9 - age,) * 2)


def dataset_moved(study):
    Path("faces").rename("moved")
    study.config["dataset"]["root"] = "moved"


def second_model(study):
    study.config["models"].append(study.served("ear"))


def condition_for_another(study):
    second_model(study)
    study.config["conditions"] = {"terse": {"system": "Be terse.", "skip": ["eye"]}}


NEW_MODEL = f"answers/ear model_scores/ear {JOIN}"
CHANGES = {
    "nothing": (config(), ""),
    "resources": (model(resources={"minutes": 5}, shards=3), ""),
    "the cluster": (config(cluster={"partition": "long", "cuda": 12}), ""),
    "a server's pace": (model(server={"concurrency": 2}), ""),
    "file times": (file_times_reversed, ""),
    "a file beside the images": (lambda _: Path("faces/s1/Thumbs.db").touch(), ""),
    "the store": (deleted("work/store"), ""),
    "Snakemake's records": (deleted(".snakemake"), ""),
    "a deleted figure": (
        deleted("results/small/figures/agreement_by_verdict_setups.png"),
        "report",
    ),
    "an edited report": (appended("results/small/report.html", " "), "report"),
    "a deleted table": (deleted("results/small/tables/accuracy.tex"), JOIN),
    "an edited result": (appended("results/small/metrics.csv", "\n"), JOIN),
    "the faces in the report": (config(report={"faces": False}), JOIN),
    "the dataset's place": (dataset_moved, JOIN),
    "a threshold": (config(scoring={"tau_same": 0.5}), SCORING),
    "a column to group by": (config(scoring={"group_by": ["odd"]}), f"checks {SCORING}"),
    "a new model": (second_model, NEW_MODEL),
    "a condition that the model skips": (condition_for_another, NEW_MODEL),
    "edited answers": (appended("results/small/answers/eye.parquet", " "), ASKING),
    "a revision": (model(revision="v2"), ASKING),
    "a decoding setting": (model(max_tokens=2), ASKING),
    "the wording": (config(probes={"identity": "Is this one person?"}), ASKING),
    "a question": (appended("questions.csv", "chin,chin,Is the chin long?\n"), ASKING),
    "a control": (config(controls={"swapped": True}), ASKING),
    "a prompt's condition": (config(conditions={"terse": {"system": "Be terse."}}), ASKING),
    "an edit": (config(conditions={"soft": {"image": {"blur": 1}}}), f"edits {ASKING}"),
    "more pairs": (config(pairs={"per_setup": 2}), CHOOSING),
    "the audit": (config(audit={"min_images": 2}), CHOOSING),
    "deleted pairs": (deleted("results/small/pairs.parquet"), CHOOSING),
    "an image": (appended("faces/s1/1.pgm", " "), EVERYTHING),
    "the manifest": (appended("images.csv", "s7/1.pgm,s7,1\n"), EVERYTHING),
    "the vectors": (lambda _: np.save("vectors.npy", -np.load("vectors.npy")), EVERYTHING),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_makes_just_these_steps_stale(wired, change):
    make, stale = CHANGES[change]
    make(wired)
    assert wired.stale() == stale.split()


def test_a_change_and_back_is_stale_again_though_its_key_was_once_stamped(wired):
    for threshold in 0.5, 0.8:
        wired.config["scoring"] = {"tau_same": threshold}
        assert wired.run_here(until="model_scores/eye") == SCORING.split()


def test_new_source_reruns_the_cheap_steps_and_queues_no_job(wired, server, monkeypatch):
    monkeypatch.setattr(catalogue, "source_digest", lambda: "another")
    assert wired.run_here(until="pairs") == EVERYTHING.split()
    assert missing_jobs(Job.of("answers/eye", wired.launch())) == []
    wired.run_here(until="answers/eye")
    assert not server.requests


def test_only_the_shards_that_lack_answers_are_listed(wired):
    wired.config["models"][0]["shards"] = 4
    first = wired.answers("eye").filter(probe="attribute")["item"][0]
    appended(f"faces/{first}", " ")(wired)
    wired.run_here(until="pairs")
    assert missing_jobs(Job.of("answers/eye", wired.launch())) == ["ask/eye/0-of-4"]


@pytest.mark.parametrize(
    ("step", "read"),
    [
        ("pairs", lambda study: study.scoring),
        ("vectors", lambda study: study.pairs.per_setup),
        ("answers/eye", lambda study: study.report),
        ("model_scores/eye", lambda study: study.probes.identity),
    ],
)
def test_a_step_cannot_read_a_setting_that_its_key_does_not_cover(wired, step, read):
    launch = wired.launch()
    read(launch.study)
    with pytest.raises(AttributeError):
        read(Job.of(step, launch).study)


@pytest.mark.parametrize(
    ("step", "change", "named"),
    [
        ("pairs", appended("faces/s1/1.pgm", " "), "the image s1/1.pgm"),
        ("vectors", CHANGES["the vectors"][0], "a file that the config names"),
        ("report", CHANGES["edited answers"][0], "a file in results/small"),
    ],
)
def test_a_step_refuses_what_has_changed_since_the_launch(wired, step, change, named):
    launch = wired.launch()
    change(wired)
    with pytest.raises(UserError, match=f"{named} has changed. Run again"):
        run_step(launch, step)


def with_a_rival(monkeypatch, rule, rival):
    """Another process does this between the rule's last write and its stamp."""
    own = runner.FUNCTIONS[rule]

    def disturbed(*arguments):
        result = own(*arguments)
        rival()
        return result

    monkeypatch.setitem(runner.FUNCTIONS, rule, disturbed)


def test_a_stamp_does_not_vouch_for_what_another_process_wrote(wired, monkeypatch):
    pairs = wired.results / "pairs.parquet"
    with_a_rival(monkeypatch, "pairs", lambda: pl.read_parquet(pairs)[1:].write_parquet(pairs))
    run_step(wired.launch(), "pairs")
    assert "pairs" in wired.stale()


def test_a_step_leaves_no_stamp_if_another_run_replaced_its_inputs_meanwhile(wired, monkeypatch):
    launch = wired.launch()
    wired.config["pairs"]["per_setup"] = 2
    with_a_rival(monkeypatch, "gather_answers", lambda: run_step(wired.launch(), "pairs"))
    with pytest.raises(UserError, match="a file in results/small has changed"):
        run_step(launch, "answers/eye")


def test_a_run_leaves_a_users_files_among_its_stamps(wired):
    folders = "pairs", "mine", "model_scores/eye/tables"
    mine = [wired.results / "made_from" / folder / "notes.json" for folder in folders]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("{}")
    wired.config |= {"models": [wired.served("ear")], "audit": {"min_images": 2, "copy_above": 1}}
    wired.run_here(until="scores")
    assert all(path.exists() for path in mine)
