"""A push that comes in several commits is seen whole or not at all."""

import random

import pytest
from hub_support import hub_error
from push_tools import LARGE_FOLDER, Repo, numbered
from registry.registry_tools import events, set_quota
from releases.release_tools import Team
from slimming.slim_tools import collect

from harness import each_seed, in_parallel, wait_until

OLD = {"a": b"old", "b": b"old", "c": b"old"}
NEW = dict.fromkeys(OLD, b"new")


def part(files, *paths):
    return {path: files[path] for path in paths}


def age(server, repo, seconds):
    """Lets that much silence pass for the repo's open pushes."""
    own = "SELECT r.id FROM runs r JOIN projects p ON p.id = r.project_id WHERE p.name = %s"
    statement = f"UPDATE pushes SET touched_at = touched_at - %s * interval '1 s' WHERE run_id IN ({own})"
    server.sql(statement, seconds, repo.run.project)


def unfinished(repo):
    return wait_until(lambda: events(repo.run, "unfinished_push"), "the push to be parked")[-1]["data"]


@pytest.fixture
def old(repo):
    """The id of the repo's first version."""
    return repo.push(OLD)


def test_main_moves_only_when_every_announced_path_has_come(repo, old):
    repo.announce(part(NEW, "a", "b")).ok()
    repo.announce(part(NEW, "c")).ok()
    first = repo.commit(part(NEW, "a"), lines=[("deletedFile", {"path": "c"})], parentCommit=old).ok()["commitOid"]
    for _ in ("sent", "sent again"):
        assert repo.commit(part(NEW, "b"), summary="Upload (part 2)").ok()["commitOid"] == first
    assert repo.sha() == old
    for _ in ("sent", "sent again"):
        assert repo.commit(part(NEW, "c"), summary="Upload (part 3)").ok()["commitOid"] == first
    assert (repo.sha(), repo.files(), repo.titles()[0], repo.run.steps()) == (first, NEW, "Upload", [1, 2])


@pytest.mark.parametrize("summary", ["Upload (part 2)", LARGE_FOLDER])
def test_a_repeated_last_commit_does_not_join_a_push_that_was_left_halfway(repo, old, summary):
    first_summary = summary.removesuffix(" (part 2)")
    repo.announce({"x": b"left", "y": b"never sent"}).ok()
    repo.commit({"x": b"left"}, summary=first_summary).ok()
    assert repo.create().status == 409
    repo.announce(NEW).ok()
    first = repo.commit(part(NEW, "a"), summary=first_summary).ok()["commitOid"]
    for _ in ("sent", "sent again"):
        assert repo.commit(part(NEW, "b", "c"), summary=summary).ok()["commitOid"] == first
    assert (repo.sha(), repo.files(), repo.run.steps()) == (first, NEW, [1, 2])


def test_a_repeated_last_commit_does_not_begin_a_push_from_a_repeated_preupload(repo, old):
    for _ in ("sent", "sent again"):
        repo.announce(NEW).ok()
    first = repo.commit(part(NEW, "a")).ok()["commitOid"]
    for _ in ("sent", "sent again"):
        assert repo.commit(part(NEW, "b", "c"), summary="Upload (part 2)").ok()["commitOid"] == first


def test_a_push_that_was_announced_before_another_closed_is_still_seen_whole(repo, old):
    repo.announce(NEW).ok()
    between = repo.push(dict.fromkeys(OLD, b"between"))
    for number, path in enumerate(NEW, 1):
        assert repo.sha() == between
        repo.commit(part(NEW, path), summary="Upload" if number == 1 else f"Upload (part {number})").ok()
    assert repo.files() == NEW


