"""Moves one file to or from the registry, and goes on from where a broken connection left it."""

from __future__ import annotations

from pathlib import Path
from typing import IO

from ckpt._errors import Error
from ckpt._files import CHUNK_BYTES, chunks
from ckpt._hashing import TrailingHash
from ckpt._http import Api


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


def download(api: Api, route: str, size: int, target: IO[bytes], digest: TrailingHash) -> None:
    """Writes the file at `route`, which must not move, to the empty `target`. The caller must check `digest`."""
    buffer = memoryview(bytearray(min(size, CHUNK_BYTES)))

    def fetch_rest() -> None:
        offset = target.tell()
        with api.exchange("GET", route, {"Range": f"bytes={offset}-"} if offset else {}) as response:
            if offset and response.status != 206:
                raise Error("bad_reply", f"{api.url} ignored a Range", "let the proxy before it pass Range on")
            while target.tell() < size:
                count = api.read_into(response, buffer[: size - target.tell()])
                if not count:
                    raise Error("unreachable", f"the download of {route} was cut at byte {target.tell()}")
                target.write(buffer[:count])
                target.flush()
                digest.reach(target.tell())
                api.note_progress()

    api.retry(fetch_rest)
