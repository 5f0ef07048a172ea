"""Hub pushes of several commits each, some of which stop halfway. A push is seen whole or not at all."""

import random
from urllib.parse import urlsplit

from hub.push_tools import Repo, pointer
from registry.registry_tools import keep, read_tar
from torture_tools import deal

PATHS = ("a.json", "b.txt", "c.dat", "d.dat")  # the last two go by LFS
KEPT = 2


class Pusher:
    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.run = cluster.run("hub", "pushed")
        self.repo = Repo(self.run)
        self.run.patch("/v1/projects/hub", json={}).ok()
        self.repo.create()
        keep(self.run, last=KEPT)
        self.ids = []  # of the versions
        self.files = {}
        self.offered = []  # every set of files that a reader may rightly see
        self.finishes = deal(self.random, [True, True, False])
        self.push(PATHS, finishes=True)

    def act(self):
        self.push(self.random.sample(PATHS, self.random.randint(2, 3)), next(self.finishes))
        for branch in self.repo.branches().keys() - {"main"}:
            assert self.run.delete(f"{self.repo.api}/branch/{branch}").status in (200, 404)
        self.cluster.count("operations")
        self.check()

    def push(self, paths, finishes):
        """A commit for each file, which is how clients cut a large push."""
        changes = {path: self.random.randbytes(1000) for path in paths}
        before = self.repo.sha()
        self.repo.announce(changes).ok()
        for part, path in enumerate(paths[:-1], 1):
            self.commit(path, changes[path], part)
            assert self.repo.sha() == before
        if not finishes:
            self.cluster.count("pushes left halfway")
            return
        self.files = self.files | changes
        self.offered.append(self.files)
        self.ids.append(self.commit(paths[-1], changes[paths[-1]], len(paths)))
        self.cluster.owe(self.run, "saved", self.ids[-1])
        self.cluster.count("pushes acknowledged")

    def commit(self, path, data, part):
        summary = "Upload" if part == 1 else f"Upload (part {part})"
        if not path.endswith(".dat"):
            return self.repo.commit({path: data}, summary=summary).ok()["commitOid"]
        while True:
            if actions := self.repo.lfs_actions(data):
                address = urlsplit(actions["upload"]["href"])
                self.run.put(f"{address.path}?{address.query}", data).ok()
            reply = self.repo.commit({}, summary=summary, lines=[pointer(path, data)])
            # Bytes that no commit has named yet may expire during an outage.
            if reply.status == 200 or self.repo.lfs_actions(data) is None:
                return reply.ok()["commitOid"]

    def check(self):
        listed = {item["step"]: item["id"] for item in self.run.items("checkpoints") if item["kind"] != "extra"}
        assert listed == dict(list(enumerate(self.ids, 1))[-KEPT:])
        assert (self.repo.sha(), self.repo.files()) == (self.ids[-1], self.files)

    def read(self):
        """From another thread, as a host that loads main."""
        reply = self.run.get("checkpoints/main/tar")
        if reply.status != 404:  # pruned this instant
            assert read_tar(reply.ok()) in self.offered
            self.cluster.count("reads of main beside the pushes")
