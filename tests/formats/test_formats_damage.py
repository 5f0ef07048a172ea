"""What is refused at the door, and what must not be."""

import json
import pickle
import struct
import zipfile

import pytest
from formats import format_builders as build
from registry.registry_tools import make_tar

from harness import SAMPLES, random_bytes, sha256

SMALL = SAMPLES.parent / "formats"
TORCH = (SAMPLES / "single-file-prev/last.pt").read_bytes()
DCP = SAMPLES / "dcp-sharded/0000000010"
SOUND = {
    "model.pt": TORCH,
    "no_crc.pt": build.without_crcs(TORCH),
    "legacy.pt": (SMALL / "legacy.pt").read_bytes(),
    "model.safetensors": (SAMPLES / "hf-trainer/checkpoint-5/model.safetensors").read_bytes(),
    "model.gguf": build.small_gguf(),
    "__0_0.distcp": (DCP / "__0_0.distcp").read_bytes(),
}


def tensor_bytes(name, data):
    """The place of a few bytes that belong to a tensor."""
    if name.endswith(".distcp"):
        return 1000
    return build.entry_range(data, "/data/0")[0] if data.startswith(b"PK") else len(data) - 8


def patched(data, at, replacement):
    assert data[at : at + len(replacement)] != replacement
    return data[:at] + replacement + data[at + len(replacement) :]


DAMAGES = {
    "truncated": lambda data, at: data[:-10],
    "halved": lambda data, at: data[: len(data) // 2],
    "doubled": lambda data, at: data + data,
    "zeroed tail": lambda data, at: patched(data, len(data) - 8, bytes(8)),
    "zeroed tensor": lambda data, at: patched(data, at, bytes(8)),
    "flipped bit": lambda data, at: patched(data, at, bytes([data[at] ^ 1])),
    "all zero": lambda data, at: bytes(len(data)),
}
WITHOUT_CHECKSUMS = {"zeroed tail", "zeroed tensor", "flipped bit"}
# The table in docs/reference/formats.md.
UNSEEN = {
    "model.pt": set(),
    "no_crc.pt": {"zeroed tensor", "flipped bit"},
    "legacy.pt": WITHOUT_CHECKSUMS,
    "model.safetensors": WITHOUT_CHECKSUMS,
    "model.gguf": WITHOUT_CHECKSUMS,
    "__0_0.distcp": set(),
}


def folder(path):
    return {file.name: file.read_bytes() for file in sorted(path.iterdir())}


def by_tar(run, files, step=1, **query):
    return run.put(f"checkpoints/{step}/tar", make_tar(files), **query)


def by_files(run, files):
    for name, data in files.items():
        if (reply := run.upload(1, data, name, attempt="a", files=len(files))).status >= 400:
            break
    return reply


def by_commit(run, files):
    for name, data in files.items():
        if (reply := run.upload(1, data, name, attempt="a", draft=1)).status >= 400:
            return reply
    return run.post("checkpoints/1/commit", json={"attempt": "a"})


def by_manifest(run, files):
    for data in files.values():
        if (reply := run.put(f"/v1/uploads/{run.project}/{sha256(data)}", data)).status >= 400:
            return reply
    return run.put("checkpoints/1", json={"files": [{"path": k, "sha256": sha256(v)} for k, v in files.items()]})


every_route = pytest.mark.parametrize("send", [by_tar, by_files, by_commit, by_manifest])


@pytest.mark.parametrize("name", SOUND)
def test_each_damage_is_caught_where_the_format_shows_it(run, name):
    others = folder(DCP) if name.endswith(".distcp") else {}
    passed = set()
    for step, (damage, spoil) in enumerate(DAMAGES.items()):
        reply = by_tar(run, others | {name: spoil(SOUND[name], tensor_bytes(name, SOUND[name]))}, step)
        if reply.status == 201:
            passed.add(damage)
        else:
            assert name in reply.fails(422)["message"], damage
    assert passed == UNSEEN[name]
    by_tar(run, others | {name: SOUND[name]}, 99).ok(201)


def test_a_refusal_says_where_and_what_to_do(run):
    start, end = build.entry_range(TORCH, "/data/3")
    error = run.upload(1, patched(TORCH, start, bytes(8)), "last.pt").fails(422, "damaged_file")
    assert f"last.pt is damaged: archive/data/3 (bytes {start} to {end}) has CRC-32" in error["message"]
    assert "check=0" in error["hint"]
    run.get("checkpoints/latest").fails(404, "no_checkpoint")


@every_route
@pytest.mark.parametrize("data", [TORCH[:-1], TORCH + TORCH, b"", bytes(300)], ids=["cut", "doubled", "empty", "zero"])
def test_a_damaged_file_is_refused_by_every_route(run, send, data):
    send(run, {"a.txt": b"fine", "model.pt": data}).fails(422, "damaged_file")
    run.get("checkpoints/latest").fails(404, "no_checkpoint")


def test_a_damaged_file_cannot_be_appended(run):
    saved = run.save(1)
    run.upload(1, TORCH[:-2], "optimizer.pt", append=1).fails(422, "damaged_file")
    assert run.checkpoint()["id"] == saved["id"]


def test_check_0_stores_damage_but_does_not_vouch_for_it(run):
    data = TORCH[:-3]
    run.save(1, data, "model.pt", check=0)
    assert run.load(1) == data
    run.upload(2, data, "model.pt").fails(422, "damaged_file")
    manifest = {"files": [{"path": "model.pt", "sha256": sha256(data)}]}
    run.put("checkpoints/2", json=manifest).fails(422, "damaged_file")
    run.save(3, data, "model.pt", check=0)


def tensor_header(**changes):
    second = {"dtype": "F32", "shape": [2], "data_offsets": [8, 16]} | changes
    return build.safetensors_head({"a": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}, "b": second})


