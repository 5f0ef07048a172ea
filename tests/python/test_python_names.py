"""A job whose run is renamed or versioned, or whose tag is protected."""

import pytest
from python_support import python, refusal, spooled

import ckpt


def test_a_job_goes_on_through_a_rename(new_run, server, run):
    job = new_run()
    job.resume()
    job.save(1, [1])
    run.post("rename", json={"to": "better"}).ok()
    job.log(2, loss=0.5)
    job.save(2, [2])
    job.configure(notes="renamed")
    job.checkpoint(2).score(mmlu=0.25)
    job.close()
    renamed = server.run(run.project, "better")
    assert (renamed.steps(), renamed.checkpoint()["metrics"]) == ([1, 2], {"loss": 0.5, "mmlu": 0.25})
    assert [attempt["status"] for attempt in renamed.get().ok()["attempts"]] == ["finished"]


@pytest.mark.parametrize("tries_the_old_name", [True, False])
def test_a_restart_after_a_rename_finds_what_was_spooled(
    environment, name, new_run, server, run, proxy, tmp_path, tries_the_old_name
):
    proxy.turns_away = b"/checkpoints/1"
    code = """
for name in {names}:
    run = ckpt.Run(name)
    run.resume()
    run.save(1, name)
os._exit(0)
"""
    other = f"{run.project}/other"
    assert python(code.format(names=[name, other]), environment, CKPT_URL=proxy.url).returncode == 0
    run.post("rename", json={"to": "better"}).ok()
    proxy.turns_away = None

    if tries_the_old_name:
        error = refusal(new_run(url=proxy.url).resume)
        assert (error.code, f'ckpt.Run("{run.project}/better")' in error.hint) == ("run_renamed", True)
    with ckpt.Run(f"{run.project}/better", url=proxy.url) as job:
        assert job.resume(takeover=tries_the_old_name) == name
    assert [save.parents[1].name for save in spooled(tmp_path)] == ["other"]
    assert server.run(run.project, "other").steps() == []


def test_a_versioned_run_takes_no_job(new_run, run):
    run.patch(json={"versioned": True}).ok()
    assert refusal(new_run().resume).code == "run_versioned"


@pytest.fixture(scope="module")
def guarded(make_module_server):
    server = make_module_server("--auth", "on")
    return server.admin


@pytest.fixture
def as_writer(guarded, project):
    """The options of a Run that may write, but may not move `prod` or `v*`."""
    guarded.patch(f"/v1/projects/{project}", json={"protected_tags": ["prod", "v*"]}).ok()
    token = guarded.post("/v1/tokens", json={"name": project, "role": "write"}).ok(201)["token"]
    return {"url": guarded.url, "token": token}


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_protected_tag_costs_no_save(new_run, guarded, project, as_writer, monkeypatch, tmp_path, ranks):
    monkeypatch.setenv("WORLD_SIZE", str(ranks))
    for rank in range(ranks):
        monkeypatch.setenv("RANK", str(rank))
        with pytest.raises(ckpt.Error, match="was saved, but not as prod, v1") as raised:
            with new_run(attempt="a", **as_writer) as job:
                job.save(1, [rank], tags=["prod", "nightly", "v1"], per_rank=True)
        assert raised.value.code == "forbidden"
    assert guarded.run(project).checkpoint(1)["tags"] == ["nightly"]
    assert not spooled(tmp_path, "*")


def test_a_save_that_would_replace_a_protected_one_is_set_aside(new_run, guarded, project, as_writer, tmp_path):
    job = new_run(**as_writer)
    job.save(1, ["first"])
    job.flush()
    guarded.run(project).put("tags/prod", json={"ref": "1"}).ok()
    with pytest.raises(ckpt.Error, match="was not saved, and was moved to"), job:
        job.save(1, ["second"])
    assert [path.read_text() for path in spooled(tmp_path, "refused/files/*")] == ['["second"]']
    assert job.resume() == ["first"]
