"""Attempt names, and ranks that have only their launcher's variables to go by."""

import pytest
from python_support import python

import ckpt

SLURM = {"SLURM_JOB_ID": "4711", "SLURM_STEP_ID": "2", "SLURM_RESTART_COUNT": "1"}
TORCHRUN = {"TORCHELASTIC_RUN_ID": "abc", "TORCHELASTIC_RESTART_COUNT": "3"}
UNNAMED_TORCHRUN = {**TORCHRUN, "TORCHELASTIC_RUN_ID": "none"}


@pytest.fixture
def launch(monkeypatch):
    def set_variables(variables, rank=None):
        place = {} if rank is None else {"RANK": str(rank), "WORLD_SIZE": "2"}
        for name, value in {**variables, **place}.items():
            monkeypatch.setenv(name, value)

    return set_variables


@pytest.mark.parametrize(
    ("variables", "attempt"),
    [
        (SLURM, "4711.2.1"),
        ({"SLURM_JOB_ID": "4711"}, "4711.batch.0"),
        (TORCHRUN, "abc.3"),
        ({**SLURM, **TORCHRUN}, "4711.2.1.abc.3"),
        ({**SLURM, **UNNAMED_TORCHRUN}, "4711.2.1.3"),
        ({**SLURM, "CKPT_ATTEMPT": "my name"}, "my name"),
    ],
)
def test_all_ranks_take_one_attempt_from_the_launcher(new_run, run, launch, variables, attempt):
    for rank in range(2):
        launch(variables, rank)
        job = new_run()
        assert (job.resume(), job.attempt) == (None, attempt)
    assert [opened["name"] for opened in run.get().ok()["attempts"]] == [attempt]


def test_one_process_gets_a_new_name_though_its_variables_repeat(new_run, launch):
    launch({**SLURM, "SLURM_PROCID": "0", "SLURM_NTASKS": "8"})
    with new_run() as first:
        first.save(1, b"one")
    second = new_run()
    assert second.resume() == b"one"
    assert first.attempt != second.attempt
    assert second.attempt.startswith("4711.2.1-")


@pytest.mark.parametrize("rank", [0, 1])
def test_ranks_with_nothing_to_agree_by_are_told_what_to_do(new_run, run, launch, rank):
    launch(UNNAMED_TORCHRUN, rank)
    with pytest.raises(ckpt.Error, match="init_process_group"):
        new_run().resume()
    with new_run(alone=True) as job:
        assert job.resume() is None
        job.save(1, b"by itself")
    assert run.load() == b"by itself"


def test_an_old_name_is_refused_even_if_it_never_saved(new_run):
    with new_run(attempt="old") as job:
        assert job.resume() is None
    with new_run(attempt="new") as job:
        job.save(1, b"work")
    for attempt in ("old", "new"):
        with pytest.raises(ckpt.Error, match="attempt_reused"):
            new_run(attempt=attempt).resume()


def test_only_rank_0_writes_unless_each_has_a_part(environment, name, new_run, run):
    def srun(rank, restart, code):
        place = {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": 2, "SLURM_RESTART_COUNT": restart}
        result = python(f"run = ckpt.Run({name!r})\nrank = {rank}\n{code}", environment, **{**SLURM, **place})
        assert result.returncode == 0, result.stderr
        return result.stdout

    save = "run.log(1, rank=rank); run.save(1, [rank]); run.save(2, [rank], per_rank=True, metrics={'loss': 2})"
    srun(0, 0, save)
    assert run.steps() == [1]
    assert run.checkpoint(2, state="draft")["missing_ranks"] == [1]
    srun(1, 0, save)
    assert (run.load(1), run.checkpoint(1)["metrics"]) == (b"[0]", {"rank": 0})
    assert [srun(rank, 1, "print(run.resume())") for rank in range(2)] == ["[0]\n", "[1]\n"]

    job = new_run()
    with pytest.raises(ckpt.Error, match="wrong_world_size"):
        job.resume()
    assert job.resumed.load("rank1.json") == [1]
