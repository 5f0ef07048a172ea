"""What real torch makes of casts and differences. torch_side.py runs this."""

import json
import math

import safetensors.torch
import torch

TARGETS = {"BF16": torch.bfloat16, "F16": torch.float16, "F32": torch.float32}
FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
NAN, INF = math.nan, math.inf


def save(tensors, path):
    safetensors.torch.save_file({name: tensor.contiguous().clone() for name, tensor in tensors.items()}, path)


def with_neighbours(values):
    return torch.cat([values, *(values.nextafter(torch.full_like(values, end)) for end in (-INF, INF))])


def cast_sources():
    """Every pattern of 8 and 16 bits; and of wider floats, random patterns and those at and beside every tie."""
    patterns = torch.arange(-(2**15), 2**15).short()
    sources = {name: torch.arange(256).byte().view(getattr(torch, name)) for name in FLOAT8}
    sources |= {"bfloat16": patterns.view(torch.bfloat16), "float16": patterns.view(torch.float16)}
    halves = patterns.view(torch.float16).float()
    ties = torch.cat(
        [
            ((patterns.int() << 16) | 0x8000).view(torch.float32),
            (halves[1:] + halves[:-1]) / 2,
            torch.tensor([65520, -65520, INF, -INF, NAN, -0.0]),
        ]
    )
    noise = torch.randint(-(2**31), 2**31, (40_000,)).int()
    singles = noise.view(torch.float32)
    float32_ties = (singles.double() + singles.nextafter(torch.tensor(INF)).double()) / 2
    sources["float32"] = torch.cat([with_neighbours(ties), singles])
    sources["float64"] = torch.cat(
        [with_neighbours(torch.cat([ties[::7].double(), float32_ties[::4]])), noise.view(torch.float64)]
    )
    return sources


def cast(tensors, dtype):
    return {name: tensor.to(dtype) if tensor.is_floating_point() else tensor for name, tensor in tensors.items()}


def write_casts(out, sharded, strided):
    sources = cast_sources()
    others = {name: torch.arange(5).to(getattr(torch, name)) for name in [*INTEGERS, "bool", "complex64"]}
    others |= {"scalar": torch.tensor(0.1), "empty": torch.ones(0, 3)}
    torch.save({"model": strided}, out / "strided.pt")
    for name, dtype in TARGETS.items():
        fitting = {key: t[~(t.double().isfinite() & t.to(dtype).isinf())] for key, t in sources.items()} | others
        save(fitting, out / f"for_{name}.safetensors")
        save(cast(fitting, dtype), out / f"as_{name}.safetensors")
    save(cast(strided, torch.bfloat16), out / "strided_as_BF16.safetensors")
    save(cast(sharded, torch.float16), out / "dcp_as_F16.safetensors")


def norm(values):
    """Scaled, since the squares of a float64 can leave its range."""
    magnitudes = values.abs().flatten()
    scale = magnitudes.max() if len(magnitudes) and 0 < magnitudes.max() < INF else 1
    return torch.linalg.vector_norm(magnitudes / scale) * scale


def wide(tensor):
    return tensor.detach().to(torch.complex128 if tensor.is_complex() else torch.float64)


def compare(a, b):
    if a is None:
        return {"status": "removed", "norm": None, "change": None, "max_change": None}
    if b is None or a.shape != b.shape:
        status = "added" if b is None else "reshaped"
        return {"status": status, "norm": norm(wide(a)).item(), "change": None, "max_change": None}
    a, b = wide(a), wide(b)
    if ((a == b) | (a.isnan() & b.isnan())).all():
        return {"status": "same", "norm": norm(a).item(), "change": 0, "max_change": 0}
    change, max_change = norm(a - b) / norm(b), (a - b).abs().max()
    return {"status": "changed", "norm": norm(a).item(), "change": change.item(), "max_change": max_change.item()}


def nudged(tensor, by=1e-3):
    return tensor.detach() + by * torch.randn(tensor.shape).to(tensor.dtype)


