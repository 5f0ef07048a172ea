"""ckpt.Registry, and the token of `ckpt login`."""

import dataclasses
import json
import math
import subprocess
from datetime import datetime

import pytest
from cli.cli_support import Ckpt
from python_support import JOBS, PACKAGE, code_under, refusal

import ckpt
from ckpt import _http, _login, _registry
from harness import SAMPLES, clean_env, conda_env


@pytest.fixture
def registry():
    return ckpt.Registry()


@pytest.fixture
def sweep(server, project):
    for name, lr, val_loss in ("slow", 0.0001, 1.9), ("baseline", 0.01, 1.5), ("wild", 0.5, 7):
        run = server.run(project, name)
        run.patch(json={"config": {"lr": lr}, "notes": f"a {name} & short try"}).ok()
        run.post("metrics", json=[{"step": 1, "loss": 9}, {"step": 2, "loss": 8, "val_loss": val_loss}]).ok()
    server.run(project, "baseline").save(2)


def test_runs_are_searched_filtered_and_sorted(registry, sweep, server, project, monkeypatch):
    def names(**options):
        return [run.name.removeprefix(f"{project}/") for run in registry.runs(project, **options)]

    monkeypatch.setattr(_registry, "PAGE_ITEMS", 2)
    assert names() == ["wild", "baseline", "slow"]
    assert (names(sort="m.val_loss", limit=1), names(limit=0)) == (["baseline"], [])
    assert names(search="wild & short") == ["wild"]
    assert names(where="config.lr<1e+00", sort="name") == ["baseline", "slow", "wild"]
    [run] = registry.runs(project, where=["config.lr>0.001", "m.val_loss<2"], metrics="loss")
    assert (run.config, run.latest_step, run.checkpoints) == ({"lr": 0.01}, 2, 1)
    assert run.metrics == {"loss": {"last": 8, "min": 8, "max": 9}, "val_loss": {"last": 1.5, "min": 1.5, "max": 1.5}}
    assert run.created_at == datetime.strptime(
        server.run(project, "baseline").get().ok()["created_at"], "%Y-%m-%dT%H:%M:%S.%f%z"
    )
    assert refusal(registry.runs, project, where="lr").status == 400


def test_runs_and_curves_are_plain_lists(sweep, project):
    runs, curves = ckpt.Registry().runs(project, where="m.val_loss<2"), ckpt.Registry().curves(f"{project}/baseline")
    assert [run.name for run in runs] == [f"{project}/baseline", f"{project}/slow"]
    assert curves == [{"step": 1, "loss": 9}, {"step": 2, "loss": 8, "val_loss": 1.5}]


@pytest.mark.slow
def test_pandas_takes_the_lists_of_the_manual(sweep, project, environment):
    code = code_under("reference/python.md", "In a notebook").replace("tinylm", project)
    code += "print(table.val_loss.tolist(), curves.val_loss.tolist(), checkpoints.step.tolist())"
    env = clean_env(PYTHONPATH=PACKAGE, **environment)
    assert (
        subprocess.check_output([conda_env("mlflow") / "bin/python", "-c", code], env=env) == b"[1.5] [nan, 1.5] [2]\n"
    )


def test_curves_are_rows_of_floats(registry, run, name):
    rows = [{"step": step, "loss": 1 / step} for step in range(1, 101)]
    run.post(
        "metrics", json=[*rows, {"step": 0, "a+b &c": "NaN"}, {"step": 100, "a+b &c": "-Infinity"}], attempt="a"
    ).ok()
    assert registry.curves(name, "loss") == rows
    assert registry.curves(name, "loss", "absent", first_step=3, last_step=4, attempt="a") == rows[2:4]
    assert 2 <= len(registry.curves(name, "loss", points=10)) <= 10
    first, last = registry.curves(name, "a+b &c")
    assert (math.isnan(first["a+b &c"]), last) == (True, {"step": 100, "a+b &c": -math.inf})
    assert len(registry.curves(name)) == 101
    [found] = registry.runs(run.project, metrics="a+b &c")
    assert str(found.metrics["a+b &c"]) == "{'last': -inf, 'min': nan, 'max': nan}"
    assert refusal(registry.curves, f"{name}-absent").code == "no_run"


