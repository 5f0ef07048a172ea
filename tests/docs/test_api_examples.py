"""The `bash` blocks of the API's reference pages run as they stand, in order, against a new registry."""

import json
import shutil

from reader import Reader

from harness import SAMPLES


def test_the_examples_run(make_server, tmp_path):
    model = SAMPLES / "single-file-prev" / "best.pt"
    shutil.copy(model, tmp_path / "model.pt")
    for name, step in [(200, 5), (5, 5), (10, 10), (15, 15)]:
        shutil.copytree(SAMPLES / "hf-trainer" / f"checkpoint-{step}", tmp_path / f"checkpoint-{name}")
    for rank in range(2):
        shutil.copy(
            SAMPLES / "pipeline-ranks" / "checkpoint_5" / f"prank_{rank}_checkpoint.pt", tmp_path / f"rank{rank}.pt"
        )
    (tmp_path / "eval.json").write_text("{}")
    server = make_server()
    reader = Reader(server.url, tmp_path)
    for page in ("saving", "loading", "retention", "releases", "metrics", "events"):
        reader.follow(f"docs/reference/{page}.md")

    assert server.run("tinylm", "baseline").steps() == [100, 100, 200, 300, 400, 500, 600, 700]
    assert server.run("tinylm", "chosen").checkpoint(1)["metrics"]["val_loss"] == 1.7
    assert [run["run"] for run in json.loads((tmp_path / "runs.json").read_text())["items"]] == ["baseline"]
    milestones = server.run("tinylm", "milestones")
    assert [milestones.checkpoint(step)["slim"] for step in (5, 10, 15)] == [False, True, False]
    assert (tmp_path / "chat.pt").read_bytes() == model.read_bytes()
    assert server.run("zoo", "chat").items("checkpoints/1/lineage")[2]["locator"] == "hub:Qwen/Qwen3-0.6B@main"
