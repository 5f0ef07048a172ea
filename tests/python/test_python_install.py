"""Each way to install the package, into a new environment outside the checkout and with no index."""

import base64
import csv
import hashlib
import io
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest
from jobs import readme
from python_support import PACKAGE

from harness import ROOT, clean_env, conda_env, sha256

pytestmark = pytest.mark.once

VERSION = (ROOT / "VERSION").read_text().strip()
WHEEL = f"ckpt-{VERSION}-py3-none-any.whl"


@pytest.fixture
def call(environment, tmp_path):
    variables = {"PIP_NO_INDEX": 1, "PIP_NO_CACHE_DIR": 1, "PIP_COMPILE": 0, "PIP_DISABLE_PIP_VERSION_CHECK": 1}
    variables |= dict.fromkeys(("PIP_CONFIG_FILE", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"), "/dev/null")
    env = clean_env(MAKEFLAGS=None, PYTHONPATH=None, PIP_FIND_LINKS=None, **variables, **environment)

    def call(*command):
        result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    return call


@pytest.fixture
def install(call, name, run):
    """Runs a pip command for a new environment, and saves with what it installed. Returns the package's folder."""

    def install(command):
        program, *arguments = shlex.split(command)
        call(sys.executable, "-m", "venv", "--without-pip", "clean")
        call(conda_env("torch") / "bin/python", "-m", program, "--python", "clean/bin/python", *arguments)
        code = f"""
import ckpt, ckpt._context, importlib.util
assert not importlib.util.find_spec("torch")
ckpt._context.PATIENCE_S = 60
run = ckpt.Run({name!r})
run.save(1, [run.resume()])
print(ckpt.__path__[0])
"""
        folder = call("clean/bin/python", "-I", "-B", "-c", code)
        assert run.load() == b"[null]"
        assert run.get().ok()["attempts"][0]["context"]["packages"]["ckpt"] == VERSION
        return folder

    return install


@pytest.fixture
def repository(call, tmp_path):
    """A repository with those of this one's files that are not C."""
    folder = tmp_path / "repository"
    for path in ("clients/python", "scripts"):
        shutil.copytree(ROOT / path, folder / path, ignore=shutil.ignore_patterns("__pycache__"))
    for path in ("pyproject.toml", "VERSION"):
        shutil.copy(ROOT / path, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in ("init", "add .", "commit -m first"):
        call(*git, *arguments.split())
    return folder


def test_pip_installs_from_a_server_that_requires_tokens(install, make_server, tmp_path):
    server = make_server("--auth", "on")
    server.get("/v1/runs").fails(401)
    [command] = readme.pieces("The Python package, from the server")
    assert install(command.replace("http://127.0.0.1:8470", server.url)).startswith(f"{tmp_path}/clean/")


def test_pip_installs_from_the_root_of_the_repository(install, repository, tmp_path):
    [command] = readme.pieces("The same, from this repository's URL")
    assert install(command.replace("URL", repository.as_uri())).startswith(f"{tmp_path}/clean/")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["git+file://{}#subdirectory=clients/python", "{}", "{}/clients/python"])
def test_pip_installs_from_other_places(install, repository, tmp_path, source):
    assert install(f"pip install {source.format(repository)}").startswith(f"{tmp_path}/clean/")


@pytest.mark.slow
def test_an_editable_install_uses_the_sources(install, repository):
    assert install(f"pip install -e {repository}") == f"{repository}/clients/python/ckpt"


def test_the_server_offers_the_very_wheel_that_make_builds(call, server, tmp_path):
    offered = server.get(f"/v1/clients/{WHEEL}").ok()
    call("make", "-C", ROOT, "wheel", f"DIST={tmp_path}")
    assert sha256(tmp_path / WHEEL) == sha256(offered)
    assert f'"/v1/clients/{WHEEL}#sha256={sha256(offered)}"' in server.get("/v1/clients/").text
    assert WHEEL in server.get("/v1/clients/ckpt-0.0.1-py3-none-any.whl").fails(404, "not_found")["message"]

    wheel = zipfile.ZipFile(io.BytesIO(offered))
    sources = {str(path.relative_to(PACKAGE)) for path in PACKAGE.glob("ckpt/**/*.py")} | {"ckpt/py.typed"}
    assert {path for path in wheel.namelist() if path.startswith("ckpt/")} == sources
    rows = list(csv.reader(wheel.read(f"ckpt-{VERSION}.dist-info/RECORD").decode().splitlines()))
    assert [row[0] for row in rows] == wheel.namelist()
    for path, digest, size in rows[:-1]:
        data = wheel.read(path)
        expected = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        assert (digest, int(size)) == (f"sha256={expected}", len(data))
