"""The verdict on one file: what stands in for it, what is cut, and what its values say."""

import zipfile

import pytest
from formats import format_builders as build
from layouts.layout_tools import INF, NAN, hdf5, js, layers, moments, pt, send, st, tensor, verdict
from registry.registry_tools import make_tar

from harness import SAMPLES, random_bytes

DAMAGED = "damaged_file"
NOISE = random_bytes(5000, seed=2)
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"ab" * 32 + b"\nsize 4096000\n"
STAND_INS = {
    "LFS": (LFS, "git lfs pull"),
    "LFS from Windows": (b"\xef\xbb\xbf" + LFS.replace(b"\n", b"\r\n"), "git lfs pull"),
    "Xet": (b"# xet version 0\nfilesize = 9\nhash = '" + b"ab" * 32 + b"'\n", "large files"),
    "Xet as JSON": (js(hash="ab" * 32, file_size=9), "large files"),
    "DVC": (b"outs:\n- md5: 0a1b\n  size: 9\n  path: model.pt\n", "dvc pull"),
    "DVC import": (b"md5: 2c\nfrozen: true\ndeps:\n- path: a\nouts:\n- md5: 0a1b\n  path: model.pt\n", "dvc pull"),
    "git-annex": (b"/annex/objects/SHA256E-s9--ab.pt\n", "git annex get"),
    "git-annex link": (b"../.git/annex/objects/a1/B2/SHA256E-s9--ab.pt/SHA256E-s9--ab.pt", "git annex get"),
    "HTML": (b"\n<!doctype html><html>" + b"<p>Sign in</p>" * 9000, "sign-in"),
    "HTML from nginx": (b"<html>\r\n<head><title>403 Forbidden</title></head>", "sign-in"),
    "XML": (b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "expired"),
    "JSON": (js(error="Invalid credentials"), "token"),
    "JSON from a gateway": (js(Message="Forbidden"), "token"),
}
NAMES = ["model.safetensors", "a/last.ckpt", "pytorch_model.bin", "model.bin", "m.gguf", "m.keras", "m.h5", "m.onnx"]


@pytest.mark.parametrize(("data", "cause"), STAND_INS.values(), ids=STAND_INS)
def test_a_pointer_or_a_page_is_refused_under_a_name_for_weights(run, data, cause):
    for name in NAMES:
        assert cause in run.upload(1, data, name).fails(422, DAMAGED)["hint"], name
    assert verdict(run, 1, {"model.pt": pt(layers()), "model.pt.dvc": data}) == "sound"


