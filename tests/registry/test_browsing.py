"""Lists, settings and quotas."""

import pytest
from registry_tools import make_tar, place

from harness import random_bytes


def page_sizes(client, path, **query):
    sizes, cursor = [], None
    while cursor or not sizes:
        page = client.get(path, cursor=cursor, **query).ok()
        sizes.append(len(page["items"]))
        cursor = page["next"]
    return sizes


@pytest.mark.parametrize("mode", ["min", "max"])
def test_25_tied_checkpoints_come_in_pages_of_10_each_once(server, project, mode):
    saved = [server.run(project, f"run{n % 3}").save(n, metrics={"val_loss": 0.1})["id"] for n in range(25)]
    path = f"/v1/projects/{project}/best"
    assert page_sizes(server, path, limit=10, mode=mode) == [10, 10, 5]
    assert [item["id"] for item in server.items(path, limit=10, mode=mode)] == saved[::-1]


def test_the_leaderboard_holds_only_what_could_be_best(server, project):
    a, b, gone = (server.run(project, name) for name in ("a", "b", "gone"))
    for run, step, score, options in [
        (a, 1, 0.3, {}),
        (a, 2, "nan", {}),
        (a, 3, 0.9, {"kind": "crash"}),
        (a, 4, 0.9, {"attempt": "x", "files": 2}),
        (b, 5, 0.5, {}),
        (b, 6, 0.9, {}),
        (gone, 7, 0.9, {}),
    ]:
        run.save(step, metrics={"acc": score}, **options)
    b.put("attempts/rewound", json={"from": 5}).ok()
    gone.delete().ok()
    assert [item["step"] for item in server.items(f"/v1/projects/{project}/best", metric="acc", mode="max")] == [5, 1]
    assert server.items(f"/v1/projects/{project}/best") == []


def test_checkpoint_pages_are_stable_under_inserts(run):
    for attempt, step in [("a", 30), ("a", 10), ("b", 5), ("a", 20)]:
        run.save(step, attempt=attempt)
    first = run.get("checkpoints", limit=2).ok()
    run.save(1, attempt="a")
    second = run.get("checkpoints", limit=2, cursor=first["next"]).ok()
    assert [place(item) for item in first["items"] + second["items"]] == [("a", 10), ("a", 20), ("a", 30), ("b", 5)]
    assert second["next"] is None
    assert "files" not in first["items"][0]
    run.delete("checkpoints/20").ok()
    assert [item["step"] for item in run.items("checkpoints", state="all", order="desc", limit=2)] == [5, 30, 20, 10, 1]


@pytest.mark.parametrize(
    "query", [{"limit": 0}, {"limit": 1001}, {"cursor": "zz"}, {"cursor": "5b5d"}, {"state": "done"}]
)
def test_bad_list_parameters_are_refused(run, query):
    run.save(1)
    run.get("checkpoints", **query).fails(400)
    run.get("/v1/runs", **query).fails(400)


def test_runs_are_searched_and_sorted(server, project):
    for name in ("b_1", "C-2", "a-3"):
        server.run(project, name).patch(json={"notes": f"100% {name}'s notes"}).ok()
    server.run(project, "b_1").save(5, b"12345")

    def names(**query):
        return [item["run"] for item in server.items("/v1/runs", project=project, limit=1, **query)]

    assert names() == ["a-3", "C-2", "b_1"]
    assert names(sort="name") == names(sort="-name")[::-1] == ["C-2", "a-3", "b_1"]
    assert names(sort="-updated_at") == ["b_1", "a-3", "C-2"]
    assert (names(q="c-2"), names(q="_1"), names(q="% a-3's"), names(q="%%")) == (["C-2"], ["b_1"], ["a-3"], [])
    assert names(q=f"{project.upper()}/B") == ["b_1"]
    assert names(q="a_3") == names(q="#") == names(q="\\") == []
    server.run(project, "a-3").patch(json={"notes": "See #7 in C:\\logs"}).ok()
    assert (names(q="% a-3's"), names(q="#7 IN c:\\l")) == ([], ["a-3"])
    server.get("/v1/runs", sort="size").fails(400)
    assert server.items("/v1/runs", project="absent") == []

    listed = next(item for item in server.items("/v1/projects", limit=50) if item["name"] == project)
    assert (listed["runs"], listed["checkpoints"], listed["size"]) == (3, 1, 5)


