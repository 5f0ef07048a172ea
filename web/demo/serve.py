"""`make demo`: a registry of synthetic runs in a temporary folder, which goes when it is stopped.

It contacts no other host: the mirror's upstream is the tests' stand-in for the Hub, on loopback.
"""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hub import StandInHub  # type: ignore[attr-defined]  # tests/harness/hub.py, not the folder tests/hub
from seed import LOG_EVERY, Api, seed_mirror, seed_runs


def wait_for_address(server, log):
    while not (listening := re.search(r"listening on (http://\S+)", log.read_text())):
        if server.poll() is not None:
            sys.exit(
                f'{log.read_text()}The demo did not start. For another port: make demo ARGS="--listen 127.0.0.1:0"'
            )
        time.sleep(0.05)
    return listening[1]


@contextlib.contextmanager
def registry(program, folder, flags):
    """Yields its address. No setting comes from the environment, which may name a real database or store."""
    log = folder / "log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            [program, "serve", "--data", folder / "data", *flags],
            env={"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true"},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield wait_for_address(server, log)
    finally:
        server.terminate()
        server.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of ckptd")
    parser.add_argument("--listen", default="127.0.0.1:8480")
    options = parser.parse_args()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

    with tempfile.TemporaryDirectory(prefix="ckptd-demo-") as name, StandInHub() as hub:
        folder = Path(name)
        folder.chmod(0o755)  # under root, PostgreSQL runs as another user
        with registry(options.program, folder, ["--listen", options.listen, *hub.flags]) as url:
            token_file = folder / "data" / "admin-token"
            token = token_file.read_text().strip() if token_file.exists() else None
            api = Api(url, token)
            job = seed_runs(api)
            seed_mirror(api, hub)
            if token:
                print(f"Sign in with the token in {token_file}")
            print(f"The demo is at {url}/ui/ and all its runs are synthetic. Ctrl-C stops and removes it.", flush=True)
            while True:
                time.sleep(1)
                with contextlib.suppress(RuntimeError):  # the visitor may have deleted the run
                    job.train(job.step + LOG_EVERY)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
