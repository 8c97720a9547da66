"""`faceprobe check` and revisions, against a stand-in for the Hub's faults on loopback."""

import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants
from PIL import Image

from faceprobe.core.errors import UserError
from faceprobe.embedding import packs
from faceprobe.environments.pinned import Environment
from faceprobe.inference.checkpoints import resolve
from faceprobe.workflow import slurm
from faceprobe.workflow.launch import resolved
from faceprobe.workflow.studies import load_study

CONFIG = b'{"model_type": "idefics3"}'


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        _, _, name, _, revision, _ = self.path.split("/")
        status, headers = 200, {"X-Repo-Commit": self.server.commit, "ETag": '"1"'}
        if name == "gated":
            status, headers = 401, {"X-Error-Code": "GatedRepo"}
        elif name != "open":
            status, headers = 404, {"X-Error-Code": "RepoNotFound"}
        elif revision not in ("main", self.server.commit):
            status, headers = 404, {"X-Error-Code": "RevisionNotFound"}
        self.send_response(status)
        for header in (headers | {"Content-Length": str(len(CONFIG))}).items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONFIG)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.commit = "a" * 40
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", url)
    monkeypatch.setattr("huggingface_hub.get_token", lambda: None)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def check(study, hub, faceprobe, monkeypatch):
    monkeypatch.setattr(slurm, "available", lambda: False)
    monkeypatch.chdir(study.path)
    study.config["models"] = ["acme/open"]

    def run(*options, fails=False):
        study.write_config()
        return faceprobe("check", *options, fails=fails)

    return run


def test_a_sound_study_passes(check):
    assert f"ok      model open: acme/open at {'a' * 40}" in check()


def test_every_problem_is_found_in_one_go(study, check):
    study.config["pairs"]["match"] = ["male"]
    study.config["embedding"]["pack"] = "pakc"
    (study.path / "questions.csv").write_text("id,region\n1,nose\n")
    study.config["models"] = [
        "acme/gated",
        "acme/opne",
        "./nowhere",
        {"checkpoint": "acme/open", "revision": "v9"},
        {"name": "misplaced", "checkpoint": "acme/open", "environment": "transformers"},
    ]
    output = check(fails=True)
    for problem in [
        "dataset: Cannot match on 'male'",
        "embedder: `embedding.pack` is 'pakc'",
        "questions: questions.csv has no column 'question'",
        "model gated: Cannot get acme/gated at main: it is gated",
        "give a token: none was found",
        "model opne: Cannot get acme/opne at main: there is no such folder or model",
        "model nowhere: The checkpoint './nowhere' is neither a folder nor",
        "model open: Cannot get acme/open at v9: it has no such revision",
        "model misplaced: The environment transformers has no vllm",
        "8 of 9 checks failed",
    ]:
        assert problem in output


def test_absent_dataset_files_are_named(study, check):
    study.config["dataset"]["kind"] = "celebamask-hq"
    assert "faces/identity_CelebA.txt" in check(fails=True)


@pytest.mark.parametrize("kind", ["folders", "celebamask-hq"])
def test_an_absent_root_is_called_a_missing_folder(study, check, kind):
    study.config["dataset"] = {"kind": kind, "root": "photos"}
    assert f"There is no folder {study.path / 'photos'}. Put the dataset" in check(fails=True)


def test_an_absent_manifest_is_not_blamed_on_the_root(study, check):
    study.config["dataset"] |= {"kind": "manifest", "manifest": "m.csv"}
    assert "`dataset.manifest` is m.csv, but there is no such file" in check(fails=True)


def test_too_few_images_are_found_before_the_orl_faces_are_downloaded(study, check, orl):
    count = len(list(orl.glob("*/*.pgm")))
    study.config["dataset"] = {"kind": "orl"}
    study.config["pairs"] |= {"per_setup": 50}
    assert f"need 400 images, and there are {count}" in check(fails=True)
    study.config["pairs"] |= {"per_setup": 30, "ordinary": 100}
    assert "room for at most 78 ordinary pairs of each kind, of the 100" in check()