def one_tensor(count, storage, **layout):
    return build.torch_zip(build.pickled_dict({"w": build.pickled_tensor("0", count, **layout)}), storage)


BROKEN = {
    "memo entry that was never put": (build.torch_zip(b"j\xff\xff\xff\x7f"), "malformed"),
    "retry after a partial write": (TORCH[:9000] + TORCH, "no zip end record"),
    "doubled": (TORCH + TORCH, "2 torch files, one after another"),
    "zeroed start": (bytes(512) + TORCH[512:], "does not match the zip directory"),
    "storage missing": (one_tensor(2, {}), "data/0, which is not there"),
    "storage short": (one_tensor(3, {"0": bytes(8)}), "has 8 bytes, but data.pkl needs 12"),
    "tensor past its storage": (one_tensor(2, {"0": bytes(8)}, strides=[2]), "reaches outside its storage"),
    "stride overflow": (one_tensor(2, {"0": bytes(8)}, shape=[5], strides=[2**62]), "reaches outside its storage"),
    "pickle without STOP": (build.torch_zip(b"X\xff\0\0\0"), "data.pkl is cut short"),
    "pickle underflow": (build.torch_zip(b"R"), "data.pkl is malformed"),
    "legacy zeroed half": (SOUND["legacy.pt"][:1000].ljust(len(SOUND["legacy.pt"]), b"\0"), "malformed"),
    "overlap": (tensor_header(data_offsets=[4, 12]) + b"\1" * 12, "overlaps"),
    "gap": (tensor_header(data_offsets=[12, 20]) + b"\1" * 20, "after a gap"),
    "wrong size": (tensor_header(shape=[3]) + b"\1" * 16, "do not match its data_offsets"),
    "shape overflow": (tensor_header(shape=[2**62, 2**62]) + b"\1" * 16, "possible shape"),
    "header cut": (tensor_header()[:90], "inside its header"),
    "gguf header cut": (build.small_gguf()[:70], "inside its header"),
}


@pytest.mark.parametrize(("data", "words"), BROKEN.values(), ids=BROKEN)
def test_provable_damage_is_refused_under_any_name(run, data, words):
    assert words in run.upload(1, data, "weights").fails(422, "damaged_file")["message"]


def laughs():
    """Lists that double forty times over."""
    return b"]q\0" + b"".join(b"(h%ch%clq%c" % (i, i, i + 1) for i in range(40))


