"""Kills the server at every failpoint that an operation passes; then restarts it, checks, and retries.

A first run with every failpoint logging shows which points the operation passes, so a new one is covered unasked.
Hits are counted for the whole process, so neither server runs its jobs meanwhile. The victim's would add hits of
their own, as when they write a manifest, and the other server's would take over work that the victim was to die in.
"""

import contextlib
import functools
import re
from collections import Counter

import pytest
from hub.push_tools import Repo
from layouts.layout_tools import send
from registry.registry_tools import keep, listing, make_tar, read_tar, set_quota, used_bytes
from releases.release_tools import release
from slimming.slim_tools import together, weights
from torture_tools import CUT, FULL_LENGTH, QUICK_CLEANUP, assert_clean

from harness import random_bytes, sha256, unique_name, wait_until
from harness.hub import StandInHub
from harness.support import ROOT, scratch_dir

# Points that only a timer reaches, or that a server or one of its threads passes while it starts.
IN_BACKGROUND = ("generation.", "migrate.", "init.", "cluster.", "access.", "wakeups.", "webhook.", "tally.", "job.")
# Storing a file or a manifest takes the same steps in every operation.
OF_STORING = ("ingest.", "disk.", "s3.", "manifest.", "http.")


@functools.cache
def all_failpoints():
    sources = [path for folder in ("server", "storage") for path in (ROOT / folder).rglob("*.c")]
    return sorted({name for path in sources for name in re.findall(r'failpoint\("([^"]+)"', path.read_text())})


def contents(run):
    """{step: {path: bytes}} for the run's complete checkpoints, as a reader gets them."""
    return {item["step"]: read_tar(run.get(f"checkpoints/{item['id']}/tar").ok()) for item in run.items("checkpoints")}


class Operation:
    """One request on a new run that has step 1. It takes the run from `before` to `after`, or leaves it alone."""

    only_at_full_length = ()  # points at which the short form kills in other operations alone

    def __init__(self, server, hub):
        self.hub = hub
        self.run = server.run()
        self.old, self.new = random_bytes(2000), random_bytes(300_000)
        self.run.save(1, self.old, "a", attempt="a")
        self.before = {1: {"a": self.old}}
        self.after = {**self.before, 2: {"a": self.new}}
        self.prepare()

    def prepare(self):
        pass

    def state(self, server):
        return contents(self.run.via(server))


class Upload(Operation):
    def send(self, server):
        return self.run.via(server).upload(2, self.new, "a")


class Tar(Operation):
    def prepare(self):
        self.after[2] = {"a": self.new, "b": self.old}

    def send(self, server):
        return self.run.via(server).put("checkpoints/2/tar", make_tar(self.after[2]))


class Manifest(Operation):
    def prepare(self):
        self.run.put(f"/v1/uploads/{self.run.project}/{sha256(self.new)}", self.new).ok()

    def send(self, server):
        return self.run.via(server).put("checkpoints/2", json={"files": listing(self.after[2])})


class Commit(Operation):
    def prepare(self):
        self.run.save(2, self.new, "a", attempt="a", draft=True)

    def send(self, server):
        return self.run.via(server).post("checkpoints/2/commit", json={"attempt": "a", "files": 1, "tags": ["new"]})


class Append(Operation):
    def prepare(self):
        self.after = {1: {"a": self.old, "b": self.new}}

    def send(self, server):
        return self.run.via(server).upload(1, self.new, "b", append=True)


class LastRankAndPrune(Operation):
    def prepare(self):
        self.run.patch(json={"keep": {"last": 1}}).ok()
        self.run.save(2, self.old, "rank0", attempt="a", files=2)
        self.after = {2: {"rank0": self.old, "rank1": self.new}}

    def send(self, server):
        return self.run.via(server).upload(2, self.new, "rank1", attempt="a", files=2)


class Slim(Operation):
    only_at_full_length = OF_STORING

    def prepare(self):
        for step in (2, 3):
            self.before[step] = together(step, name=self.run.project)
            send(self.run, step, self.before[step], attempt="a").ok()
        values = f'{{\n "model": {{}},\n "optimizer": {{}},\n "step": 2,\n "name": "{self.run.project}"}}\n'
        self.after = {**self.before, 2: {"model.safetensors": weights(self.run, 2), "values.json": values.encode()}}

    def send(self, server):
        return self.run.via(server).post("checkpoints/2/slim")


class Unslim(Slim):
    def prepare(self):
        super().prepare()
        self.run.post("checkpoints/2/slim").ok()
        self.before, self.after = self.after, self.before

    def send(self, server):
        return self.run.via(server).post("checkpoints/2/unslim")


class Release(Operation):
    """Into another project. The tag moves with the version, or neither does."""

    only_at_full_length = OF_STORING

    def prepare(self):
        source, self.run = self.run, self.run.run()
        release(self.run, source.checkpoint(), tags=["prod"]).ok()
        self.source = source.save(2, self.new, "a")
        self.before, self.after = (self.before, 1), (self.after, 2)

    def send(self, server):
        return release(self.run.via(server), self.source, tags=["prod"])

    def state(self, server):
        return super().state(server), self.run.via(server).checkpoint("prod")["step"]


