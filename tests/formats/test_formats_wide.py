"""Checkpoints of very many chunks or tensors are checked, listed and exported like any other, in bounded memory."""

import json
import re

import pytest
from formats import format_builders as build
from formats import wide_files as wide
from layouts.layout_tools import codes

from harness import BUILD, in_parallel, sha256

WEIGHTS = "checkpoints/1/weights.safetensors"
SLOW = [pytest.mark.slow, pytest.mark.timeout(900)]
SMALL = wide.WideSave(9, weights=50)  # more places than Python sets at a time
SPELLINGS = wide.spellings(SMALL)


def tensors(run, step=1):
    return [(each["name"], each["shape"], each["nan"]) for each in run.items(f"checkpoints/{step}/tensors", limit=1000)]


def exported(run, **query):
    return build.read_safetensors(run.get(WEIGHTS, **query).ok(200))


def bytes_read(server):
    return int(re.search(r"^ckptd_verified_bytes_total (\d+)", server.get("/metrics").text, re.MULTILINE)[1])


def assert_memory_is_bounded(server):
    assert BUILD.name != "build" or server.resident_bytes() < 256 << 20


@pytest.mark.parametrize("ranks", [32, pytest.param(1024, marks=SLOW)])
def test_an_8b_model_with_adam_on_many_ranks(make_server, ranks):
    server, save = make_server(), wide.WideSave(ranks)
    run, last = server.run(), ranks - 1
    files = save.upload_shards(run) | {".metadata": wide.upload(run, save.metadata())}

    cut = wide.upload(run, save.shard(last)[: -save.item_bytes])
    refusal = wide.complete(run, 1, files | {save.paths[last]: cut}).fails(422, "incomplete_checkpoint")
    assert refusal["path"] == save.paths[last]

    saved = wide.complete(run, 1, files).ok()
    assert (saved["health"], saved["doubts"]) == ("ok", [])
    assert saved["meta"]["found"]["parameters"] == 291 * ranks * wide.ROW
    assert tensors(run) == [(name, [ranks, wide.ROW], False) for name in save.names]
    assert exported(run) == save.exported()

    spoilt = wide.upload(run, save.shard(last, nan_at=700))
    assert wide.complete(run, 2, files | {save.paths[last]: spoilt}).ok()["health"] == "nan"
    assert [name for name, _, nan in tensors(run, 2) if nan] == [save.names[700]]
    assert_memory_is_bounded(server)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_metadata_means_the_same_however_it_is_pickled(run, spelling):
    files = SMALL.upload_shards(run) | {".metadata": wide.upload(run, SPELLINGS[spelling])}
    cut = wide.upload(run, SMALL.shard(8)[: -SMALL.item_bytes])
    wide.complete(run, 1, files | {SMALL.paths[8]: cut}).fails(422, "incomplete_checkpoint")
    assert wide.complete(run, 1, files).ok()["doubts"] == []
    assert tensors(run) == [(name, [9, wide.ROW], False) for name in SMALL.names]
    assert exported(run) == SMALL.exported()


def test_a_chunk_without_a_place_is_not_exported(run):
    fields = SMALL.fields()
    del fields["storage_data"][next(iter(fields["storage_data"]))]
    metadata = wide.upload(run, wide.dumps(wide.Metadata(**fields)))
    wide.complete(run, 1, SMALL.upload_shards(run) | {".metadata": metadata}).ok()
    assert "is not covered exactly" in run.get(WEIGHTS).fails(422, "no_weights")["message"]
    assert len(exported(run, drop=SMALL.weights[0])) == len(SMALL.weights) - 1


