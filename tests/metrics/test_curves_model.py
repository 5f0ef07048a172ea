"""Random histories of points, saves, scores and rewinds, checked against a plain model. The seeds are fixed."""

import math
import random

from harness import each_seed

NAMES = ["loss", "acc", "eval/x"]
ATTEMPTS = ["a", "b", "c"]
STEPS = 1500


def spelt(value):
    return value if math.isfinite(value) else {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(value)]


class Model:
    def __init__(self):
        self.attempts = []
        self.first_step = {}
        self.points = {}  # by (attempt, name, step)
        self.scores = {}  # {name: value} by (attempt, step), for each checkpoint
        self.ids = {}

    def open(self, attempt, steps):
        if attempt not in self.attempts:
            self.attempts.append(attempt)
        self.first_step[attempt] = min([self.first_step.get(attempt, math.inf), *steps])

    def of_attempt(self, attempt, name):
        values = {key[2]: value for key, value in self.points.items() if key[:2] == (attempt, name)}
        return values | {step: own[name] for (at, step), own in self.scores.items() if at == attempt and name in own}

    def curve(self, name):
        values = {}
        for attempt in self.attempts:
            own = self.of_attempt(attempt, name)
            if own or any(at == attempt for at, _ in self.scores):
                values = {step: value for step, value in values.items() if step < self.first_step[attempt]}
            values |= own
        return values

    def is_early(self, attempt, name, step):
        saved = {at for _, at in self.scores}
        so_far = self.attempts[: self.attempts.index(attempt) + 1]
        dense = step < 3 or any((other, name, step - 2) in self.points for other in so_far)
        taken = step - 1 in saved or {step - 2, step - 3} <= saved
        return (attempt, name, step - 1) in self.points and not dense and not taken

    def metrics(self, attempt, step):
        logged = {name: self.points[attempt, name, step] for name in NAMES if (attempt, name, step) in self.points}
        early = {name: self.points[attempt, name, step - 1] for name in NAMES if self.is_early(attempt, name, step)}
        return {name: spelt(value) for name, value in (early | logged | self.scores[attempt, step]).items()}


def as_series(values, low=0, high=math.inf):
    return [[step, spelt(values[step])] for step in sorted(values) if low <= step <= high]


def summary(name, values):
    finite = [value for value in values.values() if math.isfinite(value)]
    extremes = {"min": min(finite, default=None), "max": max(finite, default=None)}
    return {"name": name, "count": len(values), "last_step": max(values), "last": spelt(values[max(values)])} | extremes


def random_value(rng):
    return rng.choice([math.nan, math.inf, -math.inf]) if rng.random() < 0.003 else round(rng.gauss(0, 1), 3)


def log_something(rng, run, model, attempt):
    own = [step for at, _, step in model.points if at == attempt]
    start = max(own) + 1 if own and rng.random() < 0.5 else rng.randrange(ATTEMPTS.index(attempt) * 300, STEPS)
    stride = rng.choice([1, 1, 1, 7])
    steps = range(start, start + rng.choice([1, 1, 5, 31, 40, 300]) * stride, stride)
    if model.scores and rng.random() < 0.2:
        steps = [rng.choice(list(model.scores))[1]]
    names = rng.sample(NAMES, rng.randint(1, len(NAMES)))
    rows = [{"step": step} | {name: random_value(rng) for name in names} for step in steps]
    run.post("metrics", json=rows, attempt=attempt).ok()
    model.open(attempt, steps)
    model.points |= {(attempt, name, row["step"]): row[name] for row in rows for name in names}


def save_or_score(rng, run, model, attempt):
    scores = {name: rng.choice([-9.0, 9.0, round(rng.random(), 3)]) for name in rng.sample(NAMES, rng.randint(0, 2))}
    saved = [step for at, step in model.scores if at == attempt]
    step = rng.choice(saved) if saved and rng.random() < 0.6 else rng.randrange(ATTEMPTS.index(attempt) * 300, STEPS)
    if step in saved and scores and rng.random() < 0.5:
        run.post(f"checkpoints/{model.ids[attempt, step]}/metrics", json=scores).ok()
        model.scores[attempt, step] |= scores
    else:
        model.ids[attempt, step] = run.save(step, attempt=attempt, metrics=scores, replace=step in saved or None)["id"]
        model.scores[attempt, step] = scores
    model.open(attempt, [step] if scores else [])


def check_thinned(thinned, whole, points):
    kept = dict(thinned)
    assert len(thinned) <= points
    assert thinned == [point for point in whole if point[0] in kept]
    assert len(whole) > points or thinned == whole
    finite = [value for _, value in whole if not isinstance(value, str)]
    if finite:
        assert {min(finite), max(finite)} <= set(kept.values())
        assert (thinned[0], thinned[-1]) == (whole[0], whole[-1])
    assert (len(finite) < len(whole)) == any(isinstance(value, str) for value in kept.values())


@each_seed(4, slow=56)
def test_curves_match_the_model(run, seed):
    rng = random.Random(seed)
    model = Model()
    for turn in range(60):
        alive = ATTEMPTS[: 1 + turn // 20]
        attempt = alive[-1] if rng.random() < 0.8 else rng.choice(alive)
        (log_something if rng.random() < 0.7 else save_or_score)(rng, run, model, attempt)
        curves = {name: model.curve(name) for name in sorted(NAMES)}
        assert run.items("metrics") == [summary(name, values) for name, values in curves.items() if values]

        name, points, low = rng.choice(NAMES), rng.choice([5, 9, 50, 400]), rng.randrange(STEPS // 2)
        window = {"from": low, "to": low + rng.randrange(2 * STEPS)}
        thinned = run.get("metrics", name=name, points=points, **window).ok()["series"][name]
        check_thinned(thinned, as_series(curves[name], *window.values()), points)

    assert run.get("metrics", name=NAMES).ok()["series"] == {name: as_series(curves[name]) for name in NAMES}
    for attempt in model.attempts:
        series = run.get("metrics", name=NAMES, attempt=attempt).ok()["series"]
        assert series == {name: as_series(model.of_attempt(attempt, name)) for name in NAMES}
    for place, checkpoint_id in model.ids.items():
        assert run.checkpoint(checkpoint_id)["metrics"] == model.metrics(*place)
