"""Outages, crashes and refusals: a save is delivered, or its failure is told."""

import json
import shutil
import signal
import subprocess
import sys
import threading

import pytest
from python_support import PACKAGE, python, spooled

import ckpt
from harness import SAMPLES, clean_env, random_bytes, wait_until
from harness.wire import leave_wrong_start

MIB = 1 << 20


def test_saves_wait_out_a_killed_registry(make_server, new_run, project):
    server = make_server(failpoints={"save.after_complete": "kill"})
    job = new_run(url=server.url)
    assert job.resume() is None
    job.save(1, b"one")
    server.wait_killed()
    job.save(2, b"two")
    job.log(2, loss=0.5)
    server.start()
    job.close()
    assert server.run(project).steps() == [1, 2]
    assert server.run(project).checkpoint()["metrics"] == {"loss": 0.5}


def test_a_full_spool_makes_the_next_save_wait_and_then_fail(new_run, run, proxy, tmp_path):
    proxy.down = True
    job = new_run(url=proxy.url, spool_saves=2, retry_s=0.2)
    job.save(1, b"one")
    job.save(2, b"two")
    with pytest.raises(ckpt.Error, match="still wait in") as caught:
        job.save(3, b"three")
    assert caught.value.code == "unreachable"
    assert len(spooled(tmp_path, "*")) == 2
    proxy.down = False
    wait_until(lambda: not spooled(tmp_path, "*"))
    job.save(3, b"three")
    job.close()
    assert run.steps() == [1, 2, 3]


def test_cut_transfers_go_on_from_where_they_were(new_run, proxy):
    state = random_bytes(16 * MIB)
    proxy.cut_upload_at = proxy.cut_download_at = 12 * MIB
    job = new_run(url=proxy.url)
    job.save(1, state)
    assert job.resume() == state
    assert proxy.cut_upload_at is proxy.cut_download_at is None
    assert proxy.uploaded < 24 * MIB
    assert proxy.downloaded < 24 * MIB
    proxy.uploaded = 0
    job.save(2, state)
    job.flush()
    assert proxy.uploaded < MIB


def test_a_byte_changed_on_the_way_is_caught_and_spoils_no_file(new_run, run, proxy, tmp_path):
    run.save(1, random_bytes(MIB), "state.bytes")
    job = new_run(url=proxy.url)
    proxy.flip_download_at = MIB // 2
    with pytest.raises(ckpt.Error, match="digest_mismatch"):
        job.resume()
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "state.bytes").write_bytes(b"older")
    proxy.flip_download_at = MIB // 2
    with pytest.raises(ckpt.Error, match="digest_mismatch"):
        job.resumed.download(folder)
    assert [path.read_bytes() for path in folder.iterdir()] == [b"older"]


def die_with_unsent_saves(environment, name, proxy, *steps, **variables):
    proxy.down = True
    code = f"run = ckpt.Run({name!r})\nfor step in {steps}: run.save(step, [step])\nos.kill(os.getpid(), 9)"
    assert python(code, environment, CKPT_URL=proxy.url, **variables).returncode == -signal.SIGKILL
    proxy.down = False


def test_what_a_dead_attempt_left_is_sent_before_the_next_opens(environment, name, new_run, run, proxy, tmp_path):
    die_with_unsent_saves(environment, name, proxy, 1, 2, CKPT_ATTEMPT="dead")
    assert len(spooled(tmp_path)) == 2
    assert new_run(url=proxy.url).resume() == [2]
    saved = [(item["step"], item["attempt"], item["abandoned"]) for item in run.items("checkpoints")]
    assert saved == [(1, "dead", False), (2, "dead", False)]
    assert not spooled(tmp_path, "*")


@pytest.fixture
def left_over(environment, name, proxy, tmp_path):
    """The state of step 2, which a dead job has left in its spool after step 1."""
    proxy.down = True
    code = f"run = ckpt.Run({name!r})\nfor step in 1, 2: run.save(step, bytes([step]) * (5 << 20))\nos._exit(0)"
    assert python(code, environment, CKPT_URL=proxy.url).returncode == 0
    proxy.down = False
    return b"\2" * 5 * MIB


