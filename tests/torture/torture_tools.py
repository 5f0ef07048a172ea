"""What the fault tests share."""

import http.client
import os

from harness import wait_until

SEED = int(os.environ.get("SEED", "1"))
KILLS = int(os.environ.get("TORTURE_KILLS", "12"))
FULL_LENGTH = "TORTURE_KILLS" in os.environ
SOAK_S = int(os.environ.get("TORTURE_SOAK_S", "0"))

# What a client sees when the server dies under it.
CUT = (OSError, http.client.HTTPException)
# Dead writers and unused bytes are cleared away at once, so that a leak shows.
QUICK_CLEANUP = ("--trash-ttl", "0s", "--draft-ttl", "0s", "--writer-lease", "1s")


def deal(chance, cards):
    """The cards without end, shuffled anew for each round, so that even a short run meets every one."""
    while True:
        yield from chance.sample(cards, len(cards))


def leaks(servers):
    """Runs GC on each server, then lists what is stored or recorded but belongs to no checkpoint or mirrored file."""
    reports = [server.post("/v1/admin/gc", wait=1).ok() for server in servers]
    first = servers[0]
    used = "SELECT DISTINCT key FROM blobs b JOIN blob_references r ON r.blob_id = b.id"
    keys = {key for (key,) in first.sql(used)}
    found = {
        "errors": [error for report in reports for error in report["errors"]],
        "gc_off": [report["off_reason"] for report in reports if not report["enabled"]],
        "unknown": [key for report in reports for key in report["unknown_keys"]],
        "objects": set(first.blob_keys()) ^ keys,
        "rows": {key for (key,) in first.sql("SELECT key FROM blobs UNION SELECT key FROM block_sums")} ^ keys,
        "staged": first.store.staged(),
        "spool": [path.name for server in servers for path in (server.data / "spool").glob("*.*")],
    }
    return {kind: items for kind, items in found.items() if items}


def assert_clean(servers):
    """Nothing leaks once the dead have been cleared away, and fsck finds nothing."""
    seen = {}

    def settled():
        seen["leaks"] = leaks(servers)
        return not seen["leaks"]

    try:
        wait_until(settled, "GC to clear everything away")
    finally:
        assert not seen["leaks"], seen["leaks"]
    servers[0].command("fsck")
