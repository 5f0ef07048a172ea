"""Checkpoints that 0.1.0 judged keep their health, apart from a `nan` that was never in the weights or the optimizer.

verdicts-0.1.0/ is what `fill` left in a server of that release. Never change it.
"""

import os
from pathlib import Path

import pytest
import stored_registry
from layouts.layout_tools import NAN, codes, js, layers, moments, pt, send, st, tensor, verdict
from stored_registry import FLAGS

from harness import SAMPLES, wait_until

pytestmark = pytest.mark.own_store

FOLDER = Path(__file__).parent / "verdicts-0.1.0"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"ab" * 32 + b"\nsize 4096\n"
RECORDS = {f"{name}_{n}": tensor(NAN) for n, name in enumerate(["loss"] * 6)}
SAVES = {
    "history": {"last.pt": pt({"model": layers(), "loss_history": tensor(NAN)})},
    "records": {"model.safetensors": st(layers()), "extra.pt": pt(tensor(NAN))},
    "packed": {"model.safetensors": st({"a.weight": tensor(NAN), "a.weight.absmax": tensor(1.0)})},
    "weights": {"last.pt": pt({**RECORDS, "model": layers(NAN)})},
    "optimizer": {"a.pt": pt({"model": layers(), **RECORDS}), "optimizer.pt": pt(moments(NAN))},
    "shards": {path.name: path.read_bytes() for path in (SAMPLES.parent / "formats/dcp_nan").iterdir()},
    "pointer": {"model.safetensors": POINTER},
    "torn": {"model_world_size_2_rank_0.pt": pt(layers())},
    "ranks": {f"rank{rank}.pt": pt(layers(float(rank))) for rank in range(2)},
}
HEALTH = dict.fromkeys(SAVES, "ok") | dict.fromkeys(["weights", "optimizer", "shards"], "nan")


def fill(admin, _hub):
    for name, files in SAVES.items():
        send(admin.run("old", name), 1, files).ok(201)
    return [f"/v1/runs/old/{name}/checkpoints/1" for name in SAVES]


def opened(make_server, rebuilt):
    if "WRITE_OLD_VERDICTS" in os.environ:  # with CKPTD_BUILD naming a build of 0.1.0
        stored_registry.write(FOLDER, make_server(*FLAGS, store="disk"), None, fill)
    server = make_server(*FLAGS, store="disk", start=False)
    token, answers = stored_registry.load(FOLDER, server, with_database=not rebuilt)
    assert sum(answer["health"] == "nan" for answer in answers.values()) == 6
    server.command("rebuild" if rebuilt else "adopt")
    server.start()
    return server.with_token(server.admin_token if rebuilt else token), server


@pytest.mark.parametrize("rebuilt", [False, True])
def test_only_a_false_nan_changes(make_server, rebuilt):
    admin, server = opened(make_server, rebuilt)
    wait_until(
        lambda: not stored_registry.query(server.database, "SELECT 1 FROM checkpoints WHERE nan AND shape IS NULL")
    )
    checkpoints = {name: admin.run("old", name).checkpoint(1) for name in SAVES}
    assert {name: checkpoint["health"] for name, checkpoint in checkpoints.items()} == HEALTH
    assert not any(checkpoint["doubts"] for checkpoint in checkpoints.values())
    assert admin.run("old", "history").checkpoint("latest")["step"] == 1


def test_new_saves_meet_todays_rules_beside_old_ones(make_server):
    admin, _ = opened(make_server, rebuilt=False)
    assert verdict(admin.run("old", "ranks"), 2, {"rank0.pt": SAVES["ranks"]["rank0.pt"]}) == "shrunk"
    # The project has these bytes already, with a report that says nothing of pointers.
    pointer = admin.run("old", "pointer")
    pointer.put("checkpoints/2", json={"from": pointer.checkpoint()["id"]}).fails(422, "damaged_file")
    # A late file can still be added to what would now be refused.
    appended = admin.run("old", "torn").save(1, js(mmlu=0.5), "eval.json", append=True)
    assert (appended["health"], codes(appended)) == ("ok", ["unrecognised"])
