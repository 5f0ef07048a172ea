"""The requests of `datasets` 5.0 and llama.cpp b9222. test_hub_other_clients.py runs the programs themselves."""

import pytest
from hub_support import MIB, Download, hub_error, new_token, settle

from harness import random_bytes, sha256

LLAMA = {"User-Agent": "llama-cpp/b9222"}


@pytest.fixture(scope="module")
def _module_mirror(_module_hub, make_module_server):
    return make_module_server(*_module_hub.flags, "--auth", "on", env={"HF_TOKEN": _module_hub.token})


@pytest.fixture
def reader(mirror):
    return mirror.with_token(new_token(mirror)["hub_token"])


def load_as_llama_cpp(client, name):
    hub_error(client.head(f"/{name}/resolve/main/preset.ini", headers=LLAMA), 404, "EntryNotFound")
    branches = client.get(f"/api/models/{name}/refs", headers=LLAMA).ok()["branches"]
    [sha] = [branch["targetCommit"] for branch in branches if branch["name"] == "main"]
    [file] = client.get(f"/api/models/{name}/tree/{sha}?recursive=true", headers=LLAMA).ok()
    target = f"/{name}/resolve/{sha}/{file['path']}"
    head = client.head(target, headers=LLAMA)
    assert (head.status, head.headers["Accept-Ranges"]) == (200, "bytes")
    data = client.get(target, headers=LLAMA).ok()
    assert (file["lfs"]["oid"], head.headers["Content-Length"]) == (sha256(data), str(len(data)))
    return data


def test_llama_cpp_loads_a_cold_model(reader, hub, name):
    hub.add(name, {"tiny.gguf": (weights := random_bytes(5000))})
    assert load_as_llama_cpp(reader, name) == weights


def test_llama_cpp_loads_the_newest_pin_with_upstream_away(mirror, reader, hub, name):
    repo = hub.add(name, {"tiny.gguf": b"older"})
    reader.get(repo.api("/refs")).ok()
    repo.commit({"tiny.gguf": b"newer"})
    mirror.sql("UPDATE mirror_refs SET checked_at = '-infinity'")
    mirror.admin.post("/v1/mirror/pins", json={"repo": name}, wait=1).ok(200)
    hub.stop()
    assert load_as_llama_cpp(reader, name) == b"newer"


def test_llama_cpp_is_told_not_to_resume_after_a_failed_fill(reader, hub, name):
    repo = hub.add(name, {"tiny.gguf": random_bytes(MIB)})
    fault = repo.fault("tiny.gguf", flip_at=5, pause_at=1000)
    download = Download(reader, target := repo.url("tiny.gguf", repo.sha), LLAMA).read(1000)
    assert reader.head(target, headers=LLAMA).headers["Accept-Ranges"] == "bytes"
    fault.resume.set()
    assert not download.finish()
    assert reader.head(target, headers=LLAMA).headers["Accept-Ranges"] == "none"
    assert reader.head(target).headers["Accept-Ranges"] == "bytes"


def test_datasets_finds_and_streams_its_files_online_and_offline(mirror, reader, hub, name):
    shard = random_bytes(100_000)
    repo = hub.add("datasets/" + name, {"README.md": b"A card", "data/train-0.parquet": shard})
    for _ in ("online", "offline"):
        assert reader.get(reader.head(repo.url("README.md")).headers["Location"]).ok() == b"A card"
        for absent in ("model.py", ".huggingface.yaml", "dataset_infos.json"):
            hub_error(reader.head(repo.url(absent, repo.sha)), 404, "EntryNotFound")
        assert reader.get(repo.api(f"/revision/{repo.sha}")).ok()["sha"] == repo.sha
        [file] = reader.get(repo.api(f"/tree/{repo.sha}/data"), recursive="false", expand="false").ok()
        footer = {"Range": f"bytes={file['size'] - 65536}-{file['size'] - 1}"}
        assert reader.get(repo.url(file["path"], repo.sha), headers=footer).ok(206) == shard[-65536:]
        assert reader.get(repo.url(file["path"], repo.sha)).ok() == shard
        settle(mirror, repo)
        hub.stop()
