"""Comparing two checkpoints. The figures themselves are compared with torch's in tests/formats."""

import contextlib
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from formats import format_builders as build
from layouts.layout_tools import NAN, js, pt, send, st, tensor
from slimming import slim_tools

from harness import BUILD, Gate, sha256, wait_until

ROUTES = ["diff", "diff/tensors"]


def at(run, ref):
    return f"{run.project}/{run.name}@{ref}"


def summary(run, ref, against):
    return run.get(f"checkpoints/{ref}/diff", against=against).ok(200)


def tensors(run, ref, against, **query):
    items = run.items(f"checkpoints/{ref}/diff/tensors", against=against, **query)
    return [(item["name"], item["status"], item["norm"], item["change"], item["max_change"]) for item in items]


def rows(items):
    return [tuple(item.values()) for item in items]


def save(run, step, **values):
    return run.save(step, st(values), "model.safetensors")


def save_repeated_row(run, step, **row_counts):
    """A small file of large tensors, whose rows are all the same 4 KiB."""
    views = {name: build.pickled_tensor("0", 1024, shape=[n, 1024], strides=[0, 1]) for name, n in row_counts.items()}
    return run.save(step, build.torch_zip(build.pickled_dict(views), {"0": build.floats(step) * 1024}), "model.pt")


def test_files_and_metrics_that_differ_are_listed(run):
    old = run.save_files(1, {"a": b"same", "b": b"old", "c": b"gone"}, metrics={"loss": 2, "lr": 0.1, "old": 1})
    new = run.save_files(2, {"a": b"same", "b": b"newer", "d": b"new"}, metrics={"loss": NAN, "lr": 0.1, "new": 3})
    diff = summary(run, "2", at(run, 1))
    assert diff["checkpoint"] == {"project": run.project, "run": "run", "id": new["id"], "step": 2}
    assert diff["against"]["id"] == old["id"]

    def file(data):
        return {"size": len(data), "sha256": sha256(data)}

    assert rows(diff["files"]) == [
        ("b", "changed", file(b"newer"), file(b"old")),
        ("c", "removed", None, file(b"gone")),
        ("d", "added", file(b"new"), None),
    ]
    assert rows(diff["metrics"]) == [
        ("loss", "changed", "NaN", 2),
        ("new", "added", 3, None),
        ("old", "removed", None, 1),
    ]
    same = summary(run, 2, at(run, new["id"]))
    assert same["files"] == same["metrics"] == same["config"] == []


def test_configs_differ_by_dotted_key(server, run):
    other = server.run()
    theirs = {"optim": {"lr": 0.1, "betas": [1, 2]}, "seed": 2**64, "data": {"a": 1}, "kind": {"b": 1}, "n": 1}
    ours = {"optim": {"lr": 0.2, "betas": [1.0, 2]}, "seed": 2**64 + 1, "kind": "plain", "n": 1.0, "x": None, "y": {}}
    server.patch(f"/v1/projects/{other.project}", json={"config": theirs}).ok()
    run.patch(json={"config": ours}).ok()
    other.save(1, js(model_type="tiny", layers=2), "config.json")
    run.save(1, js(model_type="tiny", layers=3), "config.json")
    diff = summary(run, 1, at(other, 1))
    assert rows(diff["config"]) == [
        ("data.a", "removed", None, 1),
        ("kind", "changed", "plain", {"b": 1}),
        ("optim.lr", "changed", 0.2, 0.1),
        ("seed", "changed", 2**64 + 1, 2**64),
        ("x", "added", None, None),
        ("y", "added", {}, None),
    ]
    assert rows(diff["found_config"]) == [("layers", "changed", 3, 2)]
    assert not diff["config_truncated"]

    run.patch(json={"config": {"k" * 100_000: dict.fromkeys(map(str, range(1000)), 1)}}).ok()
    diff = summary(run, 1, at(other, 1))
    assert diff["config_truncated"]
    assert 0 < len(diff["config"]) < 50


