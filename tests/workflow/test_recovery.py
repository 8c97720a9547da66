"""Whatever happens to a study's files, the next run gives the right results and loses nothing."""

import json
import math
import os
import shutil
from hashlib import sha256
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

import faceprobe as api
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from support.stub_server import completion, step
from support.wired import results_of

pytestmark = [pytest.mark.reruns, pytest.mark.usefixtures("workers_in_this_process")]

SOFT = {"soft": {"image": {"blur": 1}, "attributes": False}}


def cut(path):
    path.write_bytes(path.read_bytes()[:100])


def overwrite(path):
    pl.read_parquet(path).with_columns(text=pl.lit("Hm")).write_parquet(path)


@pytest.mark.parametrize("damage", [overwrite, cut])
def test_damaged_answers_come_back_from_the_store(wired, server, damage):
    before, metrics = wired.answers("eye"), (wired.results / "metrics.csv").read_bytes()
    damage(wired.results / "answers/eye.parquet")
    wired.run_here(until="scores")
    assert wired.answers("eye").equals(before)
    assert (wired.results / "metrics.csv").read_bytes() == metrics
    assert not server.requests


@pytest.mark.parametrize("name", ["tables/accuracy.tex", "figures/agreement_by_verdict_setups.png"])
def test_a_deleted_table_or_figure_is_made_again(wired, name):
    before = (wired.results / name).read_bytes()
    (wired.results / name).unlink()
    wired.run_here(until="scores" if "tables" in name else None)
    assert (wired.results / name).read_bytes() == before


@pytest.mark.parametrize("name", ["eye", "theirs"])
def test_answers_that_the_config_names_stay_where_they_lie_in_the_results(wired, name):
    path = wired.results / "answers/eye.parquet"
    before = path.read_bytes()
    wired.config["models"] = [{"name": name, "answers": "results/small/answers/eye.parquet"}]
    wired.run_here(until="scores")
    assert path.read_bytes() == before
    assert set(api.load(wired.results).metrics["model"]) == {name}
    assert wired.stale() == ["report"]


def test_a_file_of_several_responders_is_not_written_over(wired):
    both = pl.concat(wired.answers("eye").with_columns(model=pl.lit(name)) for name in "ab")
    both.write_parquet(path := wired.results / "answers/people.parquet")
    wired.config["models"] = [{"answers": str(path)}]
    with pytest.raises(UserError, match="Move it out of results/small"):
        wired.run_here()
    assert pl.read_parquet(path).equals(both)


def test_a_result_is_refused_as_an_input_of_its_own_study(wired):
    wired.config["pairs"] = {"ready_made": "results/small/pairs.parquet"}
    with pytest.raises(UserError, match="which this study would write over"):
        wired.run_here()


def test_a_removed_model_is_set_aside_and_the_users_own_files_stay(wired):
    before = wired.answers("eye")
    mine = [wired.results / name for name in ("tables/mine.tex", "answers/mine.parquet")]
    for path in mine:
        path.write_text("A user's own.")
    wired.config["models"] = [wired.served("ear")]
    wired.run_here(until="scores")
    assert pl.read_parquet("work/studies/small/former_answers/eye.parquet").equals(before)
    assert not [*wired.results.glob("answers/eye*"), *wired.results.glob("made_from/*/eye")]
    assert all(path.exists() for path in mine)


def test_a_removed_condition_and_control_leave_nothing_behind(wired):
    before = results_of(wired).keys()
    wired.config |= {"conditions": SOFT, "controls": {"swapped": True}}
    wired.run_here()
    added = {
        "edits.parquet",
        "conditions.csv",
        "tables/controls_setups.md",
        "tables/conditions_setups.tex",
    }
    assert results_of(wired).keys() >= added
    loaded = api.load(wired.results)
    assert set(loaded.conditions["condition"]) == set(SOFT)
    labelled = loaded.per_pair.join(loaded.manifest, left_on="image_a", right_on="image")
    assert labelled["identity"].to_list() == [image[:2] for image in labelled["image_a"]] != []
    wired.config |= {"conditions": {}, "controls": {}}
    wired.run_here()
    assert results_of(wired).keys() == before


def test_five_models_leave_few_files_and_none_is_empty_or_repeated(wired, server):
    """It has the default study's settings, but for the sizes and the ready-made vectors."""
    server.reply = with_odds
    wired.config["models"] = [wired.served(name) for name in "abcde"]
    wired.config["controls"] = {"face_only": True}
    wired.config["embedding"] |= {"pack": str(wired.pack)}
    wired.config["pairs"] |= {"ordinary": 2}
    wired.config["scoring"] = {"group_by": ["odd"]}
    wired.run_here()
    files = results_of(wired)
    only_sometimes = {"left_out.csv", "not_edited.csv", "unclear.csv", "edited_cosines.parquet"}
    assert {"tables/results_ordinary.tex", "figures/examples_ordinary.pdf"} < files.keys()
    assert len(files.keys() | only_sometimes) <= 90
    assert [name for name in files if name.endswith(".csv") and files[name].count(b"\n") < 2] == []
    assert len(set(files.values())) == len({Path(name).name for name in files}) == len(files)


