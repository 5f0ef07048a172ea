"""What a person may do once they have signed in, and what becomes of their tokens."""

import contextlib
import fnmatch
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from harness import Gate, unique_name, wait_until
from harness.receiver import Receiver
from harness.sign_on import claims_of, provider_flags

pytestmark = pytest.mark.own_store


@pytest.fixture
def sign_in(site, provider):
    return lambda *groups, name=None: provider.sign_in(site.server, claims_of(name or unique_name("user"), *groups))


def order(person, role, **fields):
    return person.post("/v1/tokens", json={"name": "job", "role": role, **fields})


def person_id(person):
    return person.get("/v1/whoami").ok()["person"]["id"]


def test_each_group_gives_its_role_in_its_own_projects(site, sign_in):
    for project in ("lab-a", "shared", "other"):
        site.admin.run(project).save(1)
    person = sign_in("staff", "lab", "leads")
    own = person.get("/v1/whoami").ok()
    assert (own["role"], own["projects"], own["gated"]) == ("admin", ["lab-*"], True)
    assert own["person"]["rights"] == {
        "read": ["*"],
        "eval": ["lab-*", "shared"],
        "write": ["lab-*", "shared"],
        "admin": ["lab-*"],
    }

    assert {"lab-a", "shared", "other"} <= {run["project"] for run in person.items("/v1/runs")}
    person.run("shared").save(2)
    assert "your groups" in person.run("other").upload(2, b"x").fails(403, "forbidden")["message"]
    person.patch("/v1/projects/lab-a", json={"quota_bytes": 10**9}).ok()
    person.patch("/v1/projects/shared", json={"quota_bytes": 10**9}).fails(403)
    person.get("/v1/admin/people").fails(403)
    person.post("/v1/webhooks", json={"url": site.server.url, "projects": ["shared"]}).fails(403)


def test_a_groups_name_may_hold_commas(sign_in):
    assert sign_in("cn=x,ou=y").get("/v1/whoami").ok()["person"]["rights"] == {"read": ["x"], "eval": ["x"]}


def test_rights_are_the_union_of_the_rules(make_server, provider):
    rng = random.Random(19)
    roles, globs, projects = (
        ["read", "eval", "write", "admin"],
        ["*", "a*", "ab", "b?", "ba"],
        ["a", "ab", "ba", "bb", "c"],
    )
    rules = [(f"g{number}", rng.choice(roles), rng.sample(globs[number > 0 :], 2)) for number in range(8)]
    server = make_server(
        *provider_flags(provider.issuer, *(f"{group}={role}:{','.join(some)}" for group, role, some in rules))
    )
    for _ in range(5):
        held = rng.sample(rules, rng.randint(1, 3))
        person = provider.sign_in(server, claims_of("one", *(group for group, _, _ in held)))
        for project in projects:
            ranks = [
                roles.index(role) for _, role, some in held if any(fnmatch.fnmatch(project, glob) for glob in some)
            ]
            for rank, role in enumerate(roles):
                expected = 201 if rank <= max(ranks, default=-1) else 403
                assert order(person, role, projects=[project]).status == expected, (held, project, role)
            assert (person.get(f"/v1/projects/{project}").status == 403) == (not ranks)


def test_a_person_makes_tokens_only_within_their_rights(sign_in):
    person = sign_in("staff", "lab")
    assert order(person, "write").ok(201)["projects"] == ["lab-*", "shared"]
    assert order(person, "read").ok(201)["projects"] == ["*"]
    order(person, "eval", projects=["lab-a*"], gated=True).ok(201)
    order(person, "admin").fails(403)
    order(person, "write", projects=["*"]).fails(403)
    order(person, "write", projects=["lab*"]).fails(403)
    order(person, "read", personal=False).fails(403)
    order(sign_in("staff"), "read", gated=True).fails(403)


