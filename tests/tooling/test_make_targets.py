"""The make targets that a newcomer meets, and the script that installs packages for them."""

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness.support import BUILD, ROOT, clean_env, sha256

pytestmark = pytest.mark.once

# Enough of a PATH for install-packages. The package tools and sudo are stand-ins that only take notes.
REAL_TOOLS = ("bash", "cat", "dirname", "env", "grep", "sed", "sort")
FETCHING_TOOLS = ("gzip", "install", "mktemp", "rm", "sha256sum", "tar")


def make(*arguments):
    env = clean_env(MAKEFLAGS=None, MAKELEVEL=None, ARGS=None)
    return subprocess.run(["make", "-C", ROOT, *arguments], env=env, capture_output=True, text=True, check=True).stdout


def test_help_names_every_target_that_the_docs_use():
    listed = set(re.findall(r"^  make (\S+)", make("help"), re.MULTILINE))
    pages = [*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")]
    used = {target for page in pages for target in re.findall(r"`make ([a-z][a-z0-9-]*)[ `]", page.read_text())}
    assert {"run", "test"} <= used <= listed


@pytest.mark.skipif(BUILD != ROOT / "build", reason="it installs the plain build")
def test_installed_programs_run_from_anywhere(tmp_path):
    places = [f"DESTDIR={tmp_path}/stage area", "PREFIX=/opt/ckptd"]
    make("--old-file=all", "install", *places)
    programs = sorted((tmp_path / "stage area/opt/ckptd/bin").iterdir())
    assert "ckptd" in [program.name for program in programs]
    for program in programs:
        version = subprocess.run([program, "--version"], cwd="/", capture_output=True, text=True, check=True).stdout
        assert (ROOT / "VERSION").read_text().strip() in version
    make("uninstall", *places)
    assert not any(program.exists() for program in programs)


class Machine:
    """A pretend Debian machine that has all of the build list but `missing`."""

    def __init__(self, folder: Path, missing=(), uid=0):
        self.bin = folder
        self.log = folder / "log"
        self.log.touch()
        for tool in REAL_TOOLS:
            (folder / tool).symlink_to(shutil.which(tool))
        wanted = re.findall(r"^[a-z]\S*", (ROOT / "mk/packages/build.txt").read_text(), re.MULTILINE)
        rows = [f"{'config-files' if name in missing else 'installed'} {name}," for name in wanted]
        self.status = folder / "status"
        self.status.write_text("\n".join(rows) + "\n")
        self.add("dpkg-query", f"cat {self.status}")
        self.add("id", f"echo {uid}")
        self.add("apt-get", f'echo "apt-get $*" >>{self.log}')

    def add(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def install(self, top=ROOT, **env):
        command = [top / "scripts/install-packages", "build"]
        return subprocess.run(command, env={"PATH": str(self.bin), **env}, capture_output=True, text=True, check=False)

    @property
    def calls(self):
        return self.log.read_text().splitlines()


def test_nothing_is_said_or_done_when_nothing_is_missing(tmp_path):
    machine = Machine(tmp_path, missing=["pkg-config"])
    with machine.status.open("a") as status:
        status.write("installed pkgconf,other, pkg-config (= 1.8)\n")
    result = machine.install()
    assert (result.returncode, result.stderr, machine.calls) == (0, "", [])


def test_only_what_is_missing_is_named_and_installed(tmp_path):
    machine = Machine(tmp_path, missing=["libpq-dev", "gcc"])
    result = machine.install()
    assert result.returncode == 0
    assert "installing gcc libpq-dev" in result.stderr
    assert machine.calls[0].endswith(" update")
    assert machine.calls[1].endswith(" install --no-install-recommends gcc libpq-dev")


def test_an_ordinary_user_goes_through_sudo_or_is_told_what_to_ask_for(tmp_path):
    machine = Machine(tmp_path, missing=["gcc"], uid=1000)
    result = machine.install()
    assert (result.returncode, machine.calls) == (1, [])
    assert "apt-get install gcc" in result.stderr

    machine.add("sudo", f'echo sudo >>{machine.log}; exec "$@"')
    assert machine.install().returncode == 0
    assert [call.split()[0] for call in machine.calls] == ["sudo", "apt-get", "sudo", "apt-get"]


def test_a_failed_install_fails_the_target(tmp_path):
    machine = Machine(tmp_path, missing=["gcc"])
    machine.add("apt-get", "echo no such package; exit 100")
    result = machine.install()
    assert result.returncode == 100
    assert "no such package" in result.stderr


def test_installing_can_be_turned_off_and_is_skipped_on_other_systems(tmp_path):
    machine = Machine(tmp_path, missing=["gcc"])
    assert (machine.install(CKPTD_NO_INSTALL="1").returncode, machine.calls) == (0, [])
    (tmp_path / "apt-get").unlink()
    result = machine.install()
    assert result.returncode == 0
    assert "libmicrohttpd-dev" in result.stderr


def test_a_release_without_libjs_dygraphs_gets_it_from_npm_if_it_is_the_right_one(tmp_path):
    top = tmp_path / "clone"
    for folder in ("scripts", "mk"):
        shutil.copytree(ROOT / folder, top / folder)
    (tmp_path / "served.js").write_text("charts")
    with tarfile.open(tmp_path / "served.tgz", "w:gz") as served:
        served.add(tmp_path / "served.js", "package/dist/dygraph.min.js")
    machine = Machine(tmp_path, missing=["libjs-dygraphs"])
    for tool in FETCHING_TOOLS:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    machine.add("apt-cache", "true")
    fetched = top / "build/dygraphs/dygraph.min.js"

    assert "npm is not on PATH" in machine.install(top).stderr
    assert machine.calls[-1].endswith(" install --no-install-recommends npm ca-certificates")

    machine.add("npm", f"cat {tmp_path}/served.tgz >dygraphs-2.2.1.tgz")
    result = machine.install(top)
    assert result.returncode == 1 and "its SHA-256 differs" in result.stderr and not fetched.exists()

    script = top / "scripts/fetch-dygraphs"
    script.write_text(re.sub(r"[0-9a-f]{64}", sha256(b"charts"), script.read_text()))
    assert (machine.install(top).returncode, fetched.read_text()) == (0, "charts")
    calls = machine.calls
    assert (machine.install(top).stderr, machine.calls) == ("", calls)


def test_a_build_without_the_chart_library_says_how_to_get_it(tmp_path):
    absent = tmp_path / "dygraph.min.js"
    with pytest.raises(subprocess.CalledProcessError) as failure:
        make(f"DYGRAPHS={absent}", f"OUT={tmp_path}", f"{tmp_path}/assets/web.c")
    assert f"{absent}, which draws" in failure.value.stderr and "make dygraphs" in failure.value.stderr
