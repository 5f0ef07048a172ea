"""Help, mistakes, completion and the manual page."""

import json
import os
import re
import subprocess

import pytest
from cli_support import CKPT, name_of

from harness import clean_env


def commands_in(overview):
    section = overview.split("COMMANDS\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\S.*?)  ", section, re.MULTILINE)


def test_every_command_is_in_the_help_and_the_manual_page(lone_ckpt):
    names = commands_in(lone_ckpt("--help").stdout)
    assert {"push", "pull", "import", "watch", "token create", "mirror pin", "webhook create"} <= set(names)
    roff = lone_ckpt("manual").stdout
    page = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou"], input=roff, capture_output=True, text=True, check=True
    )
    assert page.stderr == ""
    for name in names:
        text = lone_ckpt(*name.split(), "--help").stdout
        assert f"  ckpt {name} " in text
        assert text == lone_ckpt("help", *name.split()).stdout
        assert f"ckpt {name}" in page.stdout
        for option in re.findall(r"^ {2}(?:-\w,| {3}) (--[\w-]+)", text, re.MULTILINE):
            assert option in page.stdout


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "no command"),
        (["psuh"], "did you mean `ckpt push`"),
        (["download"], "did you mean `ckpt pull`"),
        (["token", "craete"], "did you mean `ckpt token create`"),
        (["push", "f", "p/r", "--stpe", "1"], "did you mean --step"),
        (["push", "f", "p/r", "--step"], "needs a value"),
        (["push", "f", "p/r", "--step=-1"], "whole number"),
        (["push", "f", "p/r", "--step", "9223372036854775808"], "whole number"),
        (["push", "f", "p/r", "-m", "loss"], "NAME=NUMBER"),
        (["push", "f", "p/r", "--meta", "[1]"], "JSON object"),
        (["push", "f", "p/r@5"], "leave out @5"),
        (["push", "f", "p/my run"], "my-run"),
        (["push", "p/r"], "too few"),
        (["pull", "p"], "PROJECT/RUN"),
        (["pull", "p/r@"], "names no checkpoint"),
        (["pull", "p/r", "a", "b"], "unexpected argument 'b'"),
        (["pull", "p/r", "--weights=1"], "takes no value"),
        (["pull", "p/r", "--drop", "x"], "with --weights"),
        (["pull", "p/r", "-j0"], "from 1 to 64"),
        (["metrics", "p/r", "--from", "5"], "with a metric's NAME"),
        (["rm", "p/r"], "add -r"),
        (["rm", "p/r@.."], "names no checkpoint"),
        (["rm", "-r", "p/r", "--release-name"], "for a project"),
        (["release", "p/r", "q/r", "--after", "prod"], "number or its whole id"),
        (["tag", "--back", "--history", "p/r", "prod"], "only one"),
        (["tag", "--back", "p/r"], "which tag"),
        (["protect", "p/r", "prod"], "write only p"),
        (["rename", "p/r", "q/r"], "stays in its project"),
        (["keep", "p/r", "--every", "often"], "STEPS:COUNT"),
        (["keep", "p/r", "--all", "--last", "1"], "only one"),
        (["watch", "d", "p/r", "--settle", "soon"], "duration"),
        (["ls", "--url", "ftp://127.0.0.1"], "not a server's address"),
        (["completion", "csh"], "bash|zsh|fish"),
    ],
)
def test_a_mistake_is_status_2_with_a_hint(lone_ckpt, arguments, says):
    error = lone_ckpt.fails(2, *arguments)
    assert says in error
    assert "\nhint: " in error


def test_a_server_that_is_away_is_status_8(lone_ckpt):
    assert "is ckptd running" in lone_ckpt.fails(8, "ls", CKPT_RETRY_FOR="0s")
    error = json.loads(lone_ckpt.fails(8, "pull", "p/r", "--json", "--retry-for=50ms"))["error"]
    assert error["code"] == "network_error"


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        assert subprocess.run([CKPT, "manual"], stdout=full, stderr=subprocess.DEVNULL, check=False).returncode == 1


SHELLS = {
    # bash gives the function the word that readline would replace.
    "bash": 'source <(ckpt completion bash); COMP_LINE=$LINE COMP_POINT=${#LINE}; _ckpt ckpt "${LINE##* }"; '
    'printf "%s\\n" "${COMPREPLY[@]}"',
    "zsh": "compdef() { }; compadd() { print -l -- $open }; _describe() { print -l -- ${whole%%:*} }; "
    'source <(ckpt completion zsh); words=("${(@s: :)LINE}"); CURRENT=$#words; _ckpt',
    "fish": 'ckpt completion fish | source; complete -C "$LINE" | cut -f1',
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(ckpt, run, shell):
    run.save(10, tag="v1")
    name = name_of(run)

    def complete(line):
        env = clean_env(**ckpt.env, LINE=line, PATH=f"{CKPT.parent}:{os.environ['PATH']}")
        result = subprocess.run(
            [shell, "-c", SHELLS[shell]], env=env, cwd=ckpt.folder, capture_output=True, text=True, check=True
        )
        return sorted(result.stdout.split())

    assert complete("ckpt pu") == ["pull", "purge", "push"]
    assert complete("ckpt token ") == ["create", "ls", "revoke"]
    assert complete("ckpt pull --we") == ["--weights"]
    assert complete(f"ckpt show {run.project[:-1]}") == [f"{run.project}/"]
    assert complete(f"ckpt import out {run.project}/") == [name]
    assert complete(f"ckpt pull -j 2 {name}@") == [f"{name}@{ref}" for ref in ("10", "best", "latest", "v1")]
