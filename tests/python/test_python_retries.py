"""What the package sends again, by the table that ckpt follows too."""

import math
import time
from types import SimpleNamespace

import pytest

import ckpt
from harness.flaky import FlakyRegistry
from harness.shared_cases import BUSY, RETRY_AFTER_HEEDED, RETRY_AFTER_IGNORED, each_answer


def succeeds(registry, retry_s):
    try:
        return ckpt.Run("p/r", url=registry.url, retry_s=retry_s).checkpoint().step == 1
    except ckpt.Error:
        return False


@each_answer
def test_an_answer_is_retried_as_the_table_says(answer):
    with FlakyRegistry(answer, failures=2) as registry:
        assert (succeeds(registry, 60), registry.tries) == (answer.retried, 3 if answer.retried else 1)


@pytest.mark.parametrize("header", RETRY_AFTER_HEEDED)
def test_retry_after_is_heeded(header):
    with FlakyRegistry(BUSY, math.inf, header) as registry:
        assert (succeeds(registry, 1), registry.tries) == (False, 2)


@pytest.mark.parametrize("header", RETRY_AFTER_IGNORED)
def test_a_retry_after_that_gives_no_time_is_ignored(header):
    with FlakyRegistry(BUSY, 2, header) as registry:
        assert (succeeds(registry, 60), registry.tries) == (True, 3)


def test_an_untrusted_certificate_is_not_retried(tmp_path):
    with FlakyRegistry(untrusted_in=tmp_path) as registry:
        assert (succeeds(registry, 1), registry.tries) == (False, 1)


def test_the_background_tries_again_within_the_patience_of_one_who_waits(new_run, monkeypatch):
    pauses = []
    monkeypatch.setattr("ckpt._http.time", SimpleNamespace(monotonic=time.monotonic, sleep=pauses.append))
    with FlakyRegistry(BUSY, 3, "30") as registry, new_run(url=registry.url, retry_s=20) as job:
        job.log(1, loss=1.0)
    assert pauses == [10, 10, 10]
