"""What `make demo` runs."""

import re
import subprocess
import sys

import pytest

from harness import BUILD, ROOT, Client, clean_env
from harness.support import spawn


@pytest.mark.once
def test_the_demo_has_labelled_runs_with_every_kind_of_checkpoint():
    command = [sys.executable, "-B", ROOT / "web/demo/serve.py", BUILD / "ckptd", "--listen", "127.0.0.1:0"]
    environment = clean_env(PYTHONPATH=ROOT / "tests/harness", CKPTD_DATABASE="postgresql:///must-not-be-used")
    with spawn(command, env=environment, death_signal="TERM", stdout=subprocess.PIPE, text=True) as demo:
        try:
            server = Client(re.search(r"(http://\S+)/ui/", demo.stdout.readline())[1])
            runs = server.items("/v1/runs")
            assert {run["notes"].split(".")[0] for run in runs} == {"Synthetic demo data"}
            listed = [server.run(run["project"], run["run"]).items("checkpoints", state="all") for run in runs]
            checkpoints = [checkpoint for items in listed for checkpoint in items]
            assert {checkpoint["state"] for checkpoint in checkpoints} == {"draft", "complete", "trashed"}
            assert {checkpoint["health"] for checkpoint in checkpoints} == {"ok", "nan"}
            assert any(checkpoint["abandoned"] for checkpoint in checkpoints)
            assert server.get("/v1/mirror").ok()["upstream"].startswith("http://127.0.0.1:")
        finally:
            demo.terminate()
    assert demo.returncode == 0
