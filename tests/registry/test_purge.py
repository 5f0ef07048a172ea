"""Listing the trash, and emptying it before its time."""

from datetime import datetime, timedelta

import pytest
from registry_tools import events, keep, listing, make_tar, open_attempt, stored_bytes, trash, used_bytes

from harness import Gate, in_parallel, random_bytes, sha256
from harness.wire import Wire

PURGE = "/v1/admin/purge"
LATER = "2999-01-01T00:00:00Z"


def time_of(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def totals(report):
    return report["runs"], report["checkpoints"], report["freed_quota_bytes"], report["freed_bytes"]


def purge(client, **query):
    """Purges as a careful script does, and checks that the preview was right."""
    preview = client.post(PURGE, before="now", dry_run=1, **query).ok(200)
    report = client.post(PURGE, before=preview["before"], **query).ok(200)
    assert (totals(report), report["kept"]) == (totals(preview), preview["kept"])
    return report


def test_the_list_gives_cause_expiry_and_what_each_would_free(server, run):
    shared, elsewhere = random_bytes(1000), random_bytes(200)
    server.run().save(1, elsewhere)
    keep(run, last=1)
    pruned = run.save_files(1, {"shared": shared, "own": random_bytes(30), "elsewhere": elsewhere})
    replaced = run.save(2, random_bytes(4), attempt="a")
    run.save(2, shared, attempt="a", replace=True)
    scratch, twice = server.run(run.project, "scratch"), random_bytes(50)
    for step, data in enumerate([twice, twice, shared]):
        scratch.save(step, data)
    scratch.delete("checkpoints/0").ok()
    deleted = scratch.delete().ok()

    items = trash(run)
    shown = ["type", "run", "id", "step", "cause", "checkpoints", "size", "frees_quota_bytes", "frees_bytes"]
    assert [[item[name] for name in shown] for item in items] == [
        ["checkpoint", "run", pruned["id"], 1, "retention", 1, 1230, 230, 30],
        ["checkpoint", "run", replaced["id"], 2, "superseded", 1, 4, 4, 4],
        ["run", "scratch", None, None, "deleted", 3, 1100, 50, 50],
    ]
    assert {time_of(item["expires_at"]) - time_of(item["trashed_at"]) for item in items} == {timedelta(hours=24)}
    assert deleted["expires_at"] == items[2]["expires_at"]
    assert trash(run, limit=1) == items
    assert server.items("/v1/trash", project=run.project, run="scratch") == items[2:]


def test_pages_divide_what_went_to_the_trash_together(run):
    for step in range(8):
        run.save(step)
    keep(run, last=1)
    run.post("prune").ok()
    assert [item["step"] for item in trash(run, limit=2)] == list(range(7))


def test_deletes_and_gc_say_when_the_bytes_go_and_they_go_then(make_server):
    server = make_server("--trash-ttl", "2h")
    run, other = server.run("p"), server.run("p", "other")
    run.save(1, random_bytes(1000))
    other.save(1, random_bytes(200))
    first, last = run.delete("checkpoints/1").ok(), other.delete().ok()
    assert time_of(first["expires_at"]) - time_of(first["trashed_at"]) == timedelta(hours=2)
    assert run.items("checkpoints", state="trashed")[0]["expires_at"] == first["expires_at"]
    assert server.items("/v1/runs", state="trashed")[0]["expires_at"] == last["expires_at"]
    report = server.post("/v1/admin/gc", wait=1).ok()
    assert report["freed_bytes"] == 0
    assert report["trash"] == {
        "runs": 1,
        "checkpoints": 2,
        "frees_bytes": 1200,
        "first_expires_at": first["expires_at"],
        "last_expires_at": last["expires_at"],
    }

    for table in ("checkpoints", "runs"):
        server.sql(f"UPDATE {table} SET trashed_at = trashed_at - interval '2h'")
    report = server.post("/v1/admin/gc", wait=1).ok()
    assert (report["freed_bytes"], report["trash"]["last_expires_at"], used_bytes(run)) == (1200, None, 0)


def test_expiry_leaves_bytes_that_a_writer_has_been_promised(make_server):
    server = make_server("--trash-ttl", "0s")
    run, data = server.run(), random_bytes(100)
    run.save(1, data)
    run.delete("checkpoints/1").ok()
    assert run.get(f"/v1/uploads/{run.project}/{sha256(data)}").ok()["state"] == "stored"
    assert server.post("/v1/admin/gc", wait=1).ok()["checkpoints"] == 1
    run.put("checkpoints/2", json={"files": listing({"f": data})}).ok(201)


def test_a_purge_frees_the_store_and_the_quota_at_once(make_server):
    server = make_server()
    run, doomed = server.run("p"), server.run("p", "doomed")
    deleted = run.save(1, random_bytes(1000))
    run.save(2, random_bytes(20))
    doomed.save(1, random_bytes(300))
    doomed.save(2, random_bytes(4), attempt="a", files=2)
    run.delete("checkpoints/1").ok()
    doomed.delete().ok()

    preview = server.post(PURGE, project="p", before=LATER, dry_run=1).ok()
    assert (preview["items"], stored_bytes(server), events(run, "purged")) == (trash(run), 1324, [])
    assert totals(purge(server, project="p")) == (1, 2, 1304, 1304)
    assert (stored_bytes(server), used_bytes(run), trash(run)) == (20, 20, [])
    run.post(f"checkpoints/{deleted['id']}/restore").fails(404, "no_such_ref")
    doomed.post("restore").fails(404, "no_run")
    [event] = events(run, "purged")
    assert event["message"] == "p/run: local removed 1 checkpoint from the trash for good, which freed 1000 B."
    assert event["data"] == {"reason": "purge", "checkpoints": 1, "ids": [deleted["id"]], "freed_quota_bytes": 1000}
    assert [event["data"]["freed_quota_bytes"] for event in events(doomed, "purged_run")] == [304]


def test_bytes_that_anything_else_holds_stay(make_server):
    server = make_server()
    run, live = server.run("p"), server.run("p", "live")
    names = ["own", "checkpoint", "draft", "reserved", "arriving", "project"]
    files = {name: random_bytes(1 << place) for place, name in enumerate(names, 4)}
    run.save_files(1, files)
    run.delete().ok()
    live.save(1, files["checkpoint"])
    live.save(2, files["draft"], attempt="a", files=2)
    server.get(f"/v1/uploads/p/{sha256(files['reserved'])}").ok()
    server.run("q").save(1, files["project"])
    gate = Gate()
    server.restart({"tar.after_entry": gate})
    with Wire(server) as wire:
        tar = make_tar({"f": files["arriving"]})
        wire.start("PUT", server.run("p", "tar").target("checkpoints/1/tar"), f"Content-Length: {len(tar)}").send(tar)
        gate.wait()
        assert totals(purge(server, project="p")) == (1, 1, 16 + 512, 16)
        gate.open()
        assert wire.reply().status == 201
    assert (stored_bytes(server), used_bytes(run)) == (32 + 64 + 128 + 256 + 512, 32 + 64 + 128 + 256)
    live.save(2, b"", "rest", attempt="a", files=2)
    live.put("checkpoints/3", json={"files": listing({"f": files["reserved"]})}).ok(201)
    assert [live.load(1), live.load(2, "model.bin"), live.load(3)] == [files[name] for name in names[1:4]]
    assert (server.run("p", "tar").load(), server.run("q").load()) == (files["arriving"], files["project"])


def test_the_bytes_of_a_deleted_draft_go_too(server, run):
    run.save(1, random_bytes(700), attempt="a", files=2)
    run.delete("checkpoints/1", attempt="a", state="draft").ok()
    assert (totals(purge(server, project=run.project)), used_bytes(run)) == ((0, 0, 700, 700), 0)


def test_a_purge_keeps_to_its_run_its_project_and_its_time(make_server):
    server = make_server()
    runs = [server.run("p", "a"), server.run("p", "b"), server.run("q", "a"), server.run("r", "a")]
    shared = random_bytes(100)
    for run, data in zip(runs, [random_bytes(1), random_bytes(20), shared, shared], strict=True):
        run.save(1, data)
        run.delete("checkpoints/1").ok()
    first = purge(server, project="p", run="a")
    assert totals(first) == (0, 1, 1, 1)

    runs[0].save(2, random_bytes(3000))
    runs[0].delete("checkpoints/2").ok()
    retry = server.post(PURGE, project="p", run="a", before=first["before"]).ok()
    assert (totals(retry), retry["newer_count"]) == ((0, 0, 0, 0), 1)
    assert totals(server.post(PURGE, before="1960-01-01T00:00:00Z").ok()) == (0, 0, 0, 0)
    assert totals(purge(server, project="p")) == (0, 2, 3020, 3020)
    assert (totals(purge(server)), server.blob_keys()) == ((0, 2, 200, 100), [])


def test_what_a_worker_or_a_restart_needs_stays_unless_a_person_deleted_it(server, run):
    claim = {"metric": "mmlu", "worker": "w"}
    run.save(1, b"leased", attempt="a")
    leased = run.post("claims", json=claim).ok(200)
    run.save(1, attempt="a", replace=True)
    run.save(2, b"awaited", attempt="a")
    awaited = open_attempt(run, "b")
    run.save(2, attempt="a", replace=True)
    other = server.run(run.project, "other")
    other.save(1)
    other.post("claims", json=claim).ok(200)
    other.delete("checkpoints/1").ok()

    report = purge(server, project=run.project)
    assert [(item["id"], item["in_use"]) for item in report["kept"]] == [
        (leased["id"], "leased"),
        (awaited["id"], "resume"),
    ]
    assert (report["checkpoints"], report["kept_count"], trash(run)) == (1, 2, report["kept"])
    assert (run.load(leased["id"]), run.load(awaited["id"])) == (b"leased", b"awaited")
    run.save(3, attempt="b")
    assert [item["in_use"] for item in purge(server, project=run.project)["kept"]] == ["leased"]


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ({}, 400),
        ({"before": "now"}, 400),
        ({"before": "yesterday"}, 400),
        ({"before": LATER, "project": ""}, 400),
        ({"before": LATER, "run": ""}, 400),
        ({"before": LATER, "project": None, "run": "run"}, 400),
        ({"before": LATER, "project": "no-such-project"}, 404),
    ],
)
def test_a_purge_that_is_not_clear_removes_nothing(server, run, query, status):
    run.save(1)
    run.delete().ok()
    server.post(PURGE, **{"project": run.project, **query}).fails(status)
    assert len(trash(run)) == 1


