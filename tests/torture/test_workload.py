"""A random workload on two servers, held to a model, while everything under it fails."""

import errno
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import Cluster
from event_follower import Follower
from push_workload import Pusher
from release_workload import Releaser
from running_workload import RunningJob
from slim_workload import SlimmingJob
from slimming.slim_tools import apart, together
from torture_tools import KILLS, QUICK_CLEANUP, SEED, assert_clean, deal
from workload import Job, read_something

from harness import STORE_KIND, scripted_s3, wait_until
from harness.disk import move_to_disk, small_disk
from harness.stores import S3Store

# Short enough that GC is always at work, long enough that a restore sometimes comes in time.
FLAGS = ("--trash-ttl", "2s", "--draft-ttl", "3s", "--writer-lease", "2s", "--gc-interval", "300ms", "--auth", "on")


class Chaos:
    def __init__(self, cluster, postgres, s3, disk):
        self.cluster, self.postgres, self.s3, self.disk = cluster, postgres, s3, disk
        self.random = random.Random(SEED)
        self.kills = 0
        faults = [self.kill_server] * 10 + [self.kill_both, self.kill_postgres, self.fill_disk]
        self._faults = deal(self.random, faults + ([self.upset_s3, self.stall_s3, self.fail_s3] if s3 else []))

    def strike(self):
        fault = next(self._faults)
        fault()
        self.cluster.count(f"fault: {fault.__name__}")

    def _kill(self, servers):
        for server in servers:
            server.check()
            server.kill()
        for server in servers:
            server.start()
        self.kills += len(servers)

    def kill_server(self):
        self._kill([self.random.choice(self.cluster.servers)])

    def kill_both(self):
        self._kill(self.cluster.servers)

    def kill_postgres(self):
        self.postgres.stop(crash=True)
        self.postgres.start()
        self.kills += 1

    def fill_disk(self):
        space = os.statvfs(self.disk)
        with (self.disk / "filler").open("wb") as filler:
            size = space.f_bavail * space.f_frsize
            while size >= space.f_frsize:
                try:
                    os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, size)
                except OSError as error:
                    assert error.errno == errno.ENOSPC
                    size //= 2
            time.sleep(0.3)
        (self.disk / "filler").unlink()

    def upset_s3(self):
        faults = [scripted_s3.error(500), scripted_s3.error(503, "SlowDown"), scripted_s3.drop, scripted_s3.lose_reply]
        self.s3.script("any", *self.random.choices(faults, k=8))
        self.s3.script("get", scripted_s3.cut_reply)

    def stall_s3(self):
        """Requests that are held up still take effect, perhaps after their sender has died."""

        def stall(exchange):
            time.sleep(1)
            return exchange.perform()

        self.s3.script("any", *[stall] * 4)

    def fail_s3(self):
        with self.s3.always("any", scripted_s3.error(500)):
            time.sleep(0.5)


@pytest.fixture
def s3():
    if STORE_KIND == "disk":
        yield None
        return
    server = scripted_s3.ScriptedS3()
    yield server
    server.stop()


@pytest.fixture
def disk():
    with small_disk(256) as path:
        yield path


@pytest.mark.concurrent
def test_nothing_is_lost_torn_wrong_or_leaked(s3, disk, own_postgres, make_server):
    database = own_postgres.create_database()
    first = make_server(*FLAGS, database=database, store=S3Store(s3) if s3 else "disk", start=False)
    move_to_disk(first, disk, "spool", "cache" if s3 else "blobs")
    second = make_server.node(first.start(), *FLAGS, start=False)
    move_to_disk(second, disk, "spool", "cache")
    cluster = Cluster([first, second.start()])
    chaos = Chaos(cluster, own_postgres, s3, disk)
    jobs = [Job(cluster, f"run{n}", SEED * 100 + n, keep_last) for n, keep_last in enumerate([0, 1, 2, 2])]
    slimming = [SlimmingJob(cluster, shape.__name__, SEED, shape) for shape in (apart, together)]
    others = [kind(cluster, SEED) for kind in (RunningJob, Releaser, Pusher)]
    follower = Follower(cluster, SEED)
    done = threading.Event()

    def repeat(work):
        try:
            while not done.is_set():
                work()
        finally:
            done.set()

    def read():
        read_something(cluster, random.choice(jobs))
        others[-1].read()
        time.sleep(0.02)

    began = time.monotonic()
    works = [read, follower.follow, *(job.act for job in jobs + slimming + others)]
    with ThreadPoolExecutor(len(works)) as pool:
        workers = [pool.submit(repeat, work) for work in works]
        try:
            while chaos.kills < KILLS and not done.is_set():
                # Faults come as fast as the workload makes progress, so that each meets it somewhere new.
                goal = cluster.counts["operations"] + chaos.random.randint(1, 6)
                wait_until(lambda goal=goal: done.is_set() or cluster.counts["operations"] >= goal, "progress", 240)
                time.sleep(chaos.random.random() * 0.03)
                chaos.strike()
        finally:
            done.set()
        for worker in workers:
            worker.result()

    for server in cluster.servers:
        server.flags += QUICK_CLEANUP
        server.restart()
    assert_clean(cluster.servers)
    for job in jobs:
        job.check()
        for saved in job.model.complete:
            job.check_bytes(saved)
    for job in slimming:
        for step in job.ids:
            job.check(step)
    for job in others:
        job.check()
    follower.check()
    print(f"\n{STORE_KIND}, seed {SEED}: {chaos.kills} kills in {time.monotonic() - began:.0f} s")
    print("".join(f"{count:8}  {what}\n" for what, count in sorted(cluster.counts.items())))
