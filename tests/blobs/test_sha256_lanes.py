"""Uploads that are hashed side by side in SIMD lanes."""

import re
from pathlib import Path

import pytest

from harness import in_parallel, random_bytes, sha256


@pytest.mark.concurrent
@pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text().split(), reason="this CPU lacks AVX2")
def test_concurrent_uploads_get_their_own_digests(make_server, project):
    server = make_server(env={"CKPTD_SHA256": "avx2"})
    run = server.run(project)
    contents = [random_bytes(1_500_000 + 77_777 * step) for step in range(12)]

    saved = in_parallel(lambda step: run.save(step, contents[step], "data.bin"), range(len(contents)))

    assert [checkpoint["files"][0]["sha256"] for checkpoint in saved] == [sha256(data) for data in contents]
    in_lanes = re.search(r"^ckptd_sha256_lane_bytes_total (\d+)$", server.get("/metrics").text, re.MULTILINE)
    assert int(in_lanes[1]) > 0
