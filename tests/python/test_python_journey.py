"""From pretraining to a serving host, with real clients and a token for each role."""

import re
import signal

import pytest
from cli.cli_support import Ckpt
from python_support import JOBS


def weights_in(output):
    """The fingerprint of the model at each step or revision that the job printed."""
    return dict(re.findall(r"(?:step|revision) (\w+) has (\w{64})", output))


@pytest.mark.once
@pytest.mark.timeout(400)
def test_a_release_outlives_the_runs_that_made_it(torch_jobs, make_server, environment, tmp_path):
    server = make_server("--auth", "on")
    admin = server.admin_token
    ckpt = Ckpt(server.url, tmp_path)
    ckpt.env["CKPT_TOKEN"] = admin

    def issue(name, role, *projects):
        body = {"name": name, "role": role, "projects": projects}
        return server.with_token(admin).post("/v1/tokens", json=body).ok(201)["token"]

    trainer, host = issue("trainer", "write", "lab", "zoo"), issue("host", "read", "zoo")

    def job(*arguments, status=0):
        env = {**environment, "CKPT_URL": server.url, "CKPT_TOKEN": trainer}
        return torch_jobs.run(JOBS / "journey.py", *arguments, env=env, status=status)

    for module in ("transformers.trainer", "transformers.models.gpt2.modeling_gpt2"):
        torch_jobs.ask(load=module)
    base = weights_in(job("pretrain", "lab/pretrain"))
    tune = ("tune", "lab/sft", "lab/pretrain@best")
    killed = job(*tune, tmp_path / "first", 2, status=-signal.SIGKILL)
    assert f"begins at step 0 with a new optimizer and {base['100']}" in killed
    restarted = job(*tune, tmp_path / "second")
    assert f"begins at step 2 with a used optimizer and {weights_in(killed)['2']}" in restarted
    tuned = weights_in(restarted)["4"]
    assert tuned not in (base["100"], weights_in(killed)["2"])
    job("score", "lab/sft")

    best = ("lab/sft@best", "--by", "mmlu", "--mode", "max")
    ckpt("release", *best, "zoo/chat", "--tag", "prod", CKPT_TOKEN=trainer)
    ckpt("release", "lab/sft@2", "zoo/chat", CKPT_TOKEN=trainer)
    ckpt("protect", "zoo", "prod")
    ckpt.fails(5, "tag", "zoo/chat@2", "prod", CKPT_TOKEN=trainer)

    ids = [ckpt.json("show", locator)["id"] for locator in ("zoo/chat@1", "lab/sft@4", "lab/pretrain@100")]
    for run in ("lab/pretrain", "lab/sft"):
        ckpt("rm", "-r", run, CKPT_TOKEN=trainer)
    ckpt("rm", "-r", "lab", "--yes")
    assert ckpt.json("purge", "lab", "--yes")["runs"] == 2
    server.with_token(admin).post("/v1/admin/gc", wait=1).ok()

    torch_jobs.hub.port = server.port
    served = torch_jobs.run(JOBS / "journey.py", "serve", "zoo/chat", "prod", 1, env={"HF_TOKEN": host})
    assert weights_in(served) == {"prod": tuned, "1": tuned}

    assert [line.split()[:4] for line in ckpt("lineage", "zoo/chat@prod").stdout.splitlines()[1:]] == [
        ["-", "zoo/chat@1", f"({ids[0][:8]})", "complete"],
        ["source", "lab/sft@4", f"({ids[1][:8]})", "gone"],
        ["parent", "lab/pretrain@100", f"({ids[2][:8]})", "gone"],
    ]
    narrow = ckpt("lineage", "zoo/chat@prod", CKPT_TOKEN=host).stdout
    assert [line.split()[1] for line in narrow.splitlines()[1:]] == ["zoo/chat@1", "hidden"]
    assert "lab/" not in narrow + ckpt("show", "zoo/chat@prod", "--json", CKPT_TOKEN=host).stdout
