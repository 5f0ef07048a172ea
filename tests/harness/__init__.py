"""Drives the real server against a real PostgreSQL. The fixtures are in tests/conftest.py.

CKPTD_BUILD names the build folder (default `build`), and CKPTD_TEST_STORE the store (`disk` or `s3`).
CKPTD_TEST_POSTGRES_BIN names the folder of another PostgreSQL than the newest of the system.
"""

from harness.client import Client, Response, Run, curl
from harness.server import Gate, Server
from harness.support import (
    BUILD,
    ROOT,
    SAMPLES,
    STORE_KIND,
    clean_env,
    conda_env,
    each_seed,
    free_port,
    in_parallel,
    npm_install,
    random_bytes,
    sha256,
    unique_name,
    wait_until,
)

__all__ = [
    "BUILD",
    "ROOT",
    "SAMPLES",
    "STORE_KIND",
    "Client",
    "Gate",
    "Response",
    "Run",
    "Server",
    "clean_env",
    "conda_env",
    "curl",
    "each_seed",
    "free_port",
    "in_parallel",
    "npm_install",
    "random_bytes",
    "sha256",
    "unique_name",
    "wait_until",
]
