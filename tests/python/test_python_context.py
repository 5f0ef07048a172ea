"""What a job tells the registry of how it was started."""

import json
import os
import platform
import pwd
import shlex
import socket
import subprocess
import sys
import threading
import types

import pytest
from cli.cli_support import Ckpt
from python_support import python

import ckpt
from ckpt import _context, _http, _secrets

LETTERS = "a1B2c3D4e5" * 4

MASKED = {
    "--token X --lr 1": "--token *** --lr 1",
    "--api-key=X --hub_token -X --wandbApiKey X": "--api-key=*** --hub_token *** --wandbApiKey ***",
    "a.password=X +db.pass='X Y' ++s3.secret_access_key=X=Y": "a.password=*** +db.pass=*** ++s3.secret_access_key=***",
    "HF_TOKEN=X HUB.TOKEN X -passwd X --authtoken X": "HF_TOKEN=*** HUB.TOKEN *** -passwd *** --authtoken ***",
    "--use_auth_token --password X": "--use_auth_token --password ***",
    "--db=postgres://me:X@h/db https://X@h/a@b": "--db=postgres://***@h/db https://***@h/a@b",
    "s3://me:X/Y@Z@bucket/a": "s3://***@bucket/a",
    "https://h/a?b=1&sig=X&access_token=X&c=2": "https://h/a?b=1&sig=***&access_token=***&c=2",
    """'{"api_key": "X \\" Y", "lr": 1}'""": """'{"api_key": ***, "lr": 1}'""",
    """'{"secrets": {"a": "X", "b": "Y"}}' 'db={pass: [X, Y]}'""": """'{"secrets": ***' 'db={pass: ***'""",
    "--api_keys X,Y --api-key-openai=X": "--api_keys *** --api-key-openai=***",
    "-H 'Authorization: Bearer X' --env=HF_TOKEN=X": "-H 'Authorization: ***' --env=HF_TOKEN=***",
    "--then 'upload.py --token X --fast'": "--then 'upload.py --token *** --fast'",
    f"hf_{LETTERS} --a=ckpt_{LETTERS} x,ghp_{LETTERS} sk-proj-{LETTERS} AKIA{'A1' * 8}": "*** --a=*** x,*** *** ***",
    f"eyJ{LETTERS}.{LETTERS}.{LETTERS} https://hooks.slack.com/services/T/B/X": "*** https://hooks.slack.com/***",
}
KEPT = [
    "--tokenizer gpt2 --tokenizer_name=gpt2 --max_tokens 512 --max-new-tokens=8 data.tokens_per_step=4",
    "--eos_token '</s>' --pad_token_id 0 --token_file a.txt --text_key body --monkey 1 --bypass 1 --author me",
    "secrets.yaml train token b",
    "http://127.0.0.1:8470/tinylm/baseline@best http://[::1]:8470/a@b git@h:a/b.git",
    "ckpt_step_10.pt hf_model_with_a_very_long_name_of_many_words mask-rcnn-resnet50-fpn-coco-2017",
]