def test_pages_follow_the_numbers_in_names_and_stay_with_their_checkpoints(server, run):
    other = server.run()
    save(other, 1, **{f"h.{n}.w": tensor(4) for n in (1, 2, 10, 11)})
    save(run, 1, **{f"h.{n}.w": tensor(5) for n in (2, 3, 10)})
    query = {"against": f"{other.project}/run", "limit": 2}
    pages = [run.get("checkpoints/latest/diff/tensors", **query).ok()]
    save(other, 2, unrelated=tensor(1))
    save(run, 2, unrelated=tensor(1))
    while pages[-1]["next"]:
        pages.append(run.get("checkpoints/latest/diff/tensors", cursor=pages[-1]["next"], **query).ok())
    assert [rows(page["items"]) for page in pages] == [
        [
            ("h.1.w", "removed", None, None, None, None, None, "F32", [1]),
            ("h.2.w", "changed", 5, 0.25, 1, "F32", [1], "F32", [1]),
        ],
        [
            ("h.3.w", "added", 5, None, None, "F32", [1], None, None),
            ("h.10.w", "changed", 5, 0.25, 1, "F32", [1], "F32", [1]),
        ],
        [("h.11.w", "removed", None, None, None, None, None, "F32", [1])],
    ]


def test_equal_shards_are_not_read(limited):
    server, size = limited.admin, 4 << 20
    run, other = server.run(), server.run()
    frozen = build.safetensors({"frozen": bytes(size)})
    for side, name, value in (other, "model", 2), (run, "renamed", 3):
        shards = {f"{name}-1-of-2.safetensors": frozen, f"{name}-2-of-2.safetensors": st({"head": tensor(value)})}
        send(side, 1, shards).ok(201)
    stored, compared = server.stat("ckptd_verified_bytes_total"), server.stat("ckptd_diff_bytes_total")
    assert tensors(run, 1, at(other, 1)) == [("frozen", "same", None, 0, 0), ("head", "changed", 3, 0.5, 1)]
    assert server.stat("ckptd_diff_bytes_total") - compared == 8
    assert server.stat("ckptd_verified_bytes_total") - stored < size / 2


@pytest.mark.slow
def test_a_page_ends_after_4_gib_in_constant_memory(make_server):
    server = make_server()
    run = server.run()
    for step in 1, 2:
        save_repeated_row(run, step, a=2**20, b=1)
    first = run.get("checkpoints/2/diff/tensors", against=at(run, 1)).ok()
    second = run.get("checkpoints/2/diff/tensors", against=at(run, 1), cursor=first["next"]).ok()
    assert [[(item["name"], item["norm"]) for item in page["items"]] for page in (first, second)] == [
        [("a", 2**16)],
        [("b", 2**6)],
    ]
    assert BUILD.name != "build" or server.resident_bytes() < 64 << 20


def test_what_a_double_cannot_tell_apart_still_differs(run):
    for step in 1, 2:
        stored = {
            "count": ("I64", [1], struct.pack("<q", 2**62 + step)),
            "moved": ("F4", [2], bytes([step])),
            "still": ("F4", [2], b"\7"),
        }
        run.save(step, build.typed_safetensors(stored), "model.safetensors")
    assert tensors(run, 2, at(run, 1)) == [
        ("count", "changed", 2.0**62, 2.0**-62, 1),
        ("moved", "changed", None, None, None),
        ("still", "same", None, 0, 0),
    ]


def test_each_side_can_choose_its_weights(run):
    run.save(1, pt({"G": {"w": tensor(2), "cache": tensor(1)}, "D": {"w": tensor(3)}}), "gan.pt")
    save(run, 2, w=tensor(4))
    error = run.get("checkpoints/2/diff/tensors", against=at(run, 1)).fails(409, "ambiguous")
    assert error["message"].startswith("against: ")
    assert error["options"] == ["against_key=G", "against_key=D"]
    assert tensors(run, 2, at(run, 1), against_key="G", drop="cache") == [("w", "changed", 4, 1, 2)]
    assert tensors(run, 1, at(run, 1), key="D") == [("w", "same", None, 0, 0)]
    assert tensors(run, 1, at(run, 1), key="D", against_key="G", drop="c*") == [("w", "changed", 3, 0.5, 1)]
    run.get("checkpoints/2/diff/tensors", against=at(run, 1), against_file="other.pt").fails(404, "no_file")


@pytest.mark.parametrize("route", ROUTES)
def test_a_bad_locator_is_refused(run, route):
    save(run, 1, w=tensor(1))
    path = f"checkpoints/1/{route}"
    assert f"against={run.project}/run@best" in run.get(path).fails(400, "bad_request")["hint"]
    run.get(path, against="1").fails(400, "bad_request")
    run.get(path, against=at(run, 2)).fails(404, "no_such_ref")
    run.get(path, against=f"{run.project}/typo").fails(404, "no_run")


