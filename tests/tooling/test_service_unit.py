"""The systemd unit and the files that go with it, checked without a running systemd."""

import pwd
import re
import shutil
import subprocess

import pytest

from harness.support import BUILD, PATIENCE_S, ROOT, clean_env, spawn, wait_until

pytestmark = pytest.mark.once

UNIT = (ROOT / "packaging/systemd/ckptd.service").read_text()
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")


def values(key):
    return re.findall(rf"^{key}=(.*)", UNIT, re.M)


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True, check=False)


def system_calls(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^\s+([@\w-]+)$", analyze("syscall-filter", name).stdout, re.M)
    return set().union(*map(system_calls, members))


def test_stopping_leaves_the_database_to_ckptd_and_waits_for_transfers():
    assert values("KillMode") == ["mixed"]
    flags = (ROOT / "docs/reference/configuration.md").read_text()
    drain_s = int(re.search(r"`--shutdown-timeout DURATION` \| `(\d+)s`", flags)[1])
    assert int(values("TimeoutStopSec")[0].removesuffix("min")) * 60 > drain_s + 80  # PostgreSQL may take that long


@pytest.mark.parametrize("path", ["packaging/systemd/ckptd.env", "docker/Dockerfile", "docker/compose.yaml"])
def test_every_variable_is_a_flag(path):
    usage = subprocess.run([BUILD / "ckptd", "serve", "--help"], capture_output=True, text=True, check=True).stdout
    names = set(re.findall(r"CKPTD_(\w+)", (ROOT / path).read_text())) - {"FOO_BAR"}
    assert names
    assert {name.lower().replace("_", "-") for name in names} <= set(re.findall(r"--([\w-]+)", usage))


@pytest.mark.skipif(BUILD != ROOT / "build", reason="it installs the plain build")
def test_installing_and_uninstalling_keep_the_settings(tmp_path):
    def make(target):
        command = ["make", "-C", ROOT, "--old-file=all", target, f"DESTDIR={tmp_path}", "PREFIX=/usr"]
        subprocess.run(command, env=clean_env(MAKEFLAGS=None), capture_output=True, check=True)

    make("install-service")
    assert (tmp_path / "usr/lib/systemd/system/ckptd.service").read_text() == UNIT
    settings = tmp_path / values("EnvironmentFile")[0].lstrip("/")
    assert settings.stat().st_mode & 0o777 == 0o600
    settings.write_text("CKPTD_AUTH='off'\n")
    make("install-service")
    make("uninstall")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [settings]
    assert settings.read_text() == "CKPTD_AUTH='off'\n"


@needs_systemd
def test_systemd_accepts_the_unit_and_rates_it_safe(tmp_path):
    unit = tmp_path / "ckptd.service"
    unit.write_text(UNIT.replace("ExecStart=ckptd", f"ExecStart={BUILD}/ckptd"))
    verified = analyze("verify", unit)
    assert verified.returncode == 0, verified.stderr
    assert "ckptd.service" not in verified.stderr
    rated = analyze("security", "--offline=true", "--threshold=20", unit)
    assert rated.returncode == 0, rated.stdout + rated.stderr


@needs_systemd
@pytest.mark.slow
def test_the_sandbox_allows_every_call_of_the_server_and_its_postgres(make_server, tmp_path):
    server = make_server(embedded=True, store="disk", start=False)
    server.data.mkdir()
    account = None
    if server.data.stat().st_uid == 0:
        account = pwd.getpwnam("nobody")
        shutil.chown(server.data, account.pw_uid, account.pw_gid)
    program = shutil.copy(BUILD / "ckptd", server.folder)
    log = tmp_path / "log"
    trace = server.data.with_name("trace")
    trace.touch()
    trace.chmod(0o666)
    with log.open("w") as output:
        # With -D the server, not strace, is the child.
        command = ["strace", "-D", "-f", "-s0", "-o", trace, program, "serve", "--listen", "127.0.0.1:0"]
        process = spawn(command, account=account, env=server.environment(), cwd="/", stdout=output, stderr=output)
    try:
        server.url = wait_until(lambda: re.search(r"listening on (\S+)\n", log.read_text()), "the server")[1]
        run = server.run()
        run.save(1, b"weights" * 500000)
        assert run.load() == b"weights" * 500000
    finally:
        process.terminate()
        assert process.wait(PATIENCE_S) == 0, log.read_text()

    calls = trace.read_text(errors="replace")
    made = set(re.findall(r"^\d+ +(\w+)\(", calls, re.M))
    assert {"shmget", "fsync", "accept4"} <= made
    allowed, *denied = values("SystemCallFilter")
    assert made - system_calls(allowed).difference(*(system_calls(group[1:]) for group in denied)) == set()
    assert set(re.findall(r" socket(?:pair)?\((\w+)", calls)) <= set(values("RestrictAddressFamilies")[0].split())
