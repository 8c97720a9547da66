"""What a user of Snakemake expects of any workflow."""

import re
import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest

from support.stub_server import completion
from support.study import jobs, ran

pytestmark = pytest.mark.reruns

MODULE = """\
configfile: "host.yaml"

module fp:
    snakefile: "Snakefile"
    config: config["faces"]

use rule * from fp{renamed}

rule mine:
    input: "results/small/tables/accuracy.csv"
    output: "mine.csv"
    shell: "cp {{input}} {{output}}"
"""


def as_a_module(study, renamed=""):
    """The host's config.yaml is its own, and no study's."""
    Path("host.yaml").write_text(f"faces: {study.config}")
    Path("Host.smk").write_text(MODULE.format(renamed=renamed))
    study.config = {"samples": ["of another workflow"]}
    return "--snakefile", "Host.smk"


def test_as_a_module_with_a_prefix_it_runs_for_the_hosts_own_rule(wired):
    wired.config["pairs"]["per_setup"] = 2
    done = ran(wired.snakemake("mine", *as_a_module(wired, " as fp_*")))
    assert done.keys() >= {"fp_pairs", "fp_list_missing", "fp_ask_server", "fp_score", "mine"}
    assert pl.read_csv(wired.results / "per_pair.csv").height == 8
    assert Path("mine.csv").read_bytes() == (wired.results / "tables/accuracy.csv").read_bytes()


def test_as_a_module_without_a_prefix_it_takes_typed_values_from_the_command_line(wired):
    option = "--config", "faces={pairs: {per_setup: 2}}"
    assert ran(wired.snakemake("pairs", *as_a_module(wired), *option)) == {"pairs": 1}
    assert pl.read_parquet(wired.results / "pairs.parquet").height == 8


def test_numbers_flags_and_nulls_keep_their_meaning_within_a_config_option(wired):
    wired.config["pairs"]["exclude"] = "absent.csv"
    option = "pairs={per_setup: 2, exclude: null, balance: false, seed: 0}"
    assert ran(wired.snakemake("pairs", "--config", option)) == {"pairs": 1}
    assert pl.read_parquet(wired.results / "pairs.parquet").height == 8


def test_each_rule_waits_for_all_that_its_steps_record_says_it_reads(study):
    study.config["controls"] = {"transplant": True, "inside": True}
    study.config["models"][0]["also_stitched"] = True
    planned = study.snakemake("--dry-run", "all", "contact_sheet")
    launch = study.launch()
    reading = {name: step.after for name, step in launch.steps.items() if step.after}
    assert len(reading) == 10
    for name, after in reading.items():
        inputs = re.search(rf"input: (.*)\n +output: \S+/made_from/{name}/", planned)[1]
        assert set(re.findall(r"made_from/(\S+)/[0-9a-f]{16}", inputs)) == set(after), name


def test_a_table_is_a_target_that_is_made_when_absent_and_when_stale(wired):
    target = Path("results/small/tables/accuracy.tex")
    assert "Nothing to be done" in wired.snakemake(target)
    target.unlink()
    assert ran(wired.snakemake(target)) == {"score": 1, "result": 1}
    assert "All" in target.read_text()
    wired.config["scoring"] = {"tau_same": 0}
    planned = jobs(wired.snakemake("--dry-run", "results/small/tables/coherence.md"))
    assert planned == {"score_model": 1, "score": 1, "result": 1}
    assert "and not the folder" in wired.snakemake("results/small/tables", fails=True)


def test_a_users_rule_reruns_when_a_result_changes_and_not_otherwise(wired):
    rule = 'rule mine:\n  input: "results/small/pairs.parquet"\n  output: "mine"\n'
    Path("Mine.smk").write_text(f'include: "Snakefile"\n{rule}  shell: "cp {{input}} mine"\n')
    mine = "mine", "--snakefile", "Mine.smk"
    assert ran(wired.snakemake(*mine)) == {"mine": 1}
    wired.config["pairs"]["per_setup"] = 2
    assert ran(wired.snakemake(*mine)) == {"pairs": 1, "result": 1, "mine": 1}
    assert pl.read_parquet("mine").height == 8
    wired.config["scoring"] = {"tau_same": 0}
    assert "Nothing to be done" in wired.snakemake(*mine)


def test_a_forced_rule_takes_the_later_ones_along(wired, server):
    """As the changelog has it, for asking a model again."""
    shutil.rmtree("work/store/eye")
    server.reply = lambda *_: completion("No")
    wired.snakemake("score", "--forcerun", "ask")
    assert set(pl.read_csv(wired.results / "per_pair.csv")["verdict"]) == {"different"}
    planned = jobs(wired.snakemake("--dry-run", "--forcerun", "score_model"))
    assert planned == {"score_model": 1, "score": 1, "report": 1, "all": 1}


def test_a_dry_run_lists_a_new_model_alone_and_says_why(wired):
    wired.config["models"].append(wired.served("ear"))
    output = wired.snakemake("--dry-run")
    assert jobs(output) == dict.fromkeys(
        [
            *("rehearse", "fetch_model", "ask_server", "gather_answers"),
            *("score_model", "score", "report", "all"),
        ],
        1,
    )
    assert "reason: Missing output files: results/small/made_from/answers/ear/" in output
    assert "forced" not in output.lower()


def test_snakemakes_own_report_holds_the_tables_and_the_figures(wired):
    wired.snakemake("--report", "report.zip")
    names = {Path(name).name for name in zipfile.ZipFile("report.zip").namelist()}
    assert names >= {"accuracy.csv", "accuracy.tex", "bias.csv", "agreement_by_verdict_setups.png"}


def test_the_linter_finds_only_that_there_is_no_conda(wired):
    """With every rule that a study can have."""
    wired.config |= {"scoring": {"group_by": ["odd"]}, "embedding": {"pack": str(wired.pack)}}
    wired.config["conditions"] = {"soft": {"image": {"blur": 1}}}
    shutil.rmtree(wired.results)
    output = wired.snakemake("--lint", fails=True)
    assert "rule embed_edits" in output
    assert set(re.findall(r"^ +\* (.*):$", output, re.M)) == {
        "Specify a conda environment or container for each rule."
    }
