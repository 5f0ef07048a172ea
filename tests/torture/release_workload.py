"""Releases into a project with a protected tag, while their sources are purged and their run is renamed."""

import itertools
import random
from dataclasses import dataclass

from registry.registry_tools import make_tar, read_tar, trash, used_bytes
from releases.release_tools import link, project_of, purge, release
from torture_tools import deal

from harness import wait_until

MOST_KEPT = 4


@dataclass
class Version:
    id: str
    files: dict
    source: dict


class Releaser:
    """The only writer of its two projects. No number is used twice, and a version stays until it is deleted."""

    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.names = (f"name{n}" for n in itertools.count())
        self.run = cluster.run("zoo", next(self.names))
        self.run.patch(project_of(self.run), json={"protected_tags": ["prod"]}).ok()
        order = {"name": "member", "role": "write", "projects": ["lab", "zoo"]}
        self.token = self.run.post("/v1/tokens", json=order).ok()["token"]
        self.former_name = None
        self.versions = {}  # by number
        self.newest = 0  # the highest number that was ever given out
        self.prod = None
        self.actions = deal(self.random, [self.release, self.release, self.rename, self.delete])
        self.release()

    @property
    def member(self):
        return self.cluster.run("zoo", self.run.name, self.token)

    def act(self):
        (self.delete if len(self.versions) > MOST_KEPT else next(self.actions))()
        self.cluster.count("operations")
        self.check()

    def release(self):
        lab = self.cluster.run("lab", f"train{self.newest}")
        files = {"own": self.random.randbytes(self.random.choice([100, 50_000])), "shared": b"in every version"}
        source = lab.put("checkpoints/1/tar", make_tar(files)).ok()
        release(self.member, source, tags=["prod"]).fails(403, "forbidden")
        if self.former_name:
            release(self.cluster.run("zoo", self.former_name), source).fails(409, "run_renamed")
        as_prod = not self.prod or self.random.random() < 0.5
        run, tags = (self.run, ["prod"]) if as_prod else (self.member, [])
        version = release(run, source, tags=tags, after=max(self.versions, default=0)).ok()
        self.newest += 1
        assert version["step"] == self.newest
        self.versions[self.newest] = Version(version["id"], files, link(source))
        self.prod = self.newest if as_prod else self.prod
        self.cluster.owe(self.run, "promoted", version["id"])
        self.cluster.count("versions released")

        assert lab.delete().status in (200, 404)
        self.purge(lab)
        lab.post("restore").fails(404)
        self.cluster.owe(lab, "purged_run", lab.name)
        self.check_bytes(self.newest)

    def rename(self):
        name = next(self.names)
        self.member.post("rename", json={"to": name}).fails(403, "forbidden")
        self.run.post("rename", json={"to": name}).ok()
        self.former_name, self.run = self.run.name, self.cluster.run("zoo", name)
        self.cluster.owe(self.run, "renamed", name)
        self.cluster.count("renames")

    def delete(self):
        """The newest more often than the others, since its number is the one that could be given out again."""
        self.member.delete(f"checkpoints/{self.prod}", force=1).fails(403, "forbidden")
        others = [number for number in self.versions if number != self.prod]
        if not others:
            return
        version = self.versions.pop(self.random.choice([others[-1], *others]))
        assert self.member.delete(f"checkpoints/{version.id}").status in (200, 404)
        self.cluster.owe(self.run, "deleted", version.id)
        self.purge(self.run)
        self.run.post(f"checkpoints/{version.id}/restore").fails(404)
        held = {data for kept in self.versions.values() for data in kept.files.values()}
        # A server that was killed in the source's upload holds its bytes until GC has cleared that server away.
        wait_until(lambda: used_bytes(self.run) == sum(map(len, held)), "the purged bytes to leave the quota")

    def purge(self, run):
        purge(run)
        assert not trash(run)
        self.cluster.count("purges")

    def check(self):
        assert [item["name"] for item in self.run.items("/v1/runs", project="zoo")] == [self.run.name]
        listed = {item["step"]: item["id"] for item in self.run.items("checkpoints")}
        assert listed == {number: version.id for number, version in self.versions.items()}
        by_old_name = self.cluster.run("zoo", self.former_name or self.run.name)
        assert [by_old_name.checkpoint(ref)["step"] for ref in ("main", "prod")] == [max(self.versions), self.prod]
        self.check_bytes(self.random.choice(list(self.versions)))

    def check_bytes(self, number):
        version = self.versions[number]
        assert self.run.checkpoint(number)["source"] == version.source
        assert read_tar(self.run.get(f"checkpoints/{number}/tar").ok()) == version.files
        self.cluster.count("versions read after their source was purged")