def test_reading_checkpoints_leaves_a_running_job_alone(registry, new_run, run, name, monkeypatch):
    job = new_run()
    job.start()
    job.save(1, [1], metrics={"val_loss": 1}, tags=["paper"], meta={"seed": 7})
    job.save(2, [2], metrics={"val_loss": math.inf})
    job.flush()
    before = run.get().ok()["attempts"], run.items("events")

    monkeypatch.setattr(_registry, "PAGE_ITEMS", 1)
    first, second = registry.checkpoints(name)
    assert (first.step, first.attempt, first.tags, first.meta["seed"]) == (1, job.attempt, ["paper"], 7)
    assert dataclasses.asdict(second)["metrics"] == {"val_loss": math.inf}
    assert registry.tags(name) == {"paper": 1}
    assert [registry.checkpoint(locator).load() for locator in (first.locator, f"{name}@paper", f"{name}@2")] == [
        [1],
        [1],
        [2],
    ]
    assert registry.checkpoint(name).id == run.checkpoint()["id"]
    assert registry.runs(run.project)[0].activity == "running"
    assert (run.get().ok()["attempts"], run.items("events")) == before

    assert refusal(registry.checkpoint, f"{name}@absent").code == "no_such_ref"
    for locator in (f"{name}@", "baseline", "../tokens"):
        with pytest.raises(ValueError, match="tinylm/baseline"):
            registry.checkpoint(locator)


@pytest.mark.once
@pytest.mark.timeout(400)
def test_weights_come_without_the_optimizer(torch_jobs, environment, run, name):
    path = SAMPLES / "single-file-prev" / "best.pt"
    run.save(1, path.read_bytes(), "best.pt")
    torch_jobs.run(JOBS / "weights.py", f"{name}@1", path, env=environment)


def test_a_login_gives_its_token_but_never_chooses_the_server(make_server, server, environment, monkeypatch, tmp_path):
    guarded = make_server("--auth", "on")
    token = (guarded.data / "admin-token").read_text()
    Ckpt(None, tmp_path)("login", guarded.url, stdin=token, XDG_CONFIG_HOME=environment["XDG_CONFIG_HOME"])

    with ckpt.Run("p/r", url=f"{guarded.url}/") as job:
        job.save(1, [1])
    assert [run.name for run in ckpt.Registry(guarded.url).runs()] == ["p/r"]
    assert refusal(ckpt.Registry(guarded.url, token="").runs).code == "unauthorized"
    assert refusal(ckpt.Registry(guarded.url.replace("127.0.0.1", "localhost")).runs).code == "unauthorized"
    assert repr(ckpt.Registry()) == f"<ckpt.Registry at {server.url}>"

    monkeypatch.setenv("CKPT_URL", guarded.url)
    monkeypatch.setenv("CKPT_TOKEN", "ckpt_wrong")
    assert refusal(ckpt.Registry().runs).code == "unauthorized"
    monkeypatch.delenv("CKPT_URL")
    assert repr(ckpt.Run("p/r")) == f"<ckpt.Run p/r at {_http.DEFAULT_URL}>"


@pytest.fixture
def login_file(monkeypatch, tmp_path):
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".config/ckpt").mkdir(parents=True)
    return tmp_path / ".config/ckpt/config.json"


def test_a_stored_token_is_for_one_scheme_host_port_and_path(login_file):
    login_file.write_text(json.dumps({"tokens": {"https://a.invalid/b": "secret"}}))
    assert _login.stored_token("HTTPS://A.invalid:443/b/") == "secret"
    for url in ("http://a.invalid/b", "https://a.invalid:80/b", "https://a.invalid", "https://a.invalid/B"):
        assert _login.stored_token(url) is None


@pytest.mark.parametrize("text", ["{", "[]", '{"tokens": 1}', '{"tokens": {"URL": 1}}', '{"tokens": {"URL": "a b"}}'])
def test_a_broken_login_file_stops_no_job(login_file, server, new_run, caplog, text):
    login_file.write_text(text.replace("URL", server.url))
    assert new_run(context=False).resume() is None
    assert "log in again" in caplog.text
