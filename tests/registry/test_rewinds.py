"""What a run's list of attempts says about rewinds and the live line."""

from registry_tools import log, open_attempt


def marked(run, member):
    return [attempt["name"] for attempt in run.get().ok()["attempts"] if attempt[member]]


def train(run, attempt, *steps, **opening):
    open_attempt(run, attempt, **opening)
    log(run, attempt, steps)
    return [run.save(step, attempt=attempt) for step in steps]


def test_only_going_back_or_taking_back_is_a_rewind(run):
    train(run, "first", 10, 20)
    train(run, "resumed", 30)
    (abandoned,) = train(run, "named-latest", 40, from_=30)
    open_attempt(run, "back", from_=10)
    open_attempt(run, "same-again", from_=10)
    train(run, "inherited", 15)
    assert marked(run, "rewind") == ["back"]
    assert marked(run, "live") == ["first", "inherited"]

    open_attempt(run, "undone", from_=abandoned["id"])
    assert marked(run, "rewind") == ["back", "undone"]
    assert marked(run, "live") == ["first", "resumed", "named-latest", "undone"]


def test_a_rewind_shows_before_the_job_has_logged(run):
    train(run, "a", 10, 20)
    open_attempt(run, "b", from_=10)
    assert [(item["name"], item["replaced_from"]) for item in run.get("metrics").ok()["attempts"]] == [("a", 11)]
    assert (marked(run, "rewind"), marked(run, "live")) == (["b"], ["a", "b"])


def test_a_job_that_only_logs_is_live_until_a_fresh_start_replaces_it(run):
    log(run, "a", [1, 2])
    open_attempt(run, "b")
    assert marked(run, "live") == ["a"]
    log(run, "b", [1])
    assert (marked(run, "rewind"), marked(run, "live")) == ([], ["b"])


def test_a_rewind_outlives_its_evidence_and_the_database(make_server):
    server = make_server()
    run = server.run()
    train(run, "a", 10, 20)
    train(run, "b", 15, from_=10)
    run.delete("checkpoints/20", attempt="a").ok()
    server.post("/v1/admin/purge", project=run.project, before="2999-01-01T00:00:00Z").ok()
    server.stop()
    server.sql("UPDATE attempts SET rewind = false; DELETE FROM stale_manifests")
    server.command("rebuild")
    assert marked(run.via(server.start()), "rewind") == ["b"]
