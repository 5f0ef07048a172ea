"""A range of a file that is not cached: its headers come at once, and its bytes early only if the admin allows it."""

import pytest
from hub_support import MIB, Download, cached, holder, hub_error, settle

from harness import random_bytes

MARK = "X-Mirror-Unverified"


@pytest.fixture
def weights():
    return random_bytes(MIB)


@pytest.fixture
def repo(hub, name, weights):
    return hub.add(name, {"model.bin": weights, "vocab.txt": weights})


@pytest.fixture(scope="module")
def passing(_module_hub, make_module_server):
    flags = ["--hub-cold-ranges", "pass", "--auth", "on", "--anonymous-read"]
    return make_module_server(*_module_hub.flags, *flags, env={"HF_TOKEN": _module_hub.token})


def piece(client, repo, span, path="model.bin", **headers):
    return client.get(repo.url(path), headers={"Range": f"bytes={span}", **headers})


@pytest.mark.parametrize(("span", "first", "last"), [("0-0", 0, 0), ("-8", MIB - 8, MIB - 1)])
@pytest.mark.parametrize("is_sound", [True, False])
def test_headers_come_at_once_and_the_end_only_after_the_verdict(mirror, repo, weights, span, first, last, is_sound):
    fault = repo.fault("model.bin", pause_at=1000, flip_at=None if is_sound else 5000)
    probe = Download(mirror, repo.url("model.bin"), {"Range": f"bytes={span}"})
    headers = probe.response.headers
    assert (probe.response.status, headers["Content-Range"], headers[MARK]) == (
        206,
        f"bytes {first}-{last}/{MIB}",
        None,
    )
    assert cached(mirror, repo)["files"] == 0
    fault.resume.set()
    assert probe.finish() == is_sound
    assert not is_sound or probe.data == weights[first : last + 1]


@pytest.mark.parametrize("path", ["model.bin", "vocab.txt"])
def test_pass_relays_a_marked_range_until_the_file_is_cached(passing, repo, weights, path):
    for span, expected in [("0-0", weights[:1]), ("8-300007", weights[8:300_008]), ("-5", weights[-5:])]:
        response = piece(passing, repo, span, path)
        assert response.ok(206) == expected
        assert (response.headers[MARK], response.headers["Cache-Control"]) == ("true", "no-store")
    assert repo.sent[path] == cached(passing, repo)["bytes_fetched"] == 300_006
    assert cached(passing, repo)["files"] == 0

    assert passing.get(repo.url(path)).ok() == weights
    response = piece(passing, repo, "8-99", path)
    assert (response.ok(206), response.headers[MARK]) == (weights[8:100], None)
    assert repo.sent[path] == 300_006 + MIB


@pytest.mark.parametrize(
    ("span", "headers", "first"), [("1000-", {}, 1000), (f"0-{2 * MIB}", {}, 0), ("5-9", {"If-Range": '"old"'}, 0)]
)
def test_pass_still_verifies_a_resumed_or_whole_download(passing, repo, weights, span, headers, first):
    response = piece(passing, repo, span, **headers)
    assert (response.body, response.headers[MARK]) == (weights[first:], None)
    assert cached(passing, repo)["files"] == 1


@pytest.mark.once
def test_pass_still_verifies_a_large_range(passing, hub, name):
    repo = hub.add(name, {"model.bin": bytes(17 * MIB)})
    assert piece(passing, repo, f"1-{16 * MIB}").headers[MARK] == "true"
    assert piece(passing, repo, f"0-{16 * MIB}").headers[MARK] is None


def test_pass_hands_on_nothing_but_the_whole_range(passing, repo, weights):
    repo.fault("model.bin", cut_at=50)
    hub_error(piece(passing, repo, "8-99"), 503)
    repo.fault("model.bin", ignore_range=True)
    response = piece(passing, repo, "8-99")
    assert (response.ok(206), response.headers[MARK]) == (weights[8:100], None)


def test_pass_does_not_open_a_repo_that_has_just_been_gated(passing, repo, weights):
    piece(passing, repo, "0-7").ok(206)
    settle(passing, repo)
    repo.gated = True
    hub_error(piece(passing, repo, "0-7"), 403, "GatedRepo")
    assert piece(holder(passing, gated=True), repo, "0-7").ok(206) == weights[:8]
