"""What `make demo` runs."""

import contextlib
import re
import subprocess
import sys

import pytest

from harness import BUILD, ROOT, Client, clean_env
from harness.support import spawn


@contextlib.contextmanager
def demo(*flags):
    command = [sys.executable, "-B", ROOT / "web/demo/serve.py", BUILD / "ckptd", "--listen", "127.0.0.1:0", *flags]
    environment = clean_env(PYTHONPATH=ROOT / "tests/harness", CKPTD_DATABASE="postgresql:///must-not-be-used")
    with spawn(command, env=environment, death_signal="TERM", stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"(http://\S+)/ui/", process.stdout.readline())[1]
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.once
def test_the_demo_has_labelled_runs_and_something_for_every_page(page):
    with demo("--sign-on") as url:
        page.open(f"{url}/ui/")
        page.click("Use single sign-on")
        for code in ("lost", "stalled", "diverged", "doubted", "refused"):
            page.sees(code, "[aria-label='Needs attention'] .badge")
        page.click("Tokens")
        page.click("New token")
        page.type("Name", "reader")
        page.choose("Role", "admin")
        page.confirm("Create token")
        server = Client(url).with_token(page.copied("Copy the token"))
        page.driver.get("about:blank")

        runs = server.items("/v1/runs")
        assert {run["notes"].split(".")[0] for run in runs} == {"Synthetic demo data"}
        listed = [server.run(run["project"], run["run"]).items("checkpoints", state="all") for run in runs]
        checkpoints = [checkpoint for items in listed for checkpoint in items]
        assert {checkpoint["state"] for checkpoint in checkpoints} == {"draft", "complete", "trashed"}
        assert {checkpoint["health"] for checkpoint in checkpoints} == {"ok", "nan"}
        assert all(any(checkpoint[mark] for checkpoint in checkpoints) for mark in ("abandoned", "slim", "doubts"))
        assert server.get("/v1/usage").ok()["slimming_saves"] > 0
        zoo = server.run("demo-zoo", "chat")
        assert (len(zoo.items("tags/prod/history")), len(zoo.items("checkpoints/prod/lineage"))) == (2, 4)
        changes = zoo.items("checkpoints/3/diff/tensors", against="demo-zoo/chat@2")
        assert {tensor["status"] for tensor in changes} == {"same", "changed"}
        assert all(server.items(f"/v1/webhooks/{hook['id']}/deliveries") for hook in server.items("/v1/webhooks"))
        mirror = server.get("/v1/mirror").ok()
        assert mirror["upstream"].startswith("http://127.0.0.1:")
        assert {pin["state"] for pin in mirror["pins"]} == {"ready", "fetching"}
