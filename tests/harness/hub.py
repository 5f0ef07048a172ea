"""A stand-in for the Hugging Face Hub on loopback: its redirects, its CDN, Xet fields, paging, gating, rate limits
and faults.

It needs only the standard library. To serve each OWNER/NAME folder below DIR as a model:

    python3 tests/harness/hub.py DIR [--port 8471] [--rate BYTES_PER_SECOND]

and start ckptd with the flags that it prints.
"""

import argparse
import collections
import contextlib
import hashlib
import json
import math
import re
import secrets
import socket
import socketserver
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Optional
from urllib.parse import parse_qs, quote, unquote, urlsplit

LFS_SUFFIXES = (".bin", ".safetensors", ".pt", ".pth", ".gguf", ".parquet", ".model")
LFS_BYTES = 10 << 20
API_WORDS = ("revision", "tree", "refs", "commits")
OPEN_WHEN_GATED = ("README.md", "LICENSE", "TERMS.txt")  # the last stands for one that ckptd does not expect
# Requests in a window of five minutes, for an address without a token and for a free account.
QUOTAS = {
    ("anonymous", "api"): 500,
    ("anonymous", "resolvers"): 3000,
    ("token", "api"): 1000,
    ("token", "resolvers"): 5000,
}


def git_oid(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def repo_id(name):
    return re.sub("^(datasets|kernels)/", "", name)


class File:
    """`content` is bytes, or a Path that is read piece by piece."""

    def __init__(self, path, content):
        self.content = content
        self.size = content.stat().st_size if isinstance(content, Path) else len(content)
        self.lfs = path.endswith(LFS_SUFFIXES) or self.size >= LFS_BYTES
        digest = hashlib.sha256()
        for offset in range(0, self.size, LFS_BYTES):
            digest.update(self.read(offset, LFS_BYTES))
        self.sha256 = digest.hexdigest()
        self.xet_hash = hashlib.sha256(b"xet" + digest.digest()).hexdigest()
        self.pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{self.sha256}\nsize {self.size}\n"
        self.oid = git_oid(self.pointer.encode() if self.lfs else self.read(0, self.size))
        self.etag = self.sha256 if self.lfs else self.oid

    def read(self, offset, length):
        if not isinstance(self.content, Path):
            return self.content[offset : offset + length]
        with self.content.open("rb") as file:
            file.seek(offset)
            return file.read(length)


@dataclass
class Fault:
    """What goes wrong with one response that carries a file's bytes. Offsets count from the start of the file."""

    flip_at: Optional[int] = None
    cut_at: Optional[int] = None
    pause_at: Optional[int] = None  # waits there for `resume`
    status: Optional[int] = None
    headers: Optional[dict] = None  # sent with `status`
    ignore_range: bool = False
    paused: threading.Event = field(default_factory=threading.Event)
    resume: threading.Event = field(default_factory=threading.Event)


class Repo:
    def __init__(self, name, gated, private):
        self.name = name  # as in a file's URL: "org/model", "datasets/org/name" or "kernels/org/name"
        self.id = repo_id(name)
        self.gated = gated
        self.private = private
        self.token_refusal = None  # the reason that a 403 without a code gives the token, for each file
        self.commits = {}
        self.refs = {}
        self.extra_entries = []  # listed as they are, in the tree and as siblings
        self.faults = collections.defaultdict(collections.deque)
        self.sent = collections.Counter()  # bytes of each path's content that have left

    @property
    def sha(self):
        return self.refs["main"]

    def commit(self, files, ref="main"):
        """Moves `ref` to a new commit that holds exactly {path: bytes or Path}, and returns its id."""
        sha = secrets.token_hex(20)
        self.commits[sha] = {path: File(path, content) for path, content in sorted(files.items())}
        self.refs[ref] = sha
        return sha

    def file(self, path):
        return self.commits[self.sha][path]

    def url(self, path, revision="main"):
        return f"/{self.name}/resolve/{quote(revision, safe='')}/{quote(path)}"

    def api(self, tail=""):
        return f"/api/{'models/' if self.name == self.id else ''}{self.name}{tail}"

    def fault(self, path, **what):
        """Queues a Fault for the next download of `path`, and returns it."""
        self.faults[path].append(fault := Fault(**what))
        return fault

    def find_commit(self, revision):
        matches = [sha for sha in self.commits if len(revision) >= 5 and sha.startswith(revision)]
        return self.refs.get(revision) or next(iter(matches), None)


Request = collections.namedtuple("Request", "host method path headers")


class RateLimits:
    """Fixed windows, one for each (caller, bucket) of QUOTAS."""

    def __init__(self):
        self.quotas = dict(QUOTAS)
        self.window_s = 300
        self.used = collections.Counter()
        self.refused = collections.Counter()
        self._ends = {}
        self._lock = threading.Lock()

    def spend(self, key):
        """Counts a request. Returns whether it is within the limit, and the headers that say so."""
        with self._lock:
            now = time.monotonic()
            if now >= self._ends.setdefault(key, now + self.window_s):
                self._ends[key] = now + self.window_s
                self.used[key] = 0
            allowed = self.used[key] < self.quotas[key]
            (self.used if allowed else self.refused)[key] += 1
            left, seconds = max(self.quotas[key] - self.used[key], 0), math.ceil(self._ends[key] - now)
        policy = f'"fixed window";"{key[1]}";q={self.quotas[key]};w={self.window_s}'
        return allowed, {"RateLimit": f'"{key[1]}";r={left};t={seconds}', "RateLimit-Policy": policy}


class Listener(socketserver.ThreadingTCPServer):
    """A threaded server whose `close` also cuts the connections that it has open."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, address, handler, owner):
        super().__init__(address, handler)
        self.owner = owner
        self.connections = set()
        self.url = "http://{}:{}".format(*self.server_address)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)

    def close(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.reply = (status, {"X-Error-Message": message, **(headers or {})}, {"error": message})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.hub = hub = self.server.owner
        target = urlsplit(self.path)
        self.query = {name: values[0] for name, values in parse_qs(target.query).items()}
        hub.requests.append(Request(self.server.server_address[0], self.command, self.path, self.headers))
        hub.answering.wait()
        parts = [unquote(part) for part in target.path.split("/")[1:]]
        self.limit_headers = {}
        try:
            if hub.outage:
                status, headers = hub.outage
                raise Refusal(status, "Try later", {"X-Error-Message": None, **headers})
            if parts[0] != "cdn":
                self.count("api" if parts[0] == "api" and parts[1:2] != ["resolve-cache"] else "resolvers")
            if parts[0] == "cdn":
                self.serve_cdn(parts[1])
            elif parts[:2] == ["api", "resolve-cache"]:
                self.serve_cached(parts[2:])
            elif parts[:2] == ["api", "organizations"]:
                self.serve_organization(parts[2])
            elif parts[0] == "api":
                self.serve_api(parts[1:])
            else:
                self.serve_resolve(parts)
        except Refusal as refusal:
            self.reply(*refusal.reply)

    do_HEAD = do_GET

    def count(self, bucket):
        allowed, self.limit_headers = self.hub.limits.spend(("token" if self.authorized else "anonymous", bucket))
        if not allowed:
            raise Refusal(429, "Too many requests")

    def begin(self, status, headers, length):
        self.send_response(status)
        for name, value in {**self.limit_headers, **headers, "Content-Length": length}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()

    def reply(self, status, headers, body):
        data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        self.begin(status, {"Content-Type": "application/json", **headers}, len(data))
        if self.command != "HEAD":
            self.wfile.write(data)

    @property
    def authorized(self):
        return self.headers["Authorization"] == f"Bearer {self.hub.token}"

    def find_repo(self, name):
        if self.headers["Authorization"] and not self.authorized:
            raise Refusal(401, "Invalid credentials in Authorization header")
        repo = self.hub.repos.get(self.hub.renames.get(name, name).lower())
        if not repo or (repo.private and not self.authorized):
            if self.authorized:
                raise Refusal(404, "Repository not found", {"X-Error-Code": "RepoNotFound"})
            raise Refusal(401, "Invalid username or password.")
        if repo.name != name:
            moved = self.path.replace(repo_id(name), repo.id, 1)
            raise Refusal(307, "Temporary Redirect", {"Location": moved})
        return repo

    def find_commit(self, repo, revision):
        if sha := repo.find_commit(revision):
            return sha
        raise Refusal(404, "Invalid rev id", {"X-Error-Code": "RevisionNotFound"})

    def find_file(self, name, revision, path):
        repo = self.find_repo(name)
        if self.authorized and repo.token_refusal:
            raise Refusal(403, repo.token_refusal)
        if repo.gated and not self.authorized and path not in OPEN_WHEN_GATED:
            raise Refusal(401, "Access to this repo is restricted", {"X-Error-Code": "GatedRepo"})
        sha = self.find_commit(repo, revision)
        if path not in repo.commits[sha]:
            raise Refusal(404, "Entry not found", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        return repo, sha, repo.commits[sha][path]

    # Files

    def serve_resolve(self, parts):
        if "resolve" not in parts[:-2]:
            raise Refusal(404, "Not found")
        at = parts.index("resolve")
        path = "/".join(parts[at + 2 :])
        repo, sha, file = self.find_file("/".join(parts[:at]), parts[at + 1], path)
        headers = {"X-Repo-Commit": sha, "X-Linked-Etag": f'"{file.etag}"'}
        if not file.lfs:
            location = f"/api/resolve-cache/{repo.api().removeprefix('/api/')}/{sha}/{quote(path)}?etag={file.etag}"
            return self.reply(307, {**headers, "Location": location}, "Temporary Redirect")
        ticket = secrets.token_hex(8)
        self.hub.tickets[ticket] = (repo, path, file)
        token_url = self.hub.url + repo.api(f"/xet-read-token/{sha}")
        headers["Location"] = f"{self.hub.cdn_url}/cdn/{ticket}?Expires={int(time.time()) + 3600}&Signature=signed"
        headers["Link"] = f'<{token_url}>; rel="xet-auth"'
        headers.update({"X-Linked-Size": file.size, "X-Xet-Hash": file.xet_hash, "X-Xet-Refresh-Route": token_url})
        return self.reply(302, headers, "Found. Redirecting")

    def serve_cached(self, parts):
        at = next(index for index, part in enumerate(parts) if re.fullmatch("[0-9a-f]{40}", part))
        path = "/".join(parts[at + 1 :])
        repo, sha, file = self.find_file("/".join(parts[:at]).removeprefix("models/"), parts[at], path)
        self.send_file(repo, path, file, {"X-Repo-Commit": sha, "ETag": f'W/"{file.oid}"'})

    def serve_cdn(self, ticket):
        """A signed address works once, as if it expired at once."""
        if ticket not in self.hub.tickets:
            raise Refusal(403, "Request has expired")
        repo, path, file = self.hub.tickets.pop(ticket)
        self.send_file(repo, path, file, {"ETag": f'"{file.xet_hash}"'})

    def send_file(self, repo, path, file, headers):
        if self.command == "HEAD":
            return self.begin(200, headers, file.size if self.hub.sizes_on_head else None)
        fault = repo.faults[path].popleft() if repo.faults[path] else Fault()
        if fault.status:
            raise Refusal(fault.status, "Not now", fault.headers)
        wanted = not fault.ignore_range and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        offset, end = (int(wanted[1]), min(int(wanted[2] or file.size) + 1, file.size)) if wanted else (0, file.size)
        content_range = f"bytes {offset}-{end - 1}/{file.size}" if wanted else None
        self.begin(206 if wanted else 200, {**headers, "Content-Range": content_range}, end - offset)
        rate = self.hub.bytes_per_second
        while offset < end and offset != fault.cut_at:
            if offset == fault.pause_at:
                fault.paused.set()
                fault.resume.wait()
            stops = [stop for stop in (fault.cut_at, fault.pause_at, end) if stop and stop > offset]
            piece = file.read(offset, min(min(stops) - offset, max(rate // 20, 1) if rate else 1 << 20))
            if fault.flip_at is not None and 0 <= (at := fault.flip_at - offset) < len(piece):
                piece = piece[:at] + bytes([piece[at] ^ 1]) + piece[at + 1 :]
            with self.hub.lock:
                repo.sent[path] += len(piece)
            self.wfile.write(piece)
            offset += len(piece)
            if rate:
                time.sleep(len(piece) / rate)
        self.close_connection = offset < end
        return None

    # The API

    def serve_organization(self, name):
        if name not in self.hub.organizations:
            raise Refusal(404, "Sorry, we can't find the page you are looking for.")
        overview = {"name": name, "fullname": name.title(), "numModels": 7 if self.authorized else 3}
        self.reply(200, {}, {**overview, **self.hub.organizations[name]})

    def serve_api(self, parts):
        at = next((index for index, part in enumerate(parts) if part in API_WORDS), len(parts))
        repo = self.find_repo("/".join(parts[:at]).removeprefix("models/"))
        word, revision = [*parts[at:], "main"][:2] if parts[at:] else ("revision", "main")
        if word == "refs":
            refs = [{"name": name, "ref": f"refs/heads/{name}", "targetCommit": to} for name, to in repo.refs.items()]
            return self.reply(200, {}, {"branches": refs, "tags": [], "converts": [], "pullRequests": []})
        sha = self.find_commit(repo, revision)
        if word == "tree":
            return self.send_page(self.tree(repo, sha))
        if word == "commits":
            ids = list(repo.commits)
            commit = {"title": "Upload", "message": "", "date": "2026-01-01T00:00:00.000Z", "authors": []}
            return self.send_page([{"id": each, **commit} for each in ids[ids.index(sha) :: -1]])
        paths = [*repo.commits[sha], *(entry["path"] for entry in repo.extra_entries)]
        info = {"id": repo.id, "sha": sha, "private": repo.private, "gated": repo.gated and "manual", "tags": []}
        if repo.name.startswith("kernels/"):
            return self.reply(200, {}, info)
        return self.reply(200, {}, {**info, "xetEnabled": True, "siblings": [{"rfilename": path} for path in paths]})

    def tree(self, repo, sha):
        files = repo.commits[sha]
        masked = repo.gated and not self.authorized and "*" * 64
        folders = sorted({path[: slash.start()] for path in files for slash in re.finditer("/", path)})
        entries = [{"type": "directory", "oid": git_oid(path.encode()), "size": 0, "path": path} for path in folders]
        for path, file in files.items():
            entries.append({"type": "file", "oid": file.oid, "size": file.size, "path": path})
            if file.lfs:
                lfs = {"oid": masked or file.sha256, "size": file.size, "pointerSize": len(file.pointer)}
                entries[-1].update(lfs=lfs, xetHash=masked or file.xet_hash)
        recursive = self.query.get("recursive", "").lower() in ("true", "1")
        return [entry for entry in entries if recursive or "/" not in entry["path"]] + repo.extra_entries

    def send_page(self, items):
        start = int(self.query.get("cursor", 0))
        end = start + self.hub.page_size
        address = f"{self.hub.link_url}{urlsplit(self.path).path}?recursive={self.query.get('recursive')}&cursor={end}"
        self.reply(200, {"Link": f'<{address}>; rel="next"' if end < len(items) else None}, items[start:end])


class StandInHub:
    """The Hub on 127.0.0.1, and its CDN on 127.0.0.2. The attributes may be changed while it runs."""

    def __init__(self, port=0):
        self.token = "hf_" + secrets.token_hex(12)  # the one account, which may read everything
        self.repos = {}
        self.renames = {}  # old name: present name
        self.organizations = {}  # name: further members of its overview
        self.requests = []
        self.tickets = {}
        self.lock = threading.Lock()
        self.limits = RateLimits()
        self.page_size = 1000
        self.bytes_per_second = 0  # for each download; 0: no limit
        self.sizes_on_head = True
        self.outage = None  # (status, headers), as the answer to everything
        self.answering = threading.Event()  # clear it, and every request hangs
        self._addresses = [("127.0.0.1", port), ("127.0.0.2", port)]
        self._listeners = []
        self.start()
        self.url, self.cdn_url = (listener.url for listener in self._listeners)
        self.link_url = self.url

    @property
    def flags(self):
        """What points ckptd here."""
        return ["--hub-upstream", self.url, "--hub-redirect-hosts", self._addresses[1][0]]

    def add(self, name, files, *, gated=False, private=False):
        """A repo whose `main` holds {path: bytes or Path}, or the files below a folder."""
        if isinstance(files, Path):
            files = {path.relative_to(files).as_posix(): path for path in files.rglob("*") if path.is_file()}
        repo = Repo(name, gated, private)
        repo.commit(files)
        self.repos[name.lower()] = repo
        return repo

    def asked(self, text):
        """The requests whose target holds `text`."""
        return [request for request in list(self.requests) if text in request.path]

    def start(self):
        """Ends any outage, and listens again on the same ports."""
        self.outage = None
        self.answering.set()
        self._listeners = self._listeners or [Listener(address, Handler, self) for address in self._addresses]
        self._addresses = [listener.server_address for listener in self._listeners]

    def stop(self):
        for listener in self._listeners:
            listener.close()
        self._listeners = []
        self.answering.set()

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.stop()


def main():
    parser = argparse.ArgumentParser(description="Serve each OWNER/NAME folder below DIR as the Hub would.")
    parser.add_argument("dir", type=Path)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--rate", type=int, default=0, help="bytes a second for each download")
    options = parser.parse_args()
    with StandInHub(options.port) as hub, contextlib.suppress(KeyboardInterrupt):
        hub.bytes_per_second = options.rate
        for folder in sorted(path for path in options.dir.glob("*/*") if path.is_dir()):
            hub.add(folder.relative_to(options.dir).as_posix(), folder)
        print(*hub.flags, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
