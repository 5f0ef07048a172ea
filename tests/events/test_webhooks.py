"""Making webhooks, who may, and what they are sent."""

import dataclasses
import json

import pytest
from event_tools import feed, issue, record

from harness import free_port, wait_until
from harness.receiver import Answer, verdicts


@pytest.fixture(scope="module")
def guarded(make_module_server):
    return make_module_server("--auth", "on", "--webhook-hosts", "127.0.0.1,*.hooks.test:8443")


@pytest.fixture
def admin(guarded):
    return guarded.admin


def create(admin, url, **order):
    return admin.post("/v1/webhooks", json={"url": url, **order}).ok(201)


def test_a_json_webhook_gets_each_event_signed(admin, project, make_receiver):
    receiver = make_receiver()
    run = admin.run(project)
    run.save(1)
    hook = create(admin, receiver.url + "?key=1", projects=[project])
    other = create(admin, receiver.url, projects=["none"])
    admin.run().save(2)
    run.save(3, tag="prod")
    run.put("attempts/%E6%A8%A1").ok()

    events = feed(admin, project=project)[1:]
    posts = receiver.wait(len(events))
    assert [post.json for post in posts] == events
    assert {(post.path, post.headers["content-type"]) for post in posts} == {
        (f"/{receiver.secret_path}?key=1", "application/json")
    }
    altered = dataclasses.replace(posts[0], body=posts[0].body.replace("saved", "tagged"))
    checks = [(hook["secret"], post) for post in [*posts, altered]] + [(other["secret"], posts[0])]
    assert verdicts(*checks) == ["ok"] * len(posts) + ["No matching signature found"] * 2

    def delivered():
        return admin.items(f"/v1/webhooks/{hook['id']}/deliveries", state="delivered", limit=2)[::-1]

    wait_until(lambda: len(delivered()) == len(posts), "the deliveries to be recorded")
    assert [(item["id"], item["seq"], item["tries"], item["status"], item["next_try_at"]) for item in delivered()] == [
        (post.id, post.json["seq"], 1, 204, None) for post in posts
    ]


def test_slack_gets_alerts_in_which_names_stay_text(guarded, admin, project, make_receiver):
    receiver = make_receiver()
    hook = create(admin, receiver.url, projects=[project], format="slack")
    admin.run(project).save(1)
    restart = {"id": "9f2c41d0" + "0" * 32, "step": 1}
    record(guarded, project, "lost", "Attempt <!channel> & <http://a.test|b> is silent.", restart=restart)

    [post] = receiver.wait()
    assert post.json == {
        "text": f"{project}/run: Attempt &lt;!channel&gt; &amp; &lt;http://a.test|b&gt; is silent."
        f" A restart would load step 1 (9f2c41d0). <{guarded.url}/ui/runs/{project}/run|Open in ckptd>"
    }
    assert (hook["actions"], verdicts((hook["secret"], post))) == (["alerts"], ["ok"])


def test_a_test_message_says_how_it_went_and_nothing_shows_the_url(guarded, admin, project, make_receiver):
    elsewhere = make_receiver()
    receiver = make_receiver(
        Answer(200, body=b"x" * 2**21),
        Answer(307, {"Location": elsewhere.url}),
        Answer(404, body=b"channel_not_found"),
        Answer(404, body=b"Cannot POST /secret"),
    )
    hook = create(admin, receiver.url, projects=["none"])
    tests = [admin.post(f"/v1/webhooks/{hook['id']}/test").ok() for _ in range(4)]
    assert [(test["state"], test["status"], test["error"]) for test in tests] == [
        ("delivered", 200, None),
        ("failed", 307, "the receiver answered 307, and redirects are not followed"),
        ("failed", 404, "the receiver answered 404 channel_not_found"),
        ("failed", 404, "the receiver answered 404"),
    ]
    assert admin.items(f"/v1/webhooks/{hook['id']}/deliveries") == tests[::-1]
    assert (receiver.posts[0].json["action"], elsewhere.posts) == ("test", [])
    assert verdicts((hook["secret"], receiver.posts[0])) == ["ok"]

    dead = create(admin, f"http://127.0.0.1:{free_port()}/{receiver.secret_path}", projects=[project])
    admin.run(project).save(1)
    wait_until(lambda: f"webhook={dead['id']} host=127.0.0.1 reason=" in guarded.log, "the failure to be logged")
    failed = admin.post(f"/v1/webhooks/{dead['id']}/test").ok()
    assert (failed["status"], "connect" in failed["error"]) == (None, True)
    shown = [admin.items(path) for path in ("/v1/webhooks", f"/v1/webhooks/{dead['id']}/deliveries")]
    for secret in (receiver.secret_path, hook["secret"], dead["secret"]):
        assert secret not in json.dumps(shown) + guarded.log