@pytest.mark.parametrize("unknown", [(), ("sha256",), ("sha256", "owner")], ids=["today", "no digests", "no owner"])
def test_a_leftover_of_any_release_is_resumed_without_a_download(new_run, run, proxy, tmp_path, left_over, unknown):
    for path in spooled(tmp_path, "*.save/save.json"):
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k not in unknown}))
    assert new_run(url=proxy.url).resume() == run.load() == left_over
    assert proxy.downloaded < MIB
    assert not spooled(tmp_path, "*")


@pytest.mark.parametrize("is_damaged", [False, True])
@pytest.mark.parametrize("end", ["save", "close"])
def test_the_spool_keeps_the_resume_point_until_the_job_goes_on(new_run, proxy, tmp_path, left_over, is_damaged, end):
    job = new_run(url=proxy.url)
    checkpoint = job.start()
    [kept] = spooled(tmp_path, "*/*")
    if is_damaged:
        kept.write_bytes(bytes(6 * MIB))
    assert checkpoint.load() == (checkpoint.download(tmp_path / "out") / "state.bytes").read_bytes() == left_over
    assert proxy.downloaded // MIB == (10 if is_damaged else 0)
    job.save(3, b"three") if end == "save" else job.close()
    assert not kept.parent.exists()


def test_a_leftover_that_changed_but_kept_its_size_is_passed_over(new_run, proxy, tmp_path, left_over, caplog):
    (spooled(tmp_path)[1] / "files/state.bytes").write_bytes(bytes(len(left_over)))
    job = new_run(url=proxy.url)
    assert (job.resume()[:1], job.resumed.step) == (b"\1", 1)
    assert "damaged_spool" in caplog.text


def test_leftovers_go_only_to_their_own_registry(environment, name, new_run, proxy, tmp_path):
    die_with_unsent_saves(environment, name, proxy, 1)
    assert new_run().resume() is None
    assert len(spooled(tmp_path)) == 1


def test_a_job_that_does_not_resume_sends_leftovers_first_too(environment, name, new_run, run, proxy):
    die_with_unsent_saves(environment, name, proxy, 50)
    with new_run(url=proxy.url) as job:
        job.log(1, loss=1)
        job.save(1, [1])
    assert [item["step"] for item in run.items("checkpoints")] == [50, 1]


@pytest.mark.parametrize("victim", ["files/state.json", "save.json"])
def test_a_damaged_leftover_is_reported_and_passed_over(environment, name, new_run, proxy, tmp_path, caplog, victim):
    die_with_unsent_saves(environment, name, proxy, 1, 2)
    (spooled(tmp_path)[1] / victim).write_text("[")
    assert new_run(url=proxy.url).resume() == [1]
    assert str(spooled(tmp_path, "refused")[0]) in caplog.text


def test_a_half_written_save_is_swept_but_not_one_being_written(environment, name, new_run, run, tmp_path, monkeypatch):
    code = f"""
os.write = lambda *_: os.kill(os.getpid(), 9)
ckpt.Run({name!r}).save(1, b"torn")
"""
    assert python(code, environment).returncode == -signal.SIGKILL
    assert len(spooled(tmp_path, "*.tmp")) == 1
    assert new_run().resume() is None
    assert not spooled(tmp_path, "*")

    copy = shutil.copyfileobj
    monkeypatch.setattr(shutil, "copyfileobj", lambda *arguments: (new_run().start(), copy(*arguments)))
    with new_run() as job:
        job.save_folder(2, SAMPLES / "tagged-latest", include="latest")
    assert run.checkpoint(2)["file_count"] == 1


def test_a_save_is_synced_before_it_is_published(environment, name, tmp_path):
    trace = tmp_path / "trace"
    code = f"import ckpt, os; ckpt.Run({name!r}).save(1, b'x'); os._exit(0)"
    command = ["strace", "-y", "-e", "trace=fsync,/^rename", "-o", trace, sys.executable, "-B", "-c", code]
    subprocess.run(command, env=clean_env(PYTHONPATH=PACKAGE, **environment), check=True)
    before, after = trace.read_text().split('.save"')
    for synced in ("/state.bytes>", "/files>", "/save.json>", ".tmp>"):
        assert synced in before
    assert f"<{next(tmp_path.glob('spool/*/*/*')).resolve()}>" in after