def test_a_run_counts_its_complete_checkpoints(run):
    run.save(1, b"123")
    second = run.save(2, b"12345")
    run.save(3, b"1234567")
    run.save(4, attempt="default", files=2)
    run.delete("checkpoints/3").ok()
    details = run.get().ok()
    assert (details["checkpoints"], details["size"], details["latest"]) == (2, 8, {"id": second["id"], "step": 2})


def test_patch_sets_only_what_is_given_over_the_projects_defaults(run):
    run.get().fails(404, "no_run")
    run.patch(f"/v1/projects/{run.project}", json={"keep": {"last": 3}, "allow_nan": True}).ok()
    run.patch(body='\ufeff{"config": {"seed": 18446744073709551615, "lr": 0.1, "clip": NaN}, "status": "running"}').ok()
    response = run.patch(json={"notes": "<b>é</b>", "allow_nan": False})
    details = response.ok()
    assert '{"seed":18446744073709551615,"lr":0.1,"clip":"NaN"}' in response.text
    assert (details["status"], details["notes"], details["allow_nan"]) == ("running", "<b>é</b>", False)
    assert (details["keep"], details["inherited"]) == ({"last": 3}, ["keep"])
    assert run.patch(json={"allow_nan": None}).ok()["allow_nan"] is True


@pytest.mark.parametrize(
    "body",
    [
        {"keep": {"last": 0}},
        {"keep": {"crash": 0}},
        {"keep": {"best": -1}},
        {"keep": {"last": 1.5}},
        {"keep": {"lats": 1}},
        {"keep": {"every": [{"steps": 0}]}},
        {"keep": {"every": [{"last": 1}]}},
        {"keep": {"every": [{"steps": 1, "last": 0}]}},
        {"keep": {"every": [1000]}},
        {"keep": 3},
        {"best": {"mode": "lowest"}},
        {"best": {"metric": ""}},
        {"status": "two\nlines"},
        {"config": []},
        {"quota_bytes": 1},
    ],
)
def test_bad_settings_change_nothing(run, body):
    run.patch(json={"notes": "kept", **body}).fails(400)
    run.get().fails(404, "no_run")


def test_a_quota_counts_distinct_bytes(server, run):
    project = f"/v1/projects/{run.project}"
    server.patch(project, json={"quota_bytes": 1000}).ok()
    data = random_bytes(600)
    run.save(1, data)
    run.save(2, data)
    run.save(3, data, sha256=None)
    assert server.get(project).ok()["used_bytes"] == 600

    more = data[::-1]
    run.upload(4, more).fails(507, "over_quota")
    run.upload(4, more, sha256=None).fails(507, "over_quota")
    run.put("checkpoints/4/files/f", iter([more, more])).fails(507, "over_quota")
    run.put("checkpoints/4/tar", make_tar({"a": data, "b": more})).fails(507, "over_quota")
    assert (run.steps(), server.get(project).ok()["used_bytes"]) == ([1, 2, 3], 600)

    server.patch(project, json={"quota_bytes": None}).ok()
    run.save(4, more)


@pytest.mark.parametrize("time", [2**63 - 1, -(2**63)])
def test_a_cursor_with_an_impossible_time_is_refused(server, time):
    server.get("/v1/runs", sort="updated_at", cursor=f'[1,{time},"a"]'.encode().hex()).fails(400, "bad_request")


@pytest.mark.once
def test_a_search_that_finds_thousands_is_sorted_and_paged(make_server):
    server = make_server()
    server.run("sweep", "seed").patch(json={"notes": "first"}).ok()
    server.sql(
        "INSERT INTO runs (project_id, name) SELECT project_id, CASE n % 4 WHEN 0 THEN 'other-' ELSE 'Trial-' END || n"
        " FROM runs, generate_series(1, 2400) n"
    )

    found = [item["run"] for item in server.items("/v1/runs", q="trial", sort="name", limit=700)]

    assert found == sorted(f"Trial-{n}" for n in range(1, 2401) if n % 4)
