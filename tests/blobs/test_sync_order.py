"""A kill keeps the page cache, so only a trace of system calls can show a missing sync."""

import re
import subprocess

import pytest
from blob_tools import MIB

import harness.server
from harness import random_bytes, wait_until

CALLS = "pwrite64,fsync,fdatasync,link,linkat,mkdir,sendto,sendmsg"


@pytest.fixture
def trace(tmp_path, monkeypatch):
    """Makes servers run under strace, and gives a file for each of their threads."""
    if subprocess.run(["strace", "-o", "/dev/null", "true"], check=False).returncode != 0:
        pytest.skip("this system allows no tracing")
    wrapper = tmp_path / "traced"
    strace = f"strace -D -ff -y -s 4096 -e trace={CALLS} -o '{tmp_path}/thread'"
    wrapper.write_text(f"#!/bin/sh\nexec {strace} '{harness.server.BINARY}' \"$@\"\n")
    wrapper.chmod(0o755)
    monkeypatch.setattr(harness.server, "BINARY", wrapper)
    return lambda: [path.read_text() for path in tmp_path.glob("thread.*")]


def assert_in_order(text, patterns):
    position = 0
    for pattern in patterns:
        found = re.compile(pattern).search(text, position)
        assert found, f"no {pattern} after the steps before it:\n{text[position:][:6000]}"
        position = found.end()


@pytest.mark.parametrize("size", [100, 2 * MIB])
def test_key_then_bytes_then_folder_then_row_then_reply(trace, make_server, size):
    server = make_server(store="disk", env={"ASAN_OPTIONS": "detect_leaks=0"})  # the leak check cannot be traced
    data = random_bytes(size)
    server.run().save(1, data)
    [calls] = wait_until(lambda: [text for text in trace() if "HTTP/1.1 201" in text], "the trace of the reply")

    key = server.blob_key(data)
    _, folder, name = key.split("/")
    spool_write = rf"pwrite64\(\d+<[^>]*/{name}\.tmp>"
    spool_sync = rf"fsync\(\d+<[^>]*/{name}\.tmp>\) += 0"
    assert_in_order(
        calls,
        [
            r"INSERT INTO loose_keys",
            spool_write,
            spool_sync,
            rf'mkdir\("[^"]*/blobs/v1/{folder}"',
            r"fsync\(\d+<[^>]*/blobs/v1>\) += 0",
            rf'link(at)?\(.*/blobs/{key}".*= 0',
            rf"fsync\(\d+<[^>]*/blobs/v1/{folder}>\) += 0",
            r"INSERT INTO blobs",
            r"COMMIT",
            r"HTTP/1.1 201",
        ],
    )
    assert not re.search(spool_write, calls[re.search(spool_sync, calls).end() :])
