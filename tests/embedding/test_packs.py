import json
import threading
import zipfile
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from faceprobe.embedding import packs

FETCH = ("step", "fetch-embedder", "--out", "embedder.json")


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """Where to put the zip that a server on loopback gives as the official pack."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(packs, "URL", f"http://127.0.0.1:{server.server_port}/pack.zip")
    monkeypatch.setattr(packs, "CHECKSUMS", {"net.onnx": sha256(b"weights").hexdigest()})
    (tmp_path / "fallback.yaml").write_text("embedding: {fallback: dinov2}")
    yield tmp_path / "pack.zip"
    server.shutdown()
    server.server_close()


def publish(archive, content):
    with zipfile.ZipFile(archive, "w") as pack:
        pack.writestr("buffalo_l/net.onnx", content)


def test_the_official_pack_is_downloaded_once(archive, faceprobe):
    publish(archive, b"weights")
    faceprobe(*FETCH)
    archive.unlink()
    faceprobe(*FETCH)
    folder = json.loads(Path("embedder.json").read_text())["folder"]
    assert Path(folder, "net.onnx").read_bytes() == b"weights"


def test_an_archive_unpacks_only_inside_its_folder(archive, faceprobe, tmp_path):
    with zipfile.ZipFile(archive, "w") as pack:
        pack.writestr("../../net.onnx", b"weights")
        pack.writestr("../escaped.onnx", b"other")
    faceprobe(*FETCH)
    assert list(tmp_path.rglob("*.onnx")) == [tmp_path / "work/packs/buffalo_l/net.onnx"]


def test_a_wrong_checksum_is_an_error_even_with_a_fallback(archive, faceprobe):
    publish(archive, b"other weights")
    assert "wrong checksum" in faceprobe(*FETCH, "--configfile", "fallback.yaml", fails=True)
    assert not list(Path("work").rglob("*.onnx"))


def test_an_unreachable_pack_switches_the_embedder_only_if_the_config_allows(archive, faceprobe):
    assert "Cannot download" in faceprobe(*FETCH, fails=True)
    assert "Using DINOv2" in faceprobe(*FETCH, "--configfile", "fallback.yaml")
    assert json.loads(Path("embedder.json").read_text())["embedder"] == "dinov2"


def test_a_mistyped_folder_is_not_taken_for_a_pack_to_download(faceprobe):
    Path("typo.yaml").write_text("embedding: {pack: my/pakc}")
    assert "'my/pakc', which is neither" in faceprobe(
        *FETCH, "--configfile", "typo.yaml", fails=True
    )
