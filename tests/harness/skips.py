"""A pytest plugin that adds what was skipped, and why, to the file that CKPTD_SKIPS names. `.ci/run` ends with it."""

import collections
import os

# Read before the fixtures clear the environment.
REPORT = os.environ.get("CKPTD_SKIPS")


def pytest_terminal_summary(terminalreporter, config):
    """One line for each test file and reason, starting with the number of tests."""
    skipped = collections.Counter(
        (report.nodeid.partition("::")[0], " ".join(report.longrepr[2].removeprefix("Skipped: ").split()))
        for report in terminalreporter.stats.get("skipped", [])
    )
    if REPORT and not hasattr(config, "workerinput"):  # the main process hears of every worker's
        with open(REPORT, "a") as report:
            report.writelines(f"{count} in {file}: {reason}\n" for (file, reason), count in sorted(skipped.items()))
