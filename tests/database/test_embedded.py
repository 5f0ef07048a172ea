"""The private PostgreSQL cluster that ckptd runs when it is given no database."""

import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import clean_env, wait_until
from harness.client import Client
from harness.server import BINARY, LISTENING
from harness.support import scratch_dir, spawn


def postmaster(server):
    return int((server.data / "postgres" / "postmaster.pid").read_text().split()[0])


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture(scope="module")
def _awkward(make_module_server):
    """In the worst place: below a folder that only its owner may enter, on a path too long for a socket."""
    server = make_module_server(embedded=True, store="disk", start=False, env={"LANG": "xx_XX.UTF-8", "PGPORT": "1"})
    server.data = server.folder / "private" / ("long, with spaces & 模型 " * 5).strip() / "data"
    server.data.parent.mkdir(parents=True)
    (server.folder / "private").chmod(0o700)
    server.start().run("kept").save(1, b"weights")
    return server


@pytest.fixture
def embedded(_awkward):
    return _awkward if _awkward.running else _awkward.start()


def assert_intact(server):
    assert server.run("kept").load("latest") == b"weights"


def test_the_cluster_is_private_and_unprivileged(embedded):
    status = Path(f"/proc/{postmaster(embedded)}/status").read_text()
    assert "Uid:\t0\t" not in status
    assert "CapEff:\t0000000000000000" in status
    assert (embedded.data / "postgres").stat().st_mode & 0o777 == 0o700
    listen_address = (embedded.data / "postgres" / "postmaster.pid").read_text().split("\n")[5]
    assert listen_address == ""


def test_stopping_the_server_stops_the_cluster_cleanly(embedded):
    pid = postmaster(embedded)
    embedded.stop()
    assert not is_running(pid)
    assert not (embedded.data / "postgres" / "postmaster.pid").exists()
    assert_intact(embedded.start())


def test_it_starts_again_straight_after_kill_9(embedded):
    old = postmaster(embedded)
    embedded.kill()
    assert_intact(embedded.start())
    assert not is_running(old)


def test_it_starts_again_when_the_cluster_was_killed_too_and_its_pid_is_taken(embedded):
    pid_file = embedded.data / "postgres" / "postmaster.pid"
    embedded.process.send_signal(signal.SIGSTOP)
    os.kill(postmaster(embedded), signal.SIGKILL)
    embedded.kill()

    owner = pwd.getpwuid(pid_file.stat().st_uid) if os.geteuid() == 0 else None
    with spawn(["sleep", "600"], account=owner) as stranger:
        try:
            pid_file.write_text(f"{stranger.pid}\n" + pid_file.read_text().split("\n", 1)[1])
            assert_intact(embedded.start())
        finally:
            stranger.kill()


def test_a_cluster_that_dies_is_started_again(embedded):
    old = postmaster(embedded)
    os.kill(old, signal.SIGKILL)
    wait_until(lambda: "starting it again" in embedded.log, "the death to be noticed")
    pid_file = embedded.data / "postgres" / "postmaster.pid"

    def is_back():
        try:
            return postmaster(embedded) != old and "ready" in pid_file.read_text()
        except (FileNotFoundError, IndexError):
            return False

    wait_until(is_back, "a new cluster")
    assert_intact(embedded)


def test_commands_use_the_running_cluster_or_start_their_own(embedded):
    pid = postmaster(embedded)
    embedded.command("token", "create", "--name", "beside", "--role", "read")
    assert postmaster(embedded) == pid

    embedded.stop()
    assert "beside" in embedded.command("token", "list").stdout
    assert not (embedded.data / "postgres" / "postmaster.pid").exists()


def test_a_cluster_of_another_major_version_names_the_package(embedded):
    embedded.stop()
    version_file = embedded.data / "postgres" / "PG_VERSION"
    version = version_file.read_text()
    version_file.write_text("99\n")
    try:
        assert "postgresql-99" in embedded.refuses_to_start()
    finally:
        version_file.write_text(version)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a folder's owner")
def test_a_folder_that_root_copied_is_handed_back(embedded):
    embedded.stop()
    subprocess.run(["chown", "-R", "0:0", embedded.data], check=True)
    (embedded.data / "postgres").chmod(0o755)
    assert_intact(embedded.start())


def test_no_init_makes_no_cluster(make_server):
    server = make_server("--no-init", embedded=True, store="disk", start=False)
    server.data.mkdir()
    assert "no registry" in server.refuses_to_start()
    assert not (server.data / "postgres").exists()


def test_missing_programs_are_named(make_server, tmp_path):
    server = make_server("--postgres-bin", str(tmp_path), embedded=True, store="disk", start=False)
    assert "apt-get install postgresql" in server.refuses_to_start()


def test_an_ordinary_user_recovers_from_a_crash_during_the_first_start():
    home = scratch_dir("home")
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
    if account:
        os.chown(home, account.pw_uid, account.pw_gid)
    command = [shutil.copy(BINARY, home), "serve", "--listen", "127.0.0.1:0"]

    crashing = clean_env(CKPTD_FAILPOINTS="cluster.before_rename=kill")
    assert spawn(command, account=account, cwd=home, env=crashing).wait() == -signal.SIGKILL
    assert not (home / "data" / "postgres").exists()

    with spawn(command, account=account, cwd=home, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = next(found[2] for line in process.stdout if (found := LISTENING.search(line)))
            Client(f"http://127.0.0.1:{port}").get("/readyz").ok()
        finally:
            process.terminate()
    assert process.returncode == 0
    assert sorted(path.name for path in (home / "data").glob("postgres*")) == ["postgres", "postgres.lock"]
