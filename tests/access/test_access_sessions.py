"""Signing a browser in, and keeping other sites from using that."""

import base64

ORDER = {"name": "from-a-page", "role": "read"}
FROM_SCRIPT = {"X-Requested-With": "ckptd"}


def test_the_cookie_is_not_the_token_and_scripts_cannot_read_it(guarded):
    response = guarded.server.post("/v1/session", json={"token": guarded.admin_token})
    assert response.ok(200)["name"] == "admin"
    assert response.headers["Set-Cookie"].endswith("; HttpOnly; SameSite=Strict")
    assert guarded.admin_token[8:] not in response.headers["Set-Cookie"]


def test_a_wrong_token_starts_no_session_and_opens_no_login_box(guarded):
    response = guarded.server.post("/v1/session", json={"token": "ckpt_wrong"}, headers=FROM_SCRIPT)
    response.fails(401, "unauthorized")
    assert "Set-Cookie" not in response.headers
    assert "Basic" not in response.headers["WWW-Authenticate"]


def test_a_session_may_do_what_its_token_may(guarded):
    browser = guarded.browser(guarded.issue("read")["token"])
    browser.get("/v1/projects").ok()
    browser.post("/v1/tokens", json=ORDER, headers=FROM_SCRIPT).fails(403, "forbidden")


def test_writes_need_the_header_and_our_own_origin(guarded):
    browser = guarded.browser(guarded.admin_token)
    own = {"Origin": guarded.server.url}
    foreign = {"Origin": "http://127.0.0.1:1"}
    assert "X-Requested-With" in browser.post("/v1/tokens", json=ORDER, headers=own).fails(403)["hint"]
    browser.post("/v1/tokens", json=ORDER, headers={**FROM_SCRIPT, **foreign}).fails(403, "forbidden")
    browser.post("/v1/tokens", json=ORDER, headers={**FROM_SCRIPT, **own}).ok(201)

    password = {"Authorization": "Basic " + base64.b64encode(f"x:{guarded.admin_token}".encode()).decode()}
    guarded.server.post("/v1/tokens", json=ORDER, headers={**password, **foreign}).fails(403, "forbidden")
    guarded.server.post("/v1/session", json={"token": guarded.admin_token}, headers=foreign).fails(403, "forbidden")


def test_a_session_ends_by_signing_out_by_age_and_with_its_token(guarded):
    issued = guarded.issue("read")

    def sign_out(browser):
        assert "Max-Age=0" in browser.delete("/v1/session", headers=FROM_SCRIPT).headers["Set-Cookie"]

    def grow_old(_):
        guarded.server.sql("UPDATE sessions SET expires_at = now() WHERE token_id = %s RETURNING 1", issued["id"])

    def revoke(_):
        guarded.admin.delete(f"/v1/tokens/{issued['id']}").ok()

    for end in (sign_out, grow_old, revoke):
        browser = guarded.browser(issued["token"])
        browser.get("/v1/projects").ok()
        end(browser)
        browser.get("/v1/projects").fails(401, "unauthorized")
        assert browser.get("/v1/whoami").ok()["anonymous"]
        browser.post("/v1/session", json={"token": guarded.admin_token}).ok()
