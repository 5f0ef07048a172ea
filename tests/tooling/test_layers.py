"""The check of includes that `make lint` runs, on small trees under the project's own table of layers."""

import subprocess

import pytest

from harness import ROOT

pytestmark = pytest.mark.once


def check(root, path, line, edit=("", "")):
    """What the check says of a tree whose one C file has this line; empty if it passes."""
    page = (ROOT / "docs/contributing.md").read_text()
    assert edit[0] in page
    for name, text in {"docs/contributing.md": page.replace(*edit), path: f"/* A file. */\n{line}\n"}.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(text)
    result = subprocess.run([ROOT / "scripts/check_layers.py", root], capture_output=True, text=True, check=False)
    assert (result.returncode == 0) == (result.stderr == "")
    return result.stderr


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("server/registry/a.c", '#include "server/layouts/layouts.h"'),
        ("server/cluster/a.c", "#include <libpq-fe.h>"),
        ("clients/cli/ui/a.c", '#include "clients/cli/api.h"'),
        ("storage/a.h", '#include "common/sha256/kernel.h"'),
    ],
)
def test_an_include_within_the_table_passes(tmp_path, path, line):
    assert check(tmp_path, path, line) == ""


@pytest.mark.parametrize(
    ("path", "line", "said"),
    [
        ("server/metrics/a.c", '#include "server/registry/runs.h"', ":2: server/metrics/ may not use server/registry/"),
        ("server/api/a.h", "#  include <server/db/runs.h>", ":2: server/api/ may not use server/db/"),
        ("clients/cli/a.c", '#include "server/model/registry.h"', ":2: clients/cli/ may not use server/model/"),
        ("server/registry/a.c", "#include <postgresql/libpq-fe.h>", ":2: server/registry/ may not use libpq"),
        ("server/api/a.c", "#include <microhttpd.h>", ":2: server/api/ may not use libmicrohttpd"),
        ("server/api/a.c", '#include "../db/runs.h"', ":2: name ../db/runs.h by its path"),
        ("server/new/a.c", "", ": its folder has no row"),
    ],
)
def test_an_include_across_the_layers_is_named(tmp_path, path, line, said):
    assert path + said in check(tmp_path, path, line)


def test_the_table_may_hold_no_cycle(tmp_path):
    assert "cycle" in check(tmp_path, "common/a.c", "", edit=("| `formats` |", "| `formats`, `registry` |"))
