"""/metrics and the log."""

import json
import os
import subprocess

import pytest

from harness import ROOT, wait_until

# Read before the fixtures clear the proxy variables, which fetching the package may need.
ENVIRONMENT = dict(os.environ)


def samples(server):
    lines = [line for line in server.get("/metrics").text.splitlines() if not line.startswith("#")]
    return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines)}


@pytest.fixture
def promtool():
    found = subprocess.run(
        [ROOT / "scripts" / "find-promtool"], env=ENVIRONMENT, capture_output=True, text=True, check=False
    )
    if found.returncode != 0 and os.environ.get("CI") != "true":
        pytest.skip(f"promtool is not installed, and could not be fetched: {found.stderr}")
    assert found.returncode == 0, found.stderr
    return found.stdout.strip()


@pytest.mark.once
def test_promtool_accepts_the_metrics(server, run, promtool):
    run.save(1)
    run.load()
    server.get("/v1/nothing")
    result = subprocess.run(
        [promtool, "check", "metrics"], input=server.get("/metrics").text, capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_requests_are_counted_by_route_and_not_by_name(make_server):
    server = make_server()
    for name in ("first-name", "second-name"):
        server.delete(f"/v1/tokens/{name}").fails(404)
    route = 'method="DELETE",route="/v1/tokens/{id}"'
    wait_until(lambda: samples(server).get(f"ckptd_http_request_duration_seconds_count{{{route}}}") == 2, "the count")
    found = samples(server)
    assert found[f'ckptd_http_requests_total{{{route},status="404"}}'] == 2
    assert found[f'ckptd_http_request_duration_seconds_bucket{{{route},le="600"}}'] == 2
    assert found["process_resident_memory_bytes"] > 1 << 20
    assert not any("first-name" in name for name in found)


def test_a_write_counts_once_and_only_if_it_commits(make_server):
    server = make_server(failpoints={"write.before_commit": "fail@1"})
    run = server.run()

    def counts():
        found = samples(server)
        return found["ckptd_registry_writes_total"], found["ckptd_checkpoints_completed_total"]

    assert run.upload(1, b"weights").status >= 500
    assert counts() == (0, 0)
    run.save(1, b"weights")
    assert counts() == (1, 1)
    run.post("metrics", json={"step": 1, "loss": 0.5}).ok()
    assert counts() == (2, 1)
    run.save(2, attempt="a", draft=True)
    assert counts() == (3, 1)
    for _ in range(2):
        run.post("checkpoints/2/commit", json={"attempt": "a"}).ok()
    assert counts() == (5, 2)


def test_open_metrics_need_neither_token_nor_database(make_server, postgres):
    server = make_server("--auth", "on", "--open-metrics")
    with postgres.outage(server.database):
        assert samples(server)["ckptd_http_requests_in_flight"] == 1


def test_json_logs_have_one_object_a_line(make_server):
    server = make_server("--log-format", "json")
    response = server.get('/v1/a%0Ab"c')
    server.stop()
    events = [json.loads(line) for line in server.log.splitlines() if not line.startswith(("listening on", "try: "))]
    [event] = [event for event in events if event.get("id") == response.headers["X-Request-Id"]]
    assert (event["method"], event["path"], event["status"], event["error"]) == ("GET", '/v1/a%0Ab"c', 404, "no_route")


def test_a_request_cannot_forge_a_log_line(server):
    response = server.get("/v1/x%0Aforged%20line")
    wait_until(lambda: response.headers["X-Request-Id"] in server.log, "the log line")
    assert "\nforged line" not in server.log


def test_the_log_level_leaves_out_requests(make_server):
    server = make_server("--log-level", "warn")
    server.get("/healthz").ok()
    server.stop()
    assert "/healthz" not in server.log
