"""One ckptd process, with the means to stop it, crash it and look behind it."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.client import Client
from harness.postgres import query
from harness.stores import DiskStore
from harness.support import BUILD, PATIENCE_S, clean_env, free_port, scratch_dir, sha256, spawn, wait_until

BINARY = BUILD / "ckptd-test"
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|: runtime error: ")
LISTENING = re.compile(r"listening on (https?)://\S+:(\d+)")


class Gate:
    """A failpoint action that holds the server at that point until `open`: failpoints={"name": gate}."""

    def __init__(self, hit=None):
        self._path = scratch_dir("gate") / "open"
        self._suffix = f"@{hit}" if hit else ""

    def __str__(self):
        return f"pause:{self._path}{self._suffix}"

    def wait(self):
        wait_until(self._path.with_name("open.reached").exists, "the server to reach the failpoint")

    def open(self):
        self._path.touch()


class Server(Client):
    """Also a client for itself. `flags`, `env`, `database` and `store` may be changed between starts."""

    def __init__(self, flags, env, database, store):
        super().__init__(None)
        self.folder = scratch_dir("server")
        self.data = self.folder / "data"
        self.flags = list(flags)
        self.env = dict(env or {})
        self.database = database  # a URL; None for the embedded cluster
        self.store = store or DiskStore(self.data / "blobs")
        self.wrapper = []  # a command that ckptd is run by, in the same process
        self.nodes = [self]
        self.port = free_port()
        self.process = None
        self._failpoints = {}
        self._log_path = self.folder / "log"
        self._log_path.touch()
        self._checked_bytes = 0
        self._started_at_byte = 0

    def environment(self, failpoints=None, **extra):
        """The variables that point ckptd at this registry."""
        armed = ",".join(f"{name}={action}" for name, action in (failpoints or {}).items())
        own = {"CKPTD_DATA": self.data, "CKPTD_DATABASE": self.database, "CKPTD_FAILPOINTS": armed or None}
        return clean_env(**{**own, **self.store.env, **self.env, **extra})

    # Life cycle

    def _launch(self, failpoints):
        assert not self.running, "the server is running already"
        self._failpoints = failpoints or {}
        self._started_at_byte = self._log_path.stat().st_size
        listen = [] if "--listen" in self.flags else ["--listen", f"127.0.0.1:{self.port}"]
        with self._log_path.open("ab") as log:
            self.process = spawn(
                [*self.wrapper, BINARY, "serve", *listen, *self.flags],
                env=self.environment(failpoints),
                cwd=self.folder,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        wait_until(lambda: not self.running or LISTENING.search(self._log_from(self._started_at_byte)), "the server")
        return LISTENING.search(self._log_from(self._started_at_byte))

    def start(self, failpoints=None):
        """Starts on the same port each time. Failpoints last until the process ends."""
        listening = self._launch(failpoints)
        assert listening, f"the server did not start:\n{self.log}"
        self.port = int(listening[2])
        self.url = f"{listening[1]}://127.0.0.1:{self.port}"
        return self

    def refuses_to_start(self):
        """Asserts that starting fails in good order, and returns what the server printed."""
        assert not self._launch(None), "the server started"
        process, self.process = self.process, None
        assert process.returncode > 0, self.log
        return self._log_from(self._started_at_byte)

    @property
    def admin_token(self):
        """The registry's first token, if this is the server that made it."""
        return (self.data / "admin-token").read_text().strip()

    @property
    def admin(self):
        return self.with_token(self.admin_token)

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def stop(self):
        """Asks for an orderly shutdown, and fails the test unless the server ends cleanly."""
        if self.process is None:
            return
        for gate in self._failpoints.values():
            if isinstance(gate, Gate):
                gate.open()
        self.process.terminate()
        try:
            self.process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.kill()
            pytest.fail(f"the server did not stop:\n{self.log[-4000:]}")
        self.check()
        self.process = None

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None

    def restart(self, failpoints=None):
        self.stop()
        return self.start(failpoints)

    def wait_killed(self):
        """Waits for a `kill` failpoint to end the process."""
        self.process.wait(PATIENCE_S)
        assert self._killed_by_failpoint(), f"exit status {self.process.returncode}:\n{self.log[-4000:]}"
        self.process = None

    def _killed_by_failpoint(self):
        log = self._log_from(self._started_at_byte)
        killers = [name for name, action in self._failpoints.items() if str(action).startswith("kill")]
        return self.process.returncode == -signal.SIGKILL and any(f"failpoint fired: {name}" in log for name in killers)

    def check(self):
        """Fails the test if the server has ended uncleanly, or has logged a sanitizer report since the last check."""
        ended = self.process is not None and not self.running
        checked, self._checked_bytes = self._checked_bytes, self._log_path.stat().st_size
        news = self._log_from(checked)
        report = SANITIZER_REPORT.search(news)
        if ended and self.process.returncode != 0 and not self._killed_by_failpoint():
            status, self.process = self.process.returncode, None
            pytest.fail(f"the server ended with status {status}:\n{self.log[-12000:]}", pytrace=False)
        if report:
            pytest.fail(f"sanitizer report:\n{news[report.start() :][:12000]}", pytrace=False)

    def command(self, *arguments, check=True, failpoints=None, env=None):
        """Runs `ckptd ARGUMENTS` on this registry. Returns the finished process, whose output is text."""
        result = subprocess.run(
            [BINARY, *map(str, arguments)],
            env=self.environment(failpoints, **(env or {})),
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert not SANITIZER_REPORT.search(result.stderr), result.stderr
        assert not check or result.returncode == 0, f"ckptd {arguments}:\n{result.stdout}{result.stderr}"
        return result

    # Looking behind it

    def _log_from(self, offset):
        with self._log_path.open("rb") as log:
            log.seek(offset)
            return log.read().decode(errors="replace")

    @property
    def log(self):
        """All that it printed, over all its starts."""
        return self._log_from(0)

    def sql(self, statement, *parameters):
        """Rows as tuples; %s stands for each parameter."""
        assert self.database, "the embedded database is private to the server"
        return query(self.database, statement, *parameters)

    def resident_bytes(self, peak=True):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+) kB", status)[1]) * 1024

    def blob_keys(self):
        """The store's keys, less its marker and the manifests."""
        return [key for key in self.store.keys("") if "/" in key and not key.startswith("manifests/")]

    def blob_key(self, content):
        """The key that holds these bytes, or the bytes with this hex digest."""
        digest = content if isinstance(content, str) else sha256(content)
        [(key,)] = self.sql("SELECT key FROM blobs WHERE sha256 = decode(%s, 'hex')", digest)
        return key

    def corrupt_blob(self, content, offset=0):
        """Flips one stored bit."""
        key = self.blob_key(content)
        stored = bytearray(self.store.read(key))
        stored[offset] ^= 1
        self.store.write(key, bytes(stored))
        self.drop_caches()

    def remove_blob(self, content):
        self.store.remove(self.blob_key(content))
        self.drop_caches()

    def drop_caches(self):
        """Removes every server's local copies of S3 objects, so that the next read goes to the store."""
        for server in self.nodes:
            for folder, _, names in os.walk(server.data / "cache"):
                for name in names:
                    Path(folder, name).unlink(missing_ok=True)

    def dispose(self):
        try:
            self.stop()
            self.check()
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)