def broken_folder(tmp_path):
    folder = tmp_path / "broken"
    folder.mkdir()
    (folder / "model.pt").write_bytes((SAMPLES / "single-file-prev/best.pt").read_bytes()[:-100])
    return folder


def test_a_refusal_is_raised_at_the_next_call_which_still_saves(new_run, run, proxy, tmp_path):
    proxy.down = True
    job = new_run(url=proxy.url)
    job.save_folder(1, broken_folder(tmp_path))
    proxy.down = False
    wait_until(lambda: spooled(tmp_path, "refused/files/model.pt"))
    with pytest.raises(ckpt.Error, match=r"step 1 .* was not saved") as caught:
        job.save(2, b"good")
        job.flush()
    assert caught.value.code == "damaged_file"
    job.close()
    assert run.steps() == [2]


def test_a_save_over_the_quota_stays_until_there_is_room(new_run, server, run, project, tmp_path):
    server.patch(f"/v1/projects/{project}", json={"quota_bytes": 1}).ok()
    job = new_run()
    with pytest.raises(ckpt.Error, match="over_quota"):
        job.save(1, random_bytes(32 * MIB))
        job.flush()
    assert len(spooled(tmp_path)) == 1
    assert [event["data"]["code"] for event in run.items("events", action="refused")] == ["over_quota"]
    server.patch(f"/v1/projects/{project}", json={"quota_bytes": None}).ok()
    job.close()
    assert run.steps() == [1]


FORKED = """
import multiprocessing
child = multiprocessing.get_context("fork").Process(target=lambda: {})
child.start()
child.join()
raise SystemExit(child.exitcode)
"""


@pytest.mark.parametrize("template", ["{}", FORKED], ids=["main", "forked"])
def test_exit_waits_for_saves_and_fails_without_them(environment, name, run, proxy, tmp_path, template):
    code = template.format(f"ckpt.Run({name!r}).save(1, b'x')")
    assert python(code, environment).returncode == 0
    assert run.steps() == [1]
    proxy.down = True
    result = python(code, environment, CKPT_URL=proxy.url, CKPT_RETRY_FOR="100ms")
    assert result.returncode == 1
    assert str(spooled(tmp_path)[0].parent) in result.stderr


def test_closing_leaves_no_thread(new_run):
    before = set(threading.enumerate())
    with new_run() as job:
        job.log(1, loss=1)
    wait_until(lambda: set(threading.enumerate()) <= before, "the threads to end")


def test_tokens_and_tls(make_server, new_run, monkeypatch, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names, "-out", cert, "-keyout", key], check=True, capture_output=True)
    server = make_server("--auth", "on", "--tls-cert", cert, "--tls-key", key)
    monkeypatch.setenv("CKPT_TOKEN", (server.data / "admin-token").read_text())
    with pytest.raises(ckpt.Error, match="bad_certificate"):
        new_run(url=server.url).resume()
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    with pytest.raises(ckpt.Error, match="unauthorized"):  # CKPT_TOKEN is for the server in CKPT_URL
        new_run(url=server.url).resume()
    monkeypatch.setenv("CKPT_URL", server.url)
    state = random_bytes(4 * MIB)
    with new_run() as job:
        job.save(1, state)
        assert job.resume() == state


def test_a_save_starts_again_if_a_cut_upload_left_wrong_bytes(new_run, server, run, tmp_path):
    data = random_bytes(MIB)
    leave_wrong_start(server, run.project, data)
    with new_run() as job:
        job.save(1, data)
    assert (run.load(), spooled(tmp_path, "*")) == (data, [])


def test_a_save_that_changed_on_the_way_stays_for_another_try(new_run, proxy, run, tmp_path):
    data = random_bytes(MIB)
    proxy.flip_upload_at = MIB // 2
    job = new_run(url=proxy.url)
    with pytest.raises(ckpt.Error, match="digest_mismatch"):
        job.save(1, data)
        job.flush()
    job.flush()
    assert (run.load(), spooled(tmp_path, "*")) == (data, [])
