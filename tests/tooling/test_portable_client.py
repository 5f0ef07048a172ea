"""The ckpt of `make portable`, run by an ordinary user in a root that holds glibc 2.17 and nothing else."""

import json
import platform
import shutil
import subprocess

import pytest

from harness import ROOT, clean_env, conda_env, random_bytes
from harness.support import make_certificate

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

GLIBC = (
    "ld-linux-x86-64.so.2 libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 libresolv.so.2 librt.so.1 libnss_files.so.2"
)
UNSHARE = ["unshare", "--map-user=1000", "--map-group=1000", "--mount", "--pid", "--fork", "--mount-proc"]
HOST = "registry.test"


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("the portable ckpt is built only on x86-64")
    conda_env("portable")
    dist = tmp_path_factory.mktemp("dist")
    env = clean_env(MAKEFLAGS=None, MAKELEVEL=None)
    # Each of pytest's workers comes here, and they share the build folder.
    command = ["flock", __file__, "make", "-C", ROOT, "portable", f"DIST={dist}"]
    made = subprocess.run(command, env=env, capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    [found] = dist.iterdir()
    return found


class Node:
    def __init__(self, root, tarball):
        self.root = root
        for name in GLIBC.split():
            library = conda_env("portable") / "x86_64-conda-linux-gnu/sysroot/lib64" / name
            shutil.copy(library, self.place(f"lib64/{name}"))
        (root / "proc").mkdir()
        # With no source but files, no name is ever asked of another machine.
        self.place("etc/nsswitch.conf").write_text("hosts: files\n")
        self.place("etc/hosts").write_text(f"127.0.0.1 {HOST}\n")
        self.place("home/user/bin/ckpt").symlink_to(f"../{tarball.name.removesuffix('.tar.gz')}/bin/ckpt")
        subprocess.run(["tar", "xf", tarball, "-C", root / "home/user"], check=True)
        [self.unpacked] = root.glob("home/user/ckpt-*")

    def place(self, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        return self.root / path

    def run(self, *command, check=True, **env):
        result = subprocess.run(
            [shutil.which(UNSHARE[0]), *UNSHARE[1:], f"--root={self.root}", "--wd=/home/user", *command],
            env={"HOME": "/home/user", **env},
            capture_output=True,
            text=True,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    def ckpt(self, url, *arguments, **options):
        return self.run("/home/user/bin/ckpt", "--url", url, *arguments, **options)


@pytest.fixture
def node(tarball, tmp_path):
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no user namespace")
    return Node(tmp_path / "root", tarball)


@pytest.fixture
def secure(make_server, tmp_path):
    """The URL of a server with TLS, by name, and its certificate."""
    cert, key = make_certificate(tmp_path / "tls", name=f"DNS:{HOST}")
    server = make_server("--tls-cert", cert, "--tls-key", key, "--auth", "off")
    return f"https://{HOST}:{server.port}", cert


def test_it_saves_imports_and_loads(node, make_server, project):
    server = make_server("--auth", "off")
    assert "version 2.17" in node.run("/lib64/libc.so.6").stdout
    # A cluster's modules put other builds of the same libraries on this path.
    node.place("opt/module/lib/libcrypto.so.3").write_text("not ours")
    url, files = f"http://{HOST}:{server.port}", {f"part-{i}.bin": random_bytes(3_000_000) for i in range(8)}
    for name, data in files.items():
        node.place(f"home/user/out/checkpoint-5/{name}").write_bytes(data)
    node.ckpt(url, "push", "out/checkpoint-5", f"{project}/pushed", "--step", "5", LD_LIBRARY_PATH="/opt/module/lib")
    node.ckpt(url, "import", "out", f"{project}/imported")
    for run in ("pushed", "imported"):
        node.ckpt(url, "pull", f"{project}/{run}@5", run)
        assert {path.name: path.read_bytes() for path in node.root.glob(f"home/user/{run}/*")} == files


@pytest.mark.parametrize(
    "authorities", ["etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/ca-bundle.pem"]
)
def test_https_trusts_the_hosts_authorities_and_no_others(node, secure, authorities, tmp_path):
    url, cert = secure
    stranger, _ = make_certificate(tmp_path / "stranger")
    shutil.copy(stranger, node.place(authorities))
    refusal = node.ckpt(url, "ls", check=False)
    assert refusal.returncode != 0 and "set SSL_CERT_FILE" in refusal.stderr

    shutil.copy(cert, node.place(authorities))
    data = random_bytes(1_000_000)
    node.place("home/user/a.bin").write_bytes(data)
    assert json.loads(node.ckpt(url, "push", "a.bin", "p/r", "--step", "1", "--json").stdout)["step"] == 1
    node.ckpt(url, "pull", "p/r", "back")
    assert (node.root / "home/user/back/a.bin").read_bytes() == data


def test_a_host_with_no_authorities_is_told_to_name_some(node, secure):
    url, cert = secure
    refusal = node.ckpt(url, "ls", check=False)
    assert refusal.returncode != 0 and "set SSL_CERT_FILE" in refusal.stderr
    shutil.copy(cert, node.place("home/user/site.pem"))
    node.ckpt(url, "ls", SSL_CERT_FILE="/home/user/site.pem")


def test_each_library_has_its_licence_and_forgets_where_it_was_built(node):
    licences = node.unpacked / "share/doc/ckpt/licences"
    rows = [line.split() for line in (licences / "README").read_text().partition("\n\n")[2].splitlines()]
    libraries = list(node.unpacked.glob("lib/ckpt/*"))
    assert "libcurl.so.4" in [library.name for library in libraries]
    for library in libraries:
        [package] = [row[0] for row in rows if library.name in row]
        assert {path.name for path in (licences / package).iterdir()} > {"recipe"}
    for binary in [*libraries, node.unpacked / "bin/ckpt"]:
        assert bytes(conda_env("portable")) not in binary.read_bytes()
    assert (node.unpacked / "share/man/man1/ckpt.1").exists()
