"""New Debian systems in folders, and commands and servers inside them."""

import contextlib
import os
import platform
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Each root compiles the same sources, so those that compile share a cache.
BASE_ENV = {
    "PATH": f"/usr/lib/ccache:{PATH}",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CCACHE_DIR": "/shared/ccache",
    "CCACHE_NOHASHDIR": "1",
    "CCACHE_UMASK": "000",
    "CKPTD_HUB_UPSTREAM": "off",
}
START_PATIENCE_S = 1800
SITE_AUTHORITIES = "/usr/local/share/ca-certificates"


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def apt_sources(release):
    """(address, suite) for this machine's own Debian mirrors, the release itself first."""
    targets = output_of("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Origin: Debian")
    found = {tuple(line.split()) for line in targets.splitlines()}
    sources = sorted((source for source in found if source[1].startswith(release)), key=lambda source: source[1])
    if not sources or sources[0][1] != release:
        raise SystemExit(f"apt knows no Debian mirror for {release}: this needs Debian, after `apt-get update`")
    return sources


def bootstrap(folder, release=None):
    """A release other than this machine's comes from the same mirror, without its later updates."""
    own_release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    sources = apt_sources(own_release)
    sources, release = ([(sources[0][0], release)], release) if release else (sources, own_release)
    unfinished = folder.with_suffix(".new")
    shutil.rmtree(unfinished, ignore_errors=True)
    output_of("unshare", "--mount", "debootstrap", "--variant=minbase", release, unfinished, sources[0][0])
    settings = re.findall(r"^Acquire::(?:Check-|https?::Proxy).*\n", output_of("apt-config", "dump"), re.M)
    files = {
        "etc/apt/sources.list": "".join(f"deb {address} {suite} main\n" for address, suite in sources),
        "etc/apt/apt.conf.d/50host": "".join(settings) + 'Acquire::Languages "none";\n',
        "etc/dpkg/dpkg.cfg.d/no-sync": "force-unsafe-io\n",
        "etc/hosts": f"127.0.0.1 localhost {socket.gethostname()}\n",
        # The roots share this machine's network, so no package may start a service.
        "usr/sbin/policy-rc.d": "#!/bin/sh\nexit 101\n",
    }
    for name, text in files.items():
        (unfinished / name).write_text(text)
    (unfinished / "usr/sbin/policy-rc.d").chmod(0o755)
    # npm's registry may be a mirror under a site's own authority.
    if Path(SITE_AUTHORITIES).is_dir():
        shutil.copytree(SITE_AUTHORITIES, unfinished / SITE_AUTHORITIES.lstrip("/"), dirs_exist_ok=True)
    for package in unfinished.glob("var/cache/apt/archives/*.deb"):
        package.unlink()
    unfinished.rename(folder)


class Root:
    """A copy of the bootstrapped system. The folder `shared` is /shared in each."""

    def __init__(self, work, name, reuse=False, release=None):
        self.folder = work / name
        self.shared = work / "shared"
        base = work / (f"base-{release}" if release else "base")
        if not base.exists():
            bootstrap(base, release)
        if not (reuse and self.folder.exists()):
            shutil.rmtree(self.folder, ignore_errors=True)
            output_of("cp", "-a", base, self.folder)

    def __truediv__(self, path):
        return self.folder / path.lstrip("/")

    def _start(self, command, user="root", cwd="/", env=None, **options):
        """A list is the root's first process, as in a container. A string runs under a shell, which reaps orphans."""
        if isinstance(command, str):
            command = ["bash", "-euo", "pipefail", "-c", f"{command}\nexit"]
        rows = (line.split(":") for line in (self / "etc/passwd").read_text().splitlines())
        name, _, uid, gid, _, home, _ = next(row for row in rows if user.partition(":")[0] in (row[0], row[2]))
        variables = {**BASE_ENV, "HOME": home, "USER": name, "LOGNAME": name, **(env or {})}
        return subprocess.Popen(
            [
                *("unshare", "--mount", "--pid", "--ipc", "--fork", Path(__file__).with_name("enter")),
                *(self.folder, self.shared, "setpriv", "--reuid", uid, "--regid", gid, "--init-groups"),
                *("env", "-i", "-C", cwd, *(f"{key}={value}" for key, value in variables.items()), *command),
            ],
            env={"PATH": PATH},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            text=True,
            **options,
        )

    @contextlib.contextmanager
    def process(self, command, **options):
        with self._start(command, **options) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, command, show=False, **options):
        """Returns what the command printed, which is shown if it fails."""
        lines = []
        with self.process(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as process:
            for line in process.stdout:
                lines.append(line)
                if show:
                    print(line, end="", flush=True)
            assert process.wait() == 0, f"failed: {command}\n{'' if show else ''.join(lines[-60:])}"
        return "".join(lines)

    def apt(self, arguments):
        return self.run(f"apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq -y {arguments}")

    @contextlib.contextmanager
    def serving(self, command, ready=r"listening on (\S+)\n", stop=signal.SIGTERM, **options):
        """Runs a server until the block ends, and yields the first group of `ready` in its output."""
        log = self.folder.with_suffix(".log")
        with log.open("w") as file, self.process(command, stdout=file, stderr=file, **options) as process:
            deadline = time.monotonic() + START_PATIENCE_S
            while not (found := re.search(ready, log.read_text())):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
                time.sleep(0.2)
            yield found[1]
            os.killpg(process.pid, stop)
            assert process.wait(120) == 0 or stop == signal.SIGINT, log.read_text()[-4000:]
