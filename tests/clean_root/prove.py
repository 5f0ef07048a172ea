"""Installs the last commit in every supported way on new Debian systems, and uses it there. Run as root."""

import argparse
import filecmp
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from image import build_stage, stages
from roots import Root, free_address, output_of

REPO = Path(__file__).resolve().parents[2]
SAMPLE = REPO / "tests/samples/layouts/single-file-prev/ckpt_step_10.pt"
HOME = "/home/newcomer"
CLONE = f"{HOME}/ckptd"
DATA = "/var/lib/ckptd"
# Debian 11 has Ubuntu 22.04's Jansson, and an older version of every other library.
OLDEST_RELEASE = "bullseye"
OLDEST_TESTS = (
    "tests/unit tests/http tests/database/test_migrations.py tests/formats/test_formats_damage.py tests/layouts "
    "tests/access tests/hub/test_hub_pin_holders.py tests/hub/test_hub_rate_limits.py "
    "tests/cli/test_cli_transfer.py tests/web/test_web_assets.py tests/docs/test_pages.py::test_the_readme"
)
# Debian 11's libmicrohttpd ignores a connection's own timeout. Ubuntu 22.04 has Debian 12's version, which does not.
NOT_ON_OLDEST = "tests/http/test_http_limits.py::test_timeouts_count_the_clients_silence_and_not_our_work"


def curl(url, *arguments, token=None):
    authorization = ["-H", f"Authorization: Bearer {token.strip()}"] if token else []
    return output_of("curl", "-fsS", "--noproxy", "*", *authorization, *arguments, url)


def load(url, token=None):
    with tempfile.NamedTemporaryFile() as copy:
        curl(f"{url}/v1/runs/tinylm/baseline/checkpoints/best/file", "-o", copy.name, token=token)
        assert filecmp.cmp(copy.name, SAMPLE, shallow=False)


def save_and_load(url, token=None):
    curl(f"{url}/v1/runs/tinylm/baseline/checkpoints/10/files/model.pt?m.val_loss=1.92", "-T", SAMPLE, token=token)
    load(url, token)


def git(*arguments):
    return output_of("git", "-c", f"safe.directory={REPO}", "-C", REPO, *arguments)


@functools.cache
def laptop(work, release=None):
    """A system with sudo, make and git, where an ordinary user has cloned the repository."""
    root = Root(work, f"laptop-{release}" if release else "laptop", reuse=True, release=release)
    git("bundle", "create", "--quiet", root.shared / "ckptd.bundle", "HEAD")
    if not (root / CLONE).exists():
        root.apt("install --no-install-recommends sudo make git ccache")
        root.run("useradd -m newcomer; echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/newcomer")
        root.run("git clone -q /shared/ckptd.bundle ckptd", user="newcomer", cwd=HOME)
    root.run("git fetch -q origin HEAD; git checkout -q FETCH_HEAD", user="newcomer", cwd=CLONE)
    return root


def use_installed(root, prefix):
    root.run("rm -rf elsewhere; mkdir elsewhere", user="newcomer", cwd=HOME)
    command = [f"{prefix}/bin/ckptd", "serve", "--listen", "127.0.0.1:0"]
    with root.serving(command, user="newcomer", cwd=f"{HOME}/elsewhere") as url:
        save_and_load(url)
        assert "tinylm" in root.run(f"{prefix}/bin/ckpt --url {url} ls", user="newcomer")


def prove_run(work):
    command = "make run ARGS='--listen 127.0.0.1:0'"
    with laptop(work).serving(command, stop=signal.SIGINT, user="newcomer", cwd=CLONE) as url:
        save_and_load(url)


def prove_test(work, tests=""):
    report = laptop(work).run('make test ARGS="$TESTS"', show=True, user="newcomer", cwd=CLONE, env={"TESTS": tests})
    assert tests or re.search(r"^SKIPPED .* needs micromamba, mamba or conda on PATH", report, re.M)