KERAS = build.zipped({"config.json": b"{}", "model.weights.h5": NOISE})
NESTED = build.zipped({"model.weights.npz": build.zipped({"a.npy": NOISE}), "z": NOISE})
FLAX = b"\x82\xa4step\x07\xa6params\xc8\x13\x88\x01" + NOISE
WHOLE = {
    "model.keras": KERAS,
    "nested.keras": NESTED,
    "params.npz": build.zipped({"a.npy": NOISE}, zipfile.ZIP_DEFLATED),
    "agent.zip": KERAS,
    "no_ending": KERAS,
    **{f"v{version}.weights.h5": hdf5(version=version) for version in range(4)},
    "user_block.mat": hdf5(user_block=512),
    "model.nemo": make_tar({"model_config.yaml": b"a: 1", "model_weights.ckpt": NOISE})[:7680],
    "flax_model.msgpack": FLAX,
    "checkpoint_7": FLAX,
    "many_keys.msgpack": b"\xde\x00\x10" + b"\xa1k\x00" * 14 + FLAX[1:],
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_that_is_cut_anywhere_is_refused(run, name):
    data = WHOLE[name]
    assert verdict(run, 1, {name: data}) == "sound"
    for length in (600, len(data) // 2, len(data) - 600, len(data) - (513 if "nemo" in name else 1)):
        assert verdict(run, 2, {name: data[:length]}) == DAMAGED, length


def test_the_crcs_of_a_plain_zip_are_checked(run):
    at = build.entry_range(KERAS, ".h5")[0] + 99
    error = run.upload(1, KERAS[:at] + bytes(8) + KERAS[at + 8 :], "model.keras").fails(422, DAMAGED)
    assert "model.weights.h5" in error["message"]
    assert run.upload(1, bytes(64) + KERAS[64:], "model.keras").fails(422, DAMAGED)


# Each type's id, and the elements and bytes of its block.
GGUF_TYPES = """0 1 4, 1 1 2, 2 32 18, 3 32 20, 6 32 22, 7 32 24, 8 32 34, 9 32 36, 10 256 84, 11 256 110, 12 256 144,
13 256 176, 14 256 210, 15 256 292, 16 256 66, 17 256 74, 18 256 98, 19 256 50, 20 32 18, 21 256 110, 22 256 82,
23 256 136, 24 1 1, 25 1 2, 26 1 4, 27 1 8, 28 1 8, 29 256 56, 30 1 2, 34 256 54, 35 256 66, 39 32 17, 40 64 36,
41 128 18, 42 64 18"""


def test_a_gguf_file_of_any_type_is_held_to_its_last_byte(run):
    for kind, elements, size in (map(int, row.split()) for row in GGUF_TYPES.split(",")):
        data = build.gguf({"w": (kind, [elements, 2], b"\1" * 2 * size)})
        assert run.save(kind, data, "m.gguf")["meta"]["found"]["checked"] == {"structure": 1}
        assert "cut short" in run.upload(99, data[:-1], "m.gguf").fails(422, DAMAGED)["message"], kind


DCP = {path.name: path.read_bytes() for path in (SAMPLES / "dcp-sharded/0000000010").iterdir()}


@pytest.mark.parametrize("name", ["__1_0.distcp", ".metadata"])
@pytest.mark.parametrize("start", [bytes(2), bytes(4096), NOISE[:512], b'{"a": ', b"\x80\x04N.", b"<html>"])
def test_a_shard_or_its_metadata_with_another_start_is_refused(run, name, start):
    assert name in send(run, 1, DCP | {name: start + DCP[name][len(start) :]}).fails(422)["message"]


def beside_weights(**members):
    return {"last.pt": pt({"model": layers(), **members})}


def with_weights(name, content):
    return {"model.safetensors": st(layers()), name: pt(content)}


def value_cases(bad):
    """{name: (files, whether the value is in the weights or the optimizer)}"""
    return {
        "weights": ({"last.pt": pt({"model": layers(bad)})}, True),
        "weights with any name": ({"a.pt": pt({"w": tensor(bad)})}, True),
        "a weight among others": ({"a.pt": pt({**layers(), "cls_token": tensor(bad)})}, True),
        "a layer with a record's name": ({"a.pt": pt({"score.weight": tensor(bad)})}, True),
        "a second network": (beside_weights(critic=layers(bad)), True),
        "an average": (beside_weights(ema={"shadow": [tensor(bad)]}), True),
        "the optimizer": (beside_weights(optimizer=moments(bad)), True),
        "an optimizer by another name": (beside_weights(inner=moments(bad)), True),
        "the optimizer's file": (with_weights("optimizer.pt", {"flat": tensor(bad)}), True),
        "another rank's file": ({"rank0.pt": pt(layers()), "rank1.pt": pt({"flat": tensor(bad)})}, True),
        "a loss history": (beside_weights(loss_history=tensor(2.0, bad)), False),
        "a list of losses": (beside_weights(history={"train": [tensor(bad)]}), False),
        "a best score": (beside_weights(callbacks={"a": {"best_model_score": tensor(bad)}}), False),
        "a history of norms": (beside_weights(grad_norms=tensor(bad)), False),
        "a metric in the model": ({"a.ckpt": pt({"state_dict": {**layers(), "val_metric.total": tensor(bad)}})}, False),
        "a record among weights": ({"a.safetensors": st({**layers(), "loss_history": tensor(bad)})}, False),
        "a file of records": (with_weights("metrics.pt", {"a": tensor(bad)}), False),
        "records as safetensors": ({"model.pt": pt(layers()), "history.safetensors": st({"a": tensor(bad)})}, False),
        "each rank's records": (
            {"model.pt": pt(layers()), **{f"metrics_rank{n}.pt": pt(tensor(bad)) for n in (0, 1)}},
            False,
        ),
        "a metric's state": ({"a.ckpt": pt({"state_dict": {**layers(), "val_loss.mean_value": tensor(bad)}})}, False),
        "a hyperparameter": (beside_weights(hyper_parameters={"fill_value": tensor(bad)}), False),
        "a GAN's optimizer": (beside_weights(optimizerD={"flat": tensor(bad)}), True),
        "the best model": (beside_weights(model_best={"W_E": tensor(bad)}), True),
        "a head with a record's name": (beside_weights(metric_fc={"weight": tensor(bad)}), True),
        "a part with a record's name": ({"a.pt": pt({"model": {"history_encoder.pos": tensor(bad)}})}, True),
    }


@pytest.mark.parametrize("name", value_cases(0))
def test_nan_and_infinity_count_only_in_the_weights_and_the_optimizer(server, project, name):
    for bad, if_in_state in (NAN, "nan"), (INF, "diverged"), (-INF, "sound"):
        files, in_state = value_cases(bad)[name]
        assert verdict(server.run(project, if_in_state), 1, files) == (if_in_state if in_state else "sound")
    assert "holds NaN" in server.run(project, "nan").checkpoint(1)["meta"]["found"]["warnings"][0]


@pytest.mark.parametrize("files", [beside_weights(alpha=tensor(NAN)), with_weights("extra.pt", tensor(NAN))])
def test_nan_in_what_may_be_a_weight_is_a_doubt(run, files):
    assert verdict(run, 1, files) == "diverged"


def test_packed_weights_are_not_scanned(run):
    packed = {"a.weight": tensor(NAN, INF), "a.weight.absmax": tensor(1.0), "norm.weight": tensor(1.0)}
    assert verdict(run, 1, {"model.safetensors": st(packed)}) == "sound"
    assert [item["nan"] for item in run.items("checkpoints/1/tensors")] == [None, False, False]
    assert verdict(run, 2, {"model.safetensors": st(packed | {"a.weight.absmax": tensor(NAN)})}) == "nan"


EMPTY = {"a.weight": tensor(), "b.weight": tensor()}
FILES = {
    "empty tensors": ({"adapter_model.safetensors": st(EMPTY)}, "no_weights"),
    "no tensors": ({"adapter_model.safetensors": st({})}, "no_weights"),
    "an empty state dict": ({"pytorch_model.bin": pt({})}, "no_weights"),
    "only the small tensors were gathered": ({"model.pt": pt(EMPTY | {"c.bias": tensor(1.0)})}, "no_weights"),
    "empty weights beside an optimizer": ({"last.pt": pt({"model": EMPTY, "optimizer": moments()})}, "no_weights"),
    "only biases and norms": (
        {"a.pt": pt({"a.weight": tensor(), "a.bias": tensor(1.0), "n.weight": tensor(1.0)})},
        "no_weights",
    ),
    "a state that is a list": ({"model.pt": pt(layers()), "rng_state.json": b"[1, 2]"}, "sound"),
    "one empty buffer": ({"model.pt": pt(layers() | {"mask": tensor()})}, "sound"),
    "plain values": ({"state.pt": pt({"step": 1})}, "sound"),
    "noise": ({"model.pt": NOISE}, "unrecognised"),
    "an error in plain text": ({"model.safetensors": b"Entry not found"}, "unrecognised"),
    "JSON that is no error": ({"model.pt": js(a=1)}, "unrecognised"),
    "another format": ({"model.safetensors": pt(layers())}, "unrecognised"),
    "a pointer for the tokenizer": ({"model.pt": pt(layers()), "tokenizer.model": LFS}, "unrecognised"),
    "a cut config": ({"model.pt": pt(layers()), "config.json": b'{"a": '}, "unrecognised"),
    "a report in HTML": ({"model.pt": pt(layers()), "report.html": b"<html>", "log.json": b"{}\n{}\n"}, "sound"),
    "a name that promises nothing": ({"weights.dat": NOISE}, "sound"),
    "an unknown opcode": ({"model.pt": build.torch_zip(b"}\xfe")}, "unchecked"),
    "an unknown GGUF type": ({"m.gguf": build.gguf({"w": (999, [32], b"\1")})}, "unchecked"),
    "HDF5 that was never closed": ({"m.h5": hdf5(flags=1)}, "unchecked"),
}


@pytest.mark.parametrize(("files", "expected"), FILES.values(), ids=FILES)
def test_what_falls_short_of_proof_is_a_doubt(run, files, expected):
    assert verdict(run, 1, files) == expected
    assert run.checkpoint()["step"] == 1


def python_2_text(text):
    return b"U" + bytes([len(text)]) + text.encode()


def test_a_state_dict_from_python_2_has_its_real_names(run):
    tensors = {"conv1.weight": build.pickled_tensor("0", 2), "fc.bias": build.pickled_tensor("1", 1)}
    tensors["fc.bias"] = b"ctorch.nn.parameter\nParameter\n" + tensors["fc.bias"] + b"\x88\x86R"
    pairs = b"".join(b"](" + python_2_text(name) + opcodes + b"e" for name, opcodes in tensors.items())
    ordered = b"ccollections\nOrderedDict\n](" + pairs + b"e\x85R"
    top = b"}(" + python_2_text("state_dict") + ordered + b"u"
    run.save(1, build.torch_zip(top, {"0": build.floats(1, 2), "1": build.floats(3)}), "model.pth")
    assert [item["name"] for item in run.items("checkpoints/1/tensors")] == [f"state_dict.{name}" for name in tensors]
    assert list(build.read_safetensors(run.get("checkpoints/1/weights.safetensors").ok())) == list(tensors)
