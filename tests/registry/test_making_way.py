"""What retention put in the trash makes way for a save that would pass the quota."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from registry_tools import events, keep, listing, make_tar, set_quota, stored_bytes, trash, used_bytes

from harness import Gate, in_parallel, random_bytes, sha256


def fill(run, steps=4):
    """Fills the project to its quota with saves of 1000 bytes, of which retention trashes all but the last."""
    keep(run, last=1)
    saved = [run.save(step, random_bytes(1000)) for step in range(1, steps + 1)]
    set_quota(run, used_bytes(run))
    return saved


def trashed_steps(run):
    return [item["step"] for item in trash(run)]


def send(run, way, data):
    if way == "file":
        return run.upload(1, data)
    if way == "file without a digest":
        return run.upload(1, data, sha256=None)
    if way == "file without a length":
        return run.upload(1, iter([data]), sha256=sha256(data))
    if way == "tar":
        return run.put("checkpoints/1/tar", make_tar({f"f{at}": data[at : at + 20] for at in range(0, len(data), 20)}))
    reply = run.put(f"/v1/uploads/{run.project}/{sha256(data)}", data)
    return run.put("checkpoints/1", json={"files": listing({"f": data})}) if reply.status == 201 else reply


WAYS = ["file", "file without a digest", "file without a length", "tar", "manifest"]


@pytest.mark.parametrize("way", WAYS)
def test_the_oldest_go_and_no_more_than_needed(server, run, way):
    saved = fill(run)
    send(server.run(run.project, "other"), way, random_bytes(2000)).ok(201)
    assert (trashed_steps(run), used_bytes(run)) == ([3], 4000)
    [event] = events(run, "purged")
    ids = [checkpoint["id"] for checkpoint in saved[:2]]
    assert event["data"] == {"reason": "quota", "checkpoints": 2, "ids": ids, "freed_quota_bytes": 2000}


@pytest.mark.parametrize("way", WAYS)
def test_nothing_goes_for_a_save_that_could_not_fit(server, run, way):
    fill(run)
    error = send(server.run(run.project, "other"), way, random_bytes(3020)).fails(507, "over_quota")
    assert (trashed_steps(run), used_bytes(run), error["trash_bytes"]) == ([1, 2, 3], 4000, 3000)


def test_one_save_can_take_the_room_of_many(server, run):
    fill(run, 14)
    server.run(run.project, "other").save(1, random_bytes(10_001))
    assert trashed_steps(run) == [12, 13]


def test_a_run_goes_on_at_its_quota_and_the_store_does_not_grow(make_server):
    server = make_server()
    run = server.run()
    fill(run, 3)
    for step in range(4, 9):
        assert "1 pruned checkpoint left its trash early" in run.save(step, random_bytes(1000))["warnings"][0]
        assert (trashed_steps(run), stored_bytes(server)) == ([step - 2, step - 1], 3000)


def test_nothing_goes_for_a_save_that_is_refused_for_another_reason(run):
    fill(run)
    run.upload(5, random_bytes(1000), sha256=sha256(b"other")).fails(422, "digest_mismatch")
    run.put("checkpoints/4/tar", make_tar({"f": random_bytes(1000)})).fails(409)
    assert trashed_steps(run) == [1, 2, 3]


def test_what_a_person_deleted_stays_and_the_refusal_says_how_to_free_it(server, run):
    run.save(1, random_bytes(1000))
    run.delete("checkpoints/1").ok()
    pruned_then_deleted = server.run(run.project, "deleted")
    fill(pruned_then_deleted, 2)
    pruned_then_deleted.delete().ok()
    for way in WAYS:
        error = send(run, way, random_bytes(500)).fails(507, "over_quota")
        assert (error["trash_bytes"], len(trash(run))) == (3000, 2)
        assert "its trash holds 2.9 KiB" in error["message"]
        assert f"`ckpt purge {run.project}`" in error["hint"]
    server.post("/v1/admin/purge", project=run.project, before="2999-01-01T00:00:00Z").ok()
    run.save(2, random_bytes(3000))


def test_the_order_is_that_of_the_whole_project_and_other_projects_lose_nothing(server, run):
    stranger, other = server.run(), server.run(run.project, "other")
    fill(stranger, 2)
    for each in (run, other):
        keep(each, last=1)
    for step, each in enumerate([run, other] * 3):
        each.save(step, random_bytes(1000))
    set_quota(run, 6000)
    server.run(run.project, "new").save(1, random_bytes(2500))
    assert (trashed_steps(run), trashed_steps(stranger)) == ([3], [1])


def test_only_checkpoints_whose_going_frees_something_go(server, run):
    keep(run, last=1)
    live, pair = random_bytes(1000), random_bytes(1000)
    for step, data in enumerate([live, pair, pair, random_bytes(1000), live], 1):
        run.save(step, data)
    set_quota(run, 3000)
    server.run(run.project, "other").save(1, random_bytes(1000))
    assert (trashed_steps(run), run.load()) == ([1, 4], live)


def test_what_is_being_read_or_scored_is_passed_over(server, run):
    read = run.save(1, random_bytes(1000))
    run.load(read["id"])
    run.save(2, random_bytes(1000))
    run.post("claims", json={"metric": "mmlu", "worker": "w"}).ok(200)
    for step in (3, 4):
        run.save(step, random_bytes(1000))
    server.sql(
        "UPDATE checkpoints SET state = 'trashed', trashed_at = now(), trash_cause = 'retention'"
        " WHERE step < 4 AND run_id = (SELECT run_id FROM checkpoints WHERE id = %s)",
        read["id"],
    )
    set_quota(run, 4000)
    other = server.run(run.project, "other")
    assert "still in use" in other.upload(1, random_bytes(1001)).fails(507, "over_quota")["message"]
    other.save(1, random_bytes(1000))
    assert trashed_steps(run) == [1, 2]


def test_bytes_that_the_save_reuses_are_not_counted_as_room(server, run):
    keep(run, last=1)
    reused = random_bytes(1000)
    for step, data in enumerate([reused, random_bytes(1000), random_bytes(1000)], 1):
        run.save(step, data)
    set_quota(run, 3000)
    other = server.run(run.project, "other")
    other.put("checkpoints/1/tar", make_tar({"old": reused, "new": random_bytes(1001)})).fails(507, "over_quota")
    other.put("checkpoints/1/tar", make_tar({"old": reused, "new": random_bytes(1000)})).ok(201)
    assert (trashed_steps(run), other.load(1, "old")) == ([1], reused)


def test_a_promotion_needs_no_room(server, run):
    saved = fill(run)
    server.run(run.project, "release").put("checkpoints/1", json={"from": saved[0]["id"]}).ok(201)
    assert (trashed_steps(run), used_bytes(run)) == ([1, 2, 3], 4000)


def test_a_lowered_quota_is_reached_by_the_next_save(server, run):
    fill(run)
    set_quota(run, 2500)
    server.run(run.project, "other").save(1, random_bytes(500))
    assert (trashed_steps(run), used_bytes(run)) == ([3], 2500)


def test_a_restore_that_comes_first_wins(make_server):
    gate = Gate(hit=1)
    run = make_server(failpoints={"quota.after_plan": gate}).run()
    saved = fill(run)
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(run.run(run.project, "other").save, 1, random_bytes(1000))
        gate.wait()
        run.post(f"checkpoints/{saved[0]['id']}/restore").ok()
        gate.open()
        saving.result()
    assert (run.steps(), trashed_steps(run), len(run.load(1))) == ([1, 4], [3], 1000)


def test_nothing_goes_while_gc_is_off(make_server):
    server = make_server()
    run = server.run()
    fill(run)
    server.sql("UPDATE registry SET gc_off_reason = 'it is a copy'")
    assert run.upload(5, random_bytes(1000)).fails(507, "over_quota")["trash_bytes"] == 3000
    assert trashed_steps(run) == [1, 2, 3]


@pytest.mark.concurrent
def test_saves_that_meet_the_quota_together_all_fit_and_take_only_their_room(make_server):
    first = make_server()
    nodes, run = [first, make_server.node(first)], first.run("p")
    fill(run, 12)
    in_parallel(lambda n: send(nodes[n % 2].run("p", f"r{n}"), WAYS[n % 5], random_bytes(500)).ok(201), range(16))
    assert (trashed_steps(run), used_bytes(run)) == ([9, 10, 11], 12000)