def test_a_fine_tune_reads_its_base_without_being_able_to_change_it(site, sign_in):
    site.admin.run("base").save(1, b"pretrained")
    site.admin.run("unrelated").save(1)
    order(sign_in("lab"), "write", also_reads=["base"]).fails(403)
    site.client("admin", projects=["lab-*"]).post(
        "/v1/tokens", json={"name": "x", "role": "write", "projects": ["lab-a"], "also_reads": ["base"]}
    ).fails(403)
    order(sign_in("staff"), "read", also_reads=["base"]).fails(400)

    job = site.server.with_token(
        order(sign_in("staff", "lab", name="tuner"), "write", also_reads=["base"]).ok(201)["token"]
    )
    job.run("lab-tuned").save(1, job.run("base").load())
    job.run("base").upload(2, b"more").fails(403)
    job.run("unrelated").get().fails(403)
    sign_in("lab", name="tuner")
    job.run("base").get().fails(401)


def test_a_persons_token_always_expires(site, sign_in):
    person = sign_in("staff")
    issued = order(person, "read").ok(201)
    expires, created = (datetime.fromisoformat(issued[name].removesuffix("Z")) for name in ("expires_at", "created_at"))
    assert expires - created == timedelta(days=90)
    assert "90 days" in order(person, "read", expires_in_s=90 * 86400 + 1).fails(400)["message"]
    site.server.sql("UPDATE tokens SET expires_at = now() WHERE id = %s", issued["id"])
    assert "Sign in" in site.server.with_token(issued["token"]).get("/v1/projects").fails(401)["hint"]


def test_a_session_expires_and_can_be_left(site, sign_in):
    leaving, staying = sign_in("staff"), sign_in("staff")
    leaving.delete("/v1/session").ok(204)
    leaving.get("/v1/projects").fails(401)
    site.server.sql("UPDATE sessions SET expires_at = now() WHERE person_id = %s", person_id(staying))
    staying.get("/v1/projects").fails(401)


def test_a_person_lists_and_revokes_their_own_tokens_alone(site, sign_in):
    one, other = sign_in("lab"), sign_in("lab")
    mine, theirs, nobodys = (
        order(one, "write").ok(201),
        order(other, "write").ok(201),
        site.issue("read", projects=["shared"]),
    )
    assert [token["id"] for token in one.items("/v1/tokens")] == [mine["id"]]
    for token in (theirs, nobodys):
        one.delete(f"/v1/tokens/{token['id']}").fails(403)

    # A token that has leaked can neither renew itself nor end the others, also not from a browser.
    for holder in (site.server.with_token(mine["token"]), site.browser(mine["token"])):
        holder.get("/v1/tokens").fails(403)
        order(holder, "read").fails(403)
    one.delete(f"/v1/tokens/{mine['id']}").ok(204)
    site.server.with_token(mine["token"]).get("/v1/projects").fails(401)


def test_events_name_the_person(site, sign_in):
    person = sign_in("lab", name="author")
    site.server.with_token(order(person, "write", name="trainer").ok(201)["token"]).run("lab-events").save(1)
    person.run("lab-events").delete("checkpoints/1").ok()
    actors = {event["action"]: event["actor"] for event in person.get("/v1/events", project="lab-events").ok()["items"]}
    assert (actors["saved"], actors["deleted"]) == ("author@example.com (trainer)", "author@example.com")


def test_an_admin_ends_all_that_a_person_holds(site, sign_in):
    leaver, colleague = sign_in("ops", name="leaver"), sign_in("lab")
    own = order(leaver, "admin").ok(201)
    made_with_it = order(site.server.with_token(own["token"]), "read").ok(201)
    order(site.server.with_token(own["token"]), "read", personal=False).fails(403)
    order(leaver, "read", personal=False, name="boss@example.com").fails(400, "bad_name")
    shared = order(leaver, "write", personal=False).ok(201)
    assert (shared["person"], shared["expires_at"], shared["created_by"]) == (None, None, "leaver@example.com")
    holders = [leaver, site.browser(own["token"]), *(site.server.with_token(t["token"]) for t in (own, made_with_it))]
    spared = [colleague, *(site.server.with_token(t["token"]) for t in (shared, order(colleague, "read").ok(201)))]

    [listed] = [item for item in site.admin.items("/v1/admin/people", limit=2) if item["name"] == "leaver@example.com"]
    assert (listed["id"], listed["groups"], listed["tokens"]) == (own["person"]["id"], ["ops"], 2)
    assert site.admin.delete(f"/v1/admin/people/{listed['id']}/tokens").ok() == {"tokens": 2, "sessions": 1}
    assert [client.get("/v1/projects").status for client in holders + spared] == [401] * 4 + [200] * 3
    site.admin.delete("/v1/admin/people/leaver@example.com/tokens").fails(404)
    order(site.admin, "read", personal=True).fails(400)


