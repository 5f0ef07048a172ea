"""How requests are read, routed and refused."""

import json
import re
import socket

import pytest

from harness import curl, random_bytes, wait_until
from harness.wire import Wire

TERABYTE = 10**12


def test_replies_carry_an_id_that_is_in_the_log(server):
    response = server.get("/healthz")
    assert response.ok(200)["status"] == "ok"
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    line = rf"id={response.headers['X-Request-Id']} method=GET path=/healthz status=200 "
    wait_until(lambda: re.search(line, server.log), "the log line")


def test_one_connection_serves_successes_and_refusals(server):
    with Wire(server) as wire:
        wire.start("GET", "/healthz").reply().ok(200)
        wire.start("GET", "/v1/nothing").reply().fails(404, "no_route")
        wire.start("POST", "/v1/tokens", "Content-Length: 1").send(b"{").reply().fails(400, "bad_json")
        wire.start("PUT", "/v1/nothing", "Content-Length: 5000").send(bytes(5000)).reply().fails(404, "no_route")
        wire.start("GET", "/readyz").reply().ok(200)


def test_head_has_the_length_of_get(server):
    head = server.head("/healthz")
    assert (head.body, int(head.headers["Content-Length"])) == (b"", len(server.get("/healthz").body))


def test_a_whole_url_as_the_target_is_understood(server):
    with Wire(server) as wire:
        wire.start("GET", "http://localhost/healthz").reply().ok(200)


@pytest.mark.parametrize(
    ("path", "nearest"),
    [
        ("/v1/token", "GET /v1/tokens."),
        ("/v1/runs/p/r/checkpoint/latest/file", "GET /v1/runs/{project}/{run}/checkpoints/{ref}/file."),
        ("/v1/runs//r/checkpoints", "shell variable"),
        ("/v1/x/resolve/main/config.json", "/openapi.json"),
    ],
)
def test_an_unknown_path_names_the_nearest(server, path, nearest):
    assert nearest in server.get(path).fails(404, "no_route")["hint"]


def test_a_wrong_method_lists_the_right_ones(server):
    response = server.put("/v1/tokens", b"{}")
    assert "-X POST" in response.fails(405, "method_not_allowed")["hint"]
    assert response.headers["Allow"] == "GET, HEAD, POST"


def test_posting_a_file_suggests_curl_t(run):
    assert "curl -T" in run.post("checkpoints/1/files/a.bin", b"x").fails(405)["hint"]


@pytest.mark.parametrize("name", ["a%zz", "a%", "a%2", "a%00b", "a%ff", "%c0%af"])
def test_bad_escapes_are_refused(server, name):
    server.delete(f"/v1/tokens/{name}").fails(400, "bad_path")
    server.get(f"/v1/tokens?cursor={name}").fails(400, "bad_request")


def test_an_escaped_slash_does_not_separate(server):
    server.delete("/v1/tokens/a%2Fb").fails(404, "not_found")
    server.delete("/v1/tokens/a/b").fails(404, "no_route")
    server.get("/v1%2Ftokens").fails(404, "no_route")


def test_dot_segments_are_data(server):
    server.get("/v1/nothing/../tokens").fails(404, "no_route")
    server.delete("/v1/tokens/..").fails(404, "not_found")


@pytest.mark.parametrize(("typed", "meant"), [("sha265", "sha256"), ("metric.loss", "m.loss"), ("tags", "tag")])
def test_a_misspelt_parameter_names_the_nearest(run, typed, meant):
    error = run.put(f"checkpoints/1/files/a.bin?{typed}=1", b"x").fails(400, "unknown_parameter")
    assert f"'{typed}'" in error["message"]
    assert f"Did you mean '{meant}'?" in error["hint"]
    run.get("checkpoints/latest").fails(404, "no_checkpoint")


@pytest.mark.parametrize("query", ["limit=1&limit=2", "limit=", "limit=ten", "limit=0", "limit=1001", "limit=1.5"])
def test_bad_parameter_values_are_refused(server, query):
    assert "limit" in server.get(f"/v1/tokens?{query}").fails(400, "bad_request")["message"]


