"""Training jobs and readers that carry on through faults, as good clients would, and check all they are told."""

import random
from concurrent.futures import ThreadPoolExecutor

from registry.registry_tools import listing, make_tar, read_tar
from run_model import DOUBTED, RunModel, Saved

from harness import sha256

# The same few files recur in every run, so that uploads, reuse and GC meet on the same blobs.
COMMON = [b"common %d" % n * 500 for n in range(3)]


def digests(files):
    return {path: sha256(data) for path, data in files.items()}


class Job:
    """The only writer of its run, so the model knows exactly what the run holds after each answer."""

    def __init__(self, cluster, name, seed, keep_last):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.run = cluster.run("torture", name)
        self.model = RunModel(keep_last)
        # Its saves keep one shape, so that none is shrunk.
        self.ranks = self.random.randint(1, 4)
        self.size = self.random.choice([20_000, 300_000, 1_200_000])
        self.step = 0
        self.highest_step = 0
        self.outlived = False
        self.offered = set()  # every (attempt, step, files) that a reader may rightly see
        self.run.patch(json={"keep": {"last": keep_last} if keep_last else {}}).ok()
        self.restart()

    def act(self):
        actions = {self.save: 10, self.restart: 2, self.save_late: 1, self.append: 2, self.tag: 1, self.score: 2}
        actions |= {self.delete: 1 + len(self.model.complete) // 2, self.restore: 1}
        action = self.random.choices(list(actions), list(actions.values()))[0] if self.model.latest else self.save
        action()
        self.cluster.count("operations")
        self.check()

    def check(self):
        listed = self.run.get("checkpoints", limit=1000).ok()["items"]
        expected = {(saved.id, saved.step, saved.abandoned) for saved in self.model.complete}
        assert {(item["id"], item["step"], item["abandoned"]) for item in listed} == expected
        for ref, saved in {"latest": self.model.latest, "best": self.model.best, "kept": self.model.tagged}.items():
            if saved:
                assert self.run.get(f"checkpoints/{ref}").ok()["id"] == saved.id, ref
        for saved in self.random.sample(self.model.complete, min(1, len(self.model.complete))):
            self.check_bytes(saved)

    def check_bytes(self, saved):
        assert read_tar(self.run.get(f"checkpoints/{saved.id}/tar").ok()) == saved.files

    def new_bytes(self):
        if self.random.random() < 0.3:
            return self.random.choice(COMMON)
        return self.random.randbytes(self.random.choice([100, 5000, self.size // 4]))

    def offer(self, attempt, step, files):
        self.offered.add((str(attempt), step, frozenset(digests(files).items())))

    def restart(self):
        rewind = self.model.latest and self.random.random() < 0.4
        resume = self.random.choice(self.model.current) if rewind else self.model.latest
        # Without `from`, an attempt that never saved while the one before went on would be a look, and give back.
        body = {"from": resume.id} if rewind or (resume and self.outlived) else {}
        self.outlived = False
        given = self.run.put(f"attempts/{self.model.attempt + 1}", json=body).ok()["resume"]
        assert (given and given["id"]) == (resume and resume.id)
        self.model.open_attempt(resume)
        self.step = resume.step if resume else 0

    def save(self):
        self.step += 10
        self.save_as(self.model.attempt, self.step)

    def save_late(self):
        """The superseded attempt is still running."""
        if self.model.attempt > 0:
            self.outlived = True
            self.save_as(self.model.attempt - 1, self.highest_step + 5)

    def save_as(self, attempt, step):
        self.highest_step = max(self.highest_step, step)
        files = {f"part{rank}": self.new_bytes() for rank in range(1, self.ranks)}
        files[DOUBTED if self.random.random() < 0.2 else "part0.onnx"] = self.random.randbytes(self.size)
        loss = self.random.randint(1, 50) / 10
        send = self.random.choice([self.send_counted, self.send_committed, self.send_tar, self.send_manifest])
        self.offer(attempt, step, files)
        query = {"attempt": attempt, "m.val_loss": loss}
        # A draft or its bytes may expire during an outage; the job then sends the whole checkpoint again.
        while not (reply := send(step, files, query)):
            self.cluster.count("saves sent again")
        self.cluster.count("checkpoints acknowledged")
        self.cluster.owe(self.run, "saved", reply["id"])
        self.model.add(Saved(reply["id"], attempt, step, files, loss, abandoned=attempt != self.model.attempt))

    def from_each_rank(self, files, work):
        with ThreadPoolExecutor(len(files)) as pool:
            replies = list(pool.map(work, range(len(files)), files, files.values()))
        return next((reply for reply in replies if reply and reply["id"]), None)

    def send_counted(self, step, files, query):
        def work(_, path, data):
            return self.run.upload(step, data, path, files=len(files), **query).ok()

        return self.from_each_rank(files, work)

    def send_committed(self, step, files, query):
        def work(rank, path, data):
            self.run.upload(step, data, path, draft=True, **query).ok()
            body = {"rank": rank, "world_size": len(files), "files": [path]}
            reply = self.run.post(f"checkpoints/{step}/commit", json=body, **query)
            return reply.fails(409, "missing_files") and None if reply.status == 409 else reply.ok()

        return self.from_each_rank(files, work)

    def send_tar(self, step, files, query):
        return self.run.put(f"checkpoints/{step}/tar", make_tar(files), **query).ok()

    def send_manifest(self, step, files, query):
        reply = self.run.put(f"checkpoints/{step}", json={"files": listing(files)}, **query)
        if reply.status != 409:
            return reply.ok()
        missing = reply.fails(409, "missing_blobs")["missing"]
        for data in (data for data in files.values() if sha256(data) in missing):
            self.run.put(f"/v1/uploads/torture/{sha256(data)}", data).ok()
        return None

    def append(self):
        saved = self.model.latest
        path, data = f"late{len(saved.files)}", self.new_bytes()
        saved.files = {**saved.files, path: data}
        self.offer(saved.attempt, saved.step, saved.files)
        options = {"append": True, "attempt": saved.attempt}
        saved.id = self.run.upload(saved.step, data, path, **options).ok()["id"]
        self.cluster.owe(self.run, "appended", saved.id)
        self.model.prune()

    def tag(self):
        saved = self.model.tagged = self.random.choice(self.model.complete)
        self.run.put("tags/kept", json={"ref": saved.id}).ok()

    def score(self):
        saved = self.random.choice(self.model.complete)
        saved.loss = self.random.randint(1, 50) / 10
        reply = self.run.post(f"checkpoints/{saved.id}/metrics", json={"val_loss": saved.loss})
        self.model.prune()
        # The score may get it pruned, and GC may take it before a retry arrives.
        assert reply.status == 200 or (reply.status == 404 and saved not in self.model.complete), reply

    def delete(self):
        saved = self.random.choice(self.model.complete)
        if saved is self.model.tagged or self.model.current == [saved]:
            return
        assert self.run.delete(f"checkpoints/{saved.id}").status in (200, 404)
        self.model.complete.remove(saved)
        self.model.deleted = [*self.model.deleted[-3:], saved]

    def restore(self):
        if not self.model.deleted:
            return
        saved = self.model.deleted.pop()
        reply = self.run.post(f"checkpoints/{saved.id}/restore")
        if reply.status == 404:  # the trash has expired
            return
        reply.ok()
        saved.restored = True
        self.model.complete.append(saved)
        self.check_bytes(saved)
        self.cluster.count("restores")


def read_something(cluster, job):
    """An eval host: whatever it is given must be something that the job sent, whole."""
    ref = random.choice(["latest", "best"])
    reply = job.run.get(f"checkpoints/{ref}")
    if reply.status == 404:  # nothing saved yet, or removed this instant
        return
    checkpoint = reply.ok()
    files = {file["path"]: file["sha256"] for file in checkpoint["files"]}
    assert (checkpoint["attempt"], checkpoint["step"], frozenset(files.items())) in job.offered, checkpoint
    for path, digest in files.items():
        reply = job.run.download(checkpoint["id"], path)
        if reply.status != 404:  # pruned and collected since
            assert sha256(reply.ok()) == digest
            cluster.count("files read beside the jobs")
