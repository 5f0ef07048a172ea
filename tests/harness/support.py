"""Paths, the environment, child processes and polling."""

import atexit
import fcntl
import functools
import hashlib
import os
import random
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CKPTD_BUILD", "build")
SAMPLES = ROOT / "tests" / "samples" / "layouts"
STORE_KIND = os.environ.get("CKPTD_TEST_STORE", "disk")
POSTGRES_BIN = os.environ.get("CKPTD_TEST_POSTGRES_BIN")
PATIENCE_S = 60

_INHERITED = dict(os.environ)
_FOREIGN_PREFIXES = ("HF_", "HUGGING", "AWS_", "CKPT", "PG", "MINIO_", "GARAGE_")
_NO_CONDA = 3
# Below those that the kernel hands out, and above those that browsers refuse.
_PORTS = range(10240, 32768)
_PORT_BLOCK = 256
_MEMORY = Path("/dev/shm")
_MEMORY_NEEDED_BYTES = 8 << 30

# Without these, a program that is given no keys would read the user's, or ask the cloud that the tests run in.
NO_CLOUD = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL_STS": "http://127.0.0.1:1",
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_CONFIG_FILE": os.devnull,
}

# A child's death signal fires when the thread that started it ends, so one long-lived thread starts them all.
_spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="spawner")


def is_foreign(variable):
    """Whether an inherited variable could change what a test does, or point it at another machine."""
    return variable.startswith(_FOREIGN_PREFIXES) or variable.lower().endswith("_proxy")


def _check_stays_on_loopback(env):
    """Fails before a program is started that could ask a real service for keys."""
    assert "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI" not in env, "a relative URI leads to the real address"
    addresses = ["AWS_ENDPOINT_URL_STS"]
    if env.get("AWS_EC2_METADATA_DISABLED") != "true":
        addresses.append("AWS_EC2_METADATA_SERVICE_ENDPOINT")
    if "AWS_CONTAINER_CREDENTIALS_FULL_URI" in env:
        addresses.append("AWS_CONTAINER_CREDENTIALS_FULL_URI")
    for name in addresses:
        assert urlsplit(env.get(name, "")).hostname == "127.0.0.1", f"{name} must name a stand-in on 127.0.0.1"


def clean_env(**extra):
    """The environment for a child process, plus `extra`; a value of None removes a variable."""
    env = {name: value for name, value in os.environ.items() if not is_foreign(name)}
    env.update(NO_CLOUD, CKPTD_HUB_UPSTREAM="off", HF_HUB_DISABLE_UPDATE_CHECK="1")
    env.update({"CKPTD_POSTGRES_BIN": POSTGRES_BIN, **extra})
    env = {name: str(value) for name, value in env.items() if value is not None}
    _check_stays_on_loopback(env)
    return env


def spawn(command, *, account=None, death_signal="KILL", **options):
    """Starts a process that cannot outlive pytest, as `account` (a pwd entry) if one is given."""
    wrapper = ["setpriv", "--pdeathsig", death_signal]
    if account:
        wrapper += [f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"]
    options.setdefault("env", clean_env())
    options.setdefault("stdin", subprocess.DEVNULL)
    return _spawner.submit(subprocess.Popen, [*wrapper, *map(str, command)], **options).result()


@functools.cache
def _scratch_root(in_memory):
    roomy = in_memory and os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free >= _MEMORY_NEEDED_BYTES
    root = Path(tempfile.mkdtemp(prefix="ckptd-test-", dir=_MEMORY if roomy else None))
    root.chmod(0o755)
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


def scratch_dir(stem, in_memory=False):
    """A new folder with a short path that, unlike tmp_path, PostgreSQL's account can reach.

    `in_memory` is a wish, for the files of other programs. Those of ckptd belong on a real file system.
    """
    path = Path(tempfile.mkdtemp(prefix=f"{stem}-", dir=_scratch_root(in_memory)))
    path.chmod(0o755)
    return path


def wait_until(condition, what="", timeout=PATIENCE_S):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s in vain for {what or 'a condition'}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def in_parallel(work, items):
    """`work(item)` for all items at once, each on its own thread. Returns the results in order."""
    items = list(items)
    with ThreadPoolExecutor(max_workers=len(items)) as pool:
        return list(pool.map(work, items))


def _can_bind(holder, address):
    try:
        holder.bind(address)
    except OSError:
        return False
    return True


def _own_ports():
    """Ports that no other test process takes. A block is claimed by holding an abstract socket of its name."""
    for first in range(_PORTS.start, _PORTS.stop, _PORT_BLOCK):
        claim = socket.socket(socket.AF_UNIX)
        atexit.register(claim.close)
        if _can_bind(claim, f"\0ckptd-test-ports-{first}"):
            yield from range(first, first + _PORT_BLOCK)
        else:
            claim.close()


_ports, _ports_lock = _own_ports(), threading.Lock()


def free_port():
    """One that stays free until it is used, and while its server restarts, as the kernel's choice would not."""
    with _ports_lock:
        for port in _ports:
            with socket.socket() as probe:
                if _can_bind(probe, ("127.0.0.1", port)):
                    return port
    raise AssertionError(f"every port in {_PORTS} is taken")


def unique_name(stem):
    return f"{stem}-{secrets.token_hex(5)}"


def sha256(data):
    """The hex digest of bytes, or of the file at a Path."""
    if not isinstance(data, Path):
        return hashlib.sha256(data).hexdigest()
    digest = hashlib.sha256()
    with data.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def random_bytes(size, seed=None):
    """Without a seed, bytes that no other test has stored."""
    return random.Random(seed).randbytes(size)


def each_seed(usual, slow=0, everywhere=1):
    """Runs a random test with `usual` seeds, and `slow` more as slow tests. S3 and ASan repeat the first few."""
    marks = [()] * everywhere + [pytest.mark.once] * (usual - everywhere) + [pytest.mark.slow] * slow
    return pytest.mark.parametrize("seed", [pytest.param(seed, marks=mark) for seed, mark in enumerate(marks)])


def make_certificate(folder, name="IP:127.0.0.1"):
    folder.mkdir(exist_ok=True)
    cert, key = folder / "cert.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost"
    names = ["-addext", f"subjectAltName={name}"]
    subprocess.run([*command.split(), *names, "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key


@functools.cache
def _run_conda_env(name):
    script = ROOT / "scripts" / "conda-env"
    return subprocess.run([script, name], env=_INHERITED, capture_output=True, text=True, check=False)


def conda_env(name):
    """The prefix of the environment in tests/envs/NAME.txt. Without conda the test is skipped, but never in CI."""
    result = _run_conda_env(name)
    if result.returncode == _NO_CONDA and _INHERITED.get("CI") != "true":
        pytest.skip(f"the '{name}' environment needs micromamba, mamba or conda on PATH")
    if result.returncode != 0:
        pytest.fail(f"scripts/conda-env {name} failed:\n{result.stderr}")
    return Path(result.stdout.strip())


def npm_install(folder):
    """Installs what the lock file in `folder` names, unless that has been done since it last changed."""
    wanted, installed = folder / "package-lock.json", folder / "node_modules" / ".package-lock.json"
    with wanted.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if installed.exists() and installed.stat().st_mtime >= wanted.stat().st_mtime:
            return
        assert shutil.which("npm"), "npm is not installed; `make test` installs it"
        result = subprocess.run(["npm", "ci"], cwd=folder, env=_INHERITED, capture_output=True, text=True, check=False)
        assert result.returncode == 0, f"npm ci failed in {folder}:\n{result.stderr}"