NOISE = random_bytes(5000, seed=1)
HARMLESS = {
    "notes.txt": (b"{ not JSON", None),
    "noise.pt": (NOISE, None),
    "noise.safetensors": (NOISE, None),
    "tokens.bin": (struct.pack("<600H", *range(600)), None),
    "padding.bin": (bytes(4096), None),
    "empty.txt": (b"", None),
    "like_zip.pt": (b"PK\3\4" + NOISE, None),
    "like_pickle.pt": (b"\x80\x02" + NOISE, None),
    "like_safetensors.bin": (struct.pack("<Q", 100) + b'{"' + NOISE, None),
    "like_gguf.gguf": (b"GGUF is a format\n", None),
    "cut.pkl": (pickle.dumps(list(range(99)))[:-9], None),
    "piece.zip.001": (build.zipped({"a": NOISE})[:-9], None),
    "padded.zip": (build.zipped({"a": NOISE}) + bytes(100), "none"),
    "lines.json": (b'{"a": 1}\n{"a": 2}\n', None),
    "wrapped.pt": (make_tar({"model.pt": TORCH}), None),
    "model.keras": (build.zipped({"config.json": b"{}", "model.weights.h5": NOISE}), "checksums"),
    "other.pt": (build.zipped({"run/data.pkl": NOISE}), "checksums"),
    "plain.pkl": (pickle.dumps({"a": {1, 2}, "b": b"x" * 9000}, 5), "structure"),
    "repacked.pt": (build.zipped(build.unzipped(TORCH), comment=b"packed again"), "checksums"),
    "deflated.pt": (build.zipped(build.unzipped(TORCH), zipfile.ZIP_DEFLATED), "none"),
    "new_opcode.pt": (build.torch_zip(b"}\xfe"), "checksums"),
    "new_class.pt": (build.torch_zip(b"cfuture\nThing\n)R"), "checksums"),
    "cycle.pt": (build.torch_zip(b"]q\0h\0a"), "checksums"),
    "deep.pt": (build.torch_zip(b"N" + b"\x85" * 100_000), "checksums"),
    "laughs.pt": (build.torch_zip(laughs()), "checksums"),
    "shared_state.pt": (build.torch_zip(b"}q\0(" + b"NN)Rh\0b" * 100_000 + b"u"), "checksums"),
    "far_memo.pt": (build.torch_zip(b"Nr\xff\xff\xff\xff"), "checksums"),
    "new_dtype.safetensors": (tensor_header(dtype="F3") + b"\1" * 16, "structure"),
    "new_type.gguf": (build.gguf({"w": (999, [32], b"\1" * 5)}), "structure"),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_not_known_is_not_damage(run, name):
    data, checked = HARMLESS[name]
    saved = run.save(1, data, name)
    assert saved["health"] == "ok"
    assert saved["meta"].get("found", {}).get("checked") == (checked and {checked: 1})
    assert run.load(1) == data


def test_a_check_that_stopped_short_says_so(run):
    found = run.save(1, HARMLESS["new_opcode.pt"][0], "a.pt")["meta"]["found"]
    assert found["warnings"] == ["a.pt was not checked in full: data.pkl was not followed past opcode 0xfe at byte 49"]
    assert "opcode 0xfe" in run.get("checkpoints/1/weights.safetensors").fails(422, "no_weights")["message"]


def test_nothing_in_a_pickle_is_run(run, tmp_path):
    call = b"cos\nmkdir\n" + build.pickled_text(str(tmp_path / "made")) + b"\x85R"
    found = run.save(1, build.torch_zip(call), "model.pt")["meta"]["found"]
    assert found["imports"] == ["os.mkdir"]
    assert not (tmp_path / "made").exists()


def sharded(prefix=""):
    index = {"weight_map": {"a": "model-1.safetensors", "b": "model-2.safetensors", "c": "model-2.safetensors"}}
    return {
        f"{prefix}model.safetensors.index.json": json.dumps(index).encode(),
        f"{prefix}model-1.safetensors": build.safetensors({"a": build.floats(1)}),
        f"{prefix}model-2.safetensors": build.safetensors({"b": build.floats(2), "c": build.floats(3)}),
    }


@every_route
@pytest.mark.parametrize(
    ("files", "lost"),
    [(folder(DCP), "__1_0.distcp"), (folder(DCP), ".metadata"), (sharded("llm/"), "llm/model-2.safetensors")],
    ids=["dcp shard", "dcp metadata", "indexed shard"],
)
def test_a_set_that_lacks_a_shard_cannot_complete(run, send, files, lost):
    error = send(run, {name: data for name, data in files.items() if name != lost}).fails(422, "incomplete_checkpoint")
    assert error["missing"] == [lost]
    run.get("checkpoints/latest").fails(404, "no_checkpoint")


def test_a_refused_commit_succeeds_once_the_shard_is_there(run):
    files = folder(DCP)
    late = files.pop("__1_0.distcp")
    by_commit(run, files).fails(422, "incomplete_checkpoint")
    assert by_commit(run, {"__1_0.distcp": late}).ok()["state"] == "complete"


SHARD = SOUND["__0_0.distcp"]
MISFITS = {
    "shard cut between items": (
        folder(DCP) | {"__0_0.distcp": SHARD[: SHARD.index(b"PK\5\6") + 22]},
        "describes 39330",
    ),
    "empty metadata": (folder(DCP) | {".metadata": b""}, "holds nothing"),
    "cut metadata": (folder(DCP) | {".metadata": folder(DCP)[".metadata"][:-1]}, "cut short"),
    "fewer tensors": (sharded() | {"model-2.safetensors": sharded()["model-1.safetensors"]}, "does not hold"),
    "other tensors": (sharded() | {"model-1.safetensors": build.safetensors({"z": b"1234"})}, "does not hold"),
    "cut index": (sharded() | {"model.safetensors.index.json": b'{"weight_map": {"a": "mo'}, "breaks off"),
    "index leaves its folder": ({"a/m.index.json": b'{"weight_map": {"a": "../b"}}', "b": b"b"}, "a/../b"),
}


@pytest.mark.parametrize(("files", "words"), MISFITS.values(), ids=MISFITS)
def test_shards_must_fit_their_list(run, files, words):
    assert words in by_tar(run, files).fails(422)["message"]


def test_metadata_too_large_to_hold_still_names_its_shards(run):
    files = folder(DCP)
    class_at = files[".metadata"].index(b"\x93") + 1
    files[".metadata"] = files[".metadata"][:class_at] + b"]0" * 4_300_000 + files[".metadata"][class_at:]
    saved = by_tar(run, files).ok()
    assert "more than the 128 MiB" in saved["meta"]["found"]["warnings"][0]
    assert [doubt["code"] for doubt in saved["doubts"]] == ["unchecked"]
    del files["__1_0.distcp"]
    assert by_tar(run, files, 2).fails(422, "incomplete_checkpoint")["missing"] == ["__1_0.distcp"]
