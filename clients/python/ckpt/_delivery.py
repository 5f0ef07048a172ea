"""Turns one entry of the spool into a checkpoint, or into one rank's part of it."""

from __future__ import annotations

import dataclasses
import threading
from typing import Any, Callable

from ckpt._doubts import warn_of_doubts
from ckpt._errors import Error, explain, logger
from ckpt._files import sha256
from ckpt._http import Api, is_passing
from ckpt._rows import batches, metrics_route, not_stored
from ckpt._spool import Entry, Spool
from ckpt._transfer import upload


def deliver(
    api: Api,
    run_name: str,
    spool: Spool,
    entry: Entry,
    rows_done: threading.Event | None = None,
    on_reply: Callable[[Any], None] | None = None,
    keep: bool = False,
) -> Error | None:
    """Sends the entry and takes it off the spool. With `keep`, its files stay for a resume to read.

    Completing a save sets off retention, which must know the scores that were logged before it. So the entry's rows go
    first. `rows_done` says that another thread is sending them, and is set when that has stored them or given up.

    If the save itself is at fault, it is set aside and the reason is returned. Any other failure, such as a revoked
    token or a full quota, is raised, and the entry stays for another try. A protected tag costs no save: the save is
    stored without it, and that is returned as the failure.
    """
    what = f"step {entry.save.step} of {run_name} was not saved"
    try:
        checkpoint, untagged = _send_without_protected_tags(api, run_name, entry, rows_done)
    except (Error, OSError) as cause:
        if isinstance(cause, FileNotFoundError) and not entry.folder.exists():
            return None  # another process sent it
        if not _is_hopeless(cause):
            raise explain(f"{what}, and waits in {entry.folder}", cause) from cause
        return explain(f"{what}, and was moved to {spool.set_aside(entry.folder)}", cause)
    if keep:
        spool.keep_delivered(entry)
    spool.remove(entry.folder)
    warn_of_doubts(checkpoint, "was saved")
    if on_reply:
        on_reply(checkpoint)
    return untagged


def _is_hopeless(cause: Exception) -> bool:
    if not isinstance(cause, Error):
        return isinstance(cause, FileNotFoundError)
    # The first is a proxy's opinion. The second is a fault on the way, since `_upload` has looked at the file again.
    # The third passes when the server is upgraded.
    if cause.code in ("bad_reply", "digest_mismatch", "unsupported"):
        return False
    if "protected_tag" in cause.details:  # it is on the checkpoint that this one would replace
        return True
    return cause.code in ("conflict", "damaged_spool") or cause.status in (400, 413, 422)


def _send_without_protected_tags(
    api: Api, run_name: str, entry: Entry, rows_done: threading.Event | None
) -> tuple[Any, Error | None]:
    """Kept in the spool, such a save would be refused for ever, and so would every restart that finds it there."""
    refusal: Error | None = None
    left_out = []
    while True:
        try:
            return _send(api, run_name, entry, rows_done), refusal
        except Error as error:
            tag, tags = error.details.get("protected_tag", ""), entry.save.marks.get("tags", ())
            if tag not in tags:
                raise
            left_out.append(tag)
            refusal = explain(
                f"step {entry.save.step} of {run_name} was saved, but not as {', '.join(left_out)}", error
            )
            marks = {**entry.save.marks, "tags": [other for other in tags if other != tag]}
            entry = dataclasses.replace(entry, save=dataclasses.replace(entry.save, marks=marks))


def _send(api: Api, run_name: str, entry: Entry, rows_done: threading.Event | None) -> Any:
    """Only rank 0 logs, and no checkpoint is whole without its part. So the other ranks have nothing to wait for."""
    try:
        files = [_describe(entry, path) for path in entry.sizes]
        if entry.save.kind == "crash":  # it prunes no regular checkpoint, and its job has little time
            return _save(api, run_name, entry, files)
        for file in files:
            if rows_done and not rows_done.is_set():
                _upload(api, run_name, entry, file["path"])
    finally:  # also if the save is at fault, since its rows leave the spool with it
        _send_rows(api, run_name, entry, rows_done)
    return _save(api, run_name, entry, files)


def _send_rows(api: Api, run_name: str, entry: Entry, rows_done: threading.Event | None) -> None:
    """Rows that are refused cost no save."""
    if rows_done:
        rows_done.wait()
    for batch in batches(entry.rows()):
        try:
            api.call("POST", metrics_route(run_name, entry.save.attempt), batch)
        except Error as error:
            if is_passing(error):
                raise
            if not rows_done:  # or else the other thread has said so
                logger.error("ckpt: %s", not_stored(batch, error))


def _save(api: Api, run_name: str, entry: Entry, files: list[dict[str, Any]]) -> Any:
    """Returns the checkpoint as JSON, which is still a draft unless this was the last rank."""
    save = entry.save
    route = f"/v1/runs/{run_name}/checkpoints/{save.step}"
    manifest: dict[str, Any] = {"attempt": save.attempt, "files": files} if save.attempt else {"files": files}
    if save.world_size == 1:
        query = "?replace=1" if save.replace else ""
        return _put_manifest(api, run_name, entry, route + query, {**manifest, **save.marks})
    if files:
        _put_manifest(api, run_name, entry, f"{route}?draft=1{'&kind=extra' if save.kind == 'extra' else ''}", manifest)
    part = {"attempt": save.attempt, "rank": save.rank, "world_size": save.world_size, "files": list(entry.sizes)}
    return api.call("POST", f"{route}/commit", {**part, **save.marks})


def _describe(entry: Entry, path: str) -> dict[str, Any]:
    size = entry.file(path).stat().st_size
    if size != entry.sizes[path]:
        raise Error("damaged_spool", f"{path} was written with {entry.sizes[path]} bytes, and now has {size}")
    if path not in entry.digests:
        entry.digests[path] = sha256(entry.file(path))
    return {"path": path, "size": size, "sha256": entry.digests[path]}


def _upload(api: Api, run_name: str, entry: Entry, path: str) -> None:
    try:
        upload(api, run_name, entry.file(path), entry.digests[path])
    except Error as error:
        if error.code == "digest_mismatch" and sha256(entry.file(path)) != entry.digests[path]:
            raise Error("damaged_spool", f"{path} has changed since it was written") from error
        raise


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
            _upload(api, run_name, entry, paths[digest])
    return api.call("PUT", route, manifest)