def with_odds(_, request):
    p_yes = 0.05 + int(digest(request["model"], request["messages"]), 16) % 90 / 100
    word = "Yes" if p_yes > 0.5 else "No"
    return completion(word, steps=[step(word, Yes=math.log(p_yes), No=math.log(1 - p_yes))])


def test_changed_regions_are_scored_where_no_model_is_asked(wired):
    shutil.copy(wired.results / "answers/eye.parquet", "theirs.parquet")
    wired.config["models"] = [{"answers": "theirs.parquet"}]
    wired.run_here(until="scores")
    questions = Path("questions.csv")
    questions.write_text(questions.read_text().replace("jaw,jaw", "jaw,outline"))
    wired.run_here(until="scores")
    assert set(pl.read_csv(wired.results / "per_region.csv")["region"]) == {"nose", "outline"}


def whitened(path):
    Image.new("RGB", Image.open(path).size, "white").save(path)


@pytest.mark.parametrize("damage", [cut, whitened, os.unlink])
def test_a_damaged_stimulus_is_made_again_before_a_model_sees_it(wired, server, damage):
    wired.config["conditions"] = SOFT
    wired.run_here(until="answers/eye")
    before = wired.answers("eye")
    damage(next(Path("work/stimuli").glob("*/*.png")))
    shutil.rmtree("work/store")
    (wired.results / "answers/eye.parquet").unlink()
    wired.run_here(until="answers/eye")
    assert wired.answers("eye")["text"].equals(before["text"])


def test_an_old_zeroed_index_hides_no_answer(wired, server):
    """It lists every chunk, and no key."""
    chunks = sorted(Path("work/store/eye").glob("*.parquet"))
    listed = [int.from_bytes(sha256(each.name.encode()).digest()[:8]) for each in chunks]
    numbers = [1, len(listed), 20, *listed, *[0] * 40]
    Path("work/store/eye/index.bin").write_bytes(b"".join(n.to_bytes(8, "little") for n in numbers))
    (wired.results / "answers/eye.parquet").unlink()
    wired.run_here(until="answers/eye")
    assert wired.answers("eye").height == 20
    assert not server.requests


def test_an_interrupted_score_is_not_loaded_until_it_has_been_repeated(
    wired, faceprobe, monkeypatch
):
    results, replace = wired.results, Path.replace
    inputs = "--pairs", results / "pairs.parquet", "--answers", results / "answers/eye.parquet"
    (strict := wired.path / "strict.yaml").write_text("scoring: {tau_same: 0}")

    def stop_at_the_tables(path, target):
        if target.parent.name == "tables":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", stop_at_the_tables)
        faceprobe("score", *inputs, "--out", results, "--configfile", strict, fails=True)
    with pytest.raises(UserError, match="Scoring did not finish here"):
        api.load(results)
    assert "did not finish" in faceprobe("report", *inputs, "--scores", results, fails=True)
    wired.run_here(until="scores")
    assert api.load(results).provenance == json.loads((results / "provenance.json").read_bytes())


def test_models_scored_apart_and_joined_give_the_tables_of_scoring_them_together(
    faceprobe, wired, server
):
    texts = ["Yes.", "No.", "Hm", "Well", "I cannot help with that."]
    server.reply = lambda _, request: completion(texts[int(digest(request), 16) % len(texts)])
    Path("readings.csv").write_text("text,reading\nHm,no\nNever said,yes")
    wired.config |= {
        "models": [wired.served(name) for name in ("ear", "nose")],
        "conditions": {"terse": {"system": "Be terse."}},
        "scoring": {"readings": "readings.csv", "group_by": ["odd"]},
    }
    wired.run_here(until="scores")
    results = wired.results
    answers = [f"--answers={results}/answers/{name}.parquet" for name in ("ear", "nose")]
    inputs = f"--pairs={results}/pairs.parquet", f"--manifest={results}/manifest.parquet", *answers
    faceprobe("score", *inputs, "--out=together", "--configfile=config.yaml")
    for path in Path("together").rglob("*.csv"):
        assert path.read_text() == (results / path.relative_to("together")).read_text(), path
    apart, together = (api.load(folder).provenance for folder in (results, "together"))
    assert apart["warnings"] == together["warnings"]
    assert any("1 texts in `scoring.readings`" in each for each in apart["warnings"])
    assert apart["digests"]["answers"] == together["digests"]["answers"]
