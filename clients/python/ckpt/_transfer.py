"""Moves one file to or from the registry, and goes on from where a broken connection left it."""

from __future__ import annotations

import functools
from pathlib import Path

from ckpt._errors import Error
from ckpt._files import chunks
from ckpt._http import Api
from ckpt._landing import Landing


def upload(api: Api, run_name: str, source: Path, sha256: str) -> None:
    """Stores the bytes in the run's project, for a manifest to name. A refusal becomes an event of the run."""
    project, _, run = run_name.partition("/")
    route = f"/v1/uploads/{project}/{sha256}"
    size = source.stat().st_size
    furthest = 0

    def send_from(offset: int) -> None:
        headers = {"Content-Length": str(size - offset)}
        if offset:
            headers["Content-Range"] = f"bytes {offset}-{size - 1}/{size}"
        with api.exchange("PUT", f"{route}?run={run}", headers, chunks(source, offset)) as response:
            api.read(response)

    def send_rest() -> None:
        nonlocal furthest
        known = api.call_once("GET", route)
        if known["state"] == "stored":
            return
        offset = known["offset"] if known["offset"] < size else 0
        if offset > furthest:
            furthest = offset
            api.note_progress()
        try:
            send_from(offset)
        except Error as error:
            if error.code != "digest_mismatch" or not offset:
                raise
            send_from(0)  # what the registry had kept of a cut upload was not the start of this file

    api.retry(send_rest)


def _receive(api: Api, route: str, target: Landing, etag: str | None) -> str:
    """Returns the SHA-256 of what arrived."""

    def fetch_rest() -> None:
        offset = target.count
        with api.exchange("GET", route, {"Range": f"bytes={offset}-"} if offset else {}) as response:
            if offset and response.status != 206:
                raise Error("bad_reply", f"{api.url} ignored a Range", "let the proxy before it pass Range on")
            if etag and response.getheader("ETag") != etag:
                raise Error("bad_reply", f"{route} changed while it was downloaded", "try again")
            while target.count < target.size:
                if not target.take(functools.partial(api.read_into, response)):
                    raise Error("unreachable", f"the download of {route} was cut at byte {target.count}")
                api.note_progress()

    return target.fill(lambda: api.retry(fetch_rest))


def download_made(api: Api, route: str, etag: str, target: Landing) -> None:
    """Fills `target` with a file that has no digest. The registry checks its bytes, and cuts it before a wrong one."""
    _receive(api, route, target, etag)


def download(api: Api, route: str, sha256: str, target: Landing) -> None:
    """Fills `target` with the file at `route`, which must not move. Raises unless it has that digest."""
    digest = _receive(api, route, target, None)
    if digest != sha256:
        message = f"{route} arrived with SHA-256 {digest}, not {sha256}"
        raise Error("digest_mismatch", message, "something between here and the registry changed it; try again")


def copy(source: Path, sha256: str, target: Landing) -> bool:
    """Fills `target` from a local file. False if that cannot be read, or does not have that digest."""

    def read_all() -> None:
        with source.open("rb") as file:
            while target.take(file.readinto):
                pass

    try:
        return target.fill(read_all) == sha256
    except OSError:
        return False