def test_a_token_keeps_to_its_projects_and_learns_nothing_of_others(make_server):
    server = make_server("--auth", "on")
    admin = server.admin
    for project in ("mine", "theirs"):
        admin.run(project).save(1, b"the same")
        admin.run(project).delete().ok()
    writer, owner = (
        server.with_token(
            admin.post("/v1/tokens", json={"name": role, "role": role, "projects": ["mine"]}).ok()["token"]
        )
        for role in ("write", "admin")
    )
    assert [(item["project"], item["frees_bytes"]) for item in writer.items("/v1/trash")] == [("mine", 8)]
    assert [(item["project"], item["frees_bytes"]) for item in admin.items("/v1/trash")] == [("mine", 0), ("theirs", 0)]
    writer.get("/v1/trash", project="theirs").fails(403, "forbidden")
    for client, project in ((writer, "mine"), (owner, "theirs"), (owner, None)):
        client.post(PURGE, project=project, before=LATER).fails(403, "forbidden")
    assert totals(purge(owner, project="mine")) == (1, 1, 8, 8)
    admin.run("theirs").post("restore").ok()
    assert admin.run("theirs").load() == b"the same"


@pytest.mark.parametrize("point", ["write.before_commit", "write.after_commit", "purge.after_rows", "gc.before_forget"])
def test_a_repeat_finishes_a_purge_that_was_cut(make_server, point):
    server = make_server()
    for name in ("a", "b", "stays"):
        server.run("p", name).save(1, name.encode())
    for name in ("a", "b"):
        server.run("p", name).delete().ok()
    server.restart({point: "kill"})
    with pytest.raises(ConnectionError):
        server.post(PURGE, before=LATER)
    server.wait_killed()
    server.start().post(PURGE, before=LATER).ok()
    stays = server.run("p", "stays")
    assert (stored_bytes(server), used_bytes(stays), trash(stays), stays.load()) == (5, 5, [], b"stays")


