"""A webhook's receiver on loopback, and the reference library's verdict on what it got."""

import contextlib
import http.server
import json
import os
import subprocess
import threading
from dataclasses import dataclass, field

import pytest

from harness.support import ROOT, clean_env, npm_install, unique_name, wait_until

VERIFIER = ROOT / "tests" / "events" / "verifier"


@dataclass
class Answer:
    """With `held`, it is not sent until `release`."""

    status: int = 204
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    held: bool = False
    released: threading.Event = field(default_factory=threading.Event)

    def release(self):
        self.released.set()


@dataclass
class Post:
    path: str
    headers: dict
    body: str

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def id(self):
        return self.headers["webhook-id"]


class Receiver:
    """Gives its answers in turn, and then 204. `secret_path` is the part of its URL that must never be shown."""

    def __init__(self, *answers):
        self.posts = []
        self._answers = answers
        self._lock = threading.Lock()
        receiver = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                receiver._answer(self)

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.secret_path = unique_name("secret")
        self.url = f"http://127.0.0.1:{self.port}/{self.secret_path}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def _answer(self, handler):
        body = handler.rfile.read(int(handler.headers["Content-Length"])).decode()
        with self._lock:
            turn = len(self.posts)
            self.posts.append(Post(handler.path, {name.lower(): text for name, text in handler.headers.items()}, body))
        answer = self._answers[turn] if turn < len(self._answers) else Answer()
        if answer.held:
            answer.released.wait()
        with contextlib.suppress(OSError):  # the sender may have given up
            handler.send_response(answer.status)
            for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
                handler.send_header(name, value)
            handler.end_headers()
            handler.wfile.write(answer.body)

    def wait(self, count=1):
        """All that it has got, once that is at least so many."""
        wait_until(lambda: len(self.posts) >= count, f"{count} deliveries")
        return list(self.posts)

    def close(self):
        for answer in self._answers:
            answer.release()
        self._server.shutdown()
        self._server.server_close()


def verdicts(*checks):
    """For each (secret, post), "ok" or why npm's standardwebhooks refuses it."""
    npm_install(VERIFIER)
    version = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True).stdout
    if int(version[1:].partition(".")[0]) < 16:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("checking a webhook's signature needs Node 16 or later")
    cases = json.dumps([{"secret": secret, "headers": post.headers, "body": post.body} for secret, post in checks])
    command = ["node", VERIFIER / "verify.js"]
    return json.loads(
        subprocess.run(command, input=cases, capture_output=True, text=True, env=clean_env(), check=True).stdout
    )
