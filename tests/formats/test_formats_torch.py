"""Tensor lists and exported weights, against what real torch loads from the samples and from fresh files."""

import hashlib
import json
import struct
from pathlib import Path

import pytest
from formats import format_builders as build
from formats import wide_files as wide
from formats.torch_cases import save, under_torch, without

from harness import BUILD, SAMPLES, curl

WEIGHTS = "checkpoints/1/weights.safetensors"


def listed(run, **query):
    items = run.items("checkpoints/1/tensors", **query)
    assert len({(item["file"], item["name"]) for item in items}) == len(items)
    return {item["name"]: without(item, "file", "name") for item in items}


def exported(run, **query):
    return build.read_safetensors(run.get(WEIGHTS, **query).ok(200))


def test_every_file_lists_the_tensors_that_torch_loads(server, project, cases):
    assert sum(name.startswith(str(SAMPLES)) for name in cases.tensors) == 47
    for number, (name, tensors) in enumerate(cases.tensors.items()):
        path, run = Path(name), server.run(project, f"run{number}")
        saved = save(run, path.parent if path.name == ".metadata" or "-of-" in path.name else path)
        assert listed(run, file=path.name) == {key: without(t, "sha256") for key, t in tensors.items()}, path
        assert saved["health"] == ("nan" if any(tensor["nan"] for tensor in tensors.values()) else "ok"), path


@pytest.mark.parametrize(
    ("pattern", "inner", "key"),
    [
        ("single-file-prev/*", "", "model_state"),
        ("tagged-latest/*.pt", "", "model"),
        ("epoch-best-last/*", "", "model"),
        ("pipeline-ranks/*/prank_?_checkpoint.pt", "", ""),
        ("dcp-sharded/*", ".metadata", "model"),
        ("dcp-sharded/*/consolidated", "consolidated.pth", "model"),
        ("hf-trainer/*", "model.safetensors", ""),
    ],
)
def test_sample_weights_equal_what_torch_loads(server, project, cases, pattern, inner, key):
    paths = sorted(SAMPLES.glob(pattern))
    assert paths
    for number, path in enumerate(paths):
        run = server.run(project, f"run{number}")
        save(run, path)
        assert exported(run) == cases.weights(path / inner, key), path


@pytest.mark.parametrize(
    ("name", "inner", "key"),
    [
        ("dtypes.pt", "", "model"),
        ("dtypes_nan.pt", "", "model"),
        ("dtypes.safetensors", "", ""),
        ("views.pt", "", "state_dict"),
        ("large_views.pt", "", "state_dict"),
        ("protocol4.pt", "", "model"),
        ("legacy.pt", "", "model"),
        ("no_crc.pt", "", "model"),
        ("module.pt", "", "model"),
        ("top.pt", "", ""),
        ("compiled.pt", "", "model"),
        ("ema.pt", "", "model"),
        ("long_list.pt", "", "model"),
        ("dcp", ".metadata", "model"),
        ("dcp_nan", ".metadata", "model"),
        ("dcp_idle_rank", ".metadata", "model"),
        ("hf_torch", "pytorch_model.bin", ""),
    ],
)
def test_fresh_weights_equal_what_torch_loads(run, cases, name, inner, key):
    save(run, cases.good / name)
    assert exported(run) == cases.weights(cases.good / name / inner, key)


@pytest.mark.parametrize(("name", "pattern"), [("parts", "*.pth"), ("hf_sharded", "*.safetensors")])
def test_parts_with_distinct_names_are_merged(run, cases, name, pattern):
    parts = [cases.weights(path) for path in sorted((cases.good / name).glob(pattern))]
    assert len(parts) > 1
    save(run, cases.good / name)
    assert exported(run) == {key: tensor for part in parts for key, tensor in part.items()}


