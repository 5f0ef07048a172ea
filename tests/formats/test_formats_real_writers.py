"""Files from h5py, numpy, gguf and torch, whole and cut."""

import json
import subprocess
from pathlib import Path

import pytest
from formats import format_builders as build
from layouts.layout_tools import pt, verdict

from harness import clean_env, conda_env


@pytest.mark.once
def test_what_real_libraries_write(server, project, tmp_path):
    command = [conda_env("torch") / "bin/python", Path(__file__).with_name("real_writers.py"), tmp_path]
    result = subprocess.run(command, env=clean_env(), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    runs = (server.run(project, f"run{number}") for number in range(999))

    whole = {path.name: path.read_bytes() for path in (tmp_path / "whole").iterdir()}
    assert len(whole) > 30
    for name, data in whole.items():
        run = next(runs)
        assert (verdict(run, 1, {name: data}), verdict(run, 2, {name: data[:-1]})) == ("sound", "damaged_file"), name
    for version in "earliest", "latest":
        assert verdict(next(runs), 1, {"a.h5": (tmp_path / f"unclosed-{version}.h5").read_bytes()}) == "unchecked"

    for form in 2, 4, "legacy":
        run = next(runs)
        assert verdict(run, 1, {"model.pt": (tmp_path / f"module-{form}.pt").read_bytes()}) == "sound"
        exported = build.read_safetensors(run.get("checkpoints/1/weights.safetensors").ok())
        assert sorted(exported) == json.loads((tmp_path / "state_dict.json").read_text())

    assert verdict(next(runs), 1, {"a.pt": (tmp_path / "parameter.pt").read_bytes()}) == "nan"
    assert verdict(next(runs), 1, {"a.pt": (tmp_path / "meta.pt").read_bytes()}) == "no_weights"

    for name, expected in {"record": "sound", "nan": "nan", "inf": "diverged"}.items():
        files = {path.name: path.read_bytes() for path in (tmp_path / f"dcp-{name}").iterdir()}
        assert verdict(next(runs), 1, files | {"meta.pt": pt({})}) == expected
    # Its key optimizer_0 is Lightning's, and Lightning writes meta.pt last.
    assert verdict(next(runs), 1, files) == "diverged shrunk"