@pytest.mark.parametrize("command", [*MASKED, *KEPT])
def test_secrets_are_masked_and_nothing_else(command):
    assert list(_secrets.masked(shlex.split(command))) == shlex.split(MASKED.get(command, command))


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    """This process is a new job that was started in this folder, outside any repository, and waits long for git."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setitem(sys.modules, "__main__", types.ModuleType("__main__"))
    monkeypatch.setattr(sys, "argv", ["train.py"])
    monkeypatch.setattr(_context, "PATIENCE_S", 60)
    yield folder
    _context._look_up_once.cache_clear()


@pytest.fixture
def start(new_run, run):
    """Starts and ends a job, and returns the context that the registry has of it."""

    def start(**options):
        _context._look_up_once.cache_clear()
        with new_run(**options) as job:
            job.start()
        return run.get().ok()["attempts"][-1]["context"]

    return start


def git(*arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit_a_script(folder):
    (folder / "train.py").write_text("pass")
    git("init", "-b", "trunk")
    git("add", ".")
    git("commit", "-m", "first")
    return git("rev-parse", "HEAD")


def test_a_job_says_how_it_was_started(start, folder, monkeypatch, name, server, tmp_path):
    commit = commit_a_script(folder)
    (folder / "untracked.log").touch()
    sys.argv += ["--name", "two words", "--token", "hunter2"]
    monkeypatch.setenv("SOME_VARIABLE", "hunter2")
    context = start()
    assert "hunter2" not in json.dumps(context)
    packages = context.pop("packages")
    assert (packages["python"], packages["pytest"]) == (platform.python_version(), pytest.__version__)
    assert "json" not in packages
    assert context == {
        "git": {"commit": commit, "branch": "trunk", "dirty": False},
        "command": f"{sys.executable} train.py --name 'two words' --token '***'",
        "host": socket.gethostname(),
        "user": pwd.getpwuid(os.getuid()).pw_name,
        "world_size": 1,
    }

    # The script's repository counts, wherever the job is started.
    (folder / "train.py").write_text("changed")
    git("checkout", "--detach")
    sys.modules["__main__"].__file__ = str(folder / "train.py")
    sys.modules["__main__"].__spec__ = types.SimpleNamespace(name="trainer.__main__")
    monkeypatch.chdir(tmp_path)
    context = start()
    assert context["git"] == {"commit": commit, "branch": None, "dirty": True}
    assert context["command"].startswith(f"{sys.executable} -m trainer --name")
    assert f"{commit[:12]}, with uncommitted changes\n" in Ckpt(server.url, tmp_path)("status", name).stdout
    assert [found["git"]["dirty"] for found in ckpt.Registry().contexts(name).values()] == [False, True]


def test_status_shows_the_context(environment, server, name, tmp_path):
    assert python(f"ckpt.Run({name!r}).resume()", environment).stderr == ""
    rows = [line.split(maxsplit=1) for line in Ckpt(server.url, tmp_path)("status", name).stdout.splitlines()]
    assert ["command", f"{sys.executable} -c"] in rows
    assert ["host", socket.gethostname()] in rows


def test_one_option_turns_it_off(start, name):
    assert start(context=False) is None
    assert ckpt.Registry().contexts(name) == {}


def test_a_job_starts_without_a_repository_or_git(start, folder, monkeypatch):
    assert "git" not in start()
    commit_a_script(folder)
    monkeypatch.setenv("PATH", str(folder))
    assert set(start()) == {"command", "host", "user", "world_size", "packages"}


def test_a_job_does_not_wait_for_a_slow_repository(start, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(_context, "PATIENCE_S", 0.01)
    monkeypatch.setattr(_context, "_git", lambda *_: released.wait() and None)
    try:
        context = start()
    finally:
        released.set()
    assert ("git" in context, context["host"]) == (False, socket.gethostname())


def test_a_git_status_that_is_cut_short_leaves_the_commit(start, folder, monkeypatch):
    commit, run_process = commit_a_script(folder), subprocess.run

    def slow_status(command, **options):
        if "status" in command:
            raise subprocess.TimeoutExpired(command, options["timeout"])
        return run_process(command, **options)

    monkeypatch.setattr(subprocess, "run", slow_status)
    assert start()["git"] == {"commit": commit, "branch": "trunk", "dirty": None}


def test_odd_and_endless_commands_fit(start, monkeypatch):
    sys.argv += [os.fsdecode(b"caf\xe9"), "\x1b[2J\n\0\ud800", "é", f"https://me:{'X' * 10**6}@h", *["😀"] * 10**5]
    for index in range(2000):
        module = types.ModuleType(f"package{index}")
        module.__file__, module.__version__ = "/code/package.py", "😀" * 10
        monkeypatch.setitem(sys.modules, module.__name__, module)
    words = shlex.split(start()["command"])
    assert words[2:7] == ["caf\\xe9", "\\x1b[2J\\n\\x00\\ud800", "é", "<1000013 characters>", "😀"]
    assert words[-1] == f"<{len(sys.argv) + 2 - len(words)} more words>"


def test_a_registry_that_knows_no_context_gets_none(start, monkeypatch):
    call = _http.Api.call

    def call_an_old_registry(api, method, path, body=None):
        """The real one refuses the field under another name, as an old one does under its own."""
        if isinstance(body, dict) and "context" in body:
            body = {**body, "context_": body["context"]}
        return call(api, method, path, body)

    monkeypatch.setattr(_http.Api, "call", call_an_old_registry)
    assert start() is None


def test_only_rank_0_looks_and_it_need_not_be_the_first_to_open(new_run, run, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "1000")
    for rank, world_size in ((999, None), (0, 1000)):
        monkeypatch.setenv("RANK", str(rank))
        new_run(attempt="job").start()
        [attempt] = run.get().ok()["attempts"]
        assert (attempt["context"] or {}).get("world_size") == world_size
    run.put("attempts/job", json={"context": {"host": "late"}}).ok()
    assert run.get().ok()["attempts"] == [attempt]
