"""A file far larger than the server's memory, and than its cache, through a real S3 server."""

import contextlib
import hashlib
import time

import pytest

from harness import random_bytes

MIB = 1 << 20
SIZE_MIB = 6 * 1024


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_six_gib_pass_through_s3_in_little_memory(make_server):
    server = make_server("--cache-size", "1GiB", store="s3")
    run, block, sent = server.run(), random_bytes(MIB - 8), hashlib.sha256()

    def pieces():
        for number in range(SIZE_MIB):
            piece = number.to_bytes(8, "big") + block
            sent.update(piece)
            yield piece

    started = time.monotonic()
    saved = run.save(1, pieces())
    stored = time.monotonic()
    assert saved["files"] == [{"path": "model.bin", "size": SIZE_MIB * MIB, "sha256": sent.hexdigest()}]

    received = hashlib.sha256()
    with contextlib.closing(server.connect()) as connection:
        connection.request("GET", run.target("checkpoints/1/file"))
        reply = connection.getresponse()
        while piece := reply.read(MIB):
            received.update(piece)
    assert received.hexdigest() == sent.hexdigest()

    peak = server.resident_bytes()
    print(f"up {stored - started:.0f} s, down {time.monotonic() - stored:.0f} s, peak resident {peak / MIB:.0f} MiB")
    assert peak < 128 * MIB
    assert sum(path.stat().st_size for path in (server.data / "cache").iterdir()) <= 1024 * MIB
    server.remove_blob(sent.hexdigest())
