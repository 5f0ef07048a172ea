"""What the tests of stored bytes share."""

from harness import sha256, wait_until

KIB = 1 << 10
MIB = 1 << 20
BLOCK = 256 * KIB
NO_GRACE = ("--draft-ttl", "0s", "--trash-ttl", "0s")


def gc(server, **query):
    report = server.post("/v1/admin/gc", wait=1, **query).ok(200)
    assert report["errors"] == []
    return report


def scrub(server):
    return server.post("/v1/admin/scrub", wait=1).ok(200)


def status(server):
    return server.get("/v1/admin/status").ok(200)


def spool(server, pattern="*"):
    return sorted(path.name for path in (server.data / "spool").glob(pattern))


def wait_idle(server):
    """Waits until every upload has been cleared away, which may happen just after its reply."""
    wait_until(lambda: "\nckptd_ingests 0\n" in server.get("/metrics").text, "uploads to end")


def upload_path(run, data):
    return f"/v1/uploads/{run.project}/{sha256(data)}"


def upload_state(run, data):
    reply = run.get(upload_path(run, data)).ok()
    return reply["state"], reply["offset"]


def begin_upload(run, step, data, sent, *, offset=0, digest=True):
    """Opens an upload of `data`, sends it from `offset` up to `sent`, and returns the connection."""
    connection = run.connect()
    target = run.target(f"checkpoints/{step}/files/model.bin", sha256=sha256(data) if digest else None)
    connection.putrequest("PUT", target)
    connection.putheader("Content-Length", len(data) - offset)
    if offset:
        connection.putheader("Content-Range", f"bytes {offset}-{len(data) - 1}/{len(data)}")
    connection.endheaders(data[offset:sent])
    return connection


def wait_spooled(server, size):
    def arrived():
        try:
            return any(path.stat().st_size == size for path in (server.data / "spool").glob("*.tmp"))
        except FileNotFoundError:
            return False

    wait_until(arrived, f"{size} bytes in the spool")


def cut_upload(server, run, step, data, sent, **options):
    connection = begin_upload(run, step, data, sent, **options)
    wait_spooled(server, sent)
    connection.close()
    wait_idle(server)


def resume(run, step, data, offset):
    headers = {"Content-Range": f"bytes {offset}-{len(data) - 1}/{len(data)}"}
    return run.upload(step, data[offset:], sha256=sha256(data), headers=headers)


def assert_nothing_leaks(server):
    """After a GC, the store holds the blobs' keys and no more, and so do the checksums."""
    wait_idle(server)
    report = gc(server)
    keys = sorted(key for (key,) in server.sql("SELECT key FROM blobs"))
    assert server.blob_keys() == keys
    assert sorted(key for (key,) in server.sql("SELECT DISTINCT key FROM block_sums")) == keys
    assert server.sql("SELECT key FROM loose_keys WHERE lease_id IS NULL") == []
    assert (report["unknown_objects"], server.store.staged(), spool(server, "*.tmp")) == (0, [], [])
