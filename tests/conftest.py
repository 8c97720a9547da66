"""The real parts that tests share. They are downloaded once, into work/tests."""

import sys

import pytest

from faceprobe.cli.main import main
from faceprobe.datasets.orl import fetch_orl
from faceprobe.environments import workers
from faceprobe.inference import checkpoints, downloads
from support.environments import VLLM_ON_THE_CPU
from support.stub_server import KEY, StubServer
from support.study import CACHE, SMOLVLM, StudyFolder
from support.weights import unpack_arcface


@pytest.fixture(scope="session")
def orl(tmp_path_factory):
    root = tmp_path_factory.mktemp("orl")
    fetch_orl(root)
    return root


@pytest.fixture(scope="session")
def pack(tmp_path_factory):
    return unpack_arcface(tmp_path_factory.mktemp("pack"))


@pytest.fixture(scope="session")
def smolvlm():
    return str(downloads.files(checkpoints.resolve(SMOLVLM, "main", CACHE)))


@pytest.fixture
def vllm_on_the_cpu(monkeypatch):
    for variable in VLLM_ON_THE_CPU.items():
        monkeypatch.setenv(*variable)


@pytest.fixture
def workers_in_this_process(monkeypatch):
    """The tests' own environment has the engines' libraries, and faults can be planted here."""
    monkeypatch.setattr(workers, "run", lambda _, call, *__: call())


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with StubServer() as server:
        yield server
        server.shutdown()


@pytest.fixture
def study(tmp_path, orl, pack):
    return StudyFolder(tmp_path / "a study", orl, pack)


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, orl, pack):
    study = StudyFolder(tmp_path_factory.mktemp("first") / "a study", orl, pack)
    (study.path / "faces" / "s1" / "broken.jpg").write_text("not a picture")
    study.output = study.snakemake()
    return study


@pytest.fixture
def finished(first_run, tmp_path):
    """A study that has been run once, for a test to change."""
    return first_run.copy(tmp_path / "a study")


@pytest.fixture
def faceprobe(monkeypatch, capsys, tmp_path):
    """Runs a command in this process. Gives its output, and with `fails` its error too."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["faceprobe", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        output = "".join(capsys.readouterr())
        assert bool(exit_.value.code) == fails, f"{exit_.value.code}\n{output}"
        return f"{output}{exit_.value.code}" if fails else output

    return run
