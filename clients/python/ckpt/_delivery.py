"""Turns one entry of the spool into a checkpoint, or into one rank's part of it."""

from __future__ import annotations

from typing import Any

from ckpt._doubts import warn_of_doubts
from ckpt._errors import Error, explain
from ckpt._files import sha256
from ckpt._http import Api
from ckpt._spool import Entry, Spool
from ckpt._transfer import upload


def deliver(api: Api, run_name: str, spool: Spool, entry: Entry) -> Error | None:
    """Sends the entry and takes it off the spool.

    If the save itself is at fault, it is set aside and the reason is returned. Any other failure, such as a revoked
    token or a full quota, is raised, and the entry stays for another try.
    """
    what = f"step {entry.save.step} of {run_name} was not saved"
    try:
        checkpoint = _send(api, run_name, entry)
    except (Error, OSError) as cause:
        if isinstance(cause, FileNotFoundError) and not entry.folder.exists():
            return None  # another process sent it
        if not _is_hopeless(cause):
            raise explain(f"{what}, and waits in {entry.folder}", cause) from cause
        return explain(f"{what}, and was moved to {spool.set_aside(entry.folder)}", cause)
    spool.remove(entry.folder)
    warn_of_doubts(checkpoint, "was saved")
    return None


def _is_hopeless(cause: Exception) -> bool:
    if not isinstance(cause, Error):
        return isinstance(cause, FileNotFoundError)
    # The first is a proxy's opinion. The second is a fault on the way, since each try hashes the files afresh.
    if cause.code in ("bad_reply", "digest_mismatch"):
        return False
    return cause.code in ("conflict", "damaged_spool") or cause.status in (400, 413, 422)


def _send(api: Api, run_name: str, entry: Entry) -> Any:
    """Returns the checkpoint as JSON, which is still a draft unless this was the last rank."""
    save = entry.save
    route = f"/v1/runs/{run_name}/checkpoints/{save.step}"
    files = [_describe(entry, path) for path in entry.sizes]
    manifest = {"attempt": save.attempt, "files": files}
    if save.world_size == 1:
        query = "?replace=1" if save.replace else ""
        return _put_manifest(api, run_name, entry, route + query, {**manifest, **save.marks})
    if files:
        _put_manifest(api, run_name, entry, f"{route}?draft=1", manifest)
    part = {"attempt": save.attempt, "rank": save.rank, "world_size": save.world_size, "files": list(entry.sizes)}
    return api.call("POST", f"{route}/commit", {**part, **save.marks})


def _describe(entry: Entry, path: str) -> dict[str, Any]:
    size = entry.file(path).stat().st_size
    if size != entry.sizes[path]:
        raise Error("damaged_spool", f"{path} was written with {entry.sizes[path]} bytes, and now has {size}")
    return {"path": path, "size": size, "sha256": sha256(entry.file(path))}


def _put_manifest(api: Api, run_name: str, entry: Entry, route: str, manifest: dict[str, Any]) -> Any:
    """The manifest goes first, so that a refusal, or bytes that the project has, cost no upload."""
    paths = {file["sha256"]: file["path"] for file in manifest["files"]}
    for _ in range(2):
        try:
            return api.call("PUT", route, manifest)
        except Error as error:
            if error.code != "missing_blobs":
                raise
            missing = error.details["missing"]
        for digest in missing:
            upload(api, run_name.partition("/")[0], entry.file(paths[digest]), digest)
    return api.call("PUT", route, manifest)
