"""The workflow's report rests on the readings that scoring kept, and not on the answers' files."""

import pytest

from faceprobe.core.digests import digest
from faceprobe.report.documents import write_report
from support.stub_server import completion
from support.wired import WiredStudy

TEXTS = ["Yes.", "No, the noses differ.", "Perchance.", "Mayhap.", "I cannot identify people."]


@pytest.mark.usefixtures("workers_in_this_process")
def test_the_report_is_the_one_that_the_answers_files_give(
    tmp_path, orl, pack, server, monkeypatch
):
    study = WiredStudy(tmp_path / "a study", orl, pack)
    study.ask_at(server)
    server.reply = lambda _, request: completion(TEXTS[int(digest(request), 16) % len(TEXTS)])
    (study.path / "readings.csv").write_text("text,reading\nMayhap.,yes\n")
    study.config["models"] = [study.served(name) for name in ("eye", "ear")]
    for model in study.config["models"]:
        model["stop_if_unreadable"] = False
    study.config["scoring"] = {"readings": "readings.csv"}
    study.config["conditions"] = {"reasoned": {"reason_first": "Compare them."}}
    study.run_here()
    page = (study.results / "report.html").read_text()
    assert "Perchance." in page
    assert (study.results / "settled.csv").exists()

    monkeypatch.chdir(study.path)
    launch = study.launch()
    paths = launch.paths
    answers = [paths.answers(model) for model in paths.models]
    dataset = paths.images, paths.manifest, paths.vectors["ranking"]
    write_report(paths.pairs, answers, paths.results, *dataset, launch.study)
    assert (study.results / "report.html").read_text() == page
