"""Saves on the local disk, from the moment they are written until the registry has them.

A run's folder holds a folder for each save, with `save.json` and `files/`, and with `rows.json` while the registry
lacks rows that were logged before the save. Its name tells its state:

    NAME.tmp   being written, while its file `lock` is locked; otherwise it is a dead writer's
    NAME.save  whole and synced. Any process may upload it, even several at once, but leaves it to a living owner
    NAME.sent  being removed
    refused    the last one that the registry would not take, kept for a person to look at

Beside them, `delivered/` has the files that a restart has just sent and may resume from, each named by its SHA-256.
They are checked when they are read, so any process may remove them at any time.

Later releases must read what this one leaves, so `save.json` only ever gains members. Earlier ones may share the
spool, and refuse a member of "save" that they do not know, so new ones go beside it.
"""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any, Callable

from ckpt._errors import logger
from ckpt._files import StrPath, list_files, make_folder, sync
from ckpt._locks import Locks
from ckpt._output import Output
from ckpt._rows import Row


@dataclasses.dataclass(frozen=True)
class Save:
    """What the registry is told about the files. With a `world_size` above 1 they are one rank's part."""

    attempt: str | None  # None joins the running one
    step: int
    marks: dict[str, Any]  # metrics, meta, tags and kind
    rank: int = 0
    world_size: int = 1
    replace: bool = False

    @property
    def kind(self) -> str:
        return str(self.marks.get("kind", "regular"))


@dataclasses.dataclass(frozen=True)
class Entry:
    folder: Path
    save: Save
    sizes: dict[str, int]
    owner: str | None  # the lock of the process that wrote it
    digests: dict[str, str]  # as the files were written; earlier releases left none, so delivery fills them in

    def file(self, path: str) -> Path:
        return self.folder / "files" / path

    def rows(self) -> list[Row]:
        """What was logged before the save, and may not have reached the registry."""
        try:
            rows: list[Row] = json.loads((self.folder / "rows.json").read_text())
        except FileNotFoundError:
            return []
        except ValueError as error:
            logger.error("ckpt: the rows logged before step %d are damaged in the spool: %s", self.save.step, error)
            return []
        return rows

    def forget_rows(self) -> None:
        """Sent again, they could overwrite a later value of the same point."""
        with contextlib.suppress(OSError):
            (self.folder / "rows.json").unlink()


class Spool:
    def __init__(self, root: StrPath | None, url: str, run_name: str) -> None:
        cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        top = Path(root or os.environ.get("CKPT_SPOOL") or f"{cache}/ckpt/spool").expanduser().absolute()
        # A save must never reach another registry than the one that it was meant for.
        self.folder = top / run_name / hashlib.sha256(url.encode()).hexdigest()[:12]
        self.locks = Locks(top / f".locks-{os.getuid()}", f"{url} {run_name}")
        self.run_name = run_name
        self._top = top
        self._url = url

    def neighbours(self) -> list[Spool]:
        """Those of the project's other run names that have saves waiting for the same registry."""
        project = self.run_name.partition("/")[0]
        names: set[str] = set()
        with contextlib.suppress(OSError):
            for save in (self._top / project).glob(f"*/{self.folder.name}/*.save"):
                names.add(f"{project}/{save.parents[1].name}")
        return [Spool(self._top, self._url, name) for name in sorted(names - {self.run_name})]

    def scratch(self) -> Path:
        """A place for downloads, on the disk that was chosen to have room for checkpoints."""
        make_folder(self.folder, 0o700)
        return self.folder

    @contextlib.contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder that goes when the block ends, or at a later `sweep` if the process dies."""
        folder = self.scratch() / f"{time.time_ns():020d}-{secrets.token_hex(4)}.tmp"
        folder.mkdir()
        try:
            with (folder / "lock").open("w") as lock:
                _try_lock(lock)
                (folder / "files").mkdir()
                yield folder / "files"
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def add(
        self, save: Save, owner: str | None, write: Callable[[Output], object], unsent_rows: Callable[[], list[Row]]
    ) -> Entry:
        """Has `write` fill a folder. The entry appears whole and durable, or not at all."""
        self.forget_delivered()
        with self.staging() as files:
            output = Output(files)
            write(output)
            sizes = {path: (files / path).stat().st_size for path in list_files(files)}
            staged = files.parent
            (staged / "save.json").write_text(
                json.dumps({"save": dataclasses.asdict(save), "sizes": sizes, "owner": owner, "sha256": output.digests})
            )
            if rows := unsent_rows():
                (staged / "rows.json").write_text(json.dumps(rows))
            for path in [*staged.rglob("*"), staged]:
                sync(path)
            folder = staged.rename(staged.with_suffix(".save"))
        sync(self.folder)
        return Entry(folder, save, sizes, owner, output.digests)

    def entries(self) -> list[Entry]:
        """Oldest first."""
        found = []
        for folder in sorted(self.folder.glob("*.save")):
            try:
                record = json.loads((folder / "save.json").read_text())
                save = Save(**record["save"])
                found.append(Entry(folder, save, record["sizes"], record.get("owner"), record.get("sha256", {})))
            except (FileNotFoundError, ValueError) as error:
                if folder.exists():  # or else another process has just sent it
                    logger.error("ckpt: a damaged save was moved to %s: %s", self.set_aside(folder), error)
        return found

    def remove(self, folder: Path) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(folder.rename(folder.with_suffix(".sent")), ignore_errors=True)

    def delivered(self, sha256: str) -> Path:
        """Where a file with this digest is, if it was kept."""
        return self.folder / "delivered" / Path(sha256).name

    def keep_delivered(self, entry: Entry) -> None:
        """Where the file system has no hard links, nothing is kept."""
        for path, sha256 in entry.digests.items():
            with contextlib.suppress(OSError):
                self.delivered(sha256).parent.mkdir(exist_ok=True)
                os.link(entry.file(path), self.delivered(sha256))

    def forget_delivered(self, but: Collection[str] = ()) -> None:
        with contextlib.suppress(OSError):
            for path in (self.folder / "delivered").iterdir():
                if path.name not in but:
                    path.unlink(missing_ok=True)
            (self.folder / "delivered").rmdir()

    def set_aside(self, folder: Path) -> Path:
        refused = self.folder / "refused"
        if folder.exists():
            shutil.rmtree(refused, ignore_errors=True)
        try:
            folder.rename(refused)
        except OSError:  # another rank's took the place
            self.remove(folder)
        return refused

    def sweep(self) -> None:
        """Removes what dead processes were writing or removing."""
        for folder in self.folder.glob("*.sent"):
            shutil.rmtree(folder, ignore_errors=True)
        for files in self.folder.glob("*.tmp/files"):
            with contextlib.suppress(FileNotFoundError), (files.parent / "lock").open("r+") as lock:
                if _try_lock(lock):
                    shutil.rmtree(files.parent, ignore_errors=True)


def _try_lock(file: IO[str]) -> bool:
    """False also on a file system without locks, where nothing can then be told to be dead."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
