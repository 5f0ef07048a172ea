"""The server on an S3 that misbehaves on cue."""

import ssl
import subprocess
import threading

import pytest
from sample_registry import collect_garbage, settle

from harness import in_parallel, random_bytes, sha256, wait_until
from harness.scripted_s3 import Reply, ScriptedS3, corrupt_request, cut_reply, drop, error, lose_reply
from harness.stores import S3Store
from harness.wire import Wire

pytestmark = pytest.mark.own_store

MIB = 1 << 20
IMPATIENT = ("--s3-retry-for", "0s")


def begin_upload(wire, run, data, step=1):
    target = run.target(f"checkpoints/{step}/files/model.bin", sha256=sha256(data))
    return wire.start("PUT", target, f"Content-Length: {len(data)}")


def only_blobs(fault):
    """Spares the marker and the manifests, which the server reads and writes at times of its own."""
    return lambda exchange: fault(exchange) if "/v1/" in exchange.key else exchange.perform()


@pytest.fixture(scope="module")
def shared(make_module_server):
    s3 = ScriptedS3()
    server = make_module_server(store=S3Store(s3))
    yield s3, server
    server.stop()
    s3.stop()


@pytest.mark.parametrize(
    ("operation", "faults"),
    [
        ("create", [error(503, "SlowDown"), cut_reply]),
        ("part", [error(500), drop, corrupt_request, lose_reply, error(400, "RequestTimeout")]),
        ("complete", [error(200, "InternalError"), lambda exchange: Reply(200, b"   "), error(502, "")]),
        ("complete", [lose_reply]),
        ("complete", [cut_reply]),
    ],
)
def test_an_upload_gets_past_passing_faults(shared, operation, faults):
    s3, server = shared
    data = random_bytes(9 * MIB)
    s3.script(operation, *faults)
    server.run().save(1, data)
    assert s3.script_is_done
    assert sha256(server.store.read(server.blob_key(data))) == sha256(data)
    wait_until(lambda: not s3.uploads, "the unfinished uploads to be aborted")


@pytest.mark.parametrize(
    ("operation", "fault", "status", "code"),
    [
        ("complete", error(200, "InternalError"), 503, "storage_unavailable"),
        ("complete", error(404, "NoSuchUpload"), 503, "storage_unavailable"),
        ("part", error(403, "AccessDenied"), 503, "storage_unavailable"),
        ("part", error(507, "XMinioStorageFull"), 507, "no_space"),
    ],
)
def test_an_upload_that_s3_did_not_take_is_not_acknowledged(s3, make_server, operation, fault, status, code):
    server = make_server(*IMPATIENT, store=S3Store(s3))
    run = server.run()
    with s3.always(operation, fault):
        run.upload(1, random_bytes(9 * MIB)).fails(status, code)
    run.get("checkpoints/latest").fails(404, "no_checkpoint")
    wait_until(lambda: not s3.uploads, "the upload to be aborted")
    assert server.blob_keys() == []


@pytest.mark.concurrent
def test_parts_go_in_parallel_while_the_upload_still_arrives(shared):
    s3, server = shared
    run, data = server.run(), random_bytes(30 * MIB)
    three_at_once = threading.Barrier(3)
    met = threading.Event()

    def meet(exchange):
        three_at_once.wait(60)
        met.set()
        return exchange.perform()

    s3.script("part", meet, meet, meet)
    with Wire(server) as wire:
        begin_upload(wire, run, data).send(data[:-1])
        wait_until(met.is_set, "three parts to be in flight")
        wire.send(data[-1:]).reply().ok(201)
    assert sha256(server.store.read(server.blob_key(data))) == sha256(data)


def test_an_upload_outlives_an_outage_that_ends_before_it_does(s3, make_server):
    server = make_server(*IMPATIENT, store=S3Store(s3))
    run, data = server.run(), random_bytes(12 * MIB)
    with Wire(server) as wire:
        with s3.always("part", error(503, "ServiceUnavailable")):
            begin_upload(wire, run, data).send(data[:-1])
            wait_until(lambda: "ckptd_s3_exhausted_total 1" in server.get("/metrics").text, "a part to be given up")
        wire.send(data[-1:]).reply().ok(201)
    assert sha256(server.store.read(server.blob_key(data))) == sha256(data)


