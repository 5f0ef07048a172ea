"""The clients of 0.1.0, which send no heartbeat, work as before.

clients/0.1.0.zip is `git archive` of that release's clients/python/ckpt and examples/slurm_job.sh, and
clients/0.1.0-ckpt.zip of its common and clients/cli. Never change them.
"""

import json
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from harness import ROOT, SAMPLES, clean_env, free_port, wait_until
from harness.support import PATIENCE_S, spawn

RELEASE = Path(__file__).parent / "clients/0.1.0.zip"
PACKAGES = {"old": RELEASE / "clients/python", "new": ROOT / "clients/python"}


def python(release, code, url, name, spool, status=0):
    env = clean_env(PYTHONPATH=PACKAGES[release], CKPT_URL=url, CKPT_SPOOL=spool)
    start = f"import ckpt, os\nassert ckpt.__file__.startswith({str(PACKAGES[release])!r})\nrun = ckpt.Run({name!r})\n"
    result = subprocess.run([sys.executable, "-c", start + code], env=env, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result.stdout


def test_the_python_client_saves_restarts_and_rewinds(server, run, tmp_path):
    def attempt(code, status=0):
        return python("old", code, server.url, f"{run.project}/run", tmp_path, status)

    train = "\nfor step in {}: run.log(step, loss=step); run.save(step, [step])\nrun.flush()\n"
    attempt("assert run.resume() is None" + train.format((1, 2)) + "os.kill(os.getpid(), 9)", -signal.SIGKILL)
    assert attempt("print(run.resume())" + train.format((3, 4))) == "[2]\n"
    assert attempt("print(run.resume(3))" + train.format((5,))) == "[3]\n"
    assert (run.load(), run.checkpoint(4)["abandoned"], run.get().ok()["activity"]) == (b"[5]", True, None)
    assert [step for step, _ in run.get("metrics", name="loss").ok()["series"]["loss"]] == [1, 2, 3, 5]


@pytest.mark.parametrize(("writer", "reader"), [("old", "new"), ("new", "old")])
def test_releases_deliver_what_the_other_left_in_the_spool(make_server, project, tmp_path, writer, reader):
    port = free_port()
    job = (f"http://127.0.0.1:{port}", f"{project}/run", tmp_path)
    python(writer, "run.log(1, loss=1); run.save(1, [1]); os.kill(os.getpid(), 9)", *job, -signal.SIGKILL)
    make_server("--listen", f"127.0.0.1:{port}")
    assert python(reader, "print(run.resume())", *job) == "[1]\n"


def test_the_slurm_script_resumes(server, run, tmp_path):
    with zipfile.ZipFile(RELEASE) as release:
        script = release.extract("examples/slurm_job.sh", tmp_path)
    command = ["bash", script, f"{run.project}/run", "bash", "-c", 'seq $(($2 + 1)) $3 >>"$1/steps"', "train"]
    for job, said in ((1, ""), (2, "resumed from step 100\n")):
        env = clean_env(CKPT_URL=server.url, SLURM_JOB_ID=job, STEPS=100 * job, TMPDIR=tmp_path)
        assert subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout == said
    assert run.load().split() == [b"%d" % step for step in range(1, 201)]


def build_old_ckpt(folder):
    with zipfile.ZipFile(RELEASE.with_name("0.1.0-ckpt.zip")) as release:
        release.extractall(folder)
    libraries = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", "libcurl", "jansson", "libcrypto"], text=True
    )
    flags = [
        "-std=gnu11",
        "-O0",
        "-w",
        "-pthread",
        "-D_GNU_SOURCE",
        "-D_FILE_OFFSET_BITS=64",
        '-DCKPTD_VERSION="0.1.0"',
    ]
    command = ["cc", *flags, "-I.", "-o", "ckpt", *folder.rglob("*.c"), *libraries.split(), "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "ckpt"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.mark.once
def test_the_everyday_commands_work(make_server, tmp_path):
    program, server = build_old_ckpt(tmp_path / "sources"), make_server("--auth", "on")
    options = {"env": clean_env(CKPT_URL=server.url, CKPT_TOKEN=server.admin_token, HOME=tmp_path), "cwd": tmp_path}

    def ckpt(*arguments, status=0):
        result = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
        assert result.returncode == status, result
        return result.stdout

    run, trainer = server.admin.run("p", "r"), SAMPLES / "hf-trainer" / "checkpoint-5"
    ckpt("pull", "p/r", "nothing", status=3)
    for step in (1, 2, 3):
        ckpt("push", trainer, "p/r", "--step", step, "-m", f"val_loss={step}.25")
    ckpt("pull", "p/r@best", "best")
    assert contents(tmp_path / "best") == contents(trainer)
    best = run.checkpoint(1)["id"]
    assert json.loads(ckpt("show", "p/r@best", "--json"))["id"] == best
    for arguments, shown in {
        ("ls",): "p ",
        ("ls", "p"): "p/r",
        ("ls", "p/r"): best[:8],
        ("ls", "p/r@1"): "optimizer.pt",
        ("show", "p/r@1"): best,
        ("log", "p/r"): "saved",
        ("metrics", "p/r"): "val_loss",
        ("metrics", "p/r", "val_loss"): "3.25",
        ("tensors", "p/r"): "F32",
    }.items():
        assert shown in ckpt(*arguments), arguments

    ckpt("tag", "p/r@2", "paper")
    ckpt("score", "p/r@paper", "mmlu=0.5")
    ckpt("promote", "p/r@paper", "p/models")
    assert server.admin.run("p", "models").checkpoint()["metrics"]["mmlu"] == 0.5
    ckpt("rm", "p/r@1")
    assert run.steps() == [2, 3]
    ckpt("restore", f"p/r@{best}")
    for step in (4, 5):
        ckpt("push", trainer, "p/r", "--step", step)
    ckpt("keep", "p/r", "--last", "1")
    ckpt("prune", "p/r")
    assert run.steps() == [1, 2, 5]

    ckpt("import", SAMPLES / "hf-trainer", "p/imported", "--strict")
    saves = sorted(int(path.name.split("-")[1]) for path in (SAMPLES / "hf-trainer").glob("checkpoint-*"))
    assert server.admin.run("p", "imported").steps() == saves
    (tmp_path / "out").mkdir()
    watch = spawn([program, "watch", "out", "p/watched", "--settle", "0s", "--interval", "50ms"], **options)
    shutil.copytree(trainer, tmp_path / "new").rename(tmp_path / "out" / trainer.name)
    wait_until(lambda: server.admin.run("p", "watched").get("checkpoints/5").status == 200, "the save to be imported")
    watch.terminate()
    assert watch.wait(PATIENCE_S) == 0

    token = json.loads(ckpt("token", "create", "reader", "--role", "read", "--json"))
    reader = run.via(server.with_token(token["token"]))
    reader.get().ok()
    assert token["id"] in ckpt("token", "ls")
    ckpt("token", "revoke", token["id"])
    reader.get().fails(401)