@pytest.mark.parametrize(
    ("order", "status", "said"),
    [
        ({"url": "http://localhost/secret"}, 403, "--webhook-hosts localhost"),
        ({"url": "https://a.hooks.test/secret"}, 403, "a.hooks.test:443"),
        ({"url": "https://a.hooks.test.other.test:8443/secret"}, 403, "--webhook-hosts"),
        ({"url": "http://127.0.0.1@other.test/secret"}, 400, "user name"),
        ({"url": "ftp://127.0.0.1/secret"}, 400, "http or https"),
        ({"url": "127.0.0.1/secret"}, 400, "http or https"),
        ({"url": "http://127.0.0.1/secret" + "a" * 1024}, 400, "1024 bytes"),
        ({"format": "teams"}, 400, "json or slack"),
        ({"actions": ["stall"]}, 400, "stalled"),
        ({"actions": []}, 400, "alerts"),
        ({"projects": []}, 400, "1 to 100"),
        ({"projects": ["a/b"]}, 400, "without a run"),
        ({"action": ["lost"]}, 400, "actions"),
    ],
)
def test_bad_orders(guarded, admin, order, status, said):
    refusal = admin.post("/v1/webhooks", json={"url": f"{guarded.url}/secret", **order}).fails(status)
    assert said in refusal["message"] + refusal["hint"]
    assert "/secret" not in json.dumps(refusal) + guarded.log


def test_no_host_is_allowed_by_default_and_the_flag_takes_no_url(server, make_server):
    assert "--webhook-hosts" in server.post("/v1/webhooks", json={"url": server.url}).fails(403, "forbidden")["hint"]
    refusal = make_server("--webhook-hosts", "https://hooks.test/secret", start=False).refuses_to_start()
    assert "no scheme or path" in refusal
    assert "/secret" not in refusal


def test_an_admin_of_some_projects_keeps_to_them(admin, project, make_receiver):
    receiver = make_receiver()
    _, limited = issue(admin, "admin", f"{project}-*")
    for projects in (["*"], [f"{project}*"], [f"{project}-a", "other"]):
        limited.post("/v1/webhooks", json={"url": receiver.url, "projects": projects}).fails(403, "forbidden")
    own = create(limited, receiver.url)
    foreign = create(admin, receiver.url, projects=[f"{project}-a", "other"], actions=["renamed"])
    assert [(hook["id"], hook["projects"]) for hook in limited.items("/v1/webhooks")] == [(own["id"], [f"{project}-*"])]
    assert [hook["id"] for hook in admin.items("/v1/webhooks", limit=1)][-2:] == [own["id"], foreign["id"]]
    for method, rest in (("GET", ""), ("DELETE", ""), ("POST", "/test"), ("GET", "/deliveries")):
        limited.request(method, f"/v1/webhooks/{foreign['id']}{rest}").fails(404, "not_found")

    admin.run(project).save(1)
    admin.run(f"{project}-a").save(2)
    assert [post.json["step"] for post in receiver.wait()] == [2]


@pytest.mark.parametrize("end", ["token_revoked", "token_expired", "deleted"])
def test_nothing_is_sent_once_a_webhook_or_its_token_has_ended(guarded, admin, project, make_receiver, end):
    receiver, witness = make_receiver(), make_receiver()
    token_id, creator = issue(admin, "admin", project)
    path = f"/v1/webhooks/{create(creator, receiver.url)['id']}"
    create(admin, witness.url, projects=[project])
    disabled = admin.stat("ckptd_webhooks_disabled")
    if end == "deleted":
        assert [creator.delete(path).status for _ in range(2)] == [204, 204]
    elif end == "token_revoked":
        admin.delete(f"/v1/tokens/{token_id}").ok()
    else:
        guarded.sql("UPDATE tokens SET expires_at = now() WHERE id = %s", token_id)

    admin.run(project).save(1)
    witness.wait()
    assert guarded.sql("SELECT FROM webhook_deliveries WHERE webhook_id = %s", path[-16:]) == receiver.posts == []
    if end == "deleted":
        admin.get(path).fails(404, "not_found")
        assert guarded.sql("SELECT url, secret FROM webhooks WHERE id = %s", path[-16:]) == [(None, None)]
    else:
        assert (admin.get(path).ok()["disabled"], admin.stat("ckptd_webhooks_disabled")) == (end, disabled + 1)
        admin.post(f"{path}/test").fails(409, "conflict")
