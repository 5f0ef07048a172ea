"""weights.safetensors?dtype=. The rounding itself is compared with torch's in tests/formats."""

import http.client
import struct

import pytest
from formats import format_builders as build
from layouts.layout_tools import pt, send, st, tensor
from slimming import slim_tools

WEIGHTS = "checkpoints/1/weights.safetensors"


def save(run, tensors):
    return run.save(1, build.typed_safetensors(tensors), "model.safetensors")


def test_any_range_of_a_cast_is_that_part_of_the_whole(run):
    halves = struct.pack("<40001e", *(n / 64 for n in range(40001)))
    save(run, {"a": ("F16", [40001], halves), "b": ("F64", [1], struct.pack("<d", 0.5)), "c": ("U8", [3], b"abc")})
    whole = run.get(WEIGHTS, dtype="F32").ok(200)
    assert build.unpack_safetensors(whole) == {
        "a": ("F32", [40001], build.floats(*struct.unpack("<40001e", halves))),
        "b": ("F32", [1], build.floats(0.5)),
        "c": ("U8", [3], b"abc"),
    }
    assert int(run.head(WEIGHTS, dtype="F32").headers["Content-Length"]) == len(whole)
    for first, length in [(5, 600), (1001, 1), (1002, 70_001), (1003, 2), (len(whole) - 9, 9)]:
        part = run.get(WEIGHTS, dtype="F32", headers={"Range": f"bytes={first}-{first + length - 1}"}).ok(206)
        assert part == whole[first : first + length]


def test_each_dtype_has_an_etag_of_its_own(run):
    run.save(1, st({"w": tensor(1, 2)}), "model.safetensors")
    etags = {dtype: run.head(WEIGHTS, dtype=dtype).headers["ETag"] for dtype in (None, "BF16", "F16", "F32")}
    assert len(set(etags.values())) == 4
    assert run.get(WEIGHTS, dtype="F16", headers={"If-None-Match": etags["F16"]}).status == 304
    assert run.get(WEIGHTS, dtype="F16", headers={"Range": "bytes=9-", "If-Range": etags["BF16"]}).status == 200
    assert "BF16,F16,F32" in run.get(WEIGHTS, dtype="I8").fails(400, "bad_request")["message"]


def test_a_wide_checkpoint_is_remembered_apart_for_each_use(run):
    run.save(1, st({f"w{n}": tensor(1) for n in range(4100)}), "model.safetensors")
    assert len(run.get("checkpoints/1/diff/tensors", against=f"{run.project}/run").ok()["items"]) == 100
    for dtype in "BF16", None, "F16":
        assert build.unpack_safetensors(run.get(WEIGHTS, dtype=dtype).ok())["w7"][0] == (dtype or "F32")


def test_quantized_values_are_not_cast(run):
    tensors = {
        "q.weight": ("BF16", [2, 1], b"\xff\x7f\x12\x34"),
        "q.weight.quant_state.bitsandbytes__nf4": ("U8", [2], b"{}"),
        "nibbles": ("F4", [4], b"\x12\x34"),
    }
    save(run, tensors)
    assert build.unpack_safetensors(run.get(WEIGHTS, dtype="F16").ok()) == tensors


@pytest.mark.parametrize(
    ("stored", "value", "dtype"),
    [
        ("F32", build.floats(65520), "F16"),
        ("F32", struct.pack("<I", 0xFF7F8000), "BF16"),
        ("BF16", b"\x80\x47", "F16"),
        ("F8_E8M0", bytes([127 + 16]), "F16"),
        ("F64", struct.pack("<d", 65520 - 1e-9), "F16"),
        ("F64", struct.pack("<d", 1e300), "BF16"),
        ("F64", struct.pack("<d", -(2.0**128 - 2.0**103)), "F32"),
    ],
    ids=lambda value: value.hex() if isinstance(value, bytes) else value,
)
def test_a_value_that_would_overflow_is_refused_by_name(run, stored, value, dtype):
    save(run, {"fine": ("F64", [200_000], bytes(1_600_000)), "loud one": (stored, [1], value)})
    error = run.get(WEIGHTS, dtype=dtype).fails(422, "cast_overflow")
    assert error["tensor"] == "loud one"
    assert "drop=loud%20one" in error["hint"]
    assert run.head(WEIGHTS, dtype=dtype).status == 422
    run.get(WEIGHTS, dtype=dtype, headers={"Range": "bytes=-1"}).fails(422, "cast_overflow")
    assert list(build.unpack_safetensors(run.get(WEIGHTS, dtype=dtype, drop="loud one").ok())) == ["fine"]


def test_an_overflow_past_the_lookahead_cuts_the_download(limited, project):
    run = limited.admin.run(project)
    save(run, {"w": ("F32", [1_000_001], bytes(4_000_000) + build.floats(1e5))})
    with pytest.raises(http.client.IncompleteRead) as cut:
        run.get(WEIGHTS, dtype="F16")
    with pytest.raises(http.client.IncompleteRead):
        run.get(WEIGHTS, dtype="F16", headers={"Range": "bytes=1000-"})
    resumed = run.get(WEIGHTS, dtype="F16", headers={"Range": f"bytes={len(cut.value.partial)}-"})
    assert resumed.fails(422, "cast_overflow")["tensor"] == "w"


def test_slimming_changes_no_byte_of_a_cast(limited, project):
    run = limited.admin.run(project)
    model = {"z": tensor(), "y": tensor(1.5, 2.5), "x": tensor(), "step": tensor(7), "exp_avg": tensor(3.5)}
    files = {"state.pt": pt({"model": model, "optimizer": slim_tools.adam()})}
    old_id = send(run, 1, files).ok(201)["id"]
    send(run, 2, files).ok(201)
    before = slim_tools.weights(run, 1, dtype="BF16")
    assert build.unpack_safetensors(before).keys() == model.keys()
    slim_tools.slim(run, 1).ok()
    slim_tools.collect(limited.admin)
    run.get(f"checkpoints/{old_id}/tar").fails(410, "slimmed")
    assert slim_tools.weights(run, 1, dtype="BF16") == slim_tools.weights(run, old_id, dtype="BF16") == before
    etags = {run.head(f"checkpoints/{old_id}/weights.safetensors", dtype=d).headers["ETag"] for d in (None, "BF16")}
    assert len(etags) == 2
