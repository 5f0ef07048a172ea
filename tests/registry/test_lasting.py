"""After a write, retention judges only some checkpoints. It must keep just what judging all of them would."""

import random

from layouts.layout_tools import NAN, js, layers, st
from registry_tools import beat, keep, make_tar, open_attempt, place, start_job

from harness import each_seed

POLICIES = [
    {"last": 2, "best": 1, "every": [{"steps": 30}]},
    {"last": 1, "every": [{"steps": 20, "last": 2}, {"steps": 50}]},
    {"best": 3, "every": [{"steps": 40, "last": 1}], "off_schedule": True},
    {"last": 12, "best": 2},
    {"last": 1, "best": 1, "unscored": ["mmlu"]},
]


class History:
    """Draws things to do to a run, each as a function of the run."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lives = self.step = 0
        self.attempt = "default"

    def save(self, _kept):
        self.step += 10
        rng, step = self.rng, self.step
        query = rng.choice([{}] * 8 + [{"kind": "crash"}, {"kind": "extra"}, {"tag": "t"}, {"attempt": "visitor"}])
        metrics = rng.choice([{}, {"val_loss": rng.randrange(9)}, {"eval_loss": rng.randrange(9)}, {"loss": "nan"}])
        files = {"model.safetensors": st(layers(NAN if rng.random() < 0.08 else 1.0))}
        if rng.random() < 0.3:
            best = f"out/checkpoint-{rng.randrange(10, step + 1, 10)}"
            files["trainer_state.json"] = js(global_step=step, best_metric=1.0, best_model_checkpoint=best)
        query = {"attempt": self.attempt, "replace": True} | query | {f"m.{name}": metrics[name] for name in metrics}
        return lambda run: run.put(f"checkpoints/{step}/tar", make_tar(files), **query).ok()

    def restart(self, kept):
        self.lives += 1
        name = self.attempt = f"life{self.lives}"
        attempt, step = self.rng.choice(kept)
        self.step = step
        opens = self.rng.random() < 0.6

        def work(run):
            if opens:
                start_job(run, name, from_=run.checkpoint(step, attempt=attempt)["id"])
            else:
                for other in run.get().ok()["attempts"]:
                    beat(run, other["name"], "finished")

        return work

    def touch(self, kept):
        attempt, step = self.rng.choice(kept)
        tag, scores = self.rng.choice("tu"), {self.rng.choice(["mmlu", "val_loss"]): self.rng.randrange(9)}
        how = self.rng.choice(
            [
                lambda run, id_: run.post(f"checkpoints/{id_}/metrics", json=scores),
                lambda run, id_: run.post(f"checkpoints/{id_}/metrics", json=scores),
                lambda run, id_: run.put(f"tags/{tag}", json={"ref": id_}),
                lambda run, id_: run.delete(f"checkpoints/{id_}", force=True),
            ]
        )
        return lambda run: how(run, run.checkpoint(step, attempt=attempt)["id"]).ok()

    def settings(self, _kept):
        rules = [{"metric": "val_loss", "mode": "max"}, None]
        body = self.rng.choice([{"keep": self.rng.choice(POLICIES)}, {"allow_nan": self.rng.random() < 0.5}])
        body["best"] = self.rng.choice(rules)
        return lambda run: run.patch(json=body).ok()

    def draw(self, kept):
        kinds = [self.save] * 14 + ([self.touch] * 5 + [self.restart] * 2 + [self.settings] if kept else [])
        return self.rng.choice(kinds)(kept)


@each_seed(5, slow=55)
def test_it_keeps_what_judging_all_would(server, project, seed):
    run, twin = server.run(project, "run"), server.run(project, f"twin-of-{project}")
    history = History(seed)
    kept = []
    for each in (run, twin):
        keep(each, **POLICIES[seed % len(POLICIES)])
    for _ in range(70):
        work = history.draw(kept)
        server.sql("UPDATE runs SET judged_under = NULL WHERE name = %s", f"twin-of-{project}")
        work(run)
        work(twin)
        found, right = ([(*place(item), item["kind"]) for item in each.items("checkpoints")] for each in (run, twin))
        assert found == right
        kept = [(attempt, step) for attempt, step, kind in found if kind != "extra"]


def test_milestones_are_not_judged_again_until_something_changes(server, run):
    def to_judge():
        rows = "SELECT step FROM checkpoints WHERE state = 'complete' AND lasts = 0 AND project_id ="
        return [
            step for (step,) in server.sql(f"{rows} (SELECT id FROM projects WHERE name = %s) ORDER BY 1", run.project)
        ]

    keep(run, last=2, every=[{"steps": 10}])
    for step in (10, 20, 25, 30, 40, 41, 42):
        run.save(step, tag="paper" if step == 25 else None)
    assert (run.steps(), to_judge()) == ([10, 20, 25, 30, 40, 41, 42], [41, 42])
    run.delete("tags/paper").ok()
    open_attempt(run, "rewind", from_=30)
    assert to_judge() == [25, 40, 41, 42]
    run.save(43)
    assert run.steps() == [10, 20, 30, 43]
