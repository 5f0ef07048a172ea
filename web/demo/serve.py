"""`make demo`: a registry of synthetic runs in a temporary folder, which goes when it is stopped.

It contacts no other host: the Hub, the webhooks' receiver and the sign-on provider are stand-ins on loopback.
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
from job import LOG_EVERY, Api
from seed import seed_mirror, seed_runs, seed_trouble, seed_webhooks
from stand_ins import Provider, Receiver, serve, sign_on_flags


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
    parser.add_argument("--sign-on", action="store_true", help="ask for a sign-in, which a stand-in provider grants")
    options = parser.parse_args()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

    with tempfile.TemporaryDirectory(prefix="ckptd-demo-") as name, StandInHub() as hub:
        folder = Path(name)
        folder.chmod(0o755)  # under root, PostgreSQL runs as another user
        receiver = serve(Receiver)
        flags = ["--listen", options.listen, "--lost-after", "5s", "--webhook-hosts", "127.0.0.1", *hub.flags]
        if options.sign_on:
            flags += sign_on_flags(serve(Provider))
        with registry(options.program, folder, flags) as url:
            token_file = folder / "data" / "admin-token"
            token = token_file.read_text().strip() if token_file.exists() else None
            api = Api(url, token)
            seed_webhooks(api, receiver)
            seed_mirror(api, hub)
            stalled = seed_trouble(api)
            live = seed_runs(api)
            if token and not options.sign_on:
                print(f"Sign in with the token in {token_file}")
            print(f"The demo is at {url}/ui/ and all its runs are synthetic. Ctrl-C stops and removes it.", flush=True)
            while True:
                with contextlib.suppress(RuntimeError):  # the visitor may have deleted the run
                    live.train(live.step + LOG_EVERY).beat()
                with contextlib.suppress(RuntimeError):
                    stalled.beat()
                time.sleep(1)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
