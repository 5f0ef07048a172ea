"""The real ckpt under test, and loopback stand-ins for a bad network and a bad server."""

import contextlib
import fcntl
import http.server
import json
import os
import pty
import re
import socket
import struct
import subprocess
import termios
import threading
from urllib.parse import unquote, urlsplit

from harness import BUILD, clean_env, sha256, wait_until
from harness.support import PATIENCE_S, spawn

CKPT = BUILD / "ckpt"
MIB = 1 << 20
BRISK = ["--interval", "10ms", "--settle", "30ms"]


class Ckpt:
    """Runs ckpt in a folder and a home of its own. Keywords set environment variables; None removes one."""

    def __init__(self, url, folder):
        self.folder = folder
        self.env = {"CKPT_URL": url, "HOME": folder / "home", "XDG_CONFIG_HOME": None, "NO_COLOR": None}
        self.env |= {"TERM": "xterm", "LC_ALL": "C.UTF-8"}
        self.started = []

    def _options(self, env):
        return {"env": clean_env(**self.env | env), "cwd": self.folder}

    def __call__(self, *arguments, status=0, stdin="", **env):
        command = [CKPT, *map(str, arguments)]
        result = subprocess.run(
            command, input=stdin, capture_output=True, text=True, timeout=PATIENCE_S, check=False, **self._options(env)
        )
        assert result.returncode == status, result
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def fails(self, status, *arguments, **options):
        """Asserts the exit status, and returns standard error."""
        return self(*arguments, status=status, **options).stderr

    def start(self, *arguments, **env):
        log = self.folder / f"ckpt-{len(self.started)}.log"
        with log.open("wb") as output:
            process = spawn([CKPT, *arguments], stdout=output, stderr=output, **self._options(env))
        self.started.append(Background(process, log))
        return self.started[-1]

    def at_terminal(self, *arguments, columns=100, when=None, status=0, **env):
        """All that a terminal receives. `when` is (pattern, action): action(terminal's fd) runs once it shows."""
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        process = spawn([CKPT, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, **self._options(env))
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError):  # the end of a terminal is EIO
            while chunk := os.read(ours, 65536):
                screen += chunk
                if when and re.search(when[0].encode(), screen):
                    when[1](ours)
                    when = None
        os.close(ours)
        assert process.wait(PATIENCE_S) == status, screen
        return screen.decode()


class Background:
    def __init__(self, process, log):
        self.process = process
        self._log = log

    @property
    def output(self):
        return self._log.read_text()

    def says(self, text):
        wait_until(lambda: text in self.output or self.process.poll() is not None, f"ckpt to say {text!r}")
        assert text in self.output

    def ends(self, status=0):
        assert self.process.wait(PATIENCE_S) == status, self.output
        return self.output

    def stop(self):
        self.process.terminate()
        return self.ends()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Relay:
    """Passes TCP on to a server and counts it. Once `hold_after` bytes have gone one way, all waits for `release`."""

    def __init__(self, url, hold_after=None):
        self._address = (urlsplit(url).hostname, urlsplit(url).port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._hold_after = hold_after
        self._held = threading.Event()
        self._released = threading.Event()
        self._sockets = []
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.bytes = {"up": 0, "down": 0}
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                try:
                    server = socket.create_connection(self._address)
                except ConnectionError:
                    client.close()
                    continue
                self._sockets += [client, server]
                for way in (client, server, "up"), (server, client, "down"):
                    way[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(self, source, sink, way):
        with contextlib.suppress(OSError):
            while chunk := source.recv(65536):
                if self._hold_after is not None and self.bytes[way] >= self._hold_after:
                    self._held.set()
                    self._released.wait()
                self.bytes[way] += len(chunk)
                sink.sendall(chunk)
        self._shut(sink)
        self._shut(source)
        source.close()  # only a close resets a sender that is blocked on a full window

    @staticmethod
    def _shut(connection):
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def wait_held(self):
        assert self._held.wait(PATIENCE_S)

    def release(self):
        self._released.set()

    def cut(self):
        """Breaks every connection, and lets new ones flow."""
        for connection in self._sockets:
            self._shut(connection)
        self.release()

    def close(self):
        self._shut(self._listener)
        self.cut()
        for connection in [self._listener, *self._sockets]:
            connection.close()


class MockServer(http.server.ThreadingHTTPServer):
    """Lists `files` ({path: bytes}) as the checkpoint p/r, but sends what `served` has for a path, if anything.

    `answer`, if set, takes the handler and replies in its place; `answer_files` does so for downloads alone.
    """

    ID = "ab" * 20

    def __init__(self, files=None, served=None, answer=None):
        super().__init__(("127.0.0.1", 0), _MockHandler)
        self.files, self.served, self.answer = files or {}, served or {}, answer
        self.answer_files = None
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _MockHandler(http.server.BaseHTTPRequestHandler):
    def reply(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(data)

    def do_GET(self):
        mock = self.server
        mock.requests.append(self)
        path = unquote(self.path.partition("/files/")[2])
        if mock.answer:
            mock.answer(self)
        elif path and mock.answer_files:
            mock.answer_files(self)
        elif path:
            self.reply(200, mock.served.get(path, mock.files[path]))
        else:
            files = [{"path": name, "size": len(data), "sha256": sha256(data)} for name, data in mock.files.items()]
            self.reply(200, {"id": mock.ID, "project": "p", "run": "r", "step": 1, "files": files, "items": []})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def do_PUT(self):
        self.server.answer(self)

    def log_message(self, *_):
        pass


def name_of(run):
    return f"{run.project}/{run.name}"


def rows(result):
    return [line.split() for line in result.stdout.splitlines()]


def write_tree(folder, files):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


def read_tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def digests_of(checkpoint):
    return {file["path"]: file["sha256"] for file in checkpoint["files"]}


def digests_in(folder):
    return {path: sha256(data) for path, data in read_tree(folder).items()}
