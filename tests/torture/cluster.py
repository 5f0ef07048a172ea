"""The servers under torture, as a good client sees them: one registry that answers in the end."""

import random
import threading
import time
from collections import Counter

from torture_tools import CUT

from harness import Client, Run
from harness.support import PATIENCE_S


class Cluster:
    def __init__(self, servers):
        self.servers = servers
        self.counts = Counter()
        self.owed_events = set()
        self._lock = threading.Lock()
        for server in servers:
            server.headers = servers[0].admin.headers

    def count(self, what, number=1):
        with self._lock:
            self.counts[what] += number

    def owe(self, run, action, subject):
        """A change was acknowledged, so the log must have its event. event_follower.py says what a subject is."""
        with self._lock:
            self.owed_events.add((run.project, action, subject))

    def run(self, project, name, token=None):
        """With the admin's token, unless another is given."""
        return PatientRun(self, self.servers[0].with_token(token) if token else self.servers[0], project, name)


class PatientRun(Run):
    """Sends each request to any server, again and again, until the answer is not a passing fault."""

    def __init__(self, cluster, *arguments):
        super().__init__(*arguments)
        self.cluster = cluster

    def request(self, method, path="", body=None, **options):
        deadline = time.monotonic() + 3 * PATIENCE_S
        while True:
            client = Client(random.choice(self.cluster.servers).url + self.target(), self.headers)
            try:
                outcome = client.request(method, path, body, **options)
                if outcome.status not in (503, 507):
                    return outcome
                self.cluster.count(f"answers of {outcome.status}")
            except CUT as error:
                outcome = error
                self.cluster.count("cut or refused connections")
            assert time.monotonic() < deadline, f"still failing: {outcome!r}"
            time.sleep(0.05)

    def save(self, *arguments, **options):
        saved = super().save(*arguments, **options)
        if saved["id"]:
            self.cluster.count("checkpoints acknowledged")
            self.cluster.owe(self, "saved", saved["id"])
        return saved
