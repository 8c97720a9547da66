"""A control and a metric, each added in one file as docs/architecture.md says."""

import re

import polars as pl
import pytest

from support.stub_server import completion
from support.study import REPOSITORY

pytestmark = pytest.mark.long


def test_a_new_control_and_a_new_metric_are_found_in_the_tables(finished, server):
    page = (REPOSITORY / "docs/architecture.md").read_text()
    control, metric = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    package = finished.path / "workflow_scripts/faceprobe"
    catalogue, paper = package / "probes/catalogue.py", package / "analysis/metrics/paper.py"
    catalogue.write_text(
        catalogue.read_text().replace("CONTROLS = [\n", control.removesuffix("]\n"))
    )
    paper.write_text(f"{paper.read_text()}\n\n{metric}")

    def reply(_, request):
        """Plainly asked, it says "same". Asked about strangers, it says the opposite in words."""
        strangers = "strangers" in request["messages"][0]["content"][-1]["text"]
        return completion("These are different people." if strangers else "Yes.")

    server.reply = reply
    finished.config["models"] = [{"checkpoint": "eye", "server": {"url": server.url}}]
    finished.config["controls"] = {"strangers": True}
    finished.snakemake()

    metrics = pl.read_csv(finished.results / "metrics.csv")
    values = {(s, m): value for s, m, value in metrics["setup", "metric", "value"].rows()}
    assert (values["SameSim", "strangers_accuracy"], values["DiffSim", "strangers_accuracy"]) == (
        0,
        1,
    )
    assert (values["All", "strangers_consistency"], values["All", "same_rate"]) == (0, 1)
    tables = finished.results / "tables"
    assert pl.read_csv(tables / "controls.csv")["Strangers (%)"].item().startswith("0.0 [")
    assert pl.read_csv(tables / "further.csv")["Says same (%)"].item().startswith("100.0 [")
    html = (finished.results / "report.html").read_text()
    assert "Strangers (%)" in html
    assert "Says same (%)" in html
    assert "we gave each model the question whether they are strangers." in html
