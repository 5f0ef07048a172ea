"""The build backend that pip calls (PEP 517 and 660). It needs no other package, so pip needs no index."""

import subprocess
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "build-wheel"


class UnsupportedOperation(Exception):  # PEP 517 gives it this name
    """Tells a build tool to make the wheel straight from the sources."""


def _build(*arguments: str) -> str:
    return subprocess.run(["bash", SCRIPT, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    return _build(wheel_directory)


def build_editable(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    return _build(wheel_directory, "--editable")


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("the package has no source archive of its own; pip installs that of `make dist`")
