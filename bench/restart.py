#!/usr/bin/python3
"""How long a restart refuses requests while slow uploads run, with the embedded PostgreSQL and default settings.

The next server is started right after the first has been sent SIGTERM, and the uploads are then resumed.
"""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

from rig.servers import HOST, Ckptd
from rig.support import PLACES, describe_machine, option_parser, print_table, workspace

from harness import BUILD, sha256, wait_until
from harness.wire import Wire

SIZE = 1 << 20
SENT = SIZE // 2
FLAGS = ("--hub-upstream", "off", "--draft-ttl", "1h")


def longest_silence(run, is_over):
    """The most seconds between two answers to `latest`."""
    longest, answered = 0.0, time.monotonic()
    while True:
        was_over = is_over()
        with contextlib.suppress(OSError):
            if run.get("checkpoints/latest").status == 200:
                longest, answered = max(longest, time.monotonic() - answered), time.monotonic()
                if was_over:
                    return longest
        time.sleep(0.01)


def kept_bytes(server, data):
    return server.get(f"/v1/uploads/bench/{sha256(data)}").ok()["offset"]


def measure(folder, count):
    server = Ckptd(folder, *FLAGS)
    run = server.run("bench")
    run.save(1)
    uploads = [os.urandom(SIZE) for _ in range(count)]
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        stack.callback(server.stop)
        for data in uploads:
            wire = stack.enter_context(Wire(server))
            wire.start("PUT", f"/v1/uploads/bench/{sha256(data)}", f"Content-Length: {SIZE}").send(data[:SENT])
        wait_until(lambda: all(kept_bytes(server, data) == SENT for data in uploads), "the uploads")

        old, signalled = server.process, time.monotonic()
        silence = pool.submit(longest_silence, run, lambda: old.poll() is not None)
        old.terminate()
        server.launch(BUILD / "ckptd", "serve", "--listen", f"{HOST}:{server.port}", *FLAGS)
        refused_s, took_s = silence.result(), time.monotonic() - signalled
        rest = {"Content-Range": f"bytes {SENT}-{SIZE - 1}/{SIZE}"}
        replies = [server.put(f"/v1/uploads/bench/{sha256(data)}", data[SENT:], headers=rest) for data in uploads]
    return [str(count), f"{took_s:.1f}", f"{refused_s:.1f}", str(sum(reply.status == 201 for reply in replies))]


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--medium", choices=PLACES, default="disk", help="where the server keeps data")
    parser.add_argument("--count", type=int, default=100, help="of slow uploads; a tenth of it is measured too")
    options = parser.parse_args()
    print(f"{describe_machine()}\nThe next server is started right after SIGTERM.\n")
    heading = ["slow uploads", "until the next server answers, s", "requests refused for, s", "uploads resumed"]
    with workspace(options.medium) as folder:
        counts = (options.count // 10, options.count)
        print_table([heading, *(measure(folder / str(count), count) for count in counts)])


if __name__ == "__main__":
    main()