@pytest.mark.parametrize("name", ["large_views.pt", "dcp"])
def test_any_range_of_gathered_weights_is_that_part_of_the_whole(run, cases, name):
    save(run, cases.good / name)
    whole = run.get(WEIGHTS).ok(200)
    assert int(run.head(WEIGHTS).headers["Content-Length"]) == len(whole)
    for first in range(3, len(whole), len(whole) // 7):
        part = run.get(WEIGHTS, headers={"Range": f"bytes={first}-{first + 300_001}"}).ok(206)
        assert part == whole[first : first + 300_002]


def test_key_chooses_among_models(run, cases):
    save(run, cases.good / "gan.pt")
    error = run.get(WEIGHTS).fails(409, "ambiguous")
    assert error["options"][:2] == ["key=G", "key=D"]
    assert "?key=G or ?key=D" in error["hint"]
    assert exported(run, key="D") == cases.weights(cases.good / "gan.pt", "D")
    assert list(exported(run, key=".")) == ["loss"]
    assert "key=G" in run.get(WEIGHTS, key="nothing").fails(422, "no_weights")["options"]


def test_tensors_without_plain_bytes_are_listed_and_can_be_dropped(run, cases):
    save(run, cases.odd / "special.pt")
    shapes = {name: tensor["shape"] for name, tensor in listed(run).items()}
    wanted = {"sparse": [3, 3], "csr": [4, 4], "quantized": [5], "conjugate": [2], "meta": [6], "wide": [2]}
    assert {name: shapes[f"model.{name}"] for name in wanted} == wanted
    dropped = []
    for name in wanted:
        assert f"?drop={name}," in run.get(WEIGHTS, drop=dropped).fails(422, "no_weights")["hint"]
        dropped.append(name)
    assert list(exported(run, drop=dropped)) == ["plain"]


@pytest.mark.parametrize("name", ["scripted.pt", "arrays.npz", "dcp_mixed"])
def test_other_things_that_torch_and_numpy_write_are_stored(run, cases, name):
    assert save(run, cases.odd / name)["health"] == "ok"


def test_a_placeholder_without_weights_is_refused(run, cases):
    error = run.upload(1, (cases.odd / "placeholder.pt").read_bytes(), "model.pt").fails(422, "damaged_file")
    assert "skip_data" in error["message"]


def test_numpy_and_tensor_scalars_are_found(run, cases):
    found = save(run, cases.good / "scalars.pt")["meta"]["found"]
    assert found["step"] == 40
    assert found["metrics"] == {"val_loss": 1.25, "acc/top1": 0.5, "train_loss": 2.5, "ppl": 3.5}
    assert found["config"] == {"seed": 2**64 - 1, "shift": -300, "out": "/a/b", "dtype": "torch.bfloat16"}


def test_no_import_that_weights_only_allows_gets_a_warning(run, cases):
    names = [name.rsplit(".", 1) for name in [*cases.allowed_imports, "posix.system"]]
    opcodes = "".join(f"c{module}\n{name}\n" for module, name in names).encode()
    found = run.save(1, build.torch_zip(b"(" + opcodes + b"t"), "model.pt")["meta"]["found"]
    assert found["warnings"] == ["model.pt imports what torch.load(weights_only=True) refuses: posix.system"]


@pytest.mark.once
def test_safetensors_and_transformers_load_the_exports(server, project, cases, tmp_path):
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/config.json").write_bytes((cases.good / "hf_torch/config.json").read_bytes())
    targets = {"dtypes.pt": "dtypes.safetensors", "views.pt": "views.safetensors", "hf_torch": "hf/model.safetensors"}
    for name, target in targets.items():
        run = server.run(project, name)
        save(run, cases.good / name)
        curl("-f", "-o", tmp_path / target, f"{run.url}/{WEIGHTS}")

    loaded = json.loads(under_torch("load", tmp_path))
    loaded = {name: {key: without(t, "nan") for key, t in tensors.items()} for name, tensors in loaded.items()}
    assert loaded == {
        "dtypes": cases.weights(cases.good / "dtypes.pt", "model"),
        "views": cases.weights(cases.good / "views.pt", "state_dict"),
        "transformers": cases.weights(cases.good / "hf_torch/pytorch_model.bin"),
    }


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_a_file_past_4_gib(make_server, tmp_path):
    server, path = make_server(), tmp_path / "huge.pt"
    run = server.run()
    try:
        expected = json.loads(under_torch("huge", path))
        saved = json.loads(curl("--fail-with-body", "-T", path, f"{run.url}/checkpoints/1/files/").stdout)
        with path.open("r+b") as file:
            file.seek(2**32 + 1)
            file.write(b"\1")
        refusal = json.loads(curl("-T", path, f"{run.url}/checkpoints/2/files/").stdout)
    finally:
        path.unlink(missing_ok=True)
    assert (saved["health"], saved["meta"]["found"]["checked"]) == ("nan", {"checksums": 1})
    assert "CRC-32" in refusal["error"]["message"]
    assert listed(run) == {f"model.{name}": without(tensor, "sha256") for name, tensor in expected.items()}

    connection = run.connect()
    connection.request("GET", run.target(WEIGHTS))
    reply = connection.getresponse()
    header = json.loads(reply.read(*struct.unpack("<Q", reply.read(8))))
    for name, tensor in expected.items():
        digest, (begin, end) = hashlib.sha256(), header[name]["data_offsets"]
        for at in range(begin, end, 1 << 20):
            digest.update(reply.read(min(1 << 20, end - at)))
        assert digest.hexdigest() == tensor["sha256"]
    assert reply.read() == b""
    connection.close()
    assert BUILD.name != "build" or server.resident_bytes() < 64 << 20


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_what_torch_writes_at_1024_ranks_and_for_200000_tensors(make_server, tmp_path):
    under_torch("wide", tmp_path)
    server = make_server()
    run, shard = server.run(), (tmp_path / "shard").read_bytes()
    files = dict.fromkeys((f"__{rank}_0.distcp" for rank in range(1024)), wide.upload(run, shard))
    files[".metadata"] = wide.upload(run, (tmp_path / ".metadata").read_bytes())
    cut = wide.upload(run, shard[: -len(shard) // 873])
    wide.complete(run, 1, files | {"__1000_0.distcp": cut}).fails(422, "incomplete_checkpoint")
    assert wide.complete(run, 1, files).ok()["doubts"] == []
    assert list(listed(run, limit=1000).values()) == [{"dtype": "BF16", "shape": [1024, 4], "nan": False}] * 873
    assert run.get(WEIGHTS, key="model", headers={"Range": "bytes=-20000"}).ok(206) == b"\x80\x3f" * 10_000

    run = server.run()
    saved = save(run, tmp_path / "experts.pt")
    assert (saved["health"], saved["doubts"], saved["meta"]["found"]["parameters"]) == ("nan", [], 400_000)
    assert [tensor["nan"] for tensor in listed(run, limit=1000).values()] == [False] * 199_999 + [True]
    assert len(exported(run)) == 200_000
    assert BUILD.name != "build" or server.resident_bytes() < 256 << 20
