"""A terse HTTP client. It opens a connection for each request, so threads may share one."""

import contextlib
import http.client
import json as jsonlib
import re
import subprocess
from dataclasses import dataclass
from urllib.parse import quote, urlencode, urlsplit

from harness.contract import CONTRACT
from harness.support import PATIENCE_S, clean_env, sha256, unique_name

_NO_JSON = object()


def _refuse_constant(name):
    raise AssertionError(f"the reply is not strict JSON: it holds {name}")


@dataclass(repr=False)
class Response:
    request: str
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def __repr__(self):
        return f"<{self.request}: {self.status} {self.body[:2000]!r}>"

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return jsonlib.loads(self.body, parse_constant=_refuse_constant)

    def ok(self, status=None):
        """Asserts success, or that very status. Returns the JSON if the reply is JSON, and its bytes otherwise."""
        assert self.status == status if status else 200 <= self.status < 300, self
        return self.json if self.body and self.headers.get_content_type() == "application/json" else self.body

    def fails(self, status, code=None):
        """Asserts a /v1 error, and returns its object: code, message, hint and any details."""
        assert self.status == status, self
        error = self.json["error"]
        assert code in (None, error["code"]), self
        assert error["message"], self
        return error


class Client:
    """Sends requests below one base URL. Paths go out exactly as given; keywords become the query string."""

    def __init__(self, url, headers=None):
        self.url = url
        self.headers = headers or {}

    @property
    def origin(self):
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}"

    def stat(self, name):
        """One of the server's own statistics."""
        return float(re.findall(rf"^{name} (\S+)$", self.get("/metrics").text, re.M)[0])

    def connect(self):
        """A bare connection, for a request that is cut short or sent piece by piece."""
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE_S)

    def target(self, path="", **query):
        """The request target. A path that starts with `/` is taken from the server's root."""
        base = urlsplit(self.url).path
        target = path if path.startswith("/") else f"{base}/{path}" if path else base
        pairs = {name: int(value) if isinstance(value, bool) else value for name, value in query.items()}
        text = urlencode({name: value for name, value in pairs.items() if value is not None}, True, quote_via=quote)
        return target + ("&" if "?" in target else "?") + text if text else target

    def request(self, method, path="", body=None, *, json=_NO_JSON, headers=None, **query):
        """`body` is bytes or text, or an iterable of bytes, which goes chunked unless Content-Length is given."""
        if json is not _NO_JSON:
            body = jsonlib.dumps(json)
        target = self.target(path, **query)
        with contextlib.closing(self.connect()) as connection:
            connection.connect()
            # A refusal may come, and the connection close, before the whole body is sent.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                data = body.encode() if isinstance(body, str) else body
                connection.request(method, target, data, {**self.headers, **(headers or {})})
            reply = connection.getresponse()
            response = Response(f"{method} {target}", reply.status, reply.headers, reply.read())
        CONTRACT.check(self, method, target, response)
        return response

    def get(self, path="", **options):
        return self.request("GET", path, **options)

    def head(self, path="", **options):
        return self.request("HEAD", path, **options)

    def put(self, path="", body=None, **options):
        return self.request("PUT", path, body, **options)

    def post(self, path="", body=None, **options):
        return self.request("POST", path, body, **options)

    def patch(self, path="", body=None, **options):
        return self.request("PATCH", path, body, **options)

    def delete(self, path="", **options):
        return self.request("DELETE", path, **options)

    def items(self, path="", **query):
        """Every item of a list, over all its pages."""
        page = self.get(path, **query).ok()
        items = page["items"]
        while page["next"]:
            page = self.get(path, cursor=page["next"], **query).ok()
            items += page["items"]
        return items

    def with_token(self, token):
        return Client(self.url, {**self.headers, "Authorization": f"Bearer {token}"})

    def run(self, project=None, name="run"):
        """A client for one run, by default in a project of its own."""
        return Run(self, project or unique_name("project"), name)


class Run(Client):
    """A client whose base URL is /v1/runs/{project}/{name}."""

    def __init__(self, client, project, name):
        super().__init__(f"{client.origin}/v1/runs/{project}/{name}", client.headers)
        self.project = project
        self.name = name

    def via(self, client):
        """The same run through another server, or with another token."""
        return Run(client, self.project, self.name)

    def upload(self, step, data, path="model.bin", *, metrics=None, **options):
        """Sends one file with its digest (`sha256=None` leaves that out), and returns the response."""
        if isinstance(data, bytes) and "sha256" not in options:
            options["sha256"] = sha256(data)
        options.update({f"m.{name}": value for name, value in (metrics or {}).items()})
        return self.put(f"checkpoints/{step}/files/{quote(path)}", data, **options)

    def save(self, step, data=None, path="model.bin", **options):
        """An upload that must succeed, by default of bytes unique to the call. Returns the checkpoint."""
        return self.upload(step, unique_name("weights").encode() if data is None else data, path, **options).ok()

    def save_files(self, step, files, attempt="a", **options):
        """Saves {path: bytes} as one checkpoint, a request for each file, and returns it with all its files."""
        saved = [
            self.save(step, data, path, attempt=attempt, files=len(files), **options) for path, data in files.items()
        ]
        return self.checkpoint(saved[-1]["id"])

    def save_folder(self, step, folder, **options):
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        return self.save_files(step, {str(path.relative_to(folder)): path.read_bytes() for path in paths}, **options)

    def checkpoint(self, ref="latest", **query):
        return self.get(f"checkpoints/{ref}", **query).ok()

    def download(self, ref="latest", path=None, **options):
        """The response for one file, or for the only one."""
        return self.get(f"checkpoints/{ref}/" + (f"files/{quote(path)}" if path else "file"), **options)

    def load(self, ref="latest", path=None):
        return self.download(ref, path).ok(200)

    def steps(self, **query):
        """The steps of the listed checkpoints, in rising order."""
        return sorted(item["step"] for item in self.items("checkpoints", **query))


def curl(*arguments, stdin=b"", check=True, cwd=None):
    """Runs the real curl, without the user's .curlrc. Returns the finished process, whose output is bytes."""
    command = ["curl", "-q", "-sS", *map(str, arguments)]
    result = subprocess.run(command, input=stdin, capture_output=True, env=clean_env(), cwd=cwd, check=False)
    assert not check or result.returncode == 0, f"{command}: {result.stderr!r} {result.stdout[:2000]!r}"
    return result