def test_a_purge_waits_for_gc_to_be_on_and_leaves_a_backup_its_bytes(make_server):
    server = make_server()
    run = server.run()
    run.save(1, b"bytes")
    run.delete().ok()
    server.sql("UPDATE registry SET gc_off_reason = 'it is a copy'")
    assert "ckptd adopt" in server.post(PURGE, before=LATER).fails(409, "conflict")["hint"]
    server.sql("UPDATE registry SET gc_off_reason = NULL")

    server.sql("UPDATE writer_leases SET pauses_removal = true")
    [warning] = purge(server)["warnings"]
    assert ("backup" in warning, used_bytes(run), stored_bytes(server)) == (True, 0, 5)
    server.sql("UPDATE writer_leases SET pauses_removal = false")
    assert server.post("/v1/admin/gc", wait=1).ok()["freed_bytes"] == 5


@pytest.mark.concurrent
def test_the_same_bytes_are_saved_deleted_and_purged_on_two_nodes(make_server):
    first = make_server()
    nodes, data = [first, make_server.node(first)], random_bytes(3000)

    def churn(index):
        run = nodes[index % 2].run("shared", f"run{index}")
        for step in range(15):
            saved = run.save(step, data, sha256=None)
            assert run.load(saved["id"]) == data
            run.delete(f"checkpoints/{saved['id']}").ok()
            run.post(PURGE, project="shared", before=LATER).ok()

    in_parallel(churn, range(4))
    assert (used_bytes(first.run("shared")), first.sql("SELECT id FROM blobs")) == (0, [])
