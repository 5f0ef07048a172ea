"""Hashing, listing and syncing local files."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Union

StrPath = Union[str, "os.PathLike[str]"]

CHUNK_BYTES = 1 << 20


def chunks(path: Path, offset: int = 0) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(offset)
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    for chunk in chunks(path):
        digest.update(chunk)
    return digest.hexdigest()


def list_files(folder: Path) -> list[str]:
    """Relative paths, hidden ones too. Links are followed, and a folder that cannot be read is an error."""
    paths = []
    for child in sorted(folder.iterdir()):
        paths += [f"{child.name}/{path}" for path in list_files(child)] if child.is_dir() else [child.name]
    return paths


def sync(path: Path) -> None:
    """Makes a file's bytes, or a folder's names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: Path, mode: int = 0o777) -> None:
    """Like `mkdir -p`, but durable."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode, exist_ok=True)
        sync(path.parent)
