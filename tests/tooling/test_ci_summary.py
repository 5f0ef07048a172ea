"""How .ci/run ends, in a tree whose only test target runs the tests that it is given."""

import shutil
import subprocess
import sys

import pytest

from harness import ROOT, clean_env

pytestmark = pytest.mark.once

SKIPPING = """
import pytest

@pytest.fixture
def disk():
    pytest.skip("this system allows no private mount")

def test_one(disk): pass
def test_two(disk): pass
def test_three(): pytest.skip("this system allows no tracing")
def test_four(): pass
"""


def ending(root, tests):
    """The exit status, and the lines from the test stage's in the closing table on."""
    files = {
        "Makefile": f"all:\ntest:\n\t{sys.executable} -m pytest -q -n 1 -p harness.skips test_given.py\n",
        "test_given.py": tests,
        "tests/envs/peer.txt": "# Only for the benchmarks.\n",
        "tests/envs/heavy.txt": "# For the slow tests.\n",
        "tests/envs/light.txt": "# For every run.\n# Also for the slow tests.\n",
        "scripts/conda-env": '#!/bin/sh\necho "$1" >>created\n',
        "scripts/install-packages": "#!/bin/sh\n",
    }
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
        (root / path).chmod(0o755)
    shutil.copytree(ROOT / ".ci", root / ".ci")
    env = clean_env(PYTHONPATH=ROOT / "tests", MAKEFLAGS=None)
    result = subprocess.run([root / ".ci/run", "test"], env=env, capture_output=True, text=True, check=False)
    return result.returncode, result.stdout.rpartition("\nprepare ")[2].splitlines()[1:]


def test_it_ends_with_what_was_skipped_and_why(tmp_path):
    status, (stage, _total, *rest) = ending(tmp_path, SKIPPING)
    assert (status, stage.partition(" s  ")[2]) == (0, "ok, but 3 skipped")
    assert rest == [
        "",
        "Skipped, and so not checked:",
        "  test: 2 in test_given.py: this system allows no private mount",
        "  test: 1 in test_given.py: this system allows no tracing",
    ]


@pytest.mark.parametrize(("body", "status", "word"), [("pass", 0, "ok"), ("assert False", 1, "FAILED")])
def test_it_says_so_when_nothing_was_skipped(tmp_path, body, status, word):
    found, (stage, *_, last) = ending(tmp_path, f"def test_one(): {body}\n")
    assert (found, stage.split()[-1], last) == (status, word, "No test was skipped.")


def test_it_creates_no_environment_that_only_benchmarks_or_slow_tests_use(tmp_path):
    ending(tmp_path, "def test_one(): pass\n")
    assert (tmp_path / "created").read_text() == "light\n"
