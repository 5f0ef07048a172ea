import fcntl
import json

import pytest
from formats.torch_cases import Cases, under_torch

from harness import SAMPLES


@pytest.fixture(scope="session")
def cases(tmp_path_factory, worker_id):
    """Written once for all workers, since importing torch is slow."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "torch-cases"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "expected.json").exists():
            under_torch("write", folder, SAMPLES)
    expected = json.loads((folder / "expected.json").read_text())
    return Cases(folder / "good", folder / "odd", folder / "numbers", **expected)
