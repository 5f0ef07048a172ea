"""Checkpoints that arrive in several requests."""

import pytest
from registry_tools import make_tar, paths

from harness import in_parallel


def commit(run, step=1, attempt="a", **body):
    return run.post(f"checkpoints/{step}/commit", json={"attempt": attempt, **body})


def draft(run, path, step=1, attempt="a"):
    return run.save(step, path.encode(), path, attempt=attempt, draft=True)


@pytest.mark.concurrent
def test_64_ranks_give_exactly_one_checkpoint(run):
    replies = in_parallel(lambda rank: run.save(5, b"%d" % rank, f"rank{rank:02}", attempt="a", files=64), range(64))
    assert sorted(reply["state"] for reply in replies) == ["complete"] + ["draft"] * 63
    assert len(run.items("checkpoints", state="all")) == 1
    assert paths(run.checkpoint()) == [f"rank{rank:02}" for rank in range(64)]


@pytest.mark.concurrent
def test_ranks_commit_without_a_barrier(run):
    def work(rank):
        draft(run, f"rank{rank}")
        return commit(run, rank=rank, world_size=16, files=[f"rank{rank}"], meta={f"r{rank}": rank}).status

    assert sorted(in_parallel(work, range(16))) == [201] + [202] * 15
    checkpoint = run.checkpoint()
    assert checkpoint["file_count"] == 16
    assert all(checkpoint["meta"][f"r{rank}"] == rank for rank in range(16))


def test_a_draft_is_never_served(run):
    run.save(100)
    for rank in range(3):
        reply = run.save(200, path=f"rank{rank}", attempt="a", files=4, tag="new", metrics={"val_loss": 1})
    assert (reply["id"], reply["state"], paths(reply)) == (None, "draft", ["rank2"])
    assert run.checkpoint()["step"] == 100
    assert run.steps() == [100]
    for ref in (200, "new"):
        run.get(f"checkpoints/{ref}").fails(404, "no_such_ref")
    run.get("checkpoints/best").fails(404, "no_best")
    assert [(item["file_count"], item["expected_files"]) for item in run.items("checkpoints", state="draft")] == [
        (3, 4)
    ]

    run.save(200, path="rank3", attempt="a", files=4)
    assert {run.checkpoint(ref)["step"] for ref in ("latest", "best", "new")} == {200}


def test_a_repeated_file_counts_once(run):
    assert [run.upload(1, b"0", "rank0", attempt="a", files=2).status for _ in range(2)] == [201, 200]
    done = run.upload(1, b"1", "rank1", attempt="a", files=2).ok(201)
    assert run.upload(1, b"0", "rank0", attempt="a", files=2).ok(200)["id"] == done["id"]
    run.upload(1, b"2", "rank2", attempt="a", files=2).fails(409, "conflict")


def test_a_restart_cannot_complete_the_dead_attempts_draft(run):
    run.save(1, b"old", "rank0", attempt="a", files=2)
    assert run.save(1, b"new", "rank1", attempt="b", files=2)["state"] == "draft"
    run.get("checkpoints/latest").fails(404, "no_checkpoint")
    run.put("attempts/a").fails(409, "attempt_reused")
    run.save(1, b"new", "rank0", attempt="b", files=2)
    assert run.load("latest", "rank0") == b"new"


@pytest.mark.parametrize("query", [{"files": 2}, {"draft": True}])
def test_several_requests_need_an_attempt(run, query):
    run.upload(1, b"x", **query).fails(400, "attempt_required")
    run.post("checkpoints/1/commit", json={}).fails(400, "attempt_required")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"files": 3}, {"files": 2}),
        ({"files": 2}, {"draft": True}),
        ({"draft": True}, {"files": 2}),
        ({"files": 2}, {}),
    ],
)
def test_the_first_request_fixes_how_a_draft_completes(run, first, second):
    run.save(1, path="a", attempt="a", **first)
    run.upload(1, b"x", "b", attempt="a", **second).fails(409, "conflict")


def test_a_counted_draft_takes_no_commit_and_no_other_bytes(run):
    run.save(1, b"x", "a", attempt="a", files=2)
    commit(run).fails(409, "conflict")
    assert "state=draft" in run.upload(1, b"y", "a", attempt="a", files=2).fails(409, "conflict")["hint"]


