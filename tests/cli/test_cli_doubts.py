"""Every command that touches a doubtful checkpoint says so."""

from cli_support import name_of, write_tree
from layouts.layout_tools import INF, js, layers, st


def test_doubts_are_shown(ckpt, run, tmp_path):
    name = name_of(run)
    ckpt("keep", name, "--last", 1, "--best", 1)
    sound = ckpt("push", write_tree(tmp_path / "1", {"model.safetensors": st(layers())}), name, "--step", 1)
    assert "keep.best is set, but no checkpoint" in sound.stderr
    assert "doubt" not in sound.stderr

    words = "step 2 is in doubt (diverged): model.safetensors holds +Inf in layer.weight"
    folder = write_tree(tmp_path / "2", {"model.safetensors": st(layers(INF))})
    assert words in ckpt("push", folder, name, "--step", 2, "--quiet").stderr
    assert words in ckpt("pull", name, tmp_path / "pulled", "--quiet").stderr
    assert words in ckpt("ls", f"{name}@2").stderr
    assert "diverged: model.safetensors holds +Inf" in ckpt("show", name).stdout
    assert ["doubt: diverged" in line for line in ckpt("ls", name).stdout.splitlines()] == [False, True, False]
    _, first, second, _ = ckpt("prune", name, "--dry-run").stdout.splitlines()
    assert "it is the last that is free of doubt" in first
    assert "(doubt: diverged)" in second


def test_push_passes_on_the_cause_of_a_refusal_and_any_warning(ckpt, run, tmp_path):
    pointer = write_tree(tmp_path / "1", {"model.safetensors": b"version https://git-lfs.github.com/spec/v1\n"})
    said = ckpt.fails(7, "push", pointer, name_of(run), "--step", 1)
    assert "git lfs pull" in said
    assert "--no-check" in said
    index = js(weight_map={"a": "model-00001-of-00002.safetensors"})
    stale = write_tree(tmp_path / "2", {"model.safetensors": st(layers()), "model.safetensors.index.json": index})
    assert "is a stale index" in ckpt("push", stale, name_of(run), "--step", 2).stderr
