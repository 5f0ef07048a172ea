"""Casts and differences, against what real torch computes."""

import array
import json

import pytest
from formats import format_builders as build
from formats.torch_cases import save

WEIGHTS = "checkpoints/1/weights.safetensors"
# The array code of an element's bits, and the bits of infinity.
BITS = {"BF16": ("H", 0x7F80), "F16": ("H", 0x7C00), "F32": ("I", 0x7F800000)}


def mismatches(dtype, ours, torchs):
    """Any NaN stands for any other: torch's own differ with the length of the tensor."""
    code, infinity = BITS[dtype]
    sign = 1 << infinity.bit_length()
    pairs = enumerate(zip(array.array(code, ours), array.array(code, torchs), strict=True))
    return [(at, hex(a), hex(b)) for at, (a, b) in pairs if a != b and min(a % sign, b % sign) <= infinity]


def assert_cast_equals(run, dtype, path):
    data = run.get(WEIGHTS, dtype=dtype).ok(200)
    ours, torchs = build.unpack_safetensors(data), build.unpack_safetensors(path.read_bytes())
    assert build.read_safetensors(data).keys() == torchs.keys()
    for name, (kind, shape, values) in torchs.items():
        assert ours[name][:2] == (kind, shape), name
        if ours[name][2] != values:
            assert mismatches(kind, ours[name][2], values)[:5] == [], name


@pytest.mark.parametrize("dtype", BITS)
def test_casts_equal_torchs_bit_for_bit(run, cases, dtype):
    save(run, cases.numbers / f"for_{dtype}.safetensors")
    assert_cast_equals(run, dtype, cases.numbers / f"as_{dtype}.safetensors")


def source(cases, name):
    return cases.good / "dcp" if name == "dcp" else cases.numbers / f"{name}.pt"


@pytest.mark.parametrize(("name", "dtype"), [("strided", "BF16"), ("dcp", "F16")])
def test_gathered_tensors_are_cast_too(run, cases, name, dtype):
    save(run, source(cases, name))
    assert_cast_equals(run, dtype, cases.numbers / f"{name}_as_{dtype}.safetensors")


@pytest.mark.parametrize("name", ["ours", "strided", "dcp"])
def test_differences_equal_torchs(run, cases, name):
    save(run, cases.numbers / f"against_{name}.safetensors", 1)
    save(run, source(cases, name), 2)
    expected = json.loads((cases.numbers / "differences.json").read_text())[name]
    items = run.items("checkpoints/2/diff/tensors", against=f"{run.project}/run@1")
    assert sorted(item["name"] for item in items) == sorted(expected)
    for item in items:
        figures = {key: item[key] and float(item[key]) for key in ("norm", "change", "max_change")}
        wanted = pytest.approx(expected[item["name"]], rel=1e-9, abs=0, nan_ok=True)
        assert {"status": item["status"], **figures} == wanted, item


@pytest.mark.parametrize("name", ["strided", "dcp"])
def test_gathered_tensors_of_equal_files_are_not_read(run, cases, name):
    save(run, source(cases, name), 1)
    save(run, source(cases, name), 2)
    items = run.items("checkpoints/2/diff/tensors", against=f"{run.project}/run@1")
    assert {(item["status"], item["norm"], item["change"]) for item in items} == {("same", None, 0)}
