"""Runs tests/c/test_store.c, the contract of storage/store.h, on each driver and S3 server."""

import itertools
import os
import subprocess
import tempfile

import pytest

from harness import BUILD, clean_env
from harness.scripted_s3 import corrupt_request, cut_reply, drop, error, lose_reply
from harness.stores import S3Store


def run_contract(*arguments):
    command = [BUILD / "tests" / "test_store", *arguments]
    result = subprocess.run(command, env=clean_env(), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "PASSED" in result.stderr


def run_on_s3(s3, addressing, checksum, cache, folder=""):
    store = S3Store(s3)
    endpoint = s3.endpoint.replace("127.0.0.1", "localhost") if addressing == "virtual" else s3.endpoint
    run_contract(store.address + folder, endpoint, s3.region, s3.access_key, s3.secret_key, addressing, checksum, cache)
    assert f"{folder}/marker".lstrip("/") in store.keys("")
    assert store.staged() == []


def test_disk_with_the_spool_on_another_file_system():
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == os.stat(tempfile.gettempdir()).st_dev:
        pytest.skip("/dev/shm is not a second file system here")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as spool:
        run_contract("disk", spool)


@pytest.mark.parametrize(
    ("kind", "addressing", "checksum", "cache", "folder"),
    [
        ("minio", "path", "crc32", "1GiB", "/équipe a+b=c"),
        ("minio", "path", "sha256", "none", ""),
        ("garage", "virtual", "crc32", "9MiB", "/équipe a+b=c"),
    ],
)
def test_real_s3_servers(request, kind, addressing, checksum, cache, folder):
    run_on_s3(request.getfixturevalue(kind), addressing, checksum, cache, folder)


@pytest.mark.concurrent
@pytest.mark.parametrize("cache", ["0", "1GiB"])
def test_s3_that_fails_every_fourth_request(s3, cache):
    faults = itertools.cycle([error(500), lose_reply, cut_reply, error(503, "SlowDown"), drop, corrupt_request])
    turns = itertools.count(1)

    def now_and_then(exchange):
        fault = next(faults) if next(turns) % 4 == 0 else None
        # libcurl silently repeats a request whose kept connection closes, which would leave an empty upload behind.
        unfit = (fault is corrupt_request and not exchange.body) or (
            fault is lose_reply and exchange.operation == "create"
        )
        return exchange.perform() if unfit or not fault else fault(exchange)

    with s3.always("any", now_and_then):
        run_on_s3(s3, "path", "crc32", cache)
