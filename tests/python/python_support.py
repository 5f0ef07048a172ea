"""A network that fails on demand, and processes that use the package."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import ckpt
from harness import ROOT, clean_env, conda_env, free_port, wait_until
from harness.support import scratch_dir, spawn

PACKAGE = ROOT / "clients" / "python"
EXAMPLES = ROOT / "examples"
JOBS = Path(__file__).parent / "jobs"


def python(code, variables, **extra):
    """Runs `code`, with ckpt imported, in a process of its own."""
    env = clean_env(PYTHONPATH=PACKAGE, **{**variables, **extra})
    command = [sys.executable, "-c", f"import ckpt, os, signal\n{code}"]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def refusal(call, *arguments, **options):
    with pytest.raises(ckpt.Error) as raised:
        call(*arguments, **options)
    return raised.value


def code_under(page, heading):
    section = (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1]
    return re.search(r"^```python\n(.*?)^```", section, re.M | re.S)[1]


def spooled(tmp_path, pattern="*.save"):
    return sorted(tmp_path.glob(f"spool/*/*/*/{pattern}"))


def weights(run, step, file=None):
    return run.get(f"checkpoints/{step}/weights.safetensors", file=file).ok()


def tensor_bytes(safetensors):
    """Without the header, whose metadata names the checkpoint."""
    data = safetensors[8 + int.from_bytes(safetensors[:8], "little") :]
    assert len(data) > 1000
    return data


def curve(run, name):
    return run.get("metrics", name=name).ok()["series"][name]


def kill(jobs):
    for job in jobs:
        os.kill(job.pid, signal.SIGSTOP)  # so that none sees another die
    for job in jobs:
        os.kill(job.pid, signal.SIGKILL)
    for job in jobs:
        job.finish(-signal.SIGKILL)


class Proxy:
    """Stands before a server on loopback. `cut_*_at` break one connection that carries that many bytes.

    `turns_away` is bytes: a request whose path ends with them gets no answer.
    """

    def __init__(self, port):
        self.port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.down = False
        self.turns_away = None
        self.cut_upload_at = self.cut_download_at = self.flip_upload_at = self.flip_download_at = None
        self.uploaded = self.downloaded = self.turned_away = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=(self._listener.accept()[0],), daemon=True).start()

    def _relay(self, client):
        with contextlib.suppress(OSError), client:
            ending = self.turns_away
            if self.down or (ending and self._path(client).endswith(ending)):
                self.turned_away += 1
                return
            with socket.create_connection(("127.0.0.1", self.port)) as server:
                self._pump(client, server)

    @staticmethod
    def _path(client):
        target = client.recv(4096, socket.MSG_PEEK).partition(b" ")[2]
        return target.partition(b" ")[0].partition(b"?")[0]

    def _pump(self, client, server):
        up = down = 0
        while True:
            source = select.select([server, client], [], [])[0][0]
            data = bytearray(source.recv(1 << 16))
            if not data:
                return
            if source is client:
                up += len(data)
                self.uploaded += len(data)
                if self.flip_upload_at and up > self.flip_upload_at:
                    data[-1] ^= 1
                    self.flip_upload_at = None
                server.sendall(data)
            else:
                down += len(data)
                self.downloaded += len(data)
                if self.flip_download_at and down > self.flip_download_at:
                    data[-1] ^= 1
                    self.flip_download_at = None
                client.sendall(data)
            if self.cut_upload_at and up > self.cut_upload_at:
                self.cut_upload_at = None
                server.shutdown(socket.SHUT_WR)
                server.recv(1)  # the server has dealt with the cut before the client learns of it
                return
            if self.cut_download_at and down > self.cut_download_at:
                self.cut_download_at = None
                return


class TorchJobs:
    """Starts scripts in the torch environment. Importing torch takes seconds, so they are forks of one process.

    That process reads HF_ENDPOINT once, so the variable names the proxy `hub`, whose port a test may set.
    """

    def __init__(self):
        self._folder = scratch_dir("jobs")
        self._count = 0
        self._env = clean_env(PYTHONPATH=PACKAGE, OMP_NUM_THREADS=1, GLOO_SOCKET_IFNAME="lo", HF_HUB_OFFLINE=1)
        self._env.update(HF_HOME=str(self._folder / "hf"), PYTHONUNBUFFERED="1", CUDA_VISIBLE_DEVICES="")
        self.hub = Proxy(port=0)
        self._env["HF_ENDPOINT"] = self.hub.url
        command = [conda_env("torch") / "bin/python", JOBS / "forker.py"]
        self._process = spawn(command, env=self._env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def close(self):
        self._process.kill()
        self._process.communicate()
        self.hub.close()

    def ask(self, **request):
        print(json.dumps(request, default=str), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def start(self, *command, env, ranks=1):
        """A Job for each rank."""
        group = {"WORLD_SIZE": ranks, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
        jobs = []
        for rank in range(ranks):
            self._count += 1
            log = self._folder / f"{self._count}.log"
            log.touch()
            place = {**group, "RANK": rank, "LOCAL_RANK": rank} if ranks > 1 else {}
            jobs.append(Job(self, self.ask(start=command, env={**env, **place}, log=log), log))
        return jobs

    def run(self, *command, status=0, **options):
        """Runs all ranks to their end, and returns what they printed."""
        return "".join(job.finish(status) for job in self.start(*command, **options))


class Job:
    def __init__(self, jobs, pid, log):
        self._jobs = jobs
        self._log = log
        self.pid = pid

    @property
    def output(self):
        return self._log.read_text()

    def _status(self):
        return self._jobs.ask(status=self.pid)

    def wait_for(self, text):
        wait_until(lambda: text in self.output or self._status() is not None, text, timeout=150)
        assert text in self.output, self.output

    def finish(self, status=0):
        wait_until(lambda: self._status() is not None, "the job to end", timeout=150)
        assert self._status() == status, self.output
        return self.output
