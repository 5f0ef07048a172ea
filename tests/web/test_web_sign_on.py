"""Single sign-on in a real browser, against npm's oidc-provider."""

import re
import shlex
import subprocess
from urllib.parse import urlsplit

import pytest

from harness import ROOT, SAMPLES, clean_env, free_port, unique_name
from harness.nginx import nginx
from harness.postgres import query
from harness.sign_on import CLIENT_SECRET, provider_flags, real_provider
from harness.stores import S3Store

pytestmark = pytest.mark.once

ACCOUNTS = {
    "member": {"email": "member@example.com", "email_verified": True, "groups": ["staff", "lab", "vision"]},
    "operator": {"email": "operator@example.com", "email_verified": True, "groups": ["ops"]},
    "visitor": {"email": "visitor@example.com", "email_verified": True, "groups": ["sales"]},
}


def sign_in(page, url, login):
    page.clear_cookies()
    page.open(url)
    page.click("Use single sign-on")
    page.lists("h1", ["The provider"])
    page.type("Login", login)
    page.click("Continue")


def test_from_a_shared_link_to_a_token_and_its_end(page, make_server):
    port = free_port()
    server = make_server(*provider_flags(f"http://localhost:{port}", "staff=read:*", "lab=write:lab-*", "ops=admin:*"))
    admin = server.admin
    for project in ("lab-a", "other"):
        admin.run(project).save(1)

    with real_provider(port, server.url, ACCOUNTS):
        sign_in(page, f"{server.url}/ui/", "visitor")
        page.sees("visitor@example.com is in no group that has a role here; the provider named sales")
        page.expect_refusals(401, 403, 404)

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


def block(start):
    """The block of code in docs/guides/team.md that begins so."""
    [text] = re.findall(rf"^```\w+\n({start}.*?)^```", (ROOT / "docs/guides/team.md").read_text(), re.M | re.S)
    return text


def test_the_guide_for_teams(page, make_server, postgres, minio, tmp_path):
    name, owner = unique_name("team").replace("-", "_"), unique_name("master")
    superuser = postgres.create_database()
    address = urlsplit(superuser)
    query(superuser, f'CREATE ROLE "{owner}" LOGIN CREATEROLE CREATEDB')
    for statement in block("CREATE ROLE").replace("ckptd", name).splitlines():
        query(superuser.replace(f"//{address.username}@", f"//{owner}@"), statement)

    proxy_port, provider_port = free_port(), free_port()
    url, store = f"https://127.0.0.1:{proxy_port}", S3Store(minio)
    written = dict(word.split("=", 1) for word in shlex.split(block("CKPTD_LISTEN")))
    ours = {
        "CKPTD_PUBLIC_URL": url,
        "CKPTD_DATABASE": f"postgresql://{name}:PASSWORD@{address.hostname}:{address.port}/{name}",
        "CKPTD_OIDC_ISSUER": f"http://localhost:{provider_port}",
        "CKPTD_OIDC_CLIENT_SECRET": CLIENT_SECRET,
        "CKPTD_WEBHOOK_HOSTS": "127.0.0.1",
    }
    assert ours.keys() < written.keys()
    settings = {**written, **store.env, **ours}
    first = make_server(env=settings, database=ours["CKPTD_DATABASE"], store=store)
    nodes = [first, make_server.node(first, env={**settings, "CKPTD_NO_INIT": "1"})]

    with nginx(proxy_port, nodes) as certificate, real_provider(provider_port, url, ACCOUNTS):
        sign_in(page, f"{url}/ui/", "member")
        page.sees("member@example.com", ".who")
        page.click("Tokens")
        page.click("New token")
        page.type("Name", "first")
        page.confirm("Create token")
        token = page.copied("Copy the token").strip()
        page.driver.get("about:blank")

        script = block("export CKPT_URL").replace("https://ckpt.example.com", url).replace("ckpt_…", token)
        weights = (SAMPLES / "single-file-prev" / "best.pt").read_bytes()
        (tmp_path / "model.pt").write_bytes(weights)
        for node in nodes:
            node.stop()
            subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=clean_env(CURL_CA_BUNDLE=certificate), check=True)
            assert (tmp_path / "back.pt").read_bytes() == weights
            (tmp_path / "back.pt").unlink()
            node.start()
    first.command("backup", tmp_path / "backup")
