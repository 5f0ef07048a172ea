"""What an event says: its message, data and link."""

import pytest
from event_tools import feed, record


def test_each_deed_has_a_message_and_data(server, run):
    run.put("attempts/a").ok()
    first = run.save(1, attempt="a")["id"]
    second = run.save(1, attempt="a", replace=True)["id"]
    grown = run.save(1, path="eval.json", data=b"{}", append=True)["id"]
    run.put("tags/prod", json={"ref": 1}).ok()
    run.delete("tags/prod").ok()
    last = run.save(2, attempt="a")["id"]
    run.delete(f"checkpoints/{last}").ok()
    run.post(f"checkpoints/{last}/restore").ok()
    run.put("attempts/b").ok()
    run.save(3, attempt="b", files=2)
    run.delete("checkpoints/3", attempt="b", state="draft").ok()
    run.patch(json={"keep": {"last": 1}}).ok()
    run.post("prune").ok()
    run.patch(json={"keep": None}).ok()
    run.delete().ok()
    run.post("restore").ok()

    events = [event for event in feed(server, project=run.project) if event["action"] != "changed"]
    assert {event["url"] for event in events} == {f"{server.url}/ui/runs/{run.project}/run"}
    assert [(event["message"].removeprefix(f"{run.project}/run: "), event["data"]) for event in events] == [
        ("local opened attempt a, which starts afresh.", {"attempt": "a"}),
        (f"local saved step 1 ({first:.8}).", {"replaced": None}),
        (f"local saved step 1 ({second:.8}).", {"replaced": first}),
        (f"step 1 ({first:.8}) was replaced, and went to the trash.", {}),
        (f"local added files, which made step 1 ({grown:.8}).", {"replaced": second}),
        (f"step 1 ({second:.8}) was replaced, and went to the trash.", {}),
        (f"local put the tag prod on step 1 ({grown:.8}).", {"tag": "prod"}),
        (f"local took the tag prod off step 1 ({grown:.8}).", {"tag": "prod"}),
        (f"local saved step 2 ({last:.8}).", {"replaced": None}),
        (f"local moved step 2 ({last:.8}) to the trash.", {}),
        (f"local brought step 2 ({last:.8}) back from the trash.", {}),
        (f"local opened attempt b, which resumes from step 2 ({last:.8}).", {"attempt": "b"}),
        ("local deleted the draft of step 3 in attempt b.", {"attempt": "b"}),
        ('local set the retention policy to {"last":1}.', {"keep": {"last": 1}}),
        (f"retention moved step 1 ({grown:.8}) to the trash.", {}),
        ("local set the retention policy to none.", {"keep": None}),
        ("local moved the run to the trash.", {}),
        ("local brought the run back from the trash.", {}),
    ]


@pytest.mark.parametrize(
    ("restart", "sentence"),
    [
        ({"id": "9f2c41d0" + "0" * 32, "step": 1000}, "A restart would load step 1000 (9f2c41d0)."),
        ({"id": None, "step": None}, "A restart would start afresh."),
        (
            {"id": None, "step": None, "error": "no_healthy_checkpoint"},
            "A restart would be refused (no_healthy_checkpoint).",
        ),
    ],
)
def test_an_alert_says_what_a_restart_would_load(server, project, restart, sentence):
    record(server, project, "lost", "The job is\nsilent", restart=restart)
    [event] = feed(server, project=project)
    assert (event["message"], event["data"]) == (f"{project}/run: The job is silent. {sentence}", {"restart": restart})


def test_a_projects_own_event_links_to_it_and_a_long_detail_is_cut(server, project):
    record(server, project, "refused", "模" * 1000, run=None)
    [event] = feed(server, project=project)
    assert (event["message"], event["detail"]) == (f"{project}: {'模' * 666}...", "模" * 1000)
    assert event["url"] == f"{server.url}/ui/projects/{project}"


def test_filters_accept_every_action_in_the_manual(server):
    actions = [
        action["name"] for action in server.get("/openapi.json").ok()["components"]["schemas"]["Event"]["x-actions"]
    ]
    assert {"saved", "set_keep"} <= set(actions)
    server.get("/v1/events", after="now", action=actions).ok()
