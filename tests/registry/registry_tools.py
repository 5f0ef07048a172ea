"""Helpers for the tests of saving and loading."""

import io
import tarfile

from harness import sha256


def make_tar(files, *extra):
    """A tar of {path: bytes}, followed by any bare TarInfo entries."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for path, data in files.items():
            info = tarfile.TarInfo(path)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
        for info in extra:
            tar.addfile(info)
    return out.getvalue()


def link(path, target, kind=tarfile.LNKTYPE):
    info = tarfile.TarInfo(path)
    info.type, info.linkname = kind, target
    return info


def read_tar(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def listing(files):
    """The `files` of a manifest."""
    return [{"path": path, "sha256": sha256(data)} for path, data in files.items()]


def paths(checkpoint):
    return [file["path"] for file in checkpoint["files"]]


def place(checkpoint):
    return checkpoint["attempt"], checkpoint["step"]


def open_attempt(run, name, **body):
    """Returns the checkpoint to resume from, or None. `from_` stands for the field `from`."""
    return run.put(f"attempts/{name}", json={key.rstrip("_"): value for key, value in body.items()}).ok(200)["resume"]


def keep(run, **policy):
    run.patch(json={"keep": policy}).ok()
