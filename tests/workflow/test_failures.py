import polars as pl
import pytest

from support.study import QUICK, jobs, ran

pytestmark = pytest.mark.long


def test_one_models_failure_leaves_the_others_their_tables(finished):
    """`quick` has answers from before, which its new settings make stale."""
    broken = QUICK | {"chat_template": "{{ raise_exception('a broken template') }}"}
    finished.config["models"] = [broken, QUICK | {"name": "sound"}]
    output = finished.snakemake(fails=True)
    assert "a broken template" in output
    assert ran(output)["score_model"] == 1

    output = finished.snakemake("partial")
    assert jobs(output) == {"partial": 1}
    table = (finished.results / "partial" / "tables" / "accuracy.md").read_text()
    assert "| sound |" in table
    assert "| quick |" not in table
    assert "Missing from these tables, with no answers yet: quick." in table

    status = finished.run("faceprobe", "status").splitlines()
    assert status[0] == "quick: unfinished, 0 of 20 answers stored"
    assert status[1].startswith("  rehearsal failed: ")
    assert "a broken template" in status[1]
    assert (finished.path / status[2].removeprefix("  log: ")).exists()
    assert status[-2] == "sound: finished, 20 of 20 answers stored"
    assert status[-1].startswith("  last job: self-test poor, fast path, loaded in ")


def test_a_mistake_in_the_config_stops_everything_with_one_message(study):
    study.config["pairs"] = {"per_stup": 1}
    output = study.snakemake(fails=True)
    assert "pairs: unknown key 'per_stup'. Did you mean 'per_setup'?" in output
    assert "Traceback" not in output
    assert not (study.path / "results").exists()


def test_an_overlay_is_read_as_strictly_as_the_config(study):
    (study.path / "more.yaml").write_text("models: [a/b]\nmodels: [a/c]")
    assert "'models' is set on line 1" in study.snakemake("--configfile", "more.yaml", fails=True)


def test_status_does_not_count_against_the_pairs_of_another_config(finished):
    finished.config["pairs"]["per_setup"] = 2
    assert "quick: unfinished, waiting for the pairs" in finished.run("faceprobe", "status")


def test_the_fetch_target_does_all_that_needs_the_network_and_no_more(finished):
    output = finished.snakemake("fetch", "--dry-run", "--forceall")
    assert jobs(output) == {
        "fetch_embedder": 1,
        "rehearse": 1,
        "fetch_model": 1,
        "fetch": 1,
    }


def test_an_error_names_the_users_file_and_not_its_frozen_copy(wired):
    (wired.path / "x.csv").write_text("image_a\ns1/1.pgm\n")
    wired.config["pairs"]["exclude"] = "x.csv"
    assert "Error: x.csv names s1/1.pgm as half of a pair" in wired.snakemake(fails=True)
    assert pl.read_parquet(wired.results / "pairs.parquet").height == 4
