"""The Slurm script, and the code in the manual."""

import subprocess

import pytest
from python_support import EXAMPLES, JOBS, code_under

from harness import SAMPLES, clean_env, wait_until
from harness.support import spawn

pytestmark = pytest.mark.once


def test_the_slurm_script_goes_on_after_a_requeue(make_server, tmp_path):
    server = make_server("--auth", "on")
    token = server.admin_token
    train = ["bash", "-c", '[ "$3" != "$DIE_AT" ] || kill -9 $PPID $$; seq $(($2 + 1)) $3 >>"$1/steps"', "train"]

    def sbatch(restart, **extra):
        variables = {"CKPT_URL": server.url, "CKPT_TOKEN": token, "SLURM_JOB_ID": 4711, "STEPS": 250, **extra}
        env = clean_env(SLURM_RESTART_COUNT=restart, TMPDIR=tmp_path, **variables)
        command = [EXAMPLES / "slurm_job.sh", "tinylm/baseline", *train]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    run = server.with_token(token).run("tinylm", "baseline")
    assert sbatch(0, DIE_AT=200).returncode == -9
    refused = sbatch(1, CKPT_TOKEN=None)
    assert (refused.returncode, run.steps()) == (1, [100])
    assert "unauthorized" in refused.stderr
    finished = sbatch(2)
    assert (finished.returncode, finished.stdout) == (0, "resumed from step 100\n"), finished.stderr
    assert run.steps() == [100, 200, 250]
    assert [attempt["status"] for attempt in run.get().ok()["attempts"]] == [None, "finished"]
    assert run.load().split() == [b"%d" % step for step in range(1, 251)]


def test_the_slurm_script_waits_for_another_job_and_gives_way_to_a_living_one(make_server, project, tmp_path):
    server = make_server("--lost-after", "2s")
    run = server.run(project)
    train = ["bash", "-c", 'echo "$3" >"$1/steps"; [ "$3" != 200 ] || read -r', "train"]

    def sbatch(job):
        env = clean_env(CKPT_URL=server.url, SLURM_JOB_ID=job, STEPS=200, TMPDIR=tmp_path)
        command = [EXAMPLES / "slurm_job.sh", f"{project}/run", *train]
        return spawn(command, env=env, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    first = sbatch(1)
    wait_until(lambda: run.get("checkpoints/100").status == 200)
    second = sbatch(2)
    assert (second.communicate()[1].count("run_busy"), second.returncode) == (2, 1)
    first.kill()
    first.communicate()
    third = sbatch(3)
    third.communicate()  # its training fails, with nothing to read
    attempts = [(attempt["name"], attempt["status"]) for attempt in run.get().ok()["attempts"]]
    assert attempts == [("1.0", None), ("3.0", "failed")]


@pytest.mark.timeout(400)
def test_the_code_in_the_manual_saves_and_resumes(torch_jobs, make_server, environment, tmp_path):
    """Each block trains for four steps, and then for two more in a new attempt."""
    layouts = sorted(path.name for path in SAMPLES.iterdir())
    blocks = {layout: code_under("reference/migrating.md", layout) for layout in layouts}
    blocks["first"] = code_under("reference/python.md", "A training loop")
    assert len(blocks) == 7
    for title, code in blocks.items():
        (tmp_path / f"{title}.block").write_text(code.replace("tinylm/baseline", f"tinylm/{title}"))
    server = make_server()
    torch_jobs.ask(load="transformers.trainer")
    torch_jobs.run(JOBS / "manual.py", tmp_path, env={**environment, "CKPT_URL": server.url})
    for title in blocks:
        run = server.run("tinylm", title)
        assert run.checkpoint()["attempt"] == run.get().ok()["attempts"][1]["name"], title
