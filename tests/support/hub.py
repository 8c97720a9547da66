"""A Hugging Face Hub on loopback, which serves the folders ROOT/OWNER/NAME.

Run as a script: hub.py ROOT. It prints its URL, and lists each download in ROOT/downloads.txt.
"""

import json
import subprocess
import sys
from contextlib import contextmanager
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

COMMIT = "c" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = unquote(urlsplit(self.path).path).strip("/").split("/")
        listing = parts[:2] == ["api", "models"]
        owner, name, *rest = parts[2:] if listing else parts
        folder = self.server.root / owner / name
        if not folder.is_dir():
            return self.reply(404, b"", {"X-Error-Code": "RepoNotFound"})
        files = {str(p.relative_to(folder)): p for p in folder.rglob("*") if p.is_file()}
        if listing and rest[:1] == ["tree"]:
            entries = [
                {"type": "file", "path": each, "size": path.stat().st_size, "oid": tag(path)}
                for each, path in files.items()
            ]
            return self.reply(200, json.dumps(entries).encode())
        if listing:
            siblings = [{"rfilename": each} for each in files]
            about = {"id": f"{owner}/{name}", "sha": COMMIT, "siblings": siblings}
            return self.reply(200, json.dumps(about).encode())
        if not (file := files.get("/".join(rest[2:]))):
            return self.reply(404, b"", {"X-Error-Code": "EntryNotFound"})
        if self.command == "GET":
            with (self.server.root / "downloads.txt").open("a") as log:
                print(file.relative_to(self.server.root), file=log)
        return self.reply(200, file.read_bytes(), {"ETag": f'"{tag(file)}"'})

    do_HEAD = do_GET

    def reply(self, status, body, headers=None):
        self.send_response(status)
        always = {"Content-Length": len(body), "X-Repo-Commit": COMMIT}
        for header in (always | (headers or {})).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def tag(path):
    return sha1(bytes(path)).hexdigest()


def downloaded(root):
    log = root / "downloads.txt"
    return log.read_text().splitlines() if log.exists() else []


@contextmanager
def serving(root, cache, prefix=()):
    """Gives the variables that make a process use it, with a cache of its own."""
    command = [*prefix, sys.executable, __file__, root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield {"HF_ENDPOINT": server.stdout.readline().strip(), "HF_HOME": str(cache)}
        finally:
            server.terminate()


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.root = Path(sys.argv[1])
        print(f"http://127.0.0.1:{hub.server_port}", flush=True)
        hub.serve_forever()
