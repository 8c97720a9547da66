"""What each release's demo stored still opens, with nothing asked again."""

import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from faceprobe import load
from faceprobe.environments import workers
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.studies import load_study, study_of
from support.steps import run_step, stale_steps

pytestmark = pytest.mark.samples
FIRST, SECOND, THIRD = "db6f337", "e3794a9", "50fdfca"
THIRD_DEMO = Path(__file__).with_name("demo-50fdfca.yaml")


@pytest.fixture
def release(commit, faceprobe):
    folder = Path(os.environ["FACEPROBE_RELEASES"], commit)
    shutil.copytree(folder / "work", "work", copy_function=shutil.copyfile)
    return folder


def assert_holds(new, old):
    assert_frame_equal(new.select(old.columns), old)


def assert_same_metrics(new, old):
    """But for the intervals of AUCs, as the changelog says."""
    new = new.join(old, ["setup", "metric"], "semi", maintain_order="left")
    is_an_auc = pl.col("metric").str.contains("auc|gap|coupling")
    changed = [pl.when(~is_an_auc).then(name) for name in ("ci_low", "ci_high", "reason")]
    assert_holds(new.with_columns(changed), old.with_columns(changed))


@pytest.mark.parametrize(("commit", "count"), [(FIRST, "1,616"), (SECOND, "2,222")])
def test_its_answers_come_from_its_store_and_score_alike(release, faceprobe, monkeypatch, count):
    monkeypatch.setattr(workers, "run", lambda *_: pytest.fail("It set out to load a model."))
    pairs, stored = release / "results/pairs.parquet", release / "results/answers"
    output = faceprobe(
        *("ask", "--model", "smolvlm-256m", "--pairs", pairs, "--image-root", release / "images"),
        *("--out", "new.parquet"),
    )
    assert f" 0 of {count} answers to ask for" in output
    assert_holds(pl.read_parquet("new.parquet"), pl.read_parquet(stored / "smolvlm-256m.parquet"))
    for answers in "new.parquet", stored / "smolvlm-256m.parquet":
        faceprobe("score", "--pairs", pairs, "--answers", answers, "--out", "out")
        for name, compare in ("metrics.csv", assert_same_metrics), ("per_pair.csv", assert_holds):
            compare(*(pl.read_csv(each / name) for each in (Path("out"), release / "results")))


@pytest.mark.parametrize("commit", [THIRD])
def test_its_answers_and_features_are_found_and_give_its_tables(release, monkeypatch):
    monkeypatch.setattr(workers, "run", lambda *_: pytest.fail("It set out to load a model."))
    launch = Launch.of(load_study([THIRD_DEMO]))
    for step in stale_steps(launch)[:-1]:
        run_step(launch, step)
    new, old = Path("results/demo"), release / "results"
    name = "answers/smolvlm-256m.parquet"
    assert_holds(pl.read_parquet(new / name), pl.read_parquet(old / name))
    assert_same_metrics(*(pl.read_csv(each / "metrics.csv") for each in (new, old)))
    inside = (pl.read_csv(each / "inside.csv").drop("ci_low", "ci_high") for each in (new, old))
    assert_holds(*inside)


@pytest.mark.parametrize("commit", [SECOND])
def test_its_edits_and_their_answers_come_from_its_stores(release, faceprobe, pack, monkeypatch):
    monkeypatch.setattr(workers, "run", lambda *_: pytest.fail("It set out to load a model."))
    Path("pack").symlink_to(pack)
    Path("as_released.yaml").write_text("controls: {face_only: false}")
    results = release / "results-edits"
    faceprobe(
        *("ask", "--model", "smolvlm-256m", "--pairs", results / "pairs.parquet"),
        *("--image-root", release / "images", "--out", "new.parquet"),
        *("--configfile", release / "edits.yaml", "as_released.yaml"),
    )
    stored = pl.read_parquet(results / "answers/smolvlm-256m.parquet")
    assert_holds(pl.read_parquet("new.parquet"), stored)


@pytest.mark.parametrize("commit", [FIRST])
def test_its_embeddings_give_its_pairs(release, faceprobe):
    results = release / "results"
    faceprobe(
        *("pairs", "--manifest", results / "manifest.parquet", "--per-setup", 4),
        *("--strategy", "extremes"),
        *("--embeddings", results / "embeddings.npy", "--out", "new.parquet"),
    )
    chosen = "pair_id", "setup", "cosine"
    assert_holds(pl.read_parquet("new.parquet"), pl.read_parquet(results / "pairs.parquet")[chosen])