@pytest.mark.parametrize("count", [30_000, pytest.param(200_000, marks=SLOW)])
def test_a_mixture_of_experts(make_server, count):
    server, names = make_server(), wide.expert_names(count)
    run = server.run()
    saved = run.save(1, wide.experts(count, nan_at=count - 2), "model.pt")
    assert (saved["health"], saved["doubts"]) == ("nan", [])
    assert (saved["meta"]["found"]["step"], saved["meta"]["found"]["parameters"]) == (5, count * wide.ROW)
    assert tensors(run) == [(f"model.{name}", [1, wide.ROW], n == count - 2) for n, name in enumerate(names)]

    body = run.get(WEIGHTS).ok()
    weights = build.read_safetensors(body)
    wrong = [n for n, name in enumerate(names) if weights[name]["sha256"] != sha256(wide.expert_row(n))]
    assert (len(weights), wrong) == (count, [count - 2])
    assert run.save(2, body, "model.safetensors")["meta"]["found"]["parameters"] == count * wide.ROW
    assert_memory_is_bounded(server)


@pytest.mark.concurrent
def test_pages_and_downloads_share_one_reading_of_a_large_file(make_server):
    server = make_server()
    run = server.run()
    run.save(1, wide.experts(5000), "model.pt")
    run.get("checkpoints/1/tensors", limit=1).ok()
    one_reading = bytes_read(server)
    assert len(tensors(run)) == 5000
    assert bytes_read(server) == one_reading > 0

    tags = in_parallel(lambda _: run.head(WEIGHTS).headers["ETag"], range(8))
    assert (len(set(tags)), bytes_read(server)) == (1, 2 * one_reading)
    bodies = in_parallel(lambda _: run.get(WEIGHTS).ok(), range(4))
    assert len(set(bodies)) == 1
    assert len(exported(run, drop="*.up_proj.weight")) == 5000 - 1667
    assert len(exported(run, key="model.layers.1")) == 2000


@pytest.mark.parametrize("kind", ["dcp", "torch"])
def test_a_file_that_an_earlier_release_gave_up_on_is_read_now(server, run, kind):
    if kind == "dcp":
        path, data, files = ".metadata", wide.padded(SMALL.metadata(), 3), SMALL.upload_shards(run)
        report = {"format": "dcp_metadata", "checked": "structure", "shards": dict.fromkeys(SMALL.paths, 0)}
    else:
        path, data, files = "model.pt", wide.experts(150), {}
        report = {"format": "torch", "checked": "checksums"}
    files[path] = wide.upload(run, data)
    wide.complete(run, 1, files).ok()
    report |= {"version": 2, "limit": "its structure needs more than the 24 MiB that a reader may use"}
    changed = "UPDATE blobs SET report = %s WHERE sha256 = decode(%s, 'hex') RETURNING 1"
    assert server.sql(changed, json.dumps(report), files[path])

    assert [nan for _, _, nan in tensors(run)] == [False if kind == "dcp" else None] * 150
    assert len(exported(run)) == (50 if kind == "dcp" else 150)
    assert wide.complete(server.run(run.project, "again"), 1, files).ok()["doubts"] == []


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_past_the_limits_a_save_is_doubted(make_server):
    server = make_server()
    run = server.run()
    files = SMALL.upload_shards(run) | {".metadata": wide.upload(run, wide.padded(SMALL.metadata(), 384 << 20))}
    assert codes(wide.complete(run, 1, files).ok()) == ["unchecked"]
    del files[SMALL.paths[3]]
    assert wide.complete(run, 2, files).fails(422, "incomplete_checkpoint")["missing"] == [SMALL.paths[3]]
    assert codes(server.run().save(1, wide.experts(400_000), "model.pt")) == ["unchecked"]
    assert_memory_is_bounded(server)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_uploads_lists_and_exports_of_wide_files_at_once(make_server):
    server, data = make_server(), wide.experts(200_000)

    def use(number):
        run = server.run()
        run.save(1, data, f"model{number}.pt")
        assert run.get("checkpoints/1/tensors", limit=1).ok()["next"]
        return run.get(WEIGHTS).status

    assert {200} <= set(in_parallel(use, range(8))) <= {200, 503}
    assert_memory_is_bounded(server)
