"""Fine-tunes that start from another run's checkpoint."""

import pytest
from layouts.layout_tools import INF, layers, st
from python_support import JOBS, code_under, refusal

from harness import SAMPLES


@pytest.fixture
def base(server):
    """A run of another project, with steps 10 and 20."""
    base = server.run(name="pretrain")
    for step in (10, 20):
        base.save(step, b"[%d]" % step, "state.json")
    return base


def test_init_counts_until_the_run_has_saved(new_run, run, base):
    init = f"{base.project}/pretrain@10"
    for _ in ("first attempt", "restart before any save"):
        with new_run() as job:
            checkpoint = job.start(init=init)
            assert (job.resumed, job.init, checkpoint.load("state.json")) == (None, checkpoint, [10])
    assert run.get().ok()["parent"] == f"{base.project}/pretrain@{checkpoint.id}"
    job.save(1, ["own"])
    job.close()

    base.delete().ok()
    assert job.resume(init=init) == ["own"]
    assert (job.resumed.step, job.init) == (1, None)


def test_an_init_that_is_missing_is_no_fresh_start(new_run, base):
    assert refusal(new_run().resume, init=f"{base.project}/pretrain@30").code == "no_such_ref"
    assert refusal(new_run().resume, init=f"{base.project}/typo@10").status == 404


def test_ranks_without_a_group_get_one_init_though_the_ref_moves(new_run, base, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in (1, 0):
        monkeypatch.setenv("RANK", str(rank))
        assert new_run(attempt="shared").start(init=f"{base.project}/pretrain@latest").step == 20
        base.save(30 - rank)


def test_a_doubt_about_the_init_is_shown(new_run, name, base, caplog):
    base.save(30, st(layers(INF)), "model.safetensors")
    new_run().start(init=f"{base.project}/pretrain@30")
    assert f"step 30 of {base.project}/pretrain is the start of {name}, but is in doubt (diverged)" in caplog.text


@pytest.mark.once
@pytest.mark.parametrize(("job", "ranks"), [("formats", 1), ("sharded", 2), ("manual", 1)])
def test_real_weights(torch_jobs, environment, project, tmp_path, job, ranks):
    (tmp_path / "block").write_text(code_under("reference/python.md", "Fine-tuning"))
    torch_jobs.run(JOBS / "tuned.py", project, job, tmp_path / "block", env=environment, ranks=ranks)


@pytest.mark.once
def test_the_trainer_says_which_weights_its_init_lacks(torch_jobs, environment, server, project):
    folder = SAMPLES / "hf-trainer" / "checkpoint-5"
    server.run(project, "base").save_folder(5, folder)
    for module in ("transformers.trainer", "transformers.models.gpt2.modeling_gpt2"):
        torch_jobs.ask(load=module)
    output = torch_jobs.run(JOBS / "tuned.py", project, "heads", folder, env=environment)
    warnings = [line for line in output.splitlines() if "`init`" in line]
    assert warnings == ["ckpt: `init` lacks these weights, which stay as they were: score.weight"]
