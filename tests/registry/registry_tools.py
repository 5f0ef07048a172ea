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


def beat(run, attempt, status=None):
    return run.post(f"attempts/{attempt}/heartbeat", json={"status": status} if status else {}).ok(200)


def start_job(run, name, **body):
    """Opens an attempt and sends its first heartbeat. Returns the checkpoint to resume from, or None."""
    resume = open_attempt(run, name, **body)
    beat(run, name)
    return resume


def log(run, attempt, steps, **values):
    """Logs the same values, by default a loss of 1, at each step."""
    return run.post("metrics", json=[{"step": step, **(values or {"loss": 1})} for step in steps], attempt=attempt).ok()


def curve(run, name="loss", **query):
    return dict(run.get("metrics", name=name, **query).ok()["series"][name])


def activity(run):
    return run.get().ok()["activity"]


def restart_loads(run):
    return run.get("status").ok()["restart"]["resume"]


def events(run, action):
    """Oldest first."""
    return run.items("events", action=action)[::-1]


def set_quota(run, quota_bytes):
    run.patch(f"/v1/projects/{run.project}", json={"quota_bytes": quota_bytes}).ok()


def used_bytes(run):
    return run.get(f"/v1/projects/{run.project}").ok()["used_bytes"]


def trash(run, **query):
    """The trash of the run's whole project."""
    return run.items("/v1/trash", project=run.project, **query)


def stored_bytes(server):
    return sum(len(server.store.read(key)) for key in server.blob_keys())
