"""The real `datasets` library and llama.cpp. test_hub_replays.py has their requests, for the fast suite."""

import contextlib
import json
import subprocess

import pytest
from hub_client import HubClient
from hub_support import cached, new_token

from harness import in_parallel, wait_until
from harness.support import PATIENCE_S, scratch_dir

pytestmark = [pytest.mark.slow, pytest.mark.once]

CARD = b"""---
configs:
- config_name: numbers
  data_files:
  - {split: train, path: data/train-*}
  - {split: test, path: data/test-*}
---
"""


@pytest.fixture(scope="module")
def _module_mirror(_module_hub, make_module_server):
    return make_module_server(*_module_hub.flags, "--auth", "on", env={"HF_TOKEN": _module_hub.token})


@contextlib.contextmanager
def datasets_client(server):
    """Its download counter and its dataset viewer are on other hosts, and are turned off."""
    env = {"HF_TOKEN": new_token(server)["token"], "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    with contextlib.closing(HubClient("hub-clients", server.url, **env)) as client:
        client("import datasets; datasets.config.USE_PARQUET_EXPORT = False")
        yield client


@pytest.fixture(scope="module")
def client(_module_mirror):
    with datasets_client(_module_mirror) as client:
        yield client


@pytest.fixture(scope="module")
def shards(client):
    code = """
        for part, first in [("train-0", 0), ("train-1", 50_000), ("test-0", 100_000)]:
            rows = datasets.Dataset.from_dict({"n": range(first, first + 50_000)})
            rows.to_parquet(f"{folder}/{part}.parquet", batch_size=10_000)
    """
    client(code, folder=(folder := scratch_dir("shards")))
    return {"README.md": CARD, **{f"data/{path.name}": path for path in folder.iterdir()}}


LOAD = """
    rows = datasets.load_dataset(name, cache_dir=cache, **options)
    result = [row["n"] for row in rows]
"""


@pytest.mark.parametrize("streaming", [False, True])
def test_parquet_loads_and_loads_again_with_upstream_away(client, mirror, hub, name, shards, streaming):
    repo = hub.add("datasets/" + name, shards)
    for _ in ("online", "offline"):
        with datasets_client(mirror) as fresh:
            options = {"name": "numbers", "split": "train", "streaming": streaming}
            assert fresh(LOAD, name=name, options=options) == list(range(100_000))
        hub.stop()
    assert repo.sent["data/train-0.parquet"] == repo.file("data/train-0.parquet").size


@pytest.mark.parametrize("streaming", [False, True])
def test_a_dataset_without_a_card_loads_at_a_revision(client, mirror, hub, name, streaming):
    repo = hub.add("datasets/" + name, {"train.csv": b"n\n1\n"})
    lines = "".join(json.dumps({"n": n}) + "\n" for n in range(3))
    repo.commit({"en/a b+é.jsonl": lines.encode(), "de/a.jsonl": b'{"n": 9}'}, "refs/convert/json")
    options = {"split": "train", "streaming": streaming}
    assert client(LOAD, name=name, options=options) == [1]
    options |= {"revision": "refs/convert/json", "data_dir": "en"}
    assert client(LOAD, name=name, options=options) == [0, 1, 2]


def test_a_gated_or_absent_dataset_says_so(client, mirror, hub, name, shards):
    hub.add("datasets/" + name, shards, gated=True)
    assert "is a gated dataset" in client.attempt(LOAD, name=name, options={})["trace"]
    assert "doesn't exist on the Hub" in client.attempt(LOAD, name=name + "-absent", options={})["trace"]
    options = {"split": "test", "token": new_token(mirror, gated=True)["token"]}
    assert client(LOAD, name=name, options=options) == list(range(100_000, 150_000))


def test_with_cold_ranges_passed_a_stream_starts_without_the_whole_file(make_server, hub, name, shards):
    server = make_server(*hub.flags, "--auth", "on", "--hub-cold-ranges", "pass")
    repo = hub.add("datasets/" + name, shards)
    code = "result = next(iter(datasets.load_dataset(name, split='test', streaming=True, cache_dir=cache)))"
    with datasets_client(server) as client:
        assert client(code, name=name) == {"n": 100_000}
    assert server.admin.stat("ckptd_mirror_unverified_ranges_total") > 0
    assert cached(server.admin, repo)["size"] == len(CARD)


def test_a_download_waits_out_the_hubs_rate_limit(client, mirror, hub, name):
    repo = hub.add(name, {"model.bin": b"weights"})
    repo.fault("model.bin", status=429, headers={"Retry-After": "8"})
    assert client.download(name, "model.bin") == b"weights"


@pytest.fixture(scope="module")
def ggufs(client):
    """A tiny Llama in one file, and the same in two."""
    code = """
        import gguf, numpy
        writer = gguf.GGUFWriter(f"{folder}/tiny-Q8_0.gguf", "llama")
        for key, value in {"context_length": 64, "embedding_length": 64, "block_count": 1, "feed_forward_length": 64,
                           "head_count": 2, "layer_norm_rms_eps": 1e-5, "tokenizer_model": "llama"}.items():
            getattr(writer, f"add_{key}")(value)
        writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{n:02X}>" for n in range(256))])
        writer.add_token_types([2, 3, 3] + [6] * 256)
        shapes = {"token_embd": (259, 64), "output_norm": (64,), "blk.0.attn_norm": (64,), "blk.0.ffn_norm": (64,)}
        for part in "attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down".split():
            shapes[f"blk.0.{part}"] = (64, 64)
        draw = numpy.random.default_rng(0)
        for part, shape in shapes.items():
            writer.add_tensor(f"{part}.weight", draw.normal(size=shape).astype("float32"))
        writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file(), writer.close()
    """
    client(code, folder=(folder := scratch_dir("gguf")))
    split = [client.prefix / "bin/llama-gguf-split", "--split-max-tensors", "6", "tiny-Q8_0.gguf", "tiny-F32"]
    subprocess.run(split, cwd=folder, env=client.env, capture_output=True, check=True)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def llama(client, mirror, ggufs):
    """Whether it generates from a repo's model. If it does, what it downloaded must be right."""

    def run(name, cache=None, **grants):
        cache = cache or scratch_dir("llama")
        command = [client.prefix / "bin/llama-completion", "-hf", name, "-p", "a", "-n", "8", "-t", "1"]
        env = {"MODEL_ENDPOINT": mirror.url, "HF_TOKEN": new_token(mirror, **grants)["hub_token"], "LLAMA_CACHE": cache}
        if subprocess.run(command, env=client.env | env, input=b"", timeout=PATIENCE_S, check=False).returncode != 0:
            return False
        held = {path.name: path.read_bytes() for path in cache.rglob("*.gguf")}
        assert held
        assert held.items() <= ggufs.items()
        assert not client.guard.requests
        return True

    return run


@pytest.mark.parametrize(("quant", "count"), [("Q8_0", 1), ("F32", 2)])
def test_llama_cpp_runs_a_mirrored_model(llama, mirror, hub, name, ggufs, quant, count):
    repo = hub.add(name, ggufs)
    for _ in ("online", "offline"):
        assert llama(f"{name}:{quant}")
        hub.stop()
    assert repo.sent == {path: len(data) for path, data in ggufs.items() if quant in path}
    assert len(repo.sent) == count


def test_llama_cpp_needs_gated_for_a_gated_model(llama, hub, name, ggufs):
    hub.add(name, ggufs, gated=True)
    assert not llama(f"{name}:Q8_0")
    assert llama(f"{name}:Q8_0", gated=True)


def test_llama_cpp_runs_a_pinned_model_with_upstream_away(llama, mirror, hub, name, ggufs):
    hub.add(name, ggufs)
    mirror.admin.post("/v1/mirror/pins", json={"repo": name, "include": "*Q8_0*"}, wait=1).ok(200)
    hub.stop()
    assert llama(f"{name}:Q8_0")


def test_llama_cpp_runs_a_checkpoint(llama, mirror, project, ggufs):
    mirror.admin.run(project).save_files(1, {"tiny-Q8_0.gguf": ggufs["tiny-Q8_0.gguf"]})
    assert llama(f"{project}/run")


def test_llama_cpp_starts_again_after_a_flipped_byte(llama, hub, name, ggufs):
    fault = hub.add(name, ggufs).fault("tiny-Q8_0.gguf", flip_at=5, pause_at=100_000)
    cache = scratch_dir("llama")

    def resume_once_it_holds_the_bad_start():
        wait_until(lambda: any(path.stat().st_size for path in cache.rglob("*.downloadInProgress")))
        fault.resume.set()

    first, _ = in_parallel(
        lambda work: work(), [lambda: llama(f"{name}:Q8_0", cache), resume_once_it_holds_the_bad_start]
    )
    assert not first
    assert llama(f"{name}:Q8_0", cache)