class LastCommitOfAPush(Operation):
    only_at_full_length = OF_STORING

    def prepare(self):
        self.run = self.run.run(self.run.project, "pushed")
        repo = Repo(self.run)
        repo.push(self.before[1])
        self.after[2] = {"a": self.new, "b": random_bytes(100)}
        repo.announce(self.after[2]).ok()
        repo.commit({"a": self.new}).ok()

    def send(self, server):
        return Repo(self.run.via(server)).commit({"b": self.after[2]["b"]}, summary="Upload (part 2)")


class Rename(Operation):
    only_at_full_length = OF_STORING

    def prepare(self):
        self.before, self.after = (self.before, ["run"]), (self.before, ["renamed"])

    def send(self, server):
        return self.run.via(server).post("rename", json={"to": "renamed"})

    def state(self, server):
        return super().state(server), [run["name"] for run in server.items("/v1/runs", project=self.run.project)]


class Collect(Operation):
    flags = QUICK_CLEANUP

    def prepare(self):
        self.run.save_files(2, {"own": self.new, "shared": self.old})
        self.run.delete("checkpoints/2").ok()
        self.after = self.before

    def send(self, server):
        return server.post("/v1/admin/gc", wait=1)


class Purge(Collect):
    flags = ()

    def send(self, server):
        return server.post("/v1/admin/purge", project=self.run.project, before="2999-01-01T00:00:00Z")


class UploadAtTheQuota(Upload):
    only_at_full_length = OF_STORING

    def prepare(self):
        pruning = self.run.run(self.run.project, "pruning")
        keep(pruning, last=1)
        for step in (1, 2):
            pruning.save(step, random_bytes(len(self.new)))
        set_quota(self.run, used_bytes(self.run))


class Fill(Operation):
    def prepare(self):
        self.repo = self.hub.add(f"{unique_name('org')}/model", {"model.bin": self.new})
        self.before = self.after = self.new

    def send(self, server):
        return server.get(self.repo.url("model.bin", self.repo.sha))

    def state(self, server):
        return self.send(server).ok(200)


def start_without_jobs(server, failpoints=None):
    return server.start({**(failpoints or {}), "job.before_run": "fail"})


def trace(victim, operation, must_pass):
    """Each failpoint that the operation passes, with the numbers of its first and last hit since the start."""
    gate = scratch_dir("trace") / "open"
    gate.touch()
    left_out = IN_BACKGROUND + (() if FULL_LENGTH else operation.only_at_full_length)
    points = [name for name in all_failpoints() if not name.startswith(left_out)]
    start_without_jobs(victim, dict.fromkeys(points, f"pause:{gate}"))

    def hits():
        return Counter(name for name in re.findall(r"failpoint fired: ([\w.]+)", victim.log) if name in points)

    before = hits()
    operation.send(victim).ok()
    # A fill goes on after its reader has the last byte.
    wait_until(lambda: must_pass in hits() - before, f"the operation to pass {must_pass}")
    after = hits()
    victim.stop()
    return {name: {before[name] + 1, after[name]} for name in after - before}


@pytest.mark.parametrize(
    ("kind", "must_pass"),
    [
        (Upload, "ingest.before_store"),
        (Tar, "tar.after_entry"),
        (Manifest, "write.before_commit"),
        (Commit, "save.after_complete"),
        (Append, "write.after_commit"),
        (LastRankAndPrune, "prune.after_trash"),
        (Slim, "slim.after_complete"),
        (Unslim, "write.before_commit"),
        (Release, "release.after_source"),
        (LastCommitOfAPush, "push.after_close"),
        (Rename, "write.before_commit"),
        (Collect, "gc.before_remove"),
        (Purge, "purge.after_rows"),
        (UploadAtTheQuota, "quota.after_plan"),
        (Fill, "mirror.fill_recorded"),
    ],
)
def test_a_kill_at_any_point_loses_nothing_and_the_retry_works(make_server, kind, must_pass):
    with StandInHub() as hub:
        flags = [*hub.flags, "--gc-interval", "0s", "--writer-lease", "1s", *getattr(kind, "flags", ())]
        # Were its lease to run out on a busy machine, the victim's GC would have more keys to remove in one run.
        steady = start_without_jobs(make_server(*flags, "--writer-lease", "10m", start=False))
        victim = make_server.node(steady, *flags, start=False)
        hits = trace(victim, kind(steady, hub), must_pass)

        interrupted = []
        for name, hit in [(name, hit) for name, numbers in hits.items() for hit in sorted(numbers)]:
            operation = kind(steady, hub)
            start_without_jobs(victim, {name: f"kill@{hit}"})
            with contextlib.suppress(*CUT):
                operation.send(victim)
            victim.wait_killed()
            if kind is not Upload:  # One operation shows that a retry outwaits the victim's claim on a manifest.
                steady.sql("UPDATE stale_manifests SET claimed_at = claimed_at - interval '3 s'")
            assert operation.state(steady) in (operation.before, operation.after), name
            operation.send(steady).ok()
            assert operation.state(steady) == operation.after, name
            interrupted.append(operation)

        steady.stop()
        for server in (steady, victim):
            server.flags += QUICK_CLEANUP
            server.start()
        for operation in interrupted:
            operation.send(victim).ok(200)
            assert operation.state(victim) == operation.after
        assert_clean([steady, victim])
        print(f"\n{kind.__name__}: {len(interrupted)} kills at {len(hits)} failpoints")
