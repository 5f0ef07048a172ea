"""A real nginx that runs packaging/nginx/ckptd.conf, with only addresses and paths changed."""

import contextlib
import os

from harness.client import curl
from harness.support import ROOT, conda_env, make_certificate, scratch_dir, spawn, wait_until


def _write_config(folder, port, servers):
    site = (ROOT / "packaging/nginx/ckptd.conf").read_text()
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl/ckptd", str(folder))
    for number, server in enumerate(servers, 11):
        site = site.replace(f"192.0.2.{number}:8470", f"127.0.0.1:{server.port}")
    assert "192.0.2." not in site
    paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = "daemon off; master_process off; pid pid; events {}"
    if os.geteuid() == 0:
        main += " user root;"  # its default names a group that Debian lacks
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {paths}\n{site} }}")
    make_certificate(folder)[0].rename(folder / "fullchain.pem")


@contextlib.contextmanager
def nginx(port, servers):
    """Serves https://127.0.0.1:PORT, and gives the path of its certificate."""
    folder = scratch_dir("nginx")
    _write_config(folder, port, servers)
    process = spawn([conda_env("proxy") / "sbin" / "nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
    probe = ["--fail", "--cacert", folder / "fullchain.pem", f"https://127.0.0.1:{port}/readyz"]
    try:
        wait_until(lambda: curl(*probe, check=False).returncode == 0, "nginx")
        yield folder / "fullchain.pem"
    finally:
        process.kill()
        process.wait()