@pytest.mark.parametrize("shape", [slim_tools.together, slim_tools.apart])
def test_a_slim_checkpoint_and_its_old_id_compare_as_the_whole_one_did(limited, project, shape):
    run = limited.admin.run(project)
    old_id = slim_tools.save(run, 1, shape)["id"]
    slim_tools.save(run, 2, shape)
    before = tensors(run, 1, at(run, 2)), tensors(run, 2, at(run, 1))
    files = summary(run, 1, at(run, 2))["files"]
    assert [item[1] for item in before[0]] == ["changed", "changed"]
    slim_tools.slim(run, 1).ok()
    slim_tools.collect(limited.admin)
    run.get(f"checkpoints/{old_id}/tar").fails(410, "slimmed")
    for ref in 1, old_id:
        assert (tensors(run, ref, at(run, 2)), tensors(run, 2, at(run, ref))) == before
    assert summary(run, old_id, at(run, 2))["files"] == files


def test_a_token_for_one_side_learns_nothing_of_the_other(limited, project):
    mine, theirs = limited.admin.run(project), limited.admin.run()
    save(mine, 1, a=tensor(1), b=tensor(1))
    cursor = mine.get("checkpoints/1/diff/tensors", against=at(mine, 1), limit=1).ok()["next"]
    reader = limited.client("read", projects=[project])

    def replies():
        asked = [(route, None) for route in ROUTES] + [("diff/tensors", cursor)]
        return [
            (reply.status, reply.body)
            for route, page in asked
            for a, b in [(mine, theirs), (theirs, mine)]
            for reply in [a.via(reader).get(f"checkpoints/1/{route}", against=at(b, 1), cursor=page)]
        ]

    while_absent = replies()
    save(theirs, 1, a=tensor(2))
    assert replies() == while_absent
    assert {status for status, _ in while_absent} == {403}
    assert (
        tensors(mine.via(limited.client("read", projects=[project, theirs.project])), 1, at(theirs, 1))[0][1]
        == "changed"
    )


@pytest.mark.concurrent
def test_both_sides_stay_while_they_are_read(make_server):
    gate = Gate()
    server = make_server(*slim_tools.NO_TRASH, failpoints={"diff.before_read": gate})
    ours, theirs = server.run(), server.run()
    ids = {}
    for run, value in (ours, 3), (theirs, 2):
        run.patch(json={"keep": {"last": 1}}).ok()
        ids[run] = save(run, 1, w=tensor(value))["id"]
    with ThreadPoolExecutor() as pool:
        compared = pool.submit(tensors, ours, 1, at(theirs, 1))
        gate.wait()
        for run in ids:
            save(run, 2, w=tensor(9))
        slim_tools.collect(server)
        gate.open()
        assert compared.result() == [("w", "changed", 3, 0.5, 1)]

    def are_gone():
        slim_tools.collect(server)
        return all(run.get(f"checkpoints/{id_}").status == 404 for run, id_ in ids.items())

    wait_until(are_gone, "both checkpoints to be removed")


@pytest.mark.concurrent
def test_callers_take_turns_and_a_client_that_leaves_ends_the_work(limited, project):
    run = limited.admin.run(project)
    for step in 1, 2:
        save_repeated_row(run, step, w=2**32)  # 16 TiB, so comparing the two never ends by itself
    greedy, second, third = (run.via(limited.client("read", projects=[project])) for _ in range(3))

    def start(client, stack):
        connection = stack.enter_context(contextlib.closing(client.connect()))
        target = client.target("checkpoints/2/diff/tensors", against=at(run, 1))
        connection.request("GET", target, headers=client.headers)

    def reach(*counts):
        names = "ckptd_diffs_running", "ckptd_diffs_waiting"
        wait_until(lambda: tuple(map(limited.admin.stat, names)) == counts, f"{counts} to be running and waiting")

    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as greedy_clients:
        for _ in range(16):
            start(greedy, greedy_clients)
        reach(1, 15)
        greedy.get("checkpoints/1/diff/tensors", against=at(run, 1)).fails(503, "busy")
        assert tensors(second, 1, at(run, 1)) == [("w", "same", None, 0, 0)]

        with contextlib.ExitStack() as second_client:
            start(second, second_client)
            reach(2, 15)
            queued = pool.submit(tensors, third, 1, at(run, 1))
            reach(2, 16)
        assert queued.result() == [("w", "same", None, 0, 0)]
    reach(0, 0)