@pytest.mark.parametrize(("first", "second"), [("a", "a/b"), ("a/b/c", "a/b"), ("a/b/c", "a")])
def test_no_path_is_another_ones_folder(run, first, second):
    draft(run, first)
    run.upload(1, b"x", second, attempt="a", draft=True).fails(409, "conflict")
    draft(run, "a0")
    draft(run, "a.x/b")


def test_commit_checks_the_files_and_can_be_repeated(run):
    commit(run).fails(404, "not_found")
    draft(run, "a")
    draft(run, "b")
    commit(run, files=3).fails(409, "missing_files")
    commit(run, files=1).fails(409, "conflict")
    assert commit(run, files=["a", "c"]).fails(409, "missing_files")["missing"] == ["c"]
    run.get("checkpoints/latest").fails(404, "no_checkpoint")

    body = {"files": 2, "metrics": {"eval": {"loss": 0.5}, "none": None}, "meta": {"seed": 2**64 - 1}, "tags": ["v1"]}
    done = commit(run, **body).ok(201)
    assert (done["metrics"], done["meta"]["seed"], done["tags"]) == ({"eval/loss": 0.5}, 2**64 - 1, ["v1"])
    assert commit(run, **body).ok(200) == done
    commit(run, files=["c"]).fails(409, "missing_files")


def test_ranks_are_waited_for(run):
    assert commit(run, rank=2, world_size=3).ok(202)["missing_ranks"] == [0, 1]
    commit(run, rank=0, world_size=3, files=["r0"]).fails(409, "missing_files")
    draft(run, "r0")
    for _ in range(2):
        assert commit(run, rank=0, world_size=3, files=["r0"]).ok(202)["missing_ranks"] == [1]
    assert run.checkpoint(1, state="draft")["missing_ranks"] == [1]
    commit(run, rank=1, world_size=2).fails(409, "conflict")
    commit(run).fails(409, "conflict")
    done = commit(run, rank=1, world_size=3).ok(201)
    assert commit(run, rank=0, world_size=3, files=["r0"]).ok(200)["id"] == done["id"]


@pytest.mark.parametrize(
    "body",
    [
        {"rank": 0},
        {"world_size": 2},
        {"rank": 2, "world_size": 2},
        {"rank": -1, "world_size": 2},
        {"rank": 0, "world_size": 2, "files": 1},
        {"files": 0},
        {"files": ["../x"]},
        {"metrics": {"loss": "low"}},
        {"tags": ["best"]},
        {"metric": {}},
    ],
)
def test_a_bad_commit_is_refused(run, body):
    draft(run, "a")
    commit(run, **body).fails(400)
    assert run.steps(state="draft") == [1]


def test_ranks_may_send_tars_into_one_draft(run):
    for rank in range(2):
        run.put("checkpoints/1/tar", make_tar({f"{rank}/a": b"a", f"{rank}/b": b"b"}), attempt="a", draft=True).ok(201)
    assert paths(commit(run, files=4).ok()) == ["0/a", "0/b", "1/a", "1/b"]


def test_a_commit_after_a_lost_draft_must_name_its_files(run):
    draft(run, "rank0")
    run.delete("checkpoints/1", state="draft").ok(204)
    draft(run, "rank1")
    commit(run).fails(409, "missing_files")
    draft(run, "rank0")
    commit(run, files=2).ok(201)


def test_the_file_limit_is_a_setting(make_server):
    run = make_server("--max-files", "2").run()
    run.upload(1, b"x", attempt="a", files=3).fails(413, "too_large")
    run.put("checkpoints/1/tar", make_tar({"a": b"", "b": b"", "c": b""})).fails(413, "too_large")
    draft(run, "a")
    draft(run, "b")
    run.upload(1, b"x", "c", attempt="a", draft=True).fails(413, "too_large")


def test_a_rank_of_a_lost_draft_must_name_its_files(run):
    draft(run, "rank0")
    run.delete("checkpoints/1", state="draft").ok(204)
    draft(run, "rank1")
    commit(run, rank=1, world_size=3, files=["rank1"]).ok(202)
    commit(run, rank=2, world_size=3, files=[]).ok(202)
    commit(run, rank=0, world_size=3).fails(409, "missing_files")
    draft(run, "rank0")
    assert commit(run, rank=0, world_size=3, files=["rank0"]).ok(201)["file_count"] == 2
