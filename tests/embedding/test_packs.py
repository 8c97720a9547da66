import threading
import zipfile
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from faceprobe.config.data import Embedding
from faceprobe.core.errors import UserError
from faceprobe.core.limits import LIMITS
from faceprobe.embedding import packs
from faceprobe.stages.embedding import fetch_weights


def fetch(**settings):
    return fetch_weights(Embedding(**settings), Path("work"))


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """Where to put the zip that a server on loopback gives as the official pack."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(packs, "URL", f"http://127.0.0.1:{server.server_port}/pack.zip")
    monkeypatch.setattr(packs, "CHECKSUMS", {"net.onnx": sha256(b"weights").hexdigest()})
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "pack.zip"
    server.shutdown()
    server.server_close()


def publish(archive, content):
    with zipfile.ZipFile(archive, "w") as pack:
        pack.writestr("buffalo_l/net.onnx", content)


def test_the_official_pack_is_downloaded_once(archive):
    publish(archive, b"weights")
    fetch()
    archive.unlink()
    assert (fetch()[1] / "net.onnx").read_bytes() == b"weights"


def test_an_archive_unpacks_only_inside_its_folder(archive, tmp_path):
    with zipfile.ZipFile(archive, "w") as pack:
        pack.writestr("../../net.onnx", b"weights")
        pack.writestr("../escaped.onnx", b"other")
    fetch()
    assert list(tmp_path.rglob("*.onnx")) == [tmp_path / "work/packs/buffalo_l/net.onnx"]


@pytest.mark.parametrize("spoil", [publish, Path.write_bytes])
def test_a_wrong_checksum_is_an_error_even_with_a_fallback(archive, spoil):
    spoil(archive, b"other weights")
    with pytest.raises(UserError, match="wrong checksum"):
        fetch(fallback="dinov2")
    assert not list(Path("work").rglob("*.onnx"))


def test_an_archive_that_would_unpack_too_large_is_refused(archive, monkeypatch):
    publish(archive, b"weights")
    monkeypatch.setitem(LIMITS, "bytes in a file of a model pack", 6)
    with pytest.raises(UserError, match="limit of 6 bytes"):
        fetch()


def test_an_unreachable_pack_switches_the_embedder_only_if_the_config_allows(archive, capsys):
    with pytest.raises(UserError, match="Cannot download"):
        fetch()
    assert not packs.falls_back(Embedding(), Path("work"))
    assert packs.falls_back(Embedding(fallback="dinov2"), Path("work"))
    assert "Using DINOv2" in capsys.readouterr().err


def test_a_mistyped_folder_is_not_taken_for_a_pack_to_download(archive):
    with pytest.raises(UserError, match="'my/pakc', which is neither"):
        fetch(pack="my/pakc")