def test_a_cluster_job_is_described_in_plain_words(study, check, monkeypatch):
    monkeypatch.setattr(slurm, "available", lambda: True)
    monkeypatch.setattr(slurm.Allocation, "check", lambda _: None)
    study.config["embedding"]["device"] = "cpu"
    output = check()
    assert "job of the embedder: the cluster would accept it, with no GPU and a limit" in output
    assert "job open: the cluster would accept it, with 1 GPU and a limit of 60 minutes" in output


@pytest.mark.parametrize("dataset", [{}, {"kind": "orl"}])
def test_a_mistyped_column_to_group_by_is_found(study, check, dataset):
    study.config["dataset"] |= dataset
    study.config["scoring"] = {"group_by": ["identity", "setup"]}
    check()
    study.config["scoring"] = {"group_by": ["identty"]}
    assert "Cannot group by 'identty': there is no such column. Did you mean" in check(fails=True)


def test_a_huge_studys_requests_are_counted_without_being_made(study, check):
    study.config["pairs"]["per_setup"] = 1_000_000
    study.config["probes"] = {}
    study.config["models"] = [{"checkpoint": "eye", "server": {"url": "http://127.0.0.1:9/v1"}}]
    output = check(fails=True)
    assert "up to 404,000,000 requests" in output
    assert "4000000 pairs need 8000000 images, and there are 18" in output


def test_configfiles_are_read_as_snakemake_reads_them(study, check):
    (study.path / "a.yaml").write_text("pairs: {match: [male]}")
    (study.path / "b.yaml").write_text("models: [acme/gated]")
    both = check("--configfile", "a.yaml", "b.yaml", fails=True)
    assert "Cannot match on 'male'" in both
    assert "it is gated" in both
    last = check("--configfile", "a.yaml", "--configfile=b.yaml", fails=True)
    assert "Cannot match" not in last
    assert "it is gated" in last
    assert "leaves out a.yaml" in last


def test_a_revision_is_resolved_once_and_kept(hub, tmp_path):
    assert resolve("acme/open", "main", tmp_path).revision == "a" * 40
    hub.commit = "b" * 40
    assert resolve("acme/open", "main", tmp_path).revision == "a" * 40
    assert resolve("acme/open", "b" * 40, tmp_path).revision == "b" * 40


def test_face_only_needs_a_pack_that_outlines_faces_unless_there_is_a_fallback(
    study, check, pack, monkeypatch
):
    bare = shutil.copytree(pack, study.path / "bare", ignore=shutil.ignore_patterns("2d106*"))
    study.config["embedding"]["pack"] = str(bare)
    study.config["controls"] = {"face_only": True}
    assert re.search(r"FAILED +conditions: .* 106 landmarks.*face_only: false", check(fails=True))

    monkeypatch.setattr(packs, "URL", "file:///no/such/pack.zip")
    fallback = {"pack": "buffalo_l", "fallback": "dinov2", "checkpoint": "someone/open"}
    study.config["embedding"] |= fallback
    assert "ok      conditions: none" in check()
    study.write_config()
    assert not resolved(load_study([]), online=True).edits


def test_an_unwritable_home_is_found_by_check_and_installing_needs_none(study, monkeypatch):
    (home := study.path / "home").write_text("not a folder")
    monkeypatch.setenv("HF_HOME", constants.HF_HOME)
    monkeypatch.setenv("HOME", str(home))
    for variable in "XDG_CACHE_HOME", "UV_CACHE_DIR":
        monkeypatch.delenv(variable, raising=False)
    assert "Set XDG_CACHE_HOME" in study.run("faceprobe", "check", fails=True)
    for suffix in ".in", ".txt":
        (study.path / f"tiny{suffix}").write_text("iniconfig==2.1.0\n")
    Environment(str(study.path / "tiny"), study.path / "another").build()
    assert (study.path / "another/envs/uv-cache").is_dir()


def test_a_pair_that_cannot_be_stitched_is_refused_before_any_model_is_asked(wired, server):
    for face, size in ("s1/1.pgm", (6000, 10)), ("s2/1.pgm", (10, 3000)):
        Image.new("L", size).save(f"faces/{face}")
    Path("one.csv").write_text("image_a,image_b,same_identity\ns1/1.pgm,s2/1.pgm,0")
    wired.config["pairs"] = {"ready_made": "one.csv"}
    wired.config["models"][0]["also_stitched"] = True
    with pytest.raises(UserError, match="Stitched at one height"):
        wired.run_here(until="checks")
