"""The command line, the variables and the data folder."""

import re
import subprocess

import pytest

from harness import BUILD, ROOT, clean_env, wait_until
from harness.support import spawn


def ckptd(*arguments, cwd=None, **variables):
    command = [BUILD / "ckptd-test", *arguments]
    return subprocess.run(command, env=clean_env(**variables), cwd=cwd, capture_output=True, text=True, check=False)


def test_version():
    assert ckptd("--version").stdout == f"ckptd {(ROOT / 'VERSION').read_text()}"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Usage: ckptd COMMAND"),
        (["srve"], "ckptd serve"),
        (["token"], "ckptd token create"),
        (["token", "revoke"], "Usage: ckptd token revoke ID"),
        (["serve", "extra"], "takes 0 arguments"),
        (["serve", "--lisen", "x"], "Did you mean --listen?"),
        (["serve", "--data"], "--data needs a value"),
        (["serve", "--data", "--auth=on"], "--data needs a value"),
        (["serve", "--data="], "--data needs a value"),
        (["serve", "--auth", "maybe"], "auto|on|off"),
        (["serve", "--trash-ttl", "soon"], "a duration such as"),
        (["serve", "--max-connections", "0"], "at least 1"),
        (["serve", "--max-json-size", "2TiB"], "at most"),
        (["serve", "--listen", "127.0.0.1"], "HOST:PORT"),
        (["serve", "--listen", "127.0.0.1:65536"], "HOST:PORT"),
        (["serve", "--public-url", "https://example.com/ckpt"], "no path"),
    ],
)
def test_a_mistake_is_explained_and_touches_nothing(tmp_path, arguments, complaint):
    result = ckptd(*arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert complaint in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_bad_variable_is_named(tmp_path):
    assert "CKPTD_DRAFT_TTL takes a duration" in ckptd("serve", cwd=tmp_path, CKPTD_DRAFT_TTL="1 day").stderr


def test_a_flag_beats_its_variable(make_server):
    server = make_server(
        "--max-json-depth=8", env={"CKPTD_AUTH": "on", "CKPTD_MAX_JSON_DEPTH": "100", "CKPTD_TLS_KEY": ""}
    )
    assert server.get("/v1/whoami").ok()["auth"]
    server.post("/v1/session", b"[" * 9 + b"]" * 9).fails(400, "bad_json")


def test_a_secret_comes_from_a_file(server, tmp_path):
    (tmp_path / "url").write_text(server.database + "\n")
    assert ckptd("token", "list", cwd=tmp_path, CKPTD_DATABASE_FILE=tmp_path / "url").stdout.startswith("ID ")
    both = ckptd("token", "list", cwd=tmp_path, CKPTD_DATABASE_FILE=tmp_path / "url", CKPTD_DATABASE="x")
    assert "keep one" in both.stderr
    assert "CKPTD_DATABASE_FILE" in ckptd("token", "list", cwd=tmp_path, CKPTD_DATABASE_FILE=tmp_path / "no").stderr


def test_a_signal_ends_the_wait_for_the_database(tmp_path):
    absent = f"postgresql:///ckptd?host={tmp_path}"
    command = [BUILD / "ckptd-test", "serve", "--database", absent, "--database-wait", "1h"]
    with spawn(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert "waiting for the" in process.stderr.readline()
        process.terminate()
        assert "stopped while waiting" in process.stderr.read()


def test_one_server_to_a_data_folder(server):
    result = server.command("serve", "--listen", "127.0.0.1:0", check=False)
    assert result.returncode == 1
    assert "already using the data folder" in result.stderr
    server.get("/readyz").ok()


def test_a_taken_port_is_explained(server, make_server):
    assert (
        "choose another with --listen"
        in make_server("--listen", f"127.0.0.1:{server.port}", start=False).refuses_to_start()
    )


def test_the_line_printed_at_the_start_works(make_server, tmp_path):
    server = make_server("--auth", "on")
    (tmp_path / "model.pt").write_text("not a real model")
    line = wait_until(lambda: re.search(r"^try: (.*)\n", server.log, re.MULTILINE), "the line")[1]
    subprocess.run(["sh", "-c", line], cwd=tmp_path, env=clean_env(), check=True, capture_output=True)
    assert server.sql("SELECT step FROM checkpoints") == [(100,)]
