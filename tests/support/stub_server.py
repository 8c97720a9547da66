"""A server on loopback that speaks the chat API, and fails on cue."""

import json
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from faceprobe.inference.self_test import ONE_BLUE

KEY = "sk-the-right-key"


def step(token, **top):
    others = [{"token": name, "logprob": value} for name, value in top.items()]
    return {"token": token, "logprob": -0.1, "top_logprobs": others}


def completion(content="Yes.", finish="stop", steps=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return 200, {"choices": [choice | {"logprobs": steps and {"content": steps}}]}, {}


def failure(status, message="It broke.", code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, {"retry-after-ms": "1"} | headers


def images_in(request):
    parts = (part for message in request["messages"] for part in message["content"])
    return [part["image_url"]["url"] for part in parts if "image_url" in part]


def counting_images(request):
    """A blind model behind a sound server."""
    status, body, headers = completion("No.")
    return status, body | {"usage": {"prompt_tokens": 10 + 100 * len(images_in(request))}}, headers


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_a_test = ONE_BLUE in str(request["messages"])
        with server.lock:
            (server.tests if is_a_test else server.requests).append(request)
            server.times += [] if is_a_test else [time.monotonic()]
            number = len(server.requests)
            server.busy += 1
            server.busiest = max(server.busiest, server.busy)
        given = self.headers["Authorization"].removeprefix("Bearer ")
        wrong = failure(401, f"Incorrect API key provided: {given}")
        reply = server.test_reply if is_a_test else partial(server.reply, number)
        status, body, headers = reply(request) if given == KEY else wrong
        with server.lock:
            server.busy -= 1
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        for name, value in (usual | headers).items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class StubServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.times, self.busy, self.busiest = [], [], 0, 0
        self.lock = threading.Lock()
        self.reply = lambda number, request: completion()
        self.tests, self.test_reply = [], counting_images  # The self-test's are kept apart.
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        """A client that timed out has hung up."""
