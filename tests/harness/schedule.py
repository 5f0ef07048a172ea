"""Shares the whole suite out among pytest's workers: a file at a time, and the longest first."""

import pytest
from xdist.scheduler import LoadScopeScheduling

# One worker takes all of this folder, so that torch is imported once.
TOGETHER = "tests/python/"
# What takes a worker more than about 20 s. It starts first, so that no worker is left alone with it at the end.
LONGEST_FIRST = (
    TOGETHER,
    "tests/web/",
    "tests/torture/",
    "tests/frameworks/",
    "tests/docs/test_guides.py",
    "tests/database/test_small_disk.py",
    "tests/hub/test_hub_real_clients.py",
    "tests/registry/test_lasting.py",
    "tests/registry/test_usage",
    "tests/registry/test_standing.py",
    "tests/registry/test_fair_shares.py",
    "tests/storage/",
    "tests/slimming/",
    "tests/http/",
)


class ByFile(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        return TOGETHER if nodeid.startswith(TOGETHER) else nodeid.partition("::")[0]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A few chosen files are done sooner test by test, as is the default."""
    return None if config.option.file_or_dir or config.option.keyword else ByFile(config, log)


def place_in_line(item):
    places = (place for place, prefix in enumerate(LONGEST_FIRST) if item.nodeid.startswith(prefix))
    return next(places, len(LONGEST_FIRST))
