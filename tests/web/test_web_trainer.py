"""The pages beside a real Hugging Face Trainer, which logs, saves, is killed and resumes."""

import contextlib
import subprocess
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys
from web_tools import STEPS

from harness import ROOT, clean_env, conda_env, wait_until
from harness.support import spawn

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def test_the_pages_follow_a_real_trainer(make_server, page, tmp_path):  # the page closes first
    server = make_server("--lost-after", "5s")
    run = server.run("lab", "gpt")

    @contextlib.contextmanager
    def training():
        command = [conda_env("torch") / "bin/python", Path(__file__).with_name("endless_trainer.py"), "lab/gpt", "out"]
        env = clean_env(PYTHONPATH=ROOT / "clients/python", CKPT_URL=server.url, CKPT_SPOOL=tmp_path / "spool")
        with spawn(command, env={**env, "OMP_NUM_THREADS": "1"}, cwd=tmp_path, stdout=subprocess.DEVNULL) as job:
            try:
                yield
            finally:
                job.kill()

    def last_step():
        return int(page.texts(".stats dd")[0].replace(",", ""))

    with training():
        wait_until(lambda: run.get("checkpoints/50").status == 200, "the first save", timeout=300)
        page.open(f"{server.url}/ui/runs/lab/gpt")
        page.sees("running", ".page-head .status")
        page.sees("eval_loss", "figcaption")
        page.type("Filter metrics", "learning")
        page.sees("learning_rate3.00e-4", "figcaption")
        page.sees("150", STEPS)
        assert last_step() >= 150
        assert page.texts(".notice")[0].startswith("A restart would load step")

    page.sees("lost", ".notice.bad")
    resumed = run.checkpoint()["step"]
    page.sees(f"A restart would load step {resumed},")
    with training():
        wait_until(lambda: run.checkpoint()["step"] > resumed, "a save of the second life", timeout=300)
        page.lists(".notice.bad", [])
        page.click("Attempts")
        page.sees(f"step {resumed} ", "td")
        assert not page.texts("td .badge.warn")  # no rewind
        page.click(f"step {resumed}")
        page.click("Difference")
        page.type("Against", "lab/gpt@50" + Keys.ENTER)
        page.sees("transformer.h.1", ".bar")
