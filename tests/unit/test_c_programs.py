"""Runs the cmocka programs of tests/c."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.support import BUILD, ROOT, clean_env

PROGRAMS = sorted(source.stem for source in (ROOT / "tests" / "c").glob("test_*.c"))


def run_program(name, tmp_path, **env):
    program = BUILD / "tests" / name
    assert program.exists(), f"build it with: make {os.path.relpath(program, ROOT)}"
    result = subprocess.run(
        [program],
        cwd=ROOT,
        env=clean_env(TMPDIR=tmp_path, **env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    assert result.returncode == 0, result.stdout
    assert "[       OK ]" in result.stdout, result.stdout


@pytest.mark.concurrent
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, tmp_path):
    run_program(name, tmp_path)


@pytest.mark.concurrent
@pytest.mark.parametrize(
    ("kernel", "cpu_flag"), [("openssl", None), ("shani", "sha_ni"), ("avx2", "avx2"), ("avx512", "avx512bw")]
)
def test_sha256_with_each_kernel(kernel, cpu_flag, tmp_path):
    if cpu_flag and cpu_flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU lacks {cpu_flag}")
    run_program("test_sha256", tmp_path, CKPTD_SHA256=kernel)