def test_a_request_that_stalls_is_tried_again(s3, make_server):
    server = make_server("--s3-timeout", "500ms", store=S3Store(s3))
    released = threading.Event()
    s3.script("create", lambda exchange: released.wait(60) and None)
    try:
        server.run().save(1, random_bytes(9 * MIB))
    finally:
        released.set()
    assert s3.count("create") >= 2


def test_gc_aborts_the_multipart_upload_of_a_server_that_died(minio, make_server):
    server = make_server(store="s3", failpoints={"s3.before_complete": "kill"})
    with pytest.raises(ConnectionError):
        server.run().upload(1, random_bytes(9 * MIB))
    server.wait_killed()
    theirs = server.store.prefix + "v1/00/theirs"
    minio.request("POST", theirs, query={"uploads": ""}).ok()
    assert len(server.store.staged()) == 2

    collect_garbage(server.start())
    wait_until(lambda: server.store.staged() == [theirs], "the upload to be aborted")


@pytest.mark.parametrize(
    ("flags", "unanswered", "status"),
    [
        pytest.param((), 1, None, id="the server dies"),
        pytest.param(IMPATIENT, 100, 503, id="the server gives up"),
        pytest.param((), 1, 201, id="a second try brings bytes that the store has"),
    ],
)
def test_a_write_that_s3_applies_after_the_removal_is_removed_too(s3, make_server, flags, unanswered, status):
    server = make_server(*flags, store=S3Store(s3))
    run, data = server.run(), random_bytes(1000)
    run.save(0, data)
    kept = server.blob_keys()
    held = []

    def hold(exchange):
        if len(held) == unanswered:
            return exchange.perform()
        held.append(exchange)
        if not status:
            exchange.rfile.read()  # until the sender has gone
        return None

    with s3.always("put", only_blobs(hold)), Wire(server) as wire:
        begin_upload(wire, run, data).send(data)
        if status:
            assert wire.reply().status == status
            server.stop()
        else:
            wait_until(lambda: held, "the write to reach S3")
            server.kill()
    collect_garbage(server.start())
    assert ("delete", held[0].key) in s3.seen
    assert held[0].perform().status == 200

    assert collect_garbage(server)["unknown_keys"] == []
    assert len(server.blob_keys()) == 2  # the lease's length has not passed
    server.flags += ("--writer-lease", "200ms")
    server.restart()
    wait_until(lambda: collect_garbage(server) and not server.sql("SELECT 1 FROM watched_keys"), "the second removal")
    assert server.blob_keys() == kept
    assert server.store.read(kept[0]) == data


