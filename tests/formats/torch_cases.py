"""The files that real torch writes for the format tests, and what it loads from them."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import clean_env, conda_env


def under_torch(*arguments):
    command = [conda_env("torch") / "bin/python", Path(__file__).with_name("torch_side.py"), *arguments]
    result = subprocess.run(command, env=clean_env(HF_HUB_OFFLINE=1), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@dataclass
class Cases:
    good: Path
    odd: Path
    numbers: Path
    tensors: dict
    allowed_imports: list

    def weights(self, path, key=""):
        """What torch finds under a key, as read_safetensors describes it."""
        prefix = f"{key}." if key else ""
        return {
            name.removeprefix(prefix).replace("_orig_mod.", ""): without(tensor, "nan")
            for name, tensor in self.tensors[str(path)].items()
            if name.startswith(prefix)
        }


def without(mapping, *keys):
    return {key: value for key, value in mapping.items() if key not in keys}


def save(run, path, step=1):
    return run.save_folder(step, path) if path.is_dir() else run.save(step, path.read_bytes(), path.name)
