"""The real parts that tests share. They are downloaded once, into work/tests."""

import inspect
import os
import sys
from functools import partial
from pathlib import Path

import pytest

from faceprobe.cli.main import main
from faceprobe.datasets.orl import FACES_SHA256, fetch_orl
from faceprobe.environments import workers
from faceprobe.inference import checkpoints, downloads
from support.environments import VLLM_ON_THE_CPU, cpu_build, run_in
from support.locations import CACHE, REPOSITORY
from support.stub_server import KEY, StubServer
from support.study import QUICK, SMOLVLM, StudyFolder, made_once
from support.weights import save_for_small_images, unpack_arcface, unpack_authors_files
from support.wired import WiredStudy, replies

LONGEST = {"checkpoints", "kills", "slurm", "vllm", "wheel"}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Each worker is dealt an equal run of the tests. It starts with its share of the longest
    ones, so that none of those is left to run alone at the end."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    longest, others = [], []
    for item in items:
        is_long = any(mark.name in LONGEST for mark in item.iter_markers())
        (longest if is_long else others).append(item)
    left, ordered = len(items), []
    for worker in range(workers):
        share, run = longest[worker::workers], left // (workers - worker)
        count = max(0, run - len(share))
        ordered += share + others[:count]
        others, left = others[count:], left - run
    items[:] = ordered + others


@pytest.fixture(scope="session")
def orl():
    return made_once("orl", fetch_orl, FACES_SHA256)


@pytest.fixture(scope="session")
def pack():
    return made_once("pack", unpack_arcface, inspect.getsource(unpack_arcface))


@pytest.fixture(scope="session")
def smolvlm():
    return str(downloads.files(checkpoints.resolve(SMOLVLM, "main", CACHE)))


@pytest.fixture(scope="session")
def small_smolvlm(smolvlm):
    make = partial(save_for_small_images, Path(smolvlm), QUICK["processor"])
    return str(made_once("small smolvlm", make, smolvlm, inspect.getsource(save_for_small_images)))


@pytest.fixture(scope="session")
def authors_files():
    def make(folder):
        unpack_authors_files(folder / "files")

    return made_once("authors", make, inspect.getsource(unpack_authors_files)) / "files"


@pytest.fixture(scope="session")
def shrunken():
    """The folder that support/shrunken.py fills."""
    files, support = os.environ["FACEPROBE_CHECKPOINTS"], REPOSITORY / "tests" / "support"

    def make(folder):
        authors = unpack_authors_files(folder / "authors")
        run_in(cpu_build("transformers-4"), "-m", "support.shrunken", files, authors, folder)

    code = [support / "shrunken.py", support / "weights.py", *support.glob("molmo_code/*.py")]
    return made_once("shrunken", make, files, sorted(each.read_text() for each in code))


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
    return study.run_once("first run")


@pytest.fixture
def finished(first_run, tmp_path):
    """A study that has been run once, for a test to change."""
    return first_run.copy(tmp_path / "a study")


@pytest.fixture(scope="session")
def first_wired_run(tmp_path_factory, orl, pack):
    with StubServer() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", KEY)
        server.reply = replies
        study = WiredStudy(tmp_path_factory.mktemp("wired") / "a study", orl, pack)
        study.ask_at(server)
        ran = study.run_once("first wired run")
        server.shutdown()
    return ran


@pytest.fixture
def wired(first_wired_run, tmp_path, server, monkeypatch):
    """A finished study of given vectors and a stub server, for tests of what runs when."""
    study = first_wired_run.copy(tmp_path / "a study")
    server.reply = replies
    study.ask_at(server)
    monkeypatch.chdir(study.path)
    return study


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
