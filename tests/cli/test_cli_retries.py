"""What ckpt sends again, by the table that the Python package follows too."""

import math

import pytest

from harness.flaky import FlakyRegistry
from harness.shared_cases import BUSY, RETRY_AFTER_HEEDED, RETRY_AFTER_IGNORED, each_answer


def succeeds(ckpt, registry, retry_for):
    command = ckpt.start("show", "p/r@latest", "--json", "--retry-for", retry_for, CKPT_URL=registry.url)
    return command.process.wait() == 0


@each_answer
def test_an_answer_is_retried_as_the_table_says(lone_ckpt, answer):
    with FlakyRegistry(answer, failures=2) as registry:
        assert (succeeds(lone_ckpt, registry, "1m"), registry.tries) == (answer.retried, 3 if answer.retried else 1)


@pytest.mark.parametrize("header", RETRY_AFTER_HEEDED)
def test_retry_after_is_heeded(lone_ckpt, header):
    with FlakyRegistry(BUSY, math.inf, header) as registry:
        assert (succeeds(lone_ckpt, registry, "1s"), registry.tries) == (False, 2)


@pytest.mark.parametrize("header", RETRY_AFTER_IGNORED)
def test_a_retry_after_that_gives_no_time_is_ignored(lone_ckpt, header):
    with FlakyRegistry(BUSY, 2, header) as registry:
        assert (succeeds(lone_ckpt, registry, "1m"), registry.tries) == (True, 3)


def test_an_untrusted_certificate_is_not_retried(lone_ckpt, tmp_path):
    with FlakyRegistry(untrusted_in=tmp_path) as registry:
        error = lone_ckpt.fails(8, "show", "p/r@latest", "--retry-for", "1s", CKPT_URL=registry.url)
        assert ("SSL_CERT_FILE" in error, registry.tries) == (True, 1)
