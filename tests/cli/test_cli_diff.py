"""ckpt diff, and ckpt pull --dtype."""

import struct

from cli_support import name_of, read_tree
from formats import format_builders as build
from layouts.layout_tools import NAN, pt, st, tensor


def cells(output):
    return [line.split() for line in output.splitlines()]


def test_diff_shows_what_moved(ckpt, server, run):
    base = server.run()
    before = {"frozen": tensor(1), "calm": tensor(4), "loud": tensor(1), "lost": tensor(1), "grown": tensor(1)}
    after = before | {"calm": tensor(5), "loud": tensor(101), "lost": tensor(NAN), "grown": tensor(3, 4)}
    base.patch(json={"config": {"lr": 0.1000001}}).ok()
    run.patch(json={"config": {"lr": 0.1}}).ok()
    base.save(1, pt({"model": before}), "last.pt", metrics={"val_loss": 2.5})
    saved = run.save(7, st(after), "model.safetensors")
    sides = f"{name_of(run)}@{saved['id'][:8]}", name_of(base)

    shown = cells(ckpt("diff", *sides).stdout)
    assert ["lr", "0.1", "0.1000001"] in shown
    assert ["val_loss", "-", "2.5"] in shown
    assert shown[-7:-2] == [
        ["TENSOR", "STATUS", "NORM", "CHANGE", "MAX", "CHANGE"],
        ["calm", "changed", "5", "0.25", "1"],
        ["grown", "reshaped", "5", "-", "-", "[2]", "against", "[1]"],
        ["lost", "changed", "NaN", "NaN", "NaN"],
        ["loud", "changed", "101", "100", "100"],
    ]
    assert " ".join(shown[-1]) == "5 tensors: 1 same, 3 changed, 1 reshaped"
    assert ["frozen", "same", "1", "0", "0"] in cells(ckpt("diff", *sides, "--all").stdout)

    diff = ckpt.json("diff", *sides, "--top", 3)
    assert [item["name"] for item in diff["tensors"]] == ["lost", "loud", "calm"]
    assert diff | {"tensors": None} == ckpt.json("diff", *sides, "--no-tensors")
    assert [item["path"] for item in diff["files"]] == ["last.pt", "model.safetensors"]


def test_diff_asks_which_weights_and_does_without_any(ckpt, run):
    run.save(1, pt({"G": {"w": tensor(2)}, "D": {"w": tensor(3)}}), "gan.pt")
    run.save(2, b"text", "notes.txt")
    gan, notes = f"{name_of(run)}@1", f"{name_of(run)}@2"
    assert "choose with --key G or --key D" in ckpt.fails(6, "diff", gan, gan)
    assert "--against-key G or" in ckpt.fails(7, "diff", gan, gan, "--key", "D", "--against-key", "E")
    assert ckpt.json("diff", gan, gan, "--key", "D", "--against-key", "G")["tensors"][0]["change"] == 0.5
    result = ckpt("diff", notes, notes)
    assert "Their files are the same." in result.stdout
    assert "no tensors were compared" in result.stderr


def test_pull_casts_the_weights(ckpt, run, tmp_path):
    run.save(1, pt({"model": {"w": tensor(1.5, -2)}}), "last.pt")
    ckpt("pull", name_of(run), "half.safetensors", "--weights", "--dtype", "f16")
    pulled = build.unpack_safetensors((tmp_path / "half.safetensors").read_bytes())
    assert pulled == {"w": ("F16", [2], struct.pack("<2e", 1.5, -2))}
    assert "--weights" in ckpt.fails(2, "pull", name_of(run), "--dtype", "F16")


def test_pull_says_why_a_cast_was_cut(lone_ckpt, make_server, tmp_path):
    server = make_server("--cast-lookahead", "0")
    run = server.run()
    run.save(1, build.safetensors({"loud": bytes(2_000_000) + build.floats(1e5)}), "model.safetensors")
    said = lone_ckpt.fails(7, "pull", name_of(run), "out", "--weights", "--dtype", "F16", CKPT_URL=server.url)
    assert '"loud" holds 100000, which would be infinite in F16' in said
    assert "--drop loud" in said
    assert read_tree(tmp_path / "out") == {}