def test_an_empty_switch_is_not_yes(run):
    run.save(1, tag="keep")
    run.delete("checkpoints/1?force=").fails(400, "bad_request")
    run.delete("checkpoints/1?force").ok()


def test_too_many_parameters_are_refused(run):
    run.put("checkpoints/1/files/a.bin?" + "&".join(f"m.x{n}=1" for n in range(1001)), b"x").fails(413, "too_large")


@pytest.mark.parametrize(
    "body", [b"{", b'{"name": }', b"\xff\xfe", b'{"name": "a"} x', b"[" * 65 + b"]" * 65, b"[" * 60000]
)
def test_malformed_and_too_deep_json_is_refused(server, body):
    server.post("/v1/tokens", body).fails(400, "bad_json")


def test_json_is_read_whatever_its_content_type(server):
    body = "\ufeff" + json.dumps({"name": "from-curl", "role": "read"})
    assert json.loads(curl("-f", "-d", body, f"{server.url}/v1/tokens").stdout)["name"] == "from-curl"


def test_a_route_without_a_body_refuses_one(run):
    run.save(1)
    assert "dry_run" in run.post("prune", json={"dry_run": True}).fails(400, "bad_request")["hint"]
    run.post("prune", json={"a": 1}).fails(400, "bad_request")
    run.post("prune", json={}).ok()


def test_an_encoded_body_is_not_stored_as_if_it_were_plain(run):
    run.upload(1, b"\x1f\x8b", headers={"Content-Encoding": "gzip"}).fails(400, "bad_request")


@pytest.mark.parametrize(
    "headers",
    [
        ["Content-Length: 3", "Transfer-Encoding: chunked"],
        ["Content-Length: 3", "Content-Length: 4"],
        ["Transfer-Encoding: gzip, chunked"],
        ["Content-Length: 18446744073709551615"],
    ],
)
def test_a_body_of_unclear_length_ends_the_connection(server, headers):
    with Wire(server) as wire:
        wire.start("POST", "/v1/tokens", *headers).reply().fails(400, "bad_request")
        assert wire.is_closed()


def test_a_host_that_could_be_pasted_into_a_shell_is_refused(server):
    with Wire(server) as wire:
        wire.start("GET", "/healthz", host="localhost$(id)").reply().fails(400, "bad_request")


@pytest.mark.parametrize("expect", [["Expect: 100-continue"], []])
def test_an_oversized_body_is_refused_before_any_of_it(server, expect):
    with Wire(server) as wire:
        wire.start("POST", "/v1/tokens", f"Content-Length: {TERABYTE}", *expect)
        assert wire.socket.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 413"
        wire.reply().fails(413, "too_large")


def test_a_client_that_sends_everything_before_it_reads_gets_the_refusal(server):
    with Wire(server) as wire:
        wire.start("POST", "/v1/tokens", f"Content-Length: {30 << 20}").send(bytes(30 << 20))
        wire.reply().fails(413, "too_large")


def test_curl_stops_an_endless_body_when_refused_in_the_middle(server):
    result = curl("--fail-with-body", "-X", "POST", "-T", "/dev/zero", f"{server.url}/v1/tokens", check=False)
    assert (result.returncode, json.loads(result.stdout)["error"]["code"]) == (22, "too_large")


def test_a_chunked_body_arrives_whole(run):
    pieces = [random_bytes(size) for size in (1, 70_000, 300_000, 5)]
    run.put("checkpoints/1/files/a.bin", iter(pieces)).ok(201)
    assert run.load() == b"".join(pieces)


def test_a_cut_body_never_reaches_its_handler(server, project):
    body = json.dumps({"name": project, "role": "read"}).encode()
    cut_before = server.log.count("path=/v1/tokens status=499")
    with Wire(server) as wire:
        wire.start("POST", "/v1/tokens", f"Content-Length: {len(body) + 1}", "Expect: 100-continue")
        wire.await_continue().send(body)
    wait_until(lambda: server.log.count("path=/v1/tokens status=499") > cut_before, "the log line")
    assert project not in [token["name"] for token in server.items("/v1/tokens")]
