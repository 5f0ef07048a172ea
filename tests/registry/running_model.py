"""A random day of a run: a job trains, is killed and rewound, and visitors come and go.

The model knows only the job: which weights it has, and what it logged on its way to them.
"""

import itertools
import random

from layouts.layout_tools import NAN, layers, st
from registry.registry_tools import beat, curve, log, open_attempt, restart_loads, start_job


class Day:
    def __init__(self, run, seed):
        self.run = run
        self.chance = random.Random(seed)
        self.numbers = itertools.count(1)
        self.saves = {}  # by id: the ids that led to it, and the curve up to it
        self.line = []  # the ids of the sound saves that led to the job's weights
        self.points = {}
        self.side_points = {}
        self.looks = []  # those that have not ended
        self.restart()

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def weights(self, value=None):
        return st(layers(float(next(self.numbers)) if value is None else value))

    def begin(self, **body):
        self.job = self.name("job")
        resume = start_job(self.run, self.job, launch={"job": "4711", "restarts": [next(self.numbers)]}, **body)
        assert (resume and resume["id"]) == (self.line[-1] if self.line else None)
        self.step = resume["step"] if resume else 0
        self.points = dict(self.saves[resume["id"]][1]) if resume else {}
        self.side_points = {}  # whether the earlier ones show depends on the branch
        self.looks = []
        self.train()

    def restart(self):
        self.begin(exclusive=self.chance.random() < 0.5)

    def fail(self):
        beat(self.run, self.job, "failed")
        self.restart()

    def rewind(self):
        if stored := [item["id"] for item in self.run.items("checkpoints") if item["id"] in self.saves]:
            target = self.chance.choice(stored)
            self.line = list(self.saves[target][0])
            self.begin(from_=target, takeover=True)

    def train(self):
        steps, value = range(self.step + 1, self.step + self.chance.randint(2, 40)), next(self.numbers)
        assert not log(self.run, self.job, steps, loss=value).get("should_stop")
        assert not beat(self.run, self.job).get("should_stop")
        self.points |= dict.fromkeys(steps, value)
        self.step = steps[-1]

    def save(self):
        self.train()
        is_sound = not self.line or self.chance.random() < 0.85
        saved = self.run.save(self.step, self.weights(None if is_sound else NAN), "model.safetensors", attempt=self.job)
        assert not saved["visitor"] and not saved.get("should_stop")
        if is_sound:
            self.line.append(saved["id"])
            self.saves[saved["id"]] = list(self.line), dict(self.points)

    def visit(self):
        attempt = self.chance.choice(["average", self.name("visitor")])
        step = self.chance.randint(0, self.step + 50) * 1000 + next(self.numbers) if attempt == "average" else self.step
        if self.line:
            self.run.save(step, self.weights(), "model.safetensors", attempt=attempt, metrics={"loss": -1})

    def save_extra(self):
        attempt = self.chance.choice([self.job, None, "export"])
        if self.line:
            self.run.save(self.step, self.weights(), "model.safetensors", attempt=attempt, kind="extra")

    def evaluate(self):
        step, name = self.chance.randint(0, self.step), self.name("score")
        log(self.run, self.chance.choice([None, "eval", self.name("eval")]), [step], **{name: 0.5})
        self.side_points[name] = {step: 0.5}

    def start_second_job(self):
        self.run.put(f"attempts/{self.name('second')}", json={"exclusive": True}).fails(409, "run_busy")

    def look(self):
        self.looks.append(self.name("notebook"))
        resume = self.chance.choice([open_attempt, start_job])(self.run, self.looks[-1])
        assert (resume and resume["id"]) == (self.line[-1] if self.line else None)
        beat(self.run, self.job)

    def end_looks(self):
        self.chance.shuffle(self.looks)
        while self.looks:
            beat(self.run, self.looks.pop(), "finished")

    def check(self):
        resume = restart_loads(self.run)
        assert (resume and resume["id"]) == (self.line[-1] if self.line else None)
        assert curve(self.run) == self.points
        assert {name: curve(self.run, name) for name in self.side_points} == self.side_points
        status = self.run.get("status").ok()
        assert (status["activity"], status["job"]["attempt"]) == ("running", self.job)
        [summary] = [item for item in self.run.items("metrics") if item["name"] == "loss"]
        assert (summary["count"], summary["min"]) == (len(self.points), min(self.points.values()))
        if not self.looks:
            listed = {
                item["id"]: item["abandoned"] for item in self.run.items("checkpoints") if item["id"] in self.saves
            }
            assert listed == {saved: saved not in self.line for saved in listed}


WEIGHTS = {Day.save: 6, Day.train: 1, Day.restart: 2, Day.fail: 1, Day.rewind: 1, Day.visit: 2, Day.save_extra: 1}
WEIGHTS |= {Day.evaluate: 2, Day.start_second_job: 1, Day.look: 2, Day.end_looks: 2}