@each_seed(2, slow=30)
def test_any_request_of_a_push_may_be_repeated(repo, seed):
    chance, files = random.Random(seed), {}
    head = repo.sha()

    def repeated(request, *arguments, **options):
        return [request(*arguments, **options).ok() for _ in range(chance.randint(1, 2))]

    for _ in range(25):
        changes = {path: chance.randbytes(4) for path in chance.sample("abcde", chance.randint(1, 3))}
        sent = list(changes)[: chance.choice([None, None, -1])]
        repeated(repo.announce, changes)
        ids = set()
        for number, path in enumerate(sent, 1):
            assert repo.sha() == head
            summary = "Upload" if number == 1 else f"Upload (part {number})"
            ids |= {reply["commitOid"] for reply in repeated(repo.commit, part(changes, path), summary=summary)}
        if len(sent) == len(changes):
            [head], files = ids, files | changes
        assert (repo.sha(), repo.files()) == (head, files)


def test_a_full_preupload_waits_for_the_next_or_for_silence(server, repo, old):
    repo.push(numbered(256))
    assert repo.sha() == old
    repo.push(numbered(3, start=256))
    assert (len(repo.files()), repo.run.steps()) == (262, [1, 2])

    repo.push(numbered(256, b"third"))
    fourth = repo.push(numbered(256, b"fourth"))
    assert (repo.files()["f000"], repo.run.steps()) == (b"third", [1, 2, 3])
    age(server, repo, 60)
    wait_until(lambda: repo.sha() == fourth, "the quiet push to close")


@pytest.mark.parametrize(("route", "body"), [("tag/main", {"tag": "v1"}), ("branch/v1", {})])
def test_a_tag_or_a_branch_right_after_a_full_preupload_names_that_push(repo, old, route, body):
    new = repo.push(numbered(256))
    repo.run.post(f"{repo.api}/{route}", json=body).ok()
    assert repo.sha("v1") == new


@pytest.mark.parametrize("announced", [OLD, {**OLD, **numbered(253)}], ids=["few", "full"])
def test_a_killed_push_neither_blocks_the_next_nor_mixes_into_it(server, repo, old, announced):
    repo.announce(dict.fromkeys(announced, b"dead")).ok()
    repo.commit({"a": b"dead"}).ok()
    repo.push({"README.md": b"card"})
    assert repo.files() == {**OLD, "README.md": b"card"}
    repo.push(part(NEW, "b", "c"))
    assert repo.files() == {**NEW, "a": b"old", "README.md": b"card"}

    told = unfinished(repo)
    kept = repo.run.checkpoint(told["branch"])
    assert (repo.files(told["branch"]), told["missing_files"]) == ({"a": b"dead"}, len(announced) - 1)
    assert (kept["kind"], kept["doubts"][0]["code"], repo.run.checkpoint()["step"]) == ("extra", "shrunk", 3)


def test_what_a_killed_push_has_sent_needs_no_room_again(repo):
    files = {"a": b"x" * 600, "b": b"y"}
    set_quota(repo.run, 1000)
    repo.announce(files).ok()
    repo.commit(part(files, "a")).ok()
    repo.push(files)
    assert repo.files() == files


def test_a_push_that_was_only_slow_still_closes_and_its_branch_goes(server, repo, old):
    repo.announce(NEW).ok()
    repo.commit(part(NEW, "a", "b"), summary=LARGE_FOLDER).ok()
    age(server, repo, 60)
    assert {unfinished(repo)["branch"], "main"} == set(repo.branches())
    assert repo.create().status == 409
    repo.commit(part(NEW, "c"), summary=LARGE_FOLDER).ok()
    assert (repo.files(), list(repo.branches()), repo.run.steps()) == (NEW, ["main"], [1, 2])


@pytest.mark.parametrize("summary", [LARGE_FOLDER, "Upload (part 2)"])
def test_the_rest_of_a_push_that_was_overtaken_is_refused(repo, old, summary):
    repo.announce({**NEW, "README.md": b"theirs"}).ok()
    repo.commit(part(NEW, "a"), summary=summary.removesuffix(" (part 2)")).ok()
    repo.push({"README.md": b"card"})
    assert "overtaken" in hub_error(repo.commit(part(NEW, "b", "c"), summary=summary), 409)
    assert repo.files() == {**OLD, "README.md": b"card"}