def prove_clone(work):
    root = laptop(work)
    root.run("make -j$(nproc) packages-run; make -j$(nproc); sudo make install", user="newcomer", cwd=CLONE)
    hidden = (root / CLONE).rename(root / f"{CLONE}.hidden")
    try:
        use_installed(root, "/usr/local")
    finally:
        hidden.rename(root / CLONE)
    root.run("sudo make uninstall; test ! -e /usr/local/bin/ckptd", user="newcomer", cwd=CLONE)


def prove_tarball(work):
    root = laptop(work)
    root.run("rm -rf dist; make dist", user="newcomer", cwd=CLONE)
    script = """cd "$(mktemp -d)"; tar xf ~/ckptd/dist/ckptd-*.tar.gz; cd ckptd-*
        make packages-run; make -j$(nproc) install PREFIX=~/.local; rm -rf "$PWD" """
    root.run(script, user="newcomer")
    use_installed(root, f"{HOME}/.local")


def as_the_unit_would(root):
    """Starts the installed unit's command with its account and its variables, but without its sandbox."""
    unit = dict(re.findall(r"^(\w+)=(.*)", (root / "usr/lib/systemd/system/ckptd.service").read_text(), re.M))
    settings = re.findall(r"^(\w+)='(.*)'$", (root / unit["EnvironmentFile"]).read_text(), re.M)
    env = dict([unit["Environment"].split("=", 1), *settings], CKPTD_LISTEN="127.0.0.1:0")
    return root.serving(unit["ExecStart"].split(), user=unit["User"], env=env)


def prove_deb(work):
    laptop(work).run("rm -rf dist; make deb; cp dist/*.deb /shared/ckptd.deb", user="newcomer", cwd=CLONE)
    root = Root(work, "server")
    root.apt("install --no-install-recommends /shared/ckptd.deb")
    root.run("ckptd --version; ckpt --version; ls /usr/share/{man/man1/ckpt.1.gz,bash-completion/completions/ckpt}")
    root.apt("install --no-install-recommends postgresql")
    with as_the_unit_would(root) as url:
        token = root.run("ckptd-admin token create --name trainer --role write 2>/dev/null")
        save_and_load(url, token)
        root.run(f"ckptd-admin backup {DATA}/backup; ckptd-admin fsck")

    root.run("echo '# mine' >>/etc/ckptd/ckptd.env; dpkg -i /shared/ckptd.deb; grep mine /etc/ckptd/ckptd.env")
    fingerprint = f"find {DATA} -type f -exec sha256sum {{}} + | sort; id ckptd"
    before = root.run(fingerprint)
    root.run("dpkg --remove ckptd; dpkg --purge ckptd; test ! -e /usr/bin/ckptd -a ! -e /etc/ckptd")
    assert root.run(fingerprint) == before
    root.run("dpkg -i /shared/ckptd.deb")
    with as_the_unit_would(root) as url:
        load(url, token)


def build_context(work):
    context = work / "context"
    shutil.rmtree(context, ignore_errors=True)
    context.mkdir()
    ignored = [f":!{path}" for path in (REPO / ".dockerignore").read_text().split()]
    git("archive", "-o", work / "context.tar", "HEAD", "--", ".", *ignored)
    output_of("tar", "xf", work / "context.tar", "-C", context)
    return context


def use_image(image, **env):
    env.update(CKPTD_LISTEN=free_address(), CKPTD_AUTH="on")
    assert image.shell("id -u") != "0\n"
    with image.root.serving([*image.entrypoint, *image.cmd], **image.options(**env)) as url:
        image.shell(image.health_check, **env)
        save_and_load(url, image.shell(f"cat {DATA}/admin-token"))
        image.shell("ckptd backup /tmp/backup", **env)
    image.shell(f"! ({image.health_check})", **env)
    print(output_of("du", "-sm", "base", image.root.folder.name, cwd=image.root.folder.parent), end="")


