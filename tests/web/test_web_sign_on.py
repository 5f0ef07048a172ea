"""Single sign-on in a real browser, against npm's oidc-provider."""

import pytest

from harness import free_port
from harness.sign_on import provider_flags, real_provider

pytestmark = pytest.mark.once

ACCOUNTS = {
    "member": {"email": "member@example.com", "email_verified": True, "groups": ["staff", "lab"]},
    "operator": {"email": "operator@example.com", "email_verified": True, "groups": ["ops"]},
    "visitor": {"email": "visitor@example.com", "email_verified": True, "groups": ["sales"]},
}


def sign_in(page, url, login):
    page.devtools("Network.clearBrowserCookies")
    page.open(url)
    page.click("Use single sign-on")
    page.lists("h1", ["The provider"])
    page.type("Login", login)
    page.click("Continue")


def test_from_a_shared_link_to_a_token_and_its_end(page, make_server):
    port = free_port()
    server = make_server(*provider_flags(f"http://localhost:{port}", "staff=read:*", "lab=write:lab-*", "ops=admin:*"))
    admin = server.with_token((server.data / "admin-token").read_text().strip())
    for project in ("lab-a", "other"):
        admin.run(project).save(1)

    with real_provider(port, server.url, ACCOUNTS):
        sign_in(page, f"{server.url}/ui/", "visitor")
        page.sees("visitor@example.com is in no group that has a role here; the provider named sales")
        page.errors()

        sign_in(page, f"{server.url}/ui/runs/other/run", "member")
        page.sees("member@example.com", ".who")
        page.lists("h1", ["run"])
        assert not page.controls("Delete run")
        page.open(f"{server.url}/ui/runs/lab-a/run")
        assert page.controls("Delete run")

        page.click("Tokens")
        page.click("New token")
        assert page.texts("dialog option") == ["read", "eval", "write"]
        page.type("Name", "trainer")
        page.confirm("Create token")
        job = server.with_token(page.copied("Copy the token").strip())
        page.confirm("Close")
        page.sees("lab-*", "tbody")

        sign_in(page, f"{server.url}/ui/admin", "operator")
        page.sees("operator@example.com", ".who")

    job.run("lab-a").save(2)
    page.click("End tokens")
    page.sees("End the tokens of member@example.com?", "dialog")
    page.confirm("End them all")
    page.sees("Ended 1 token and 1 session")
    job.get("/v1/projects").fails(401)