def test_a_large_folder_gathers_all_its_preuploads_and_no_earlier_ones(repo, old):
    repo.announce({"of a killed push": b""}).ok()
    assert repo.create().status == 409
    for path in NEW:
        repo.announce(part(NEW, path)).ok()
    for path in "cb":
        repo.commit(part(NEW, path), summary=LARGE_FOLDER).ok()
        assert repo.sha() == old
    repo.commit(part(NEW, "a"), summary=LARGE_FOLDER).ok()
    assert repo.files() == NEW


def test_the_parent_is_checked_again_at_the_end(server, repo, old):
    repo.announce(NEW).ok()
    repo.commit(part(NEW, "a"), parentCommit=old).ok()
    between = repo.push({"README.md": b"card"})
    hub_error(repo.commit(part(NEW, "b", "c"), summary="Upload (part 2)"), 412)
    assert repo.sha() == between


def test_the_id_of_a_waiting_push_is_a_parent(repo, old):
    repo.push(NEW, parentCommit=repo.push(numbered(256)))
    assert repo.files() == {**NEW, **numbered(256)}


def test_a_file_that_its_own_commit_deletes_is_not_waited_for(repo, old):
    repo.announce({**NEW, "tmp/x": b"x"}).ok()
    repo.commit(NEW, lines=[("file", {"path": "tmp/x", "content": "x"}), ("deletedFolder", {"path": "tmp/"})]).ok()
    assert repo.files() == NEW


def test_a_quiet_push_that_is_refused_is_kept(server, repo, old):
    repo.push({**numbered(255), "part-00001-of-00002.bin": b"alone"})
    age(server, repo, 60)
    assert len(repo.files(unfinished(repo)["branch"])) == 256
    assert (repo.sha(), events(repo.run, "refused")[0]["data"]["code"]) == (old, "incomplete_checkpoint")


def test_only_an_admins_quiet_push_closes_on_a_branch_that_was_protected_meanwhile(make_server):
    team = Team(make_server("--auth", "on"))
    team.protect(team.zoo)
    repo = Repo(team.zoo)
    admins = repo.push(numbered(256, b"admin"))
    repo.via(team.member("write", team.zoo)).push(numbered(256))
    team.protect(team.zoo, "*")
    age(team.server, repo, 60)
    assert (repo.files(unfinished(repo)["branch"]), repo.sha()) == (numbered(256), admins)


@pytest.mark.concurrent
def test_pushes_at_the_same_time_lose_nothing(repo):
    in_parallel(lambda n: repo.push({f"f{n}": b"x", "shared": b"same"}), range(8))
    assert len(repo.files()) == 9


def test_an_open_push_is_its_tokens_and_outlasts_gc_a_crash_and_a_rebuild(make_server):
    server = make_server("--auth", "on", "--draft-ttl", "0s", "--gc-interval", "0s")
    team = Team(server)
    team.protect(team.zoo)
    mine, theirs = (Repo(team.zoo).via(team.member("write", team.zoo)) for _ in range(2))
    mine.push(OLD)
    mine.push({"d": b"dev"}, "dev")
    mine.announce({"a": b"mine a", "b": b"mine b"}).ok()
    mine.commit({"a": b"mine a"}).ok()
    theirs.push({"b": b"theirs", "c": b"theirs"})
    collect(team.admin)

    server.restart({"push.after_close": "kill"})
    with pytest.raises(ConnectionError):
        mine.commit({"b": b"mine b"})
    server.wait_killed()
    server.start()
    assert mine.files() == {"a": b"old", "b": b"theirs", "c": b"theirs"}
    mine.commit({"b": b"mine b"}).ok()
    before = mine.files(), mine.files("dev"), mine.branches()
    assert before[0] == {"a": b"mine a", "b": b"mine b", "c": b"theirs"}
    server.kill()

    rebuilt = make_server(store=server.store, start=False)
    rebuilt.command("rebuild")
    repo = mine.via(rebuilt.start())
    assert (repo.files(), repo.files("dev"), repo.branches()) == before