def prove_image(work):
    context = build_context(work)
    steps = stages((context / "docker/Dockerfile").read_text())
    builder = Root(work, "image-build")
    builder.apt("install --no-install-recommends ccache")
    earlier = {"build": build_stage(builder, steps["build"], context, {})}

    embedded = build_stage(Root(work, "image-embedded"), steps[""], context, earlier, POSTGRES="postgresql")
    use_image(embedded)

    plain = build_stage(Root(work, "image"), steps[""], context, earlier)
    postgres = """PATH=$PATH:$(echo /usr/lib/postgresql/*/bin); initdb -E UTF8 -U ckptd /tmp/database
        exec postgres -D /tmp/database -k /shared -c listen_addresses="""
    with embedded.root.serving(postgres, ready="(ready to accept)", stop=signal.SIGINT, user="ckptd"):
        use_image(plain, CKPTD_DATABASE="postgresql://ckptd@/postgres?host=/shared")


def prove_oldest(work, programs, tests):
    """`programs` is the conda environment with Ubuntu 22.04's curl, PostgreSQL and Python."""
    root = laptop(work, OLDEST_RELEASE)
    if not (root / str(programs)).exists():
        # Its programs hold its path, which an ordinary user must be able to follow.
        (root / str(programs)).mkdir(parents=True)
        output_of("cp", "-aT", programs, root / str(programs))
        for folder in programs.parents:
            inside = root / str(folder)
            inside.chmod(inside.stat().st_mode | 0o055)
        root.run(f"mkdir -p /usr/lib/postgresql/14; ln -sfn {programs}/bin /usr/lib/postgresql/14/bin")
        root.run(f"ln -sf {programs}/bin/curl /usr/local/bin/curl")
    env = {"WERROR": "1", "PYTHON": f"{programs}/bin/python3", "TESTS": tests or OLDEST_TESTS}
    newcomer = {"user": "newcomer", "cwd": CLONE, "env": env}
    with root.serving("make run ARGS='--listen 127.0.0.1:0'", stop=signal.SIGINT, **newcomer) as url:
        save_and_load(url)
        assert "Dygraph" in curl(f"{url}/ui/assets/dygraph.min.js")
        assert root.run("cat data/*/PG_VERSION", **newcomer) == "14\n"
    root.run(f'make deb; make test ARGS="$TESTS --deselect {NOT_ON_OLDEST}"', show=True, **newcomer)


PROOFS = {
    "run": prove_run,
    "test": prove_test,
    "clone": prove_clone,
    "tarball": prove_tarball,
    "deb": prove_deb,
    "image": prove_image,
}


def prove(work, names):
    (work / "shared").mkdir(parents=True, exist_ok=True)
    (work / "shared").chmod(0o777)
    # The roots hold an account with passwordless sudo, and a folder that anybody may write to.
    work.chmod(0o700)
    failed = []
    for name in names:
        print(f"==== {name}", flush=True)
        started = time.monotonic()
        try:
            PROOFS[name](work)
        except (AssertionError, subprocess.SubprocessError) as error:
            print(error)
            failed.append(name)
        print(
            f"==== {name}: {'FAILED' if name in failed else 'ok'} after {time.monotonic() - started:.0f} s", flush=True
        )
    raise SystemExit(f"failed: {' '.join(failed)}" if failed else 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proofs", nargs="*", help=f"some of: {' '.join(PROOFS)}; by default all")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="make the roots in DIR/roots, and use them again")
    parser.add_argument("--tests", default="", metavar="PATHS", help="`make test` runs only these")
    parser.add_argument("--oldest", type=Path, metavar="PREFIX", help="what `make test-oldest` passes: only that proof")
    options = parser.parse_args()
    PROOFS["test"] = functools.partial(prove_test, tests=options.tests)
    if options.oldest:
        PROOFS.clear()
        PROOFS["oldest"] = functools.partial(prove_oldest, programs=options.oldest, tests=options.tests)
    if unknown := set(options.proofs) - set(PROOFS):
        parser.error(f"there is no proof named {' '.join(unknown)}")
    os.umask(0o022)
    if options.keep:
        prove(options.keep.resolve() / "roots", options.proofs or PROOFS)
    with tempfile.TemporaryDirectory(prefix="ckptd-roots-", dir="/var/tmp") as work:
        prove(Path(work), options.proofs or PROOFS)


if __name__ == "__main__":
    main()