def test_a_token_follows_its_persons_groups(site, provider, sign_in):
    person = sign_in("staff", "lab", name="mover")
    writer, reader = (site.server.with_token(order(person, role).ok(201)["token"]) for role in ("write", "read"))

    def statuses():
        return [client.get("/v1/projects").status for client in (writer, reader, person)]

    sign_in("staff", name="mover")
    assert statuses() == [401, 200, 200]
    assert "groups of mover@example.com" in writer.get("/v1/projects").fails(401)["message"]
    provider.come_back(site.server, claims_of("mover")).fails(403)
    assert statuses() == [401, 401, 401]
    sign_in("staff", "lab", name="mover")
    assert statuses() == [200, 200, 200]


def test_a_wait_does_not_outlast_a_lost_group(site, sign_in):
    person = sign_in("staff", "lab", name="waiter")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(person.get, "/v1/events", after="now", wait_s=60)
        wait_until(lambda: site.admin.stat("ckptd_http_waiters") == 1, "the request to wait")
        sign_in("lab", name="waiter")
        site.admin.run("no-longer-theirs").save(1)
    assert "rights changed" in waiting.result().fails(503)["message"]


def test_webhooks_stop_with_their_person(site, sign_in):
    person = sign_in("leads", "staff", name="hooked")
    token = site.server.with_token(order(person, "admin").ok(201)["token"])
    with contextlib.closing(Receiver()) as receiver:
        ids = [maker.post("/v1/webhooks", json={"url": receiver.url}).ok(201)["id"] for maker in (person, token)]

        def reasons():
            return [item["disabled"] for item in site.admin.items("/v1/webhooks") if item["id"] in ids]

        sign_in("staff", name="hooked")
        assert reasons() == ["rights_lost"] * 2
        sign_in("leads", name="hooked")
        assert reasons() == [None] * 2
        site.admin.delete(f"/v1/admin/people/{person_id(person)}/tokens").ok()
        assert reasons() == ["person_ended", "token_revoked"]


@pytest.mark.concurrent
def test_ending_and_restarts(make_server, provider):
    gate = Gate(1)
    server = make_server(*provider_flags(provider.issuer, "lab=write:*"), failpoints={"access.before_token": gate})
    admin = server.admin
    person = provider.sign_in(server, claims_of("one", "lab"))

    # A token that is being made while the admin ends them all does not slip through.
    with ThreadPoolExecutor() as pool:
        late = pool.submit(order, person, "write")
        gate.wait()
        admin.delete(f"/v1/admin/people/{person_id(person)}/tokens").ok()
        gate.open()
    late.result().fails(401)

    # Changed rules hold from the restart, with no new sign-in.
    person = provider.sign_in(server, claims_of("one", "lab"))
    writer, reader = (server.with_token(order(person, role).ok(201)["token"]) for role in ("write", "read"))
    server.flags = provider_flags(provider.issuer, "lab=read:*")
    server.restart()
    assert "changed the rights of 1 " in server.log
    assert person.get("/v1/whoami").ok()["role"] == "read"
    assert [client.get("/v1/projects").status for client in (writer, reader)] == [401, 200]

    # Without sign-on the sessions end, and jobs go on.
    server.flags = ["--auth", "on"]
    server.restart()
    assert [client.get("/v1/projects").status for client in (person, reader)] == [401, 200]
