"""What the pages for operators say of stored formats and of statistics holds for a real server."""

import hashlib
import json
import re

import pytest
from reader import Reader

from harness import ROOT


def test_the_examples_of_storage_run(make_server, tmp_path):
    assert '"freed_bytes":0' in Reader(make_server().url, tmp_path).follow("docs/reference/storage.md")


@pytest.mark.own_store
def test_a_checkpoint_can_be_found_in_the_store_without_ckptd(make_server):
    server = make_server()
    run = server.run("tinylm", "baseline")
    run.save(10, b"weights")
    saved = run.checkpoint(10)["id"]
    server.stop()
    store = server.data / "blobs"

    assert re.fullmatch(r'\{"registry": "[0-9a-f]{32}", "format": 1\}\n', (store / "registry.json").read_text())
    assert (store / "generation").read_text().isdigit()
    for kind, name in (("projects", b"tinylm"), ("runs", b"tinylm/baseline")):
        assert (store / "manifests" / kind / f"{hashlib.sha256(name).hexdigest()[:32]}.json").exists()
    stored = (store / "manifests" / "checkpoints" / saved[:2] / f"{saved}.json").read_text()
    digest, text = re.fullmatch(r'\{"format":1,"sha256":"(\w+)","manifest":(.*)\}\n', stored).groups()
    assert hashlib.sha256(text.encode()).hexdigest() == digest
    [blob] = store.glob("v1/*/*")
    assert re.fullmatch(blob.parent.name + "[0-9a-f]{30}", blob.name)
    assert [file["sha256"] for file in json.loads(text)["files"]] == [hashlib.sha256(blob.read_bytes()).hexdigest()]


def test_the_alerts_name_statistics_that_exist(server):
    [alerts] = re.findall(r"```promql\n(.*?)```", (ROOT / "docs/reference/monitoring.md").read_text(), re.S)
    names = set(re.findall(r"ckptd_\w+", alerts))
    assert names
    assert names <= set(re.findall(r"^# HELP (\S+)", server.get("/metrics").text, re.M))