def test_a_cut_read_goes_on_from_its_last_byte(shared):
    s3, server = shared
    run, data = server.run(), random_bytes(MIB)
    run.save(1, data)
    server.drop_caches()
    starts = []

    def cut_thrice(exchange):
        starts.append(int(exchange.headers["Range"].removeprefix("bytes=").partition("-")[0]))
        return cut_reply(exchange) if len(starts) <= 3 else exchange.perform()

    with s3.always("get", only_blobs(cut_thrice)):
        assert run.load() == data
    assert starts == [0, MIB // 2, MIB * 3 // 4, MIB * 7 // 8]


@pytest.mark.parametrize(
    "fault",
    [
        lambda exchange: Reply(404, b"<html>no such page</html>"),
        lambda exchange: Reply(200, b"<html>please log in</html>"),
        error(404, "NoSuchBucket"),
        error(403, "AccessDenied"),
    ],
)
def test_only_s3s_own_word_marks_a_blob_lost(shared, fault):
    s3, server = shared
    run, data = server.run(), random_bytes(1000)
    run.save(1, data)
    server.drop_caches()
    with s3.always("get", only_blobs(fault)):
        run.download().fails(503, "storage_unavailable")
    assert (run.checkpoint()["health"], run.load()) == ("ok", data)


def test_an_outage_gives_503_and_heals_without_a_restart(s3, make_server):
    server = make_server(*IMPATIENT, store=S3Store(s3))
    run = server.run()
    run.save(1, b"cold")
    server.drop_caches()
    run.save(2, b"warm")
    with s3.always("any", drop):
        refused = run.upload(3, b"new")
        assert refused.fails(503, "storage_unavailable")
        assert refused.headers["Retry-After"]
        run.download(1).fails(503, "storage_unavailable")
        server.get("/readyz").fails(503)
        assert run.load() == b"warm"
        run.put("tags/t", json={"ref": "1"}).ok()

    server.get("/readyz").ok()
    run.save(3, b"new")
    assert run.load("t") == b"cold"
    assert s3.secret_key not in server.log


@pytest.mark.concurrent
def test_rotated_credentials_are_picked_up(s3, make_server, tmp_path):
    path = tmp_path / "credentials"

    def rotate(generation):
        s3.access_key, s3.secret_key, s3.session_token = (
            f"AK{generation}",
            f"secret/{generation}+",
            f"token{generation}==",
        )
        new = tmp_path / "new"
        new.write_text(
            "[default]\naws_access_key_id = other\naws_secret_access_key = other\n\n# The job's role\r\n[ job ]\r\n"
            f"AWS_ACCESS_KEY_ID={s3.access_key}\r\n aws_secret_access_key = {s3.secret_key}\r\n"
            f"aws_session_token = {s3.session_token}\r\n"
        )
        new.rename(path)

    rotate(1)
    env = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None, "AWS_SHARED_CREDENTIALS_FILE": path}
    server = make_server("--log-level", "debug", store=S3Store(s3), env={**env, "AWS_PROFILE": "job"})
    run = server.run()
    run.save(1)

    def rotate_in_flight(exchange):
        rotate(2)
        return exchange.perform()

    settle(server)
    s3.script("put", rotate_in_flight)
    run.save(2)
    path.write_text("[job]\naws_access_key_id = half a file")
    in_parallel(run.save, range(3, 7))
    assert "keeping the S3 credentials" in server.log
    assert "secret/" not in server.log
    assert "token2" not in server.log


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({"CKPTD_STORE": "checkpoints/x"}, "s3://BUCKET"),
        ({"CKPTD_STORE": "s3://key:hunter2@checkpoints"}, "s3://BUCKET"),
        ({"CKPTD_STORE": "s3://checkpoints/../x"}, "prefix"),
        ({"CKPTD_STORE": "s3://absent/x"}, "NoSuchBucket"),
        ({"CKPTD_S3_ENDPOINT": "127.0.0.1:1"}, "https://HOST"),
        ({"CKPTD_S3_ENDPOINT": "http://key:hunter2@127.0.0.1:1"}, "no user"),
        ({"CKPTD_S3_KMS_KEY": "alias/x", "CKPTD_S3_ENCRYPTION": "AES256"}, "--s3-encryption aws:kms"),
        ({"CKPTD_S3_KMS_KEY": "a b", "CKPTD_S3_ENCRYPTION": "aws:kms"}, "holds a space"),
        ({"CKPTD_S3_PART_SIZE": "5MB"}, "5 MiB to 5 GiB"),
        ({"AWS_ACCESS_KEY_ID": None}, "AWS_ACCESS_KEY_ID"),
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, "AWS_SECRET_ACCESS_KEY"),
        ({"AWS_SECRET_ACCESS_KEY": "hunter2\nx"}, "control character"),
    ],
)
def test_wrong_settings_are_explained(shared, make_server, env, said):
    output = make_server(store=S3Store(shared[0]), env=env, start=False).refuses_to_start()
    assert said in output
    assert "hunter2" not in output


def test_a_secret_may_come_from_a_file(shared, make_server, tmp_path):
    s3, _ = shared
    (tmp_path / "secret").write_text(s3.secret_key + "\n")
    env = {"AWS_SECRET_ACCESS_KEY": None, "AWS_SECRET_ACCESS_KEY_FILE": tmp_path / "secret"}
    assert make_server(store=S3Store(s3), env=env).run().save(1)["step"] == 1


def test_the_services_certificate_is_checked(make_server, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=s3 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    s3 = ScriptedS3(tls)
    try:
        env = {"CKPTD_S3_ENDPOINT": f"https://127.0.0.1:{s3.port}", "CURL_CA_BUNDLE": None}
        server = make_server(*IMPATIENT, store=S3Store(s3), env=env, start=False)
        assert "certificate" in server.refuses_to_start()
        server.env["SSL_CERT_FILE"] = certificate
        server.start().run().save(1, b"weights")
        assert b"weights" in s3.objects.values()
        server.stop()
    finally:
        s3.stop()
