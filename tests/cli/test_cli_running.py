"""Who is running: status, ls, extras, and import and watch beside a job."""

import subprocess

import pytest
from cli_support import BRISK, MIB, name_of, write_tree

from harness import Gate, random_bytes, wait_until
from harness.support import spawn


def open_job(run, name="job", **body):
    run.put(f"attempts/{name}", json=body).ok()
    run.post(f"attempts/{name}/heartbeat").ok()


def standing(run):
    status = run.get("status").ok()
    return status["activity"], status["job"] and status["job"]["status"]


def fields(ckpt, run):
    return {
        line.split("  ")[0]: line.split("  ", 1)[1].strip() for line in ckpt("status", name_of(run)).stdout.splitlines()
    }


@pytest.fixture
def out(tmp_path):
    return write_tree(tmp_path / "out", {"step_10.pt": random_bytes(100)})


def test_status_and_ls_follow_a_job(ckpt, run):
    ckpt.fails(4, "status", name_of(run))
    run.put("attempts/job").ok()
    shown = fields(ckpt, run)
    assert (shown["activity"][:7], shown["last save"], shown["restart"]) == ("unknown", "none", "starts afresh")

    run.post("attempts/job/heartbeat").ok()
    sound = run.save(10, random_bytes(1000))
    shown = fields(ckpt, run)
    assert (shown["activity"], shown["attempt"], shown["doubt"]) == ("running", "job", "none")
    assert shown["restart"] == f"loads {shown['last save']}"
    assert shown["last save"].startswith(f"step 10 ({sound['id'][:8]}), saved 20")
    heading, row = (line.split() for line in ckpt("ls", run.project).stdout.splitlines())
    assert row[-2] == "running" and heading[-2] == "ACTIVITY"

    run.save(20, b"shrunk")
    run.post("attempts/job/heartbeat", json={"status": "failed"}).ok()
    shown = fields(ckpt, run)
    assert (shown["activity"], shown["restart"][:13], shown["doubt"][:7]) == (
        "ended: failed",
        "loads step 20",
        "shrunk:",
    )
    assert shown["last sound"].startswith("step 10 ")
    assert ckpt.json("status", name_of(run)) == run.get("status").ok()


def test_an_extra_is_pushed_and_listed_but_never_resumed(ckpt, run, out, tmp_path):
    ckpt("push", out / "step_10.pt", name_of(run), "--kind", "extra", "--tag", "average")
    assert "extra" in ckpt("ls", name_of(run)).stdout
    assert fields(ckpt, run)["restart"].startswith("is refused: ")
    ckpt.fails(6, "pull", name_of(run), tmp_path / "resume")
    ckpt("pull", f"{name_of(run)}@average", tmp_path / "average")
    assert (tmp_path / "average/step_10.pt").read_bytes() == (out / "step_10.pt").read_bytes()
    for mistake in (["--kind", "other"], ["--kind", "extra", "--crash"]):
        assert "--kind" in ckpt.fails(2, "push", out / "step_10.pt", name_of(run), *mistake)


@pytest.mark.parametrize("command", ["push", "import"])
def test_a_visitor_and_a_superseded_attempt_are_told(ckpt, server, run, out, command):
    source = out / "step_10.pt" if command == "push" else out
    open_job(run)
    run.save(5)
    assert "latest" in ckpt(command, source, name_of(run), "--attempt", "side", "-q").stderr
    assert ["visitor" in line for line in ckpt("ls", name_of(run)).stdout.splitlines()] == [False, True, False]
    assert run.checkpoint()["step"] == 5

    other = server.run(run.project, "other")
    open_job(other)
    open_job(other, "usurper", takeover=True)
    said = ckpt(command, source, name_of(other), "--attempt", "job", "-q").stderr
    assert said.count("attempt 'usurper' has superseded 'job'") == 1


def test_import_says_that_it_joins_a_running_job_and_passes_over_what_is_not_the_jobs(ckpt, run, out):
    write_tree(out, {"step_20.pt": random_bytes(100)})
    open_job(run)
    run.save(10, kind="extra")
    run.save(5)
    assert run.save(20, attempt="side")["visitor"]
    assert "join its attempt 'job'" in ckpt("import", out, name_of(run), "--dry-run").stderr
    assert ckpt("import", out, name_of(run)).stderr.count("join its attempt 'job'") == 1
    assert (run.checkpoint()["attempt"], run.load()) == ("job", (out / "step_20.pt").read_bytes())
    assert (run.load(10), standing(run)) == ((out / "step_10.pt").read_bytes(), ("running", None))


def test_watch_ends_its_attempt_and_a_second_one_revives_it(watch, run):
    watcher = watch()
    watcher.says("saved step 10")
    assert standing(run) == ("running", None)
    watcher.stop()
    assert standing(run) == ("ended", "finished")

    trainer = spawn(["cat"], stdin=subprocess.PIPE)
    watcher = watch("--pid", str(trainer.pid))
    wait_until(lambda: standing(run) == ("running", None))
    watcher.stop()
    assert standing(run) == ("ended", "failed")

    watcher = watch("--pid", str(trainer.pid))
    wait_until(lambda: standing(run) == ("running", None))
    trainer.communicate()
    assert "running job" not in watcher.ends()
    assert (standing(run), len(run.get().ok()["attempts"])) == (("ended", "finished"), 1)


def test_watch_sends_heartbeats_while_an_upload_is_held(make_server, lone_ckpt, project, out):
    gate = Gate(hit=2)
    server = make_server("--lost-after", "1s", failpoints={"ingest.before_store": gate})
    run = server.run(project)
    watcher = lone_ckpt.start("watch", out, name_of(run), *BRISK, CKPT_URL=server.url)
    watcher.says("saved step 10")
    write_tree(out, {"step_20.pt": random_bytes(MIB)})
    gate.wait()
    seen = set()
    wait_until(lambda: seen.add(run.get("status").ok()["job"]["heartbeat_at"]) or len(seen) > 3, "heartbeats")
    gate.open()
    watcher.says("saved step 20")
    watcher.kill()
    wait_until(lambda: standing(run) == ("lost", None))


def test_watch_moves_its_heartbeats_when_the_job_goes_back(watch, run, out):
    run.put("attempts/opened").ok()
    watcher = watch()
    watcher.says("saved step 10")
    write_tree(out, {"step_5.pt": random_bytes(100)})
    watcher.says("saved step 5")
    assert (run.checkpoint()["step"], standing(run)) == (5, ("running", None))
    assert [attempt["status"] for attempt in run.get().ok()["attempts"]] == ["failed", None]


def test_watch_follows_a_job_that_sends_its_own_heartbeats_and_leaves_them_to_it(watch, run, out):
    open_job(run)
    watcher = watch()
    watcher.says("saved step 10")
    open_job(run, "restarted", takeover=True)
    write_tree(out, {"step_10.pt": random_bytes(100)})
    watcher.says("the job went back")
    assert "join its attempt 'job'" in watcher.stop()
    assert run.checkpoint()["attempt"] == "restarted"
    assert [attempt["status"] for attempt in run.get().ok()["attempts"]] == [None, None]
