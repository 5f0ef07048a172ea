"""A job that sends heartbeats and opens exclusively, among looks, visitors, extras and second jobs."""

import itertools
import random

from registry.registry_tools import keep
from registry.running_model import WEIGHTS, Day
from torture_tools import deal

ACTS_PER_RUN = 40
COUNTED = {
    Day.start_second_job: "second jobs refused",
    Day.look: "looks",
    Day.visit: "visitors",
    Day.save_extra: "extras",
}


class RunningJob:
    """Whenever it looks, a restart would load its own newest sound save, and the curve is the one that it logged."""

    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.happenings = deal(self.random, [*WEIGHTS, Day.save, Day.save])
        self.acts = itertools.count(1)
        self.begin_run(0)

    def begin_run(self, number):
        run = self.cluster.run("running", f"day{number}")
        if self.random.random() < 0.5:
            keep(run, last=2)
        self.day = Day(run, self.random.random())
        self.day.save()

    def act(self):
        number, happening = next(self.acts), next(self.happenings)
        happening(self.day)
        for attempt in (self.day.job, *self.day.looks):
            self.cluster.owe(self.day.run, "opened", (self.day.run.name, attempt))
        self.cluster.count("operations")
        self.cluster.count(COUNTED.get(happening, "other acts of a job with heartbeats"))
        self.check()
        if number % ACTS_PER_RUN == 0:
            assert self.day.run.delete(force=1).status in (200, 404)
            self.begin_run(number)

    def check(self):
        self.day.check()
