"""A follower of /v1/events, which must miss no event and see none twice, whichever server it asks."""

import random
from collections import Counter

# An event's subject tells it from the others of its project and action. Most are about a checkpoint.
SUBJECTS = {
    "opened": lambda event: (event["run"], event["data"]["attempt"]),
    "renamed": lambda event: event["data"]["to"],
    "purged_run": lambda event: event["run"],
}


class Follower:
    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.client = cluster.run("torture", "follower")
        self.after = None
        self.numbers = []
        self.seen = Counter()

    def follow(self, wait_s=1):
        page = self.client.get("/v1/events", after=self.after, wait_s=wait_s, limit=self.random.choice([2, 100])).ok()
        self.after = page["next"]
        for event in page["items"]:
            assert event["seq"] > (self.numbers[-1] if self.numbers else 0), event
            self.numbers.append(event["seq"])
            subject = SUBJECTS.get(event["action"], lambda event: event["id"])(event)
            self.seen[event["project"], event["action"], subject] += 1
        self.cluster.count("events followed", len(page["items"]))
        return page["items"]

    def check(self):
        logged = [seq for (seq,) in self.cluster.servers[0].sql("SELECT id FROM events ORDER BY id")]
        while self.follow(wait_s=0):
            pass
        assert self.numbers[: len(logged)] == logged
        assert not {owed: self.seen[owed] for owed in self.cluster.owed_events if self.seen[owed] != 1}
        self.cluster.count("acknowledged changes whose event came once", len(self.cluster.owed_events))
