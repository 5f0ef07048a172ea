"""Packs the ckpt of `make portable` with the libraries that it loads, and their licences.

usage: pack_portable.py BUILD_FOLDER CONDA_PREFIX TARBALL
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

OLDEST_GLIBC = (2, 17)
TOOLS = "bin/x86_64-conda-linux-gnu-"
NOTICE = """\
lib/ckpt holds libraries from the conda-forge packages below. Their symbols are stripped, and the folder that they were
installed in is overwritten in them; nothing else is changed. Each folder here has a package's licence, and the recipe
that names its source code. Under the GPL and the LGPL, whoever passes these libraries on must also offer that source.

"""


class Environment:
    def __init__(self, prefix: Path):
        self.prefix = prefix
        records = [json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json")]
        self.packages: dict[str, Any] = {record["name"]: record for record in records}

    def tool(self, name: str, *arguments: str | Path) -> str:
        command = [self.prefix / f"{TOOLS}{name}", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env={"LC_ALL": "C"}).stdout

    def owner(self, library: str) -> str:
        path = str((self.prefix / "lib" / library).resolve().relative_to(self.prefix.resolve()))
        return next(name for name, record in self.packages.items() if path in record["files"])

    def libraries_of(self, program: Path) -> set[str]:
        """All that it loads, however indirectly, apart from glibc's own."""
        found: set[str] = set()
        unread = [program]
        while unread:
            for name in re.findall(r"\(NEEDED\).*\[(.+)\]", self.tool("readelf", "--dynamic", unread.pop())):
                if name not in found and (self.prefix / "lib" / name).exists():
                    found.add(name)
                    unread.append(self.prefix / "lib" / name)
        return found

    def about(self, package: str) -> Path:
        folder = Path(self.packages[package]["extracted_package_dir"], "info")
        if not folder.is_dir():
            sys.exit(
                f"the licence of {package} is gone from conda's cache\nhint: Remove {self.prefix}, and run make again."
            )
        return folder


def copy_binary(env: Environment, source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    env.tool("strip", "--strip-unneeded", "-o", target, source)
    needs = re.findall(r"Name: GLIBC_(\d+)\.(\d+)", env.tool("readelf", "--version-info", target))
    if any((int(major), int(minor)) > OLDEST_GLIBC for major, minor in needs):
        sys.exit(f"{source.name} needs too new a glibc\nhint: Hold its package back in tests/envs/portable.txt.")
    # The libraries look for settings, modules and certificates below the prefix. On another machine that folder could
    # be anybody's, so it becomes one of the same length that only root can make.
    prefix = bytes(env.prefix)
    target.write_bytes(target.read_bytes().replace(prefix, b"/nonexistent".ljust(len(prefix), b"/")))
    target.chmod(0o755)


def copy_licence(env: Environment, package: str, target: Path) -> None:
    about, record = env.about(package), env.packages[package]
    target.mkdir(parents=True)
    if (about / "licenses").is_dir():
        shutil.copytree(about / "licenses", target, dirs_exist_ok=True)
    elif "GCC-exception" in record["license"]:
        # GCC's packages have only the exception, and not the licence that it is an exception to.
        shutil.copy(next(env.prefix.glob("share/licenses/*/RUNTIME.LIBRARY.EXCEPTION")), target)
        shutil.copy(env.about("binutils_impl_linux-64") / "licenses/COPYING3", target)
    else:
        sys.exit(f"{package} comes with no licence text\nhint: Teach {__file__} where that is.")
    shutil.copytree(about / "recipe", target / "recipe")


def lay_out(env: Environment, build: Path, top: Path) -> None:
    copy_binary(env, build / "ckpt", top / "bin/ckpt")
    libraries = env.libraries_of(build / "ckpt")
    for name in libraries:
        copy_binary(env, env.prefix / "lib" / name, top / "lib/ckpt" / name)
    shutil.copytree(build / "extras/share", top / "share")

    licences = top / "share/doc/ckpt/licences"
    lines = []
    for package in sorted({env.owner(name) for name in libraries}):
        copy_licence(env, package, licences / package)
        files = " ".join(sorted(name for name in libraries if env.owner(name) == package))
        lines.append("{name} {version} {build} ({license}): ".format(**env.packages[package]) + f"{files}\n")
    (licences / "README").write_text(NOTICE + "".join(lines))


def for_anybody(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    build, prefix, tarball = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory(dir=build) as work:
        top = Path(work, tarball.name.removesuffix(".tar.gz"))
        lay_out(Environment(prefix), build, top)
        with tarfile.open(Path(work, tarball.name), "w:gz", compresslevel=6) as archive:
            archive.add(top, top.name, filter=for_anybody)
        tarball.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(Path(work, tarball.name), tarball)
    print(tarball)


if __name__ == "__main__":
    main()
