"""What a run shows of Snakemake's own lines."""

import logging
import re
import time
from pathlib import Path

import pytest
from snakemake_interface_logger_plugins.common import LogEvent

from faceprobe.workflow import terminal
from support.study import full_log
from support.wired import replies

pytestmark = pytest.mark.reruns


def test_a_first_run_prints_mostly_our_own_lines(first_wired_run):
    """Snakemake's lines are those that are in its log too."""
    printed = list(filter(None, first_wired_run.output.splitlines()))
    logged = full_log(first_wired_run.output).splitlines()
    assert "localrule pairs:" in logged
    assert len([line for line in printed if line in logged]) < len(printed) / 5


def test_a_run_says_what_it_does_in_words_and_never_falls_silent(wired, server):
    def slowly(*request):
        if len(server.requests) == 1:
            time.sleep(3)
        return replies(*request)

    quick = "from faceprobe.core import progress\nprogress.LONGEST_SILENCE = 1\n"
    Path("Quick.smk").write_text(f'{quick}include: "Snakefile"\n')
    server.reply, wired.config["pairs"]["per_setup"] = slowly, 2
    output = wired.snakemake("--snakefile", "Quick.smk", "score")
    assert "Asking eye in one job." in output
    assert "Still at work after 0 min. Running or queued: ask_server (eye).\n" in output
    assert "0-of-1" not in output


def test_a_failed_job_shows_its_cause_and_names_a_log_that_holds_it(wired):
    Path("x.csv").write_text("image_a\ns1/1.pgm\n")
    wired.config["pairs"]["exclude"] = "x.csv"
    output, cause = wired.snakemake(fails=True), "x.csv names s1/1.pgm as half of a pair"
    assert cause in output
    log = re.search(r"Error in rule pairs:.*?log: (\S+)", output, re.S)[1]
    assert cause in Path(log).read_text()
    assert "localrule pairs:" not in output
    assert "localrule pairs:" in wired.snakemake("--verbose", fails=True)


def test_progress_is_shown_now_and_then_and_a_submission_always(monkeypatch):
    seconds = 0
    monkeypatch.setattr(terminal.time, "monotonic", lambda: seconds)
    shows, shown = terminal.WithoutRoutine().filter, []
    for seconds in range(0, 30, 4):
        if shows(logging.makeLogRecord({"levelno": logging.INFO, "event": LogEvent.PROGRESS})):
            shown.append(seconds)
    assert shown == [12, 24]
    submitted = "Job 3 has been submitted with SLURM jobid 7 (log: 7.log)."
    assert shows(logging.makeLogRecord({"levelno": logging.INFO, "msg": submitted}))
