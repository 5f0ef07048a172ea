"""Tokens: making them, storing them, and where they go."""

import json
import os
import stat

import pytest


@pytest.fixture(scope="module")
def locked(make_module_server):
    server = make_module_server("--auth", "on")
    return server


def test_login_stores_a_token_that_works(lone_ckpt, locked, tmp_path):
    lone_ckpt.env["CKPT_URL"] = None
    config = tmp_path / "home" / ".config" / "ckpt" / "config.json"
    assert "ckpt login" in lone_ckpt.fails(5, "ls", "--url", locked.url)
    lone_ckpt.fails(5, "login", locked.url, stdin="wrong\n")
    assert not config.exists()

    lone_ckpt("login", locked.url + "/", stdin=locked.admin_token + "\n")
    assert stat.S_IMODE(config.stat().st_mode) == 0o600
    assert lone_ckpt.json("token", "ls")
    lone_ckpt("logout")
    assert locked.admin_token not in config.read_text()
    lone_ckpt.fails(5, "ls", "--url", locked.url)


def test_a_terminal_does_not_echo_the_token(lone_ckpt, locked):
    typing = ("Token for", lambda terminal: os.write(terminal, f"{locked.admin_token}\n".encode()))
    screen = lone_ckpt.at_terminal("login", locked.url, when=typing)
    assert "Logged in" in screen
    assert locked.admin_token not in screen


def test_a_tokens_life(lone_ckpt, locked, tmp_path):
    lone_ckpt.env |= {"CKPT_URL": locked.url, "CKPT_TOKEN": locked.admin_token}
    token = lone_ckpt("token", "create", "trainer", "--role", "write", "-p", "tiny*", "--expires", "1d").stdout.strip()
    (tmp_path / "f").write_text("weights")
    lone_ckpt("push", "f", "tinylm/a", "-s1", CKPT_TOKEN=token)
    lone_ckpt.fails(5, "push", "f", "other/a", "-s1", CKPT_TOKEN=token)
    lone_ckpt.fails(5, "pull", "other/a", CKPT_TOKEN=token)

    (row,) = (line.split() for line in lone_ckpt("token", "ls").stdout.splitlines() if "trainer" in line)
    assert row[1:4] == ["trainer", "write", "tiny*"]
    assert row[-3].endswith("Z")
    lone_ckpt("token", "revoke", row[0])
    lone_ckpt.fails(5, "ls", CKPT_TOKEN=token)


def test_a_token_goes_only_to_its_own_server(lone_ckpt, make_mock):
    own, other = make_mock(), make_mock()

    def sent(mock, *arguments, **env):
        lone_ckpt("ls", *arguments, **env)
        return mock.requests[-1].headers["Authorization"]

    lone_ckpt("login", own.url, stdin="stored\n")
    assert sent(own, CKPT_URL=None) == "Bearer stored"
    assert sent(own, "--url", own.url.upper() + "/") == "Bearer stored"
    assert sent(own, CKPT_URL=own.url, CKPT_TOKEN="given") == "Bearer given"
    assert sent(own, CKPT_URL=own.url + "/elsewhere") is None
    assert sent(other, CKPT_URL=other.url) is None
    assert sent(other, "--url", other.url, CKPT_URL=own.url, CKPT_TOKEN="given") is None

    own.answer = lambda request: request.reply(307, b"", {"Location": other.url + request.path})
    other.requests.clear()
    assert "redirects to" in lone_ckpt.fails(1, "ls", CKPT_URL=own.url)
    assert other.requests == []


def test_a_token_cannot_add_a_header_or_hide_in_the_address(lone_ckpt, make_mock):
    mock = make_mock()
    lone_ckpt.fails(2, "ls", CKPT_URL=mock.url, CKPT_TOKEN="a\r\nX-Other: b")
    assert "secret" not in lone_ckpt.fails(2, "ls", CKPT_URL=mock.url.replace("//", "//me:secret@"))
    assert mock.requests == []


def test_making_a_token_is_never_retried(lone_ckpt, make_mock):
    mock = make_mock(answer=lambda request: request.reply(503, b""))
    lone_ckpt.fails(8, "token", "create", "x", "--retry-for", "1h", CKPT_URL=mock.url)
    assert len(mock.requests) == 1


def test_the_list_of_tokens_shows_all_that_each_may_read_and_whose_it_is(lone_ckpt, make_mock):
    token = {"id": "t1", "projects": ["sft"], "also_reads": ["base"], "person": {"id": "p1", "name": "ada"}}
    mock = make_mock(answer=lambda handler: handler.reply(200, json.dumps({"items": [token], "next": None}).encode()))
    row = lone_ckpt("token", "ls", CKPT_URL=mock.url).stdout.splitlines()[1]
    assert row.split()[-2:] == ["base", "ada"]