def spoilt(tensor, value):
    return tensor.index_fill(0, torch.tensor([len(tensor) // 2]), value)


def pairs():
    """{name: (a, b)}"""
    base, doubles, zeros = torch.randn(1500), torch.randn(700, dtype=torch.float64), torch.zeros(1500)
    long, complexes = torch.randn(300_001), torch.randn(600, dtype=torch.complex64)
    last_bit = long.clone()
    last_bit[-1] = last_bit[-1].nextafter(torch.tensor(INF))
    counts = torch.randint(0, 100, (2, 600))
    found = {
        "frozen": (base, base),
        "long": (nudged(long), long),
        "last_bit": (last_bit, long),
        "widened": (base.bfloat16().float(), base.bfloat16()),
        "rounded": (base.bfloat16(), base),
        "two_halves": (base.half(), base.bfloat16()),
        "double": (nudged(doubles, 1e-12), doubles),
        "double_and_half": (doubles, doubles.half()),
        "huge": (nudged(base) * 5e37, base * -5e37),
        "tiny": (nudged(base, 0.1) * 1e-42, base * 1e-42),
        "huge_double": (nudged(doubles) * 1e300, doubles * 1e300),
        "tiny_double": (nudged(doubles) * 1e-300, doubles * 1e-300),
        "from_zero": (base, zeros),
        "to_zero": (zeros, base),
        "signed_zeros": (-zeros, zeros),
        "flags": (counts[0] > 50, counts[1] > 50),
        "integer_and_float": (counts[0], counts[1].float()),
        "complex": (nudged(complexes) + 0.5j, complexes),
        "complex_and_real": (complexes, complexes.real),
        "scalar": (torch.tensor(2.5), torch.tensor(2.0)),
        "empty": (torch.ones(0, 3), torch.ones(0, 3)),
        "folded": (base.view(30, 50), base.view(50, 30)),
        "grown": (base, base[:-1]),
        "new": (base.half(), None),
        "gone": (None, base),
    }
    for name, values in {"float": base, "double": doubles}.items():
        for kind, value in {"nan": NAN, "inf": INF, "mask": -INF}.items():
            found[f"{name}_gained_{kind}"] = spoilt(values, value), values
            found[f"{name}_lost_{kind}"] = values, spoilt(values, value)
            found[f"{name}_kept_{kind}"] = spoilt(values, value), spoilt(values, value)
            found[f"{name}_moved_beside_{kind}"] = spoilt(nudged(values), value), spoilt(values, value)
    for name in INTEGERS:
        limits = torch.iinfo(getattr(torch, name))
        ends = [torch.tensor([end, 3, 1], dtype=getattr(torch, name)) for end in (limits.min, limits.max)]
        found[name] = tuple(ends)
    for name in FLOAT8:
        found[name] = (base.abs() + 0.1).to(getattr(torch, name)), base
    return found


def write_differences(out, sharded, strided):
    """ours.pt, strided.pt and the DCP each get a safetensors file to be compared against."""
    both = pairs()
    ours, theirs = ({name: pair[n] for name, pair in both.items() if pair[n] is not None} for n in (0, 1))
    torch.save({"model": ours}, out / "ours.pt")
    expected = {}
    for name, a, b in [
        ("ours", ours, theirs),
        ("strided", strided, {key: nudged(t) for key, t in strided.items()} | {"stepped": strided["stepped"]}),
        ("dcp", sharded, {key: nudged(t.float()) for key, t in sharded.items()} | {"count": sharded["count"]}),
    ]:
        save({key: tensor.detach() for key, tensor in b.items()}, out / f"against_{name}.safetensors")
        expected[name] = {key: compare(a.get(key), b.get(key)) for key in a.keys() | b.keys()}
    (out / "differences.json").write_text(json.dumps(expected))


def write(out, sharded, strided):
    """`sharded` is what the DCP of torch_side.py holds, and `strided` is a dict of views."""
    out.mkdir()
    write_casts(out, sharded, strided)
    write_differences(out, sharded, strided)