@pytest.mark.parametrize("commit", [FIRST, SECOND, THIRD])
def test_its_results_load(release):
    results, folder = load(release / "results"), release / "results"
    assert_holds(results.metrics, pl.read_csv(folder / "metrics.csv"))
    assert_holds(results.pairs, pl.read_parquet(folder / "pairs.parquet"))
    assert_holds(results.answers, pl.read_parquet(folder / "answers/smolvlm-256m.parquet"))
    assert results.per_pair.height == results.pairs.height
    assert results.manifest.height == pl.read_parquet(folder / "manifest.parquet").height
    assert results.conditions.is_empty()


@pytest.mark.parametrize("commit", [THIRD])
def test_scoring_in_place_leaves_none_of_its_old_tables_and_keeps_the_users(release, faceprobe):
    shutil.copytree(release / "results", "old", copy_function=shutil.copyfile)
    Path("old/tables/mine.tex").write_text("A user's own.")
    given = "--pairs=old/pairs.parquet", "--answers=old/answers/smolvlm-256m.parquet"
    for out in "old", "new":
        faceprobe("score", *given, f"--out={out}")
    old, new = ({path.name for path in Path(each, "tables").iterdir()} for each in ("old", "new"))
    assert old == new | {"mine.tex"}


@pytest.mark.parametrize("commit", [SECOND, THIRD])
def test_its_scorecard_opens_as_it_is_and_a_new_report_needs_new_scores(release, faceprobe):
    shutil.copytree(release / "results", "old", copy_function=shutil.copyfile)
    assert_holds(load("old").scorecard, pl.read_csv("old/scorecard.csv"))
    given = "--pairs=old/pairs.parquet", "--answers=old/answers/smolvlm-256m.parquet"
    assert "`faceprobe score`" in faceprobe("report", *given, "--scores=old", fails=True)
    faceprobe("score", *given, "--out=new")
    assert "Wrote" in faceprobe("report", *given, "--scores=new")


@pytest.mark.parametrize(
    ("commit", "folder", "overlay"),
    [
        (SECOND, "results", str(THIRD_DEMO)),
        (SECOND, "results-edits", "{}/edits.yaml"),
    ],
)
def test_its_study_runs_on_in_place_with_nothing_embedded_or_asked(
    release, folder, overlay, pack, monkeypatch
):
    monkeypatch.setattr(workers, "run", lambda *_: pytest.fail("It set out to load a model."))
    Path("pack").symlink_to(pack)
    shutil.copyfile(release / folder / "pairs.parquet", "kept.parquet")
    kept = {"ready_made": "kept.parquet", "max_per_identity": None}
    as_released = {  # As the changelog says.
        "pairs": {"ordinary": 0} if "edits" in folder else kept,
        "controls": {"face_only": False, "inside": False},
    }
    as_released["probes"] = {"question_count": None}
    study = load_study([Path(overlay.format(release))], as_released)
    old, results = release / folder, Path("results", study.study)
    shutil.copytree(old, results, copy_function=shutil.copyfile)
    for suffix in "answers/removed.parquet", "made_from/answers/removed.json":
        shutil.copyfile(old / suffix.replace("removed", "smolvlm-256m"), results / suffix)

    launch = Launch.of(study)
    for step in stale_steps(launch):
        run_step(launch, step)
    for name in "pairs.parquet", "answers/smolvlm-256m.parquet":
        before = pl.read_parquet(old / name).drop("strategy", "checks", strict=False)
        assert_holds(pl.read_parquet(results / name), before)
    assert_same_metrics(*(pl.read_csv(each / "metrics.csv") for each in (results, old)))
    assert not list(results.glob("made_from/**/*.json"))
    assert Path("work/studies", study.study, "former_answers/removed.parquet").exists()


@pytest.mark.parametrize("commit", [FIRST])
def test_its_pairs_run_through_the_workflow_with_nothing_asked(release, monkeypatch):
    """It stored no vectors but those in its results."""
    monkeypatch.setattr(workers, "run", lambda *_: pytest.fail("It set out to load a model."))
    old = release / "results"
    manifest = {"manifest": old / "manifest.parquet", "root": release / "images"}
    config = {
        "dataset": {"kind": "manifest"} | manifest,
        "embedding": {"vectors": old / "embeddings.npy"},
        "pairs": {"ready_made": old / "pairs.parquet"},
        "models": ["smolvlm-256m"],
    }
    launch = Launch.of(study_of(config, "the test"))
    for step in stale_steps(launch)[:-1]:
        run_step(launch, step)
    stored = pl.read_parquet(old / "answers/smolvlm-256m.parquet")
    assert_holds(load("results/paper").answers, stored)
