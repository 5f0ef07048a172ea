"""The sign-in itself, against a provider that can be told to fail each check. tests/web has it with a real one."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import free_port, wait_until
from harness.sign_on import CLIENT_ID, CLIENT_SECRET, claims_of, cookies_of, provider_flags
from harness.signing import base64url, jwk, jwt

pytestmark = pytest.mark.own_store

CALLBACK = "/v1/sign-on/callback"
READER = claims_of("reader", "staff")
HOUR = 3600


def refused(response, status):
    assert "ckptd_session" not in cookies_of(response)
    return response.fails(status)["message"]


def test_a_sign_in_leads_back_to_its_page_with_a_session(site, provider):
    start = site.server.get("/v1/sign-on")
    [ticket] = cookies_of(start).values()
    assert (ticket["httponly"], ticket["samesite"], ticket["path"]) == (True, "Lax", "/v1/sign-on")
    assert ticket.value[:16] not in start.headers["Location"]

    response = provider.come_back(site.server, READER, page="/ui/compare?run=a/b&run=c%2Fd:e")
    assert (response.status, response.headers["Location"]) == (302, "/ui/compare?run=a/b&run=c%2Fd:e")
    cookies = cookies_of(response)
    session = cookies.pop("ckptd_session")
    assert (session["httponly"], session["samesite"], session["max-age"]) == (True, "Strict", str(12 * HOUR))
    assert [cookie["max-age"] for cookie in cookies.values()] == ["0"]
    assert "userinfo" not in provider.requests
    assert CLIENT_SECRET not in site.server.log


@pytest.mark.parametrize(
    "page", ["https://elsewhere.invalid/ui/", "//elsewhere.invalid", "/v1/runs", "/ui/\r\nA: b", "/ui/" + "é" * 400]
)
def test_it_never_ends_outside_the_ui(site, provider, page):
    assert provider.come_back(site.server, READER, page=page).headers["Location"] == "/ui/"


@pytest.mark.parametrize(
    ("claims", "check"),
    [
        ({"iss": "http://127.0.0.1:1/realm"}, "iss"),
        ({"iss": None}, "iss"),
        ({"aud": "another"}, "aud"),
        ({"aud": [CLIENT_ID, "another"], "azp": CLIENT_ID}, "aud"),
        ({"aud": []}, "aud"),
        ({"azp": "another"}, "azp"),
        ({"exp": time.time() - HOUR}, "exp"),
        ({"exp": None}, "exp"),
        ({"exp": "never"}, "exp"),
        ({"nbf": time.time() + HOUR}, "nbf"),
        ({"iat": time.time() + HOUR}, "iat"),
        ({"iat": time.time() - HOUR}, "iat"),
        ({"iat": None}, "iat"),
        ({"nonce": "another"}, "nonce"),
        ({"nonce": None}, "nonce"),
        ({"sub": None}, "sub"),
        ({"sub": ""}, "sub"),
        ({"sub": 7}, "sub"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_id_token_with_a_wrong_claim_is_refused(site, provider, claims, check):
    assert refused(provider.come_back(site.server, {**READER, **claims}), 403).endswith(f"({check})")


def with_other_groups(claims):
    header, _, signature = jwt(claims).split(".")
    return ".".join([header, base64url(json.dumps({**claims, "groups": ["ops"]}).encode()), signature])


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (partial(jwt, signer="rsa-stranger"), "no signature of a key"),
        (partial(jwt, signer="rsa-stranger", kid="rsa"), "no signature of a key"),
        (partial(jwt, signer="rsa-stranger", kid=None), "no signature of a key"),
        (partial(jwt, signer="ec-stranger", alg="ES256", kid="ec"), "no signature of a key"),
        (partial(jwt, signer="ec", alg="ES256", kid="rsa"), "no signature of a key"),
        (with_other_groups, "no signature of a key"),
        (partial(jwt, alg="none"), "sign"),
        (partial(jwt, signer=CLIENT_SECRET, alg="HS256", kid=None), "(alg)"),
        (partial(jwt, crit=["b64"]), "(crit)"),
        (lambda claims: jwt(claims).rpartition(".")[0] + ".", "signature"),
        (lambda claims: jwt(claims)[:-8], "signature"),
        (lambda claims: jwt([claims]), "holds no claims"),
        (lambda _: "words", "not a JWT"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_id_token_that_the_provider_did_not_sign_is_refused(site, provider, make, reason):
    assert reason in refused(provider.come_back(site.server, READER, make=make), 403)


@pytest.mark.parametrize("limit", [{"use": "enc"}, {"alg": "PS256"}])
def test_a_key_serves_only_what_it_is_published_for(site, provider, limit):
    provider.keys = [{**jwk("rsa"), **limit}]
    assert "no signature of a key" in refused(provider.come_back(site.server, READER), 403)


@pytest.mark.parametrize("header", [{"kid": None}, {"alg": "PS256"}, {"signer": "ec", "alg": "ES256"}])
def test_the_usual_signatures_pass(site, provider, header):
    claims = {**READER, "aud": [CLIENT_ID], "azp": CLIENT_ID}
    assert provider.sign_in(site.server, claims, make=partial(jwt, **header)).get("/v1/whoami").ok()["role"] == "read"


def test_a_new_key_of_the_provider_holds_at_once(site, provider):
    provider.sign_in(site.server, READER)
    provider.keys = ["rsa-other"]
    provider.sign_in(site.server, READER, make=partial(jwt, signer="rsa-other"))
    refused(provider.come_back(site.server, READER), 403)


def test_a_sign_in_belongs_to_the_browser_that_began_it(site, provider):
    mine, my_query = provider.authorize(site.server, READER)
    theirs, their_query = provider.authorize(site.server, claims_of("other", "staff"))
    their_ticket_as_mine = {"Cookie": mine["Cookie"].partition("=")[0] + "=" + theirs["Cookie"].partition("=")[2]}
    for headers in ({}, theirs, their_ticket_as_mine):
        assert "(state)" in refused(site.server.get(CALLBACK, headers=headers, **my_query), 400)
    assert "(state)" in refused(site.server.get(CALLBACK, headers=mine, code=my_query["code"]), 400)
    swapped = {**my_query, "code": their_query["code"]}
    assert "invalid_grant" in refused(site.server.get(CALLBACK, headers=mine, **swapped), 503)
    assert "(iss)" in refused(site.server.get(CALLBACK, headers=mine, iss="http://127.0.0.1:1", **my_query), 400)

    two_tabs = {"Cookie": f"{theirs['Cookie']}; {mine['Cookie']}"}
    assert site.server.get(CALLBACK, headers=two_tabs, iss=provider.issuer, session_state="x", **my_query).status == 302
    assert "used already" in refused(site.server.get(CALLBACK, headers=mine, **my_query), 400)


def test_a_browser_reads_the_providers_refusal_as_text(site, provider):
    headers, query = provider.authorize(site.server, READER)
    answer = {"state": query["state"], "error": "access_denied", "error_description": "<b>no</b>"}
    response = site.server.get(CALLBACK, headers={**headers, "Accept": "text/html"}, **answer)
    assert (response.status, response.headers["Content-Type"]) == (403, "text/plain; charset=utf-8")
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert "access_denied (<b>no</b>)" in response.text


@pytest.mark.parametrize(
    ("about", "reason"),
    [
        ({"issuer": "http://127.0.0.1:1/"}, "calls itself 'http://127.0.0.1:1/'"),
        ({"token_endpoint": None}, "token_endpoint"),
        ({"authorization_endpoint": "javascript:alert(1)"}, "authorization_endpoint"),
    ],
)
def test_a_wrong_discovery_document_is_refused(site, provider, about, reason):
    provider.about = about
    assert reason in refused(site.server.get("/v1/sign-on"), 503)


def test_it_asks_for_groups_only_where_they_are_offered(site, provider):
    def scope():
        return dict(parse_qsl(urlsplit(site.server.get("/v1/sign-on").headers["Location"]).query))["scope"]

    assert scope() == "openid email"
    provider.about = {"scopes_supported": ["openid", "phone", "groups", "profile"]}
    assert scope() == "openid email profile groups"


def test_the_secret_goes_as_the_provider_wants_it(site, provider):
    provider.about = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    provider.sign_in(site.server, READER)
    provider.about = {"token_endpoint_auth_methods_supported": ["none"]}
    assert "--oidc-client-secret" in provider.come_back(site.server, READER).fails(503)["hint"]


def test_userinfo_gives_what_the_id_token_lacks(site, provider):
    bare = {"sub": READER["sub"]}
    own = provider.sign_in(site.server, bare, userinfo=(200, READER)).get("/v1/whoami").ok()
    assert (own["name"], own["role"]) == ("reader@example.com", "read")
    assert "(sub)" in refused(provider.come_back(site.server, bare, userinfo=(200, claims_of("other", "ops"))), 403)


def test_only_a_verified_address_is_a_name(site, provider):
    def name(claims, **options):
        return (
            provider.sign_in(site.server, {"sub": "one", "groups": "staff", **claims}, **options)
            .get("/v1/whoami")
            .ok()["name"]
        )

    handle, _, mark = name({}).partition("#")
    assert (handle, len(mark)) == ("person", 8)
    assert name({"email": "a@example.com", "email_verified": True}) == "a@example.com"
    assert name({"email": "a@example.com", "email_verified": False}) == f"a@example.com#{mark}"
    assert name({"email": "a@example.com"}, userinfo=(200, {"sub": "one", "email_verified": True})) == f"person#{mark}"
    assert name({"preferred_username": "a"}, userinfo=(401, "no")) == f"a#{mark}"
    assert name({"preferred_username": "admin"}) == f"admin#{mark}"
    assert name({"preferred_username": "two\nlines"}) == f"person#{mark}"
    assert site.server.sql("SELECT count(*) FROM people WHERE subject = 'one'") == [(1,)]


def test_somebody_in_no_known_group_is_told_so_and_not_recorded(site, provider):
    message = refused(provider.come_back(site.server, claims_of("visitor", "sales", "Staff")), 403)
    assert "visitor@example.com" in message
    assert "sales, Staff" in message
    assert site.server.sql("SELECT 1 FROM people WHERE name LIKE 'visitor%%'") == []


@pytest.mark.parametrize(
    ("claims", "userinfo", "status"),
    [
        ({"groups": None}, (500, "down"), 503),
        ({"groups": None, "_claim_names": {"groups": "src1"}}, None, 403),
        ({"groups": [{"name": "staff"}]}, None, 403),
    ],
)
def test_groups_that_cannot_be_read_take_no_rights_away(site, provider, claims, userinfo, status):
    before = provider.sign_in(site.server, READER)
    refused(provider.come_back(site.server, {**READER, **claims}, userinfo=userinfo), status)
    assert before.get("/v1/whoami").ok()["role"] == "read"


@pytest.mark.concurrent
def test_tokens_and_sessions_work_while_the_provider_hangs(site, provider):
    person = provider.sign_in(site.server, claims_of("worker", "lab"))
    token = person.post("/v1/tokens", json={"name": "job", "role": "write"}).ok(201)["token"]
    provider.requests.clear()
    provider.answering.clear()
    with ThreadPoolExecutor(32) as pool:
        waiting = [pool.submit(site.server.get, "/v1/sign-on") for _ in range(32)]
        wait_until(lambda: len(provider.requests) == 32, "the sign-ins to reach the provider")
        site.server.get("/v1/sign-on").fails(503, "busy")
        site.server.with_token(token).run("lab-away").save(1)
        assert person.run("lab-away").steps() == [1]
        provider.answering.set()
    assert {future.result().status for future in waiting} == {302}


def test_one_node_finishes_what_another_began(make_server, provider):
    flags = ["--oidc-issuer", provider.issuer, "--oidc-client-id", CLIENT_ID, "--oidc-groups-claim", "hd"]
    flags += ["--oidc-scopes", "email,roles"]
    flags += ["--public-url", "https://ckpt.example.com"]
    first = make_server(*flags, env={"CKPTD_OIDC_ROLES": "example.com=write:a,b-*; *=read:c; cn=x,ou=y=admin:*"})
    second = make_server.node(first, *flags, env=first.env)
    provider.about = {"token_endpoint_auth_methods_supported": ["none"]}
    headers, query = provider.authorize(first, {"sub": "one", "hd": "example.com"})
    session = cookies_of(second.get(CALLBACK, headers=headers, **query))["ckptd_session"]
    assert session["secure"]
    assert "&scope=openid%20email%20roles&" in first.get("/v1/sign-on").headers["Location"]
    own = first.get("/v1/whoami", headers={"Cookie": f"ckptd_session={session.value}"}).ok()
    assert own["person"]["rights"] == {"read": ["a", "b-*", "c"], "eval": ["a", "b-*"], "write": ["a", "b-*"]}
    assert own["sign_on"]["url"] == "https://ckpt.example.com/v1/sign-on"
    assert "used already" in refused(first.get(CALLBACK, headers=headers, **query), 400)


def test_wrong_settings_stop_the_start_but_an_absent_provider_does_not(make_server):
    away = f"http://127.0.0.1:{free_port()}"
    server = make_server(*provider_flags(away, "a=read:*"))
    assert "Tokens and open sessions work" in server.get("/v1/sign-on").fails(503, "upstream_unavailable")["hint"]
    server.get("/v1/projects").fails(401)
    server.stop()
    for flags, reason in [
        (provider_flags(away), "needs all of"),
        (["--oidc-roles", "a=read:*"], "needs all of"),
        (provider_flags("http://login.invalid", "a=read:*"), "https"),
        ([*provider_flags(away, "a=read:*"), "--auth", "off"], "--auth off"),
        (provider_flags(away, "a=read:x/y"), "no project can match"),
        (provider_flags(away, "a=read:"), "1 to 100 project globs"),
        (provider_flags(away, "a=read:x,b:write:y"), "no project can match"),
        *(
            (provider_flags(away, rule), "is not a rule")
            for rule in ("a", "a=read", "=read:*", "a=root:*", "a=read:x,b=write:y")
        ),
    ]:
        server.flags = flags
        assert reason in server.refuses_to_start(), flags
        # On any other status, systemd would start it again and again.
        assert server.command("serve", "--listen", "127.0.0.1:0", *flags, check=False).returncode == 2, flags


def test_a_server_without_it_says_so(guarded):
    assert "--oidc-issuer" in guarded.server.get("/v1/sign-on").fails(404)["hint"]
    assert "sign_on" not in guarded.server.get("/v1/whoami").ok()
